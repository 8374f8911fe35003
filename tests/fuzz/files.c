/* A git index, a stream of packed files, or a file of authorized keys. Its start tells which. */
#include <linux/landlock.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/file.h"
#include "base/lines.h"
#include "base/pack.h"
#include "base/text.h"
#include "base/tree.h"
#include "config/dirs.h"
#include "fuzz.h"
#include "policy/authorized_key.h"
#include "policy/name.h"
#include "workspace/git_index.h"

#define KEPT "outside/kept"
/* Every right of Landlock's second version, but to read or to run. */
#define WRITES                                                                                     \
	((2 * LANDLOCK_ACCESS_FS_REFER - 1) &                                                      \
	 ~(LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE |                             \
	   LANDLOCK_ACCESS_FS_READ_DIR))

static int home;

/* Should a stream ever lead out, it changes nothing beyond our folder and libFuzzer's. */
static void confine(void)
{
	struct landlock_ruleset_attr handled = { .handled_access_fs = WRITES };
	cleanup_close int rules =
		(int)syscall(SYS_landlock_create_ruleset, &handled, sizeof(handled), 0);
	const char *const writable[] = { dirs_home(), "." };

	for (size_t i = 0; i < ARRAY_SIZE(writable); i++) {
		cleanup_close int dir = open(writable[i], O_PATH | O_CLOEXEC);
		struct landlock_path_beneath_attr rule = { WRITES, dir };

		REQUIRE(syscall(SYS_landlock_add_rule, rules, LANDLOCK_RULE_PATH_BENEATH, &rule,
				0) == 0);
	}
	REQUIRE(syscall(SYS_landlock_restrict_self, rules, 0) == 0);
}

