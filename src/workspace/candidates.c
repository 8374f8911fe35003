#include "workspace/candidates.h"

#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"
#include "base/walk.h"
#include "sandbox/layer.h"
#include "workspace/repo.h"

struct copied {
	const char *path;
	struct manifest_entry stamps;
	bool is_unchanged;
	UT_hash_handle hh;
};

struct search {
	struct changes *changes;
	const char *top; /* Of the walk, from that of the workspace. */
	struct copied *manifest;
};

static bool is_wanted(const struct changes *changes, const char *path)
{
	return changes->only == NULL || changes->only->count == 0 ||
	       path_in_any(changes->only, path);
}

static bool is_in_git_dir(const struct changes *changes, const char *path)
{
	return repo_is_git_path(path) ||
	       (changes->git_store != NULL && path_contains(changes->git_store, path));
}

/* Notes such a path, unless it is the workspace's own repository, which git looks at. */
static bool is_repository(struct changes *changes, const char *path)
{
	if (!is_in_git_dir(changes, path))
		return false;
	if ((!streq(path, ".git") || changes->origin.git_dir == NULL) && is_wanted(changes, path))
		strlist_add(&changes->repositories, path);
	return true;
}

struct change *candidates_add(struct changes *changes, const char *path)
{
	struct change *change;

	if (!is_wanted(changes, path) || is_repository(changes, path))
		return NULL;
	HASH_FIND_STR(changes->all, path, change);
	if (change == NULL) {
		change = xzalloc(sizeof(*change));
		change->path = xstrdup(path);
		HASH_ADD_KEYPTR(hh, changes->all, change->path, strlen(path), change);
	}
	return change;
}

static int add_every_file(const struct walk_entry *entry, void *context, struct error *err)
{
	const struct search *search = context;
	cleanup_free char *path =
		xprintf("%s%s%s", search->top, entry->path[0] != '\0' ? "/" : "", entry->path);

	(void)err;
	if (is_repository(search->changes, path))
		return WALK_SKIP;
	if (entry->type != DT_DIR)
		candidates_add(search->changes, path);
	return 0;
}

/* Adds the path, and if it is a directory in `root`, the files in it. */
static int add_tree(struct changes *changes, int root, const char *path, struct error *err)
{
	cleanup_close int dir = tree_open(root, path, O_PATH | O_DIRECTORY);
	struct search search = { changes, path };

	candidates_add(changes, path);
	if (dir < 0 || is_in_git_dir(changes, path))
		return 0;
	return walk(dir, ".", &(struct walker){ .visit = add_every_file, .context = &search }, err);
}

static bool is_plain_path(const char *path)
{
	cleanup_free char *normal = path_normalise(path);

	return path[0] != '\0' && streq(normal + 1, path);
}

static int find_in_checkout(struct changes *changes, struct error *err)
{
	cleanup_buffer struct buffer listing = { 0 };
	cleanup_strlist struct strlist paths = { 0 };
	struct git git = { .output = &listing, .timeout_ms = 10 * GIT_QUERY_TIMEOUT_MS };
	int result;

	private_show(changes->sandbox, &git, false);
	git_show(&git, "rw", changes->stage.path, GIT_OWN_DIR "/stage");
	result = git_run(&git, err, "changed", changes->sandbox->workspaces[0].target, NULL);
	strlist_unpack(&paths, &listing);
	for (size_t i = 0; i < paths.count && result == 0; i++) {
		char *path = paths.items[i];

		/* Git does not look into another repository. */
		if (text_ends_with(path, "/"))
			path[strlen(path) - 1] = '\0';
		if (is_plain_path(path))
			result = add_tree(changes, changes->work, path, err);
	}
	changes->base = tree_make(changes->stage.lock, "base", true);
	return result;
}

/* Whatever is in the upper layer, but for a plain directory, hides all that the host has there. */
static int visit_upper(const struct walk_entry *entry, void *context, struct error *err)
{
	const struct search *search = context;

	if (entry->path[0] == '\0')
		return 0;
	if (is_repository(search->changes, entry->path))
		return WALK_SKIP;
	if (entry->type == DT_DIR && !layer_is_opaque(entry->fd))
		return 0;
	return add_tree(search->changes, search->changes->host, entry->path, err);
}

/* Whether the user named this build folder, a path in it, or another that it lies in. */
static bool is_named(const struct changes *changes, const char *folder)
{
	if (changes->only != NULL)
		strlist_foreach(path, changes->only)
			if (path_contains(folder, *path) ||
			    (path_contains(*path, folder) &&
			     copy_is_build_folder(path_last(*path))))
				return true;
	return false;
}

static int visit_copy(const struct walk_entry *entry, void *context, struct error *err)
{
	const struct search *search = context;
	struct changes *changes = search->changes;
	struct copied *copied;
	struct stat status;

	(void)err;
	HASH_FIND_STR(search->manifest, entry->path, copied);
	if (copied == NULL && is_repository(changes, entry->path))
		return WALK_SKIP;
	if (entry->type == DT_DIR) {
		if (copied != NULL || !copy_is_build_folder(entry->name) ||
		    is_named(changes, entry->path))
			return 0;
		if (is_wanted(changes, entry->path))
			strlist_add(&changes->built, entry->path);
		return WALK_SKIP;
	}
	if (copied == NULL || copied->stamps.copy.inode == 0)
		candidates_add(changes, entry->path);
	else if (fstatat(entry->parent, entry->name, &status, AT_SYMLINK_NOFOLLOW) == 0)
		copied->is_unchanged = status.st_ino == copied->stamps.copy.inode &&
				       entry_changed_at(&status) == copied->stamps.copy.changed_at;
	return 0;
}

static void index_manifest(const struct buffer *stored, struct search *search)
{
	for (size_t at = 1; at + sizeof(struct manifest_entry) < stored->size;) {
		struct copied *copied = xzalloc(sizeof(*copied));

		memcpy(&copied->stamps, stored->data + at, sizeof(copied->stamps));
		copied->path = stored->data + at + sizeof(copied->stamps);
		HASH_ADD_KEYPTR(hh, search->manifest, copied->path, strlen(copied->path), copied);
		at += sizeof(copied->stamps) + strlen(copied->path) + 1;
	}
}

static int find_in_copy(struct changes *changes, struct error *err)
{
	cleanup_buffer struct buffer stored = { 0 };
	struct search search = { changes };
	struct copied *copied, *next;
	int result = private_load_manifest(changes->sandbox, &stored, err);

	if (result < 0)
		return result;
	index_manifest(&stored, &search);
	result = walk(changes->work, ".",
		      &(struct walker){ .visit = visit_copy, .context = &search }, err);
	copied = search.manifest;
	HASH_CLEAR(hh, search.manifest);
	for (; copied != NULL; copied = next) {
		struct change *change = copied->is_unchanged || copied->stamps.copy.inode == 0
						? NULL
						: candidates_add(changes, copied->path);

		if (change != NULL)
			change->was = copied->stamps.host;
		next = copied->hh.next;
		free(copied);
	}
	return result;
}

int candidates_find(struct changes *changes, struct error *err)
{
	struct search search = { changes };

	if (private_is_checkout(changes->sandbox))
		return find_in_checkout(changes, err);
	if (changes->sandbox->strategy == STRATEGY_COPY)
		return find_in_copy(changes, err);
	return walk(changes->work, ".",
		    &(struct walker){ .visit = visit_upper, .context = &search }, err);
}
