#include "launch/hide.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/path.h"
#include "base/progress.h"
#include "base/tree.h"
#include "base/walk.h"
#include "launch/hide_git.h"
#include "policy/mount.h"
#include "sandbox/scoped.h"
#include "sandbox/unmatched.h"

#define MAX_MASKS 4096

struct search {
	const struct sandbox *sandbox;
	const struct workspace *workspace;
	struct strlist
		*patterns; /* For each of the sandbox's, the forms it has in this workspace. */
	struct strlist *unmatched;
	struct plan *plan;
	json_t *known; /* Inode number to time of birth, which tells a reused number apart. */
	json_t *masked;
	json_t *mask_paths; /* On the host, as keys. */
	size_t masks;
	bool incomplete; /* A known file may lie where the walk could not go. */
};

/* Adds the file to `set`. With `known`, only if that has it; returns whether it was added. */
static bool note(const struct walk_entry *entry, int flags, const json_t *known, json_t *set)
{
	cleanup_free char *inode = NULL;
	cleanup_free char *birth = NULL;
	const char *known_birth;
	struct statx status;

	if (statx(entry->parent, entry->name, flags, STATX_INO | STATX_BTIME, &status) < 0)
		return false;
	inode = xprintf("%llu", status.stx_ino);
	birth = xprintf("%lld.%u", status.stx_btime.tv_sec, status.stx_btime.tv_nsec);
	known_birth = json_string_value(json_object_get(known, inode));
	if (known != NULL && (known_birth == NULL || !streq(known_birth, birth)))
		return false;
	return json_object_set_new(set, inode, json_string(birth)) == 0;
}

static bool matches(struct search *search, const struct walk_entry *entry)
{
	bool any = false;

	for (size_t i = 0; entry->path[0] != '\0' && i < search->sandbox->hidden.count; i++) {
		if (mount_is_hidden(&search->patterns[i], entry->path)) {
			strlist_remove(search->unmatched, search->sandbox->hidden.items[i]);
			any = true;
		}
	}
	return any;
}

/* A directory that can be listed may still forbid looking at what it lists. */
static bool is_opaque(const struct walk_entry *entry)
{
	return entry->type == DT_DIR && (entry->fd < 0 || faccessat(entry->fd, ".", X_OK, 0) < 0);
}

/* A link that matches hides what it leads to. */
static int find_matches(const struct walk_entry *entry, void *context, struct error *err)
{
	struct search *search = context;
	bool is_match = matches(search, entry);

	(void)err;
	progress_report("Looking for files to hide");
	if (is_match)
		note(entry, 0, NULL, search->known);
	return is_match || is_opaque(entry) ? WALK_SKIP : 0;
}

/* A directory that cannot be searched may hold anything, so it is hidden too. */
static int add_masks(const struct walk_entry *entry, void *context, struct error *err)
{
	struct search *search = context;
	cleanup_free char *inode = xprintf("%ju", (uintmax_t)entry->inode);
	bool is_known = json_object_get(search->known, inode) != NULL &&
			note(entry, AT_SYMLINK_NOFOLLOW, search->known, search->masked);
	bool opaque = is_opaque(entry);
	cleanup_free char *target = NULL;
	cleanup_free char *source = NULL;

	progress_report("Looking for files to hide");
	search->incomplete = search->incomplete || opaque;
	if (entry->type == DT_LNK || (entry->path[0] == '\0' && !opaque) ||
	    (!is_known && !matches(search, entry) && !opaque))
		return 0;
	if (++search->masks > MAX_MASKS)
		return error_remedy(
			err, error_set(err, E2BIG, "--hide matches more than %d files", MAX_MASKS),
			"hide their directories instead");
	target = xprintf("%s/%s", search->workspace->target, entry->path);
	source = xprintf("%s%s%s", search->workspace->source, entry->path[0] != '\0' ? "/" : "",
			 entry->path);
	json_object_set_new_nocheck(search->mask_paths, source, json_true());
	plan_add_mask(search->plan, search->sandbox->name, target, entry->type == DT_DIR);
	return WALK_SKIP;
}

/*
 * A host path that leads into the workspace, as a pattern from its top; otherwise NULL. Links are
 * followed only until the workspace is reached, since those within it are the sandbox's to change.
 */
static char *pattern_within(const char *source, const char *host_path)
{
	cleanup_free char *path = path_normalise(host_path);

	for (const char *rest = path; (rest = strchr(rest + 1, '/')) != NULL;) {
		cleanup_free char *start = xstrndup(path, (size_t)(rest - path));
		cleanup_free char *real = path_resolve(start);

		if (path_contains(source, real))
			return xprintf("%s%s", real + strlen(source), rest);
	}
	return NULL;
}

static int walk_workspace(struct search *search, const struct walker *walker, struct error *err)
{
	const struct strlist *hidden = &search->sandbox->hidden;
	int result;

	search->patterns = xzalloc(hidden->count * sizeof(*search->patterns));
	for (size_t i = 0; i < hidden->count; i++) {
		const char *pattern = hidden->items[i];
		char *within = pattern[0] == '/'
				       ? pattern_within(search->workspace->source, pattern)
				       : NULL;

		strlist_add(&search->patterns[i], pattern);
		if (within != NULL)
			strlist_take(&search->patterns[i], within);
	}
	result = walk(AT_FDCWD, search->workspace->source, walker, err);
	for (size_t i = 0; i < hidden->count; i++)
		strlist_free(&search->patterns[i]);
	free(search->patterns);
	return result;
}

static int walk_workspaces(struct search *search, const struct walker *walker, struct error *err)
{
	int result = 0;

	for (size_t i = 0; i < search->sandbox->workspace_count && result == 0; i++) {
		search->workspace = &search->sandbox->workspaces[i];
		result = walk_workspace(search, walker, err);
	}
	return result;
}

int hide_plan(const struct sandbox *sandbox, struct plan *plan, struct error *err)
{
	json_auto_t *known = NULL;
	json_auto_t *masked = json_object();
	json_auto_t *mask_paths = json_object();
	cleanup_strlist struct strlist unmatched = { 0 };
	struct search search = { sandbox, .unmatched = &unmatched, .plan = plan, .masked = masked,
				 .mask_paths = mask_paths };
	int result = sandbox->hidden.count > 0
			     ? scoped_load(sandbox->name, HIDDEN_FILE, &known, err)
			     : 0;

	if (known == NULL)
		return result;
	search.known = known;
	strlist_extend(&unmatched, &sandbox->hidden);
	if ((result = walk_workspaces(&search,
				      &(struct walker){ .visit = find_matches, .context = &search },
				      err)) < 0 ||
	    (result = walk_workspaces(&search,
				      &(struct walker){ .visit = add_masks, .context = &search },
				      err)) < 0 ||
	    (result = hide_git_plan(sandbox, mask_paths, plan, err)) < 0 ||
	    (result = unmatched_save(sandbox->name, &unmatched, err)) < 0)
		return result;
	if (search.incomplete)
		json_object_update_missing(masked, known);
	return scoped_save(sandbox->name, HIDDEN_FILE, masked, err);
}