void fuzz_prepare(void)
{
	home = open(dirs_home(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	REQUIRE(mkdirat(home, "outside", 0700) == 0 && mkdirat(home, "inside", 0700) == 0);
	free(fuzz_file(KEPT, "kept", 4));
	confine();
}

static int note_path(const struct git_index_entry *entry, void *paths, struct error *err)
{
	(void)err;
	strlist_add(paths, entry->path);
	return 0;
}

/* A second index in the input is the shared one, under the name that the first one asks for. */
static void check_index(const char *data, size_t size)
{
	const char *second = memmem(data + 1, size - 1, "DIRC", 4);
	size_t first_size = second != NULL ? (size_t)(second - data) : size;
	const unsigned char *link = memmem(data, first_size, "link", 4);
	cleanup_strlist struct strlist paths = { 0 }, none = { 0 };
	cleanup_buffer struct buffer shared = { 0 };
	uint32_t declared;
	struct error err;

	free(fuzz_file("index", data, first_size));
	buffer_add_string(&shared, "sharedindex.");
	if (link != NULL && second != NULL && second - (const char *)link >= 28) {
		for (size_t i = 8; i < 28; i++)
			buffer_printf(&shared, "%02x", link[i]);
		free(fuzz_file(shared.data, second, size - first_size));
	}
	if (git_index_read(dirs_home(), note_path, &paths, &err) == 0) {
		memcpy(&declared, data + 8, sizeof(declared));
		REQUIRE(link != NULL ? paths.count >= be32toh(declared)
				     : paths.count == be32toh(declared));
		if (data[7] < 4 && link == NULL)
			strlist_foreach(path, &paths)
				REQUIRE(memmem(data, size, *path, strlen(*path) + 1) != NULL);
		/* One that was cut short is never taken for a smaller one. */
		free(fuzz_file("index", data, first_size / 2));
		REQUIRE(git_index_read(dirs_home(), note_path, &none, &err) < 0 ||
			none.count >= be32toh(declared));
	}
	unlinkat(home, shared.data, 0);
}

static int describe(const struct walk_entry *entry, void *lines, struct error *err)
{
	cleanup_buffer struct buffer contents = { 0 };
	cleanup_close int fd = -1;
	struct stat status;

	REQUIRE(fstatat(entry->parent, entry->name, &status, AT_SYMLINK_NOFOLLOW) == 0);
	REQUIRE((status.st_mode & (S_ISUID | S_ISGID)) == 0);
	if (entry->type == DT_REG) {
		fd = openat(entry->parent, entry->name, O_RDONLY | O_CLOEXEC);
		file_read_fd(fd, entry->path, MIB, &contents, err);
	} else if (entry->type == DT_LNK) {
		buffer_commit(&contents,
			      (size_t)readlinkat(entry->parent, entry->name,
						 buffer_reserve(&contents, 4 * KIB), 4 * KIB));
	}
	/* A link with two names is copied as two links. */
	strlist_take(lines, xprintf("%s %o %zu %zu %s", entry->path, status.st_mode,
				    entry->type == DT_REG ? (size_t)status.st_nlink : 0,
				    contents.size, buffer_string(&contents)));
	return entry->type == DT_DIR && entry->fd < 0 ? WALK_SKIP : 0;
}

/* What a tree holds, allocated. Empty if there is none. */
static char *list_tree(int parent, const char *name)
{
	cleanup_strlist struct strlist lines = { 0 };
	struct error ignored;

	if (faccessat(parent, name, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
		walk(parent, name, &(struct walker){ describe, NULL, &lines }, &ignored);
	strlist_sort(&lines);
	return strlist_join(&lines, "\n");
}

/* Returns what it made, allocated. If asked, it also packs that again. */
static char *unpack_once(struct cutter cutter, int *result, struct buffer *packed)
{
	cleanup_close int inside = openat(home, "inside", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	cleanup_close int peer = -1;
	cleanup_close int stream = fuzz_short_reads(cutter, &peer);
	cleanup_close int copy = memfd_create("packed", MFD_CLOEXEC);
	struct error err;
	char *tree;

	*result = unpack(stream, inside, "top", &err);
	tree = list_tree(inside, "top");
	if (packed != NULL && *result == 0 && pack(inside, "top", NULL, NULL, copy, &err) == 0) {
		lseek(copy, 0, SEEK_SET);
		REQUIRE_OK(file_read_fd(copy, "packed", MIB, packed, &err), &err);
	}
	REQUIRE_OK(tree_remove(inside, "top", &err), &err);
	REQUIRE(unlinkat(home, "inside", AT_REMOVEDIR) == 0 && mkdirat(home, "inside", 0700) == 0);
	return tree;
}

static void check_pack(const char *data, size_t size)
{
	cleanup_buffer struct buffer packed = { 0 };
	int result, result_if_cut;
	cleanup_free char *before = list_tree(home, "outside");
	cleanup_free char *whole = unpack_once(fuzz_whole(data, size), &result, &packed);
	cleanup_free char *cut = unpack_once(fuzz_cut(data, size), &result_if_cut, NULL);
	cleanup_free char *after = list_tree(home, "outside");
	cleanup_free char *copied = NULL;

	REQUIRE(result == result_if_cut && streq(whole, cut) && streq(before, after));
	/* Only root can pack a file of any mode. */
	REQUIRE(result < 0 || packed.size > 0 || geteuid() != 0);
	if (packed.size == 0 || packed.size > 64 * KIB)
		return;
	copied = unpack_once(fuzz_whole(packed.data, packed.size), &result, NULL);
	REQUIRE(result == 0 && streq(copied, whole));
}

/* A key is admitted only where the line allows, and no restriction is passed over. */
static void check_key(const char *line, const struct authorized_key *key)
{
	struct error err;

	REQUIRE(text_after(key->base64, "AAAA") != NULL && strstr(line, key->base64) != NULL);
	REQUIRE(!authorized_key_admits(key, "", "app"));
	if (key->sandboxes.count == 0) {
		REQUIRE(strcspn(line, "=,\"") >= strcspn(line, " \t"));
		return;
	}
	REQUIRE(!authorized_key_admits(key, key->base64, "default"));
	strlist_foreach(name, &key->sandboxes) {
		REQUIRE_OK(name_check(*name, &err), &err);
		REQUIRE(strcasestr(line, *name) != NULL &&
			authorized_key_admits(key, key->base64, *name));
	}
}

static void check_keys(const char *data, size_t size)
{
	cleanup_buffer struct buffer text = { 0 };
	struct lines lines;
	const char *line;
	struct error err;

	buffer_add(&text, data, size);
	if (!lines_begin(&lines, &text))
		return;
	while ((line = lines_next(&lines)) != NULL) {
		struct authorized_key key = { 0 };

		if (authorized_key_parse(line, &key, &err) == 0)
			check_key(line, &key);
		authorized_key_free(&key);
	}
}

void fuzz_one(const char *data, size_t size)
{
	if (size > 0 && data[0] == 'D')
		check_index(data, size);
	else if (size > 0 && (unsigned char)data[0] <= PACK_LEAVE)
		check_pack(data, size);
	else
		check_keys(data, size);
}
