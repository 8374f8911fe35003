#include "sandbox/furnish.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/tree.h"
#include "sandbox/record.h"

#define OVERFLOW_ID 65534
#define PROFILE_HOOK "/etc/profile.d/00-sbx.sh"
#define READ_PROFILE "[ ! -r " FURNISH_PROFILE " ] || . " FURNISH_PROFILE "\n"
#define APT_SETTINGS "/etc/apt/apt.conf.d/00sbx"
/* There is one uid, so apt has no other to drop to. */
#define APT_BASICS "APT::Sandbox::User \"root\";\nAcquire::https::CaInfo \"" FURNISH_BUNDLE "\";\n"

static const char *const directories[] = {
	"/dev",       "/proc", "/sys", "/run",     "/tmp",     "/root",
	SANDBOX_HOME, "/opt",  "/mnt", "/var/tmp", "/var/log",
};

static const char *const own_files[] = { "hostname", "hosts", "resolv.conf", "machine-id" };

static const struct {
	const char *path, *text;
	const char *needs;  /* It is written only if this exists. */
	const char *unless; /* Likewise, only if this does not. */
} files[] = {
	{ "/etc/profile", "for file in /etc/profile.d/*.sh; do . \"$file\"; done\n",
	  .unless = "/etc/profile" },
	{ PROFILE_HOOK, READ_PROFILE },
	{ "/etc/host.conf", "multi on\n" },
	{ "/etc/nsswitch.conf", "passwd: files\ngroup: files\nshadow: files\nhosts: files dns\n" },
	{ APT_SETTINGS, APT_BASICS "Dir::Bin::dpkg \"" FURNISH_DPKG "\";\n", .needs = "/etc/apt" },
};

static bool exists(int root, const char *path)
{
	cleanup_close int fd = tree_open_following(root, path, O_PATH);

	return fd >= 0;
}

