#include "workspace/audit.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/process.h"
#include "base/text.h"
#include "base/tree.h"
#include "sandbox/reports.h"
#include "workspace/git.h"

#define MAX_CONFIG MIB
#define ASIDE ".undone-"

int64_t audit_activity(pid_t init)
{
	cleanup_free char *path = xprintf("/proc/%d/task/%d/children", init, init);
	cleanup_buffer struct buffer children = { 0 };
	cleanup_close int fd = process_open_status(init);
	struct process_status status;
	struct error ignored;

	if (file_read(path, KIB, &children, &ignored) < 0 || children.size > 0 ||
	    !process_read_status(fd, &status))
		return AUDIT_BUSY;
	return status.child_faults;
}

/* To be asked after reading what has changed. */
static bool has_sandbox_run(const struct audit *audit)
{
	return audit->activity == AUDIT_BUSY || audit_activity(audit->init) != audit->activity;
}

/* Returns the new name, allocated, or NULL. */
static char *put_aside(const char *path)
{
	cleanup_free char *parent = path_parent(path);
	cleanup_close int dir = tree_open_host(parent, O_RDONLY | O_DIRECTORY);
	cleanup_free char *aside = xprintf("%s" ASIDE "%08x", path_last(path), arc4random());
	struct stat status;

	if (fstat(dir, &status) == 0 && !(status.st_mode & S_IWUSR))
		fchmod(dir, status.st_mode | S_IWUSR);
	return renameat(dir, path_last(path), dir, aside) == 0 ? xstrdup(aside) : NULL;
}

void audit_remove(const char *name, const char *path)
{
	cleanup_free char *aside = put_aside(path);

	reports_add(name, "%s %s%s%s; it would let sandbox '%s' configure your git",
		    aside != NULL ? "renamed" : "could not rename", path,
		    aside != NULL ? " to " : "", aside != NULL ? aside : "", name);
}

/* `aside` is NULL if nothing was undone. */
static void report(const struct audit *audit, const char *path, const struct strlist *news,
		   const char *aside)
{
	cleanup_free char *listed = strlist_join(news, ", ");

	if (aside == NULL)
		reports_add(audit->name,
			    "while sandbox '%s' ran, %s gained %.300s; unless you did that, remove "
			    "it before you run git there",
			    audit->name, path, listed);
	else
		reports_add(
			audit->name,
			"while sandbox '%s' ran, %s gained %.300s; what could run a program was "
			"undone, and is kept in %s. If you did that, do it again after: sbx stop "
			"%s",
			audit->name, path, listed, aside, audit->name);
}

/* A string; or null for what git could read and we do not, such as a link or a huge file. */
static json_t *read_config(const char *path)
{
	cleanup_close int fd = tree_open_host(path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
	cleanup_buffer struct buffer text = { 0 };
	struct error ignored;
	struct stat status;

	if (fd < 0 ? errno != ENOENT
		   : fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) ||
			     file_read_fd(fd, path, MAX_CONFIG, &text, &ignored) < 0)
		return json_null();
	return json_stringn_nocheck(buffer_string(&text), text.size);
}

void audit_accept_config(struct audit *audit, const char *path)
{
	json_object_set_new_nocheck(audit->known, path, read_config(path));
}

static bool compare_configs(const char *verb, const json_t *before, const json_t *now,
			    struct buffer *output)
{
	cleanup_free char *size = xprintf("%zu", json_string_length(before));
	cleanup_free char *own_command = git_remote_command();
	cleanup_buffer struct buffer both = { 0 };
	struct git git = { .input = &both, .output = output, .timeout_ms = GIT_QUERY_TIMEOUT_MS };
	struct error ignored;

	if (!json_is_string(now))
		return false;
	if (json_is_string(before))
		buffer_add(&both, json_string_value(before), json_string_length(before));
	buffer_add(&both, json_string_value(now), json_string_length(now));
	return git_run(&git, &ignored, verb, size, own_command, NULL) == 0;
}

