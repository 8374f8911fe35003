#include "workspace/census.h"

#include <dirent.h>

#include "base/file.h"
#include "base/tree.h"
#include "workspace/copy.h"
#include "workspace/entry.h"

#define CENSUS_FILE "census-1"
#define MAX_DIRECTORIES 1000
#define MAX_NAMES 30000

static bool has(const struct census *census, const char *prefix, const char *end)
{
	cleanup_free char *name = xprintf("%s%s", prefix, end);

	return strlist_sorted_contains(&census->names, name);
}

/* `prefix` is "./" or "./d/". Adds no subdirectory to `below` that would use the budget up. */
static void list(int host, const char *prefix, int64_t since, struct strlist *names,
		 struct strlist *below)
{
	cleanup_closedir DIR *dir = fdopendir(tree_open(host, prefix, O_RDONLY | O_DIRECTORY));
	cleanup_strlist struct strlist found = { 0 };
	const struct dirent *entry;
	struct stat status;

	if (dir == NULL)
		return;
	for (errno = 0; found.count < MAX_NAMES && (entry = file_next_entry(dir)); errno = 0) {
		const char *name = entry->d_name;

		if (entry->d_type == DT_UNKNOWN)
			return;
		strlist_take(&found,
			     xprintf("%s%s%s", prefix, name, entry->d_type == DT_DIR ? "/" : ""));
		if (below != NULL && entry->d_type == DT_DIR && !streq(name, ".git") &&
		    !copy_is_build_folder(name))
			strlist_add(below, found.items[found.count - 1]);
	}
	if (errno != 0 || found.count == MAX_NAMES || fstat(dirfd(dir), &status) < 0 ||
	    entry_changed_at(&status) > since)
		return;
	strlist_extend(names, &found);
	strlist_take(names, xprintf("%s.", prefix));
}

static int save(const char *dir, const struct strlist *names, struct error *err)
{
	cleanup_free char *path = xprintf("%s/" CENSUS_FILE, dir);
	cleanup_buffer struct buffer stored = { 0 };

	strlist_pack(names, &stored);
	return file_replace(path, buffer_string(&stored), stored.size, err);
}

int census_take(const char *source, const char *dir, struct error *err)
{
	cleanup_close int host = tree_open_host(source, O_PATH);
	cleanup_strlist struct strlist queue = { 0 };
	cleanup_strlist struct strlist names = { 0 };

	strlist_add(&queue, "./");
	for (size_t i = 0; i < size_min(queue.count, MAX_DIRECTORIES) && names.count < MAX_NAMES;
	     i++)
		list(host, queue.items[i], INT64_MAX, &names, &queue);
	return save(dir, &names, err);
}

int census_load(const char *dir, struct census *census, struct error *err)
{
	cleanup_free char *path = xprintf("%s/" CENSUS_FILE, dir);
	cleanup_buffer struct buffer stored = { 0 };
	int result = file_read_optional(path, SIZE_MAX / 2, &stored, err);

	strlist_unpack(&census->names, &stored);
	strlist_sort(&census->names);
	return result;
}

/* "./", "./a/" and "./a/b/" for a/b/c. */
static void add_prefixes(const char *path, struct strlist *prefixes)
{
	strlist_add(prefixes, "./");
	for (const char *end = path; (end = strchr(end, '/')) != NULL;)
		strlist_take(prefixes, xprintf("./%.*s", (int)(++end - path), path));
}

int census_extend(const char *dir, int host, const struct strlist *paths, int64_t since,
		  struct error *err)
{
	cleanup_census struct census census = { 0 };
	cleanup_strlist struct strlist prefixes = { 0 };
	cleanup_strlist struct strlist names = { 0 };
	int result = census_load(dir, &census, err);

	strlist_foreach(path, paths)
		add_prefixes(*path, &prefixes);
	strlist_sort(&prefixes);
	for (size_t i = 0; i < prefixes.count; i++)
		if ((i == 0 || !streq(prefixes.items[i], prefixes.items[i - 1])) &&
		    !has(&census, prefixes.items[i], "."))
			list(host, prefixes.items[i], since, &names, NULL);
	if (result < 0 || names.count == 0)
		return result;
	strlist_extend(&names, &census.names);
	return save(dir, &names, err);
}

enum census_answer census_ask(const struct census *census, const char *path)
{
	cleanup_strlist struct strlist prefixes = { 0 };

	add_prefixes(path, &prefixes);
	for (size_t i = 0; i + 1 < prefixes.count; i++)
		if (has(census, prefixes.items[i], ".") && !has(census, prefixes.items[i + 1], ""))
			return CENSUS_ABSENT;
	if (!has(census, prefixes.items[prefixes.count - 1], "."))
		return CENSUS_UNKNOWN;
	return has(census, "./", path) ? CENSUS_PRESENT : CENSUS_ABSENT;
}

void census_free(struct census *census)
{
	strlist_free(&census->names);
}