int furnish_file(int root, const char *path, const void *data, size_t size, struct error *err)
{
	cleanup_free char *parent_path = path_parent(path);
	cleanup_close int parent = tree_make_following(root, parent_path);
	cleanup_close int fd = -1;

	if (parent >= 0 && tree_remove(parent, path_last(path), err) == 0)
		fd = openat(parent, path_last(path), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
	return fd < 0 || fd_write_all(fd, data, size) < 0
		       ? error_errno(err, "cannot write %s in the sandbox's root", path)
		       : 0;
}

int furnish_forget_host(int root, struct error *err)
{
	cleanup_close int etc = tree_open_following(root, "/etc", O_PATH | O_DIRECTORY);
	int result = 0;

	for (size_t i = 0; i < ARRAY_SIZE(own_files) && etc >= 0 && result == 0; i++)
		result = tree_remove(etc, own_files[i], err);
	return result;
}

/* Keeps the system's accounts, which packages expect, and drops people's. */
static void keep_system_lines(int root, const char *path, struct strlist *kept)
{
	cleanup_close int fd = tree_open_following(root, path, O_RDONLY | O_NONBLOCK);
	cleanup_buffer struct buffer text = { 0 };
	cleanup_strlist struct strlist lines = { 0 };
	struct error ignored;

	file_read_fd(fd, path, MIB, &text, &ignored);
	strlist_split(&lines, buffer_string(&text), "\n");
	strlist_foreach(line, &lines) {
		char *rest = *line;
		const char *name = strsep(&rest, ":");
		unsigned long id;

		strsep(&rest, ":");
		id = rest != NULL ? strtoul(rest, NULL, 10) : AGENT_ID;
		if (id != 0 && (id < AGENT_ID || id == OVERFLOW_ID) && !streq(name, "agent"))
			strlist_take(kept, streq(path, "/etc/group")
						   ? xprintf("%s:x:%lu:", name, id)
						   : xprintf("%s:x:%s", name, rest));
	}
}

static int write_accounts(int root, const char *path, const char *own_lines,
			  const char *shadow_path, const char *shadow_fields, struct error *err)
{
	cleanup_strlist struct strlist lines = { 0 };
	cleanup_buffer struct buffer text = { 0 };
	cleanup_buffer struct buffer shadow = { 0 };
	int result;

	strlist_split(&lines, own_lines, "\n");
	keep_system_lines(root, path, &lines);
	strlist_foreach(line, &lines) {
		buffer_printf(&text, "%s\n", *line);
		buffer_printf(&shadow, "%.*s:*:%s\n", (int)strcspn(*line, ":"), *line,
			      shadow_fields);
	}
	result = furnish_file(root, path, text.data, text.size, err);
	return result < 0 ? result : furnish_file(root, shadow_path, shadow.data, shadow.size, err);
}

static int copy_time_zone(int root, struct error *err)
{
	cleanup_buffer struct buffer rules = { 0 };

	if (file_read("/etc/localtime", MIB, &rules, err) < 0)
		return 0;
	return furnish_file(root, "/etc/localtime", rules.data, rules.size, err);
}

/* Java reads no variable, so its store leads to ours. */
static int link_certificates(int root, struct error *err)
{
	cleanup_close int java =
		tree_open_following(root, "/etc/ssl/certs/java", O_PATH | O_DIRECTORY);

	if (java >= 0 && (tree_remove(java, "cacerts", err) < 0 ||
			  symlinkat(FURNISH_JAVA_STORE, java, "cacerts") < 0))
		return error_errno(err, "cannot link Java's certificates in the sandbox's root");
	return 0;
}

/* The agent comes first where it shares root's id, so that the id has its name. */
static char *own_users(uid_t uid, gid_t gid, const char *shell)
{
	cleanup_free char *root = xprintf("root:x:0:0:root:/root:%s\n", shell);

	return xprintf("%sagent:x:%u:%u:agent:" SANDBOX_HOME ":%s\n%s", uid != 0 ? root : "", uid,
		       gid, shell, uid != 0 ? "" : root);
}

static char *own_groups(gid_t gid)
{
	return xprintf("root:x:0:\nagent:x:%u:\n", gid);
}

static int write_files(int root, uid_t uid, gid_t gid, bool has_bash, struct error *err)
{
	cleanup_free char *users = own_users(uid, gid, has_bash ? "/bin/bash" : "/bin/sh");
	cleanup_free char *groups = own_groups(gid);
	int result;

	if ((result = write_accounts(root, "/etc/passwd", users, "/etc/shadow",
				     "1:0:99999:7:::", err)) < 0 ||
	    (result = write_accounts(root, "/etc/group", groups, "/etc/gshadow", ":", err)) < 0)
		return result;
	for (size_t i = 0; i < ARRAY_SIZE(files) && result == 0; i++)
		if ((files[i].needs == NULL || exists(root, files[i].needs)) &&
		    (files[i].unless == NULL || !exists(root, files[i].unless)))
			result = furnish_file(root, files[i].path, files[i].text,
					      strlen(files[i].text), err);
	return result;
}

int furnish_container(struct error *err)
{
	const int root = TREE_OWN_ROOT;
	int result;

	if (exists(root, PROFILE_HOOK))
		return 0;
	/* Podman's is read-only to a root that has no capabilities. */
	chmod("/", 0755);
	/* The image's files are its own, so dpkg needs no help with them. */
	if ((result = write_files(root, 0, getegid(), exists(root, "/bin/bash"), err)) < 0 ||
	    (exists(root, APT_SETTINGS) &&
	     (result = furnish_file(root, APT_SETTINGS, APT_BASICS, strlen(APT_BASICS), err)) < 0))
		return result;
	return link_certificates(root, err);
}

void furnish_outside(uid_t uid, gid_t gid, struct strlist *pairs)
{
	strlist_add(pairs, "/etc/passwd");
	strlist_take(pairs, own_users(uid, gid, "/bin/sh"));
	strlist_add(pairs, "/etc/group");
	strlist_take(pairs, own_groups(gid));
	strlist_add(pairs, PROFILE_HOOK);
	strlist_add(pairs, READ_PROFILE);
}

int furnish_root(int root, bool is_hosts, struct error *err)
{
	bool has_bash = is_hosts ? access("/bin/bash", X_OK) == 0 : exists(root, "/bin/bash");
	int result;

	for (size_t i = 0; i < ARRAY_SIZE(directories); i++) {
		cleanup_close int made = tree_make_following(root, directories[i]);

		if (made < 0)
			return error_errno(err, "cannot make %s in the sandbox's root",
					   directories[i]);
	}
	if ((result = write_files(root, AGENT_ID, AGENT_ID, has_bash, err)) < 0 ||
	    (!is_hosts && (result = copy_time_zone(root, err)) < 0))
		return result;
	result = link_certificates(root, err);
	return result < 0 ? result : furnish_forget_host(root, err);
}