/* `now` less its new programs. Where those cannot be picked out, all of it is new. */
static json_t *disarm(json_t *before, const json_t *now)
{
	cleanup_buffer struct buffer text = { 0 };

	if (compare_configs("without_new_programs", before, now, &text))
		return json_stringn_nocheck(buffer_string(&text), text.size);
	return json_is_string(before) ? json_incref(before) : json_string("");
}

/* Returns the name that the present one has got, allocated, or NULL. */
static char *replace_config(const char *path, const json_t *text)
{
	cleanup_free char *parent = path_parent(path);
	cleanup_close int dir = tree_open_host(parent, O_PATH);
	struct stat old = { .st_mode = 0600 };
	char *aside = fstatat(dir, path_last(path), &old, AT_SYMLINK_NOFOLLOW) == 0
			      ? put_aside(path)
			      : NULL;
	cleanup_close int fd = openat(dir, path_last(path), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
				      0600 | (old.st_mode & 0044));

	if (fd < 0 || fd_write_all(fd, json_string_value(text), json_string_length(text)) < 0 ||
	    file_give(fd, "", &old) < 0)
		perror(path);
	return aside;
}

void audit_check_config(struct audit *audit, const char *path)
{
	json_t *before = json_object_get(audit->known, path);
	json_auto_t *now = read_config(path);
	json_auto_t *safe = NULL;
	cleanup_buffer struct buffer keys = { 0 };
	cleanup_strlist struct strlist news = { 0 };
	cleanup_free char *aside = NULL;
	bool is_suspect;

	/* An editor empties a file before it writes it, and what it writes back is not new. */
	if (json_equal(before, now) || (json_is_string(now) && json_string_length(now) == 0))
		return;
	is_suspect = has_sandbox_run(audit);
	if (!compare_configs("new_settings", before, now, &keys))
		strlist_add(&news, "text that cannot be read");
	strlist_unpack(&news, &keys);
	if (news.count > 0 && is_suspect && !json_equal(safe = disarm(before, now), now))
		aside = replace_config(path, safe);
	if (news.count > 0)
		report(audit, path, &news, aside);
	json_object_set_nocheck(audit->known, path, aside != NULL ? safe : now);
}

/* The directory's identity, and the hooks in it. */
static json_t *read_hooks(const char *path)
{
	cleanup_strlist struct strlist names = { 0 };
	cleanup_free char *identity = file_identity(AT_FDCWD, path);
	json_t *hooks = json_object();
	struct error ignored;

	if (file_list(path, &names, &ignored) < 0)
		strlist_add(&names, "hooks that cannot be listed");
	strlist_foreach(name, &names)
		if (!text_ends_with(*name, ".sample") && strstr(*name, ASIDE) == NULL)
			json_object_set_new_nocheck(hooks, *name, json_true());
	return json_pack("{s:s?, s:o}", "identity", identity, "hooks", hooks);
}

void audit_accept_hooks(struct audit *audit, const char *path)
{
	json_object_set_new_nocheck(audit->known, path, read_hooks(path));
}

void audit_check_hooks(struct audit *audit, const char *path, bool is_read_only)
{
	const json_t *before = json_object_get(audit->known, path);
	json_t *now = read_hooks(path), *ignored;
	bool is_same =
		json_equal(json_object_get(before, "identity"), json_object_get(now, "identity"));
	cleanup_strlist struct strlist news = { 0 };
	cleanup_free char *aside = NULL;
	const char *hook;

	json_object_foreach(json_object_get(now, "hooks"), hook, ignored) {
		if (!is_same ||
		    (!is_read_only && !json_object_get(json_object_get(before, "hooks"), hook)))
			strlist_add(&news, hook);
	}
	if (news.count > 0 && has_sandbox_run(audit))
		aside = put_aside(path);
	if (news.count > 0)
		report(audit, path, &news, aside);
	json_object_set_new_nocheck(audit->known, path, now);
}
