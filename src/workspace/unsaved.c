#include "workspace/unsaved.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/path.h"
#include "base/progress.h"
#include "base/text.h"
#include "base/walk.h"
#include "sandbox/scratch.h"
#include "workspace/changes.h"

#define HEX "0123456789abcdef"
#define MISSING "missing "

/* The verbs that list and pack the commits of one part of a workspace. */
struct part {
	const char *tips, *pack;
};

static const struct part top_part = { "tips", "pack" };
static const struct part submodules_part = { "submodule_tips", "submodule_pack" };

static struct git on_host(const struct origin *origin, const char *how, const struct buffer *input,
			  struct buffer *output)
{
	struct git git = { .input = input,
			   .output = output,
			   .timeout_ms = 10 * GIT_QUERY_TIMEOUT_MS };

	git_show(&git, how, origin->git_dir, origin->git_dir);
	return git;
}

static bool is_in_pod(const struct sandbox *sandbox)
{
	return sandbox->engine.repository != NULL;
}

static bool has_remote(const struct sandbox *sandbox)
{
	return sandbox->strategy == STRATEGY_CLONE || is_in_pod(sandbox);
}

static int load_origin(const struct sandbox *sandbox, struct origin *origin, struct error *err)
{
	if (!is_in_pod(sandbox))
		return private_load_origin(sandbox, origin, err);
	origin->git_dir = xstrdup(sandbox->engine.repository);
	return 0;
}

static int run_in_sandbox(const struct sandbox *sandbox, pod_git *in_pod, struct git *git,
			  const char *verb, struct error *err)
{
	if (is_in_pod(sandbox))
		return in_pod(sandbox, git, verb, err);
	private_show(sandbox, git, false);
	return git_run(git, err, verb, sandbox->workspaces[0].target, NULL);
}

static int ask_sandbox(const struct sandbox *sandbox, pod_git *in_pod, const char *verb,
		       struct buffer *output, struct error *err)
{
	struct git git = { .output = output, .timeout_ms = GIT_QUERY_TIMEOUT_MS };

	return run_in_sandbox(sandbox, in_pod, &git, verb, err);
}

/* For cow: what the sandbox has written in the git directory, if anything. Allocated. */
static char *upper_git_dir(const struct sandbox *sandbox)
{
	cleanup_free char *outer = private_outer_git_dir(sandbox);

	return private_path(sandbox, outer != NULL ? PRIVATE_GIT_UPPER : PRIVATE_UPPER "/.git");
}

static bool may_have_commits(const struct sandbox *sandbox, const struct origin *origin)
{
	cleanup_free char *upper = upper_git_dir(sandbox);

	return origin->git_dir != NULL &&
	       (private_is_checkout(sandbox) ||
		faccessat(AT_FDCWD, upper, F_OK, AT_SYMLINK_NOFOLLOW) == 0);
}

/* These lines go to a git that can write the host's repository. */
static int check_tips(const struct buffer *tips, struct error *err)
{
	cleanup_strlist struct strlist lines = { 0 };
	bool valid = strlen(buffer_string(tips)) == tips->size;

	strlist_split(&lines, buffer_string(tips), "\n");
	strlist_foreach(line, &lines) {
		size_t digits = strspn(*line, HEX);

		valid = valid && (digits == 40 || digits == 64) && (*line)[digits] == ' ';
	}
	return valid ? 0 : error_set(err, EPROTO, "its git listed something other than refs");
}

/* Gives lines of "missing" or "fetched", a commit and its name. */
static int classify(const struct sandbox *sandbox, pod_git *in_pod, const struct part *part,
		    struct origin *origin, struct buffer *states, struct error *err)
{
	cleanup_buffer struct buffer tips = { 0 };
	bool has_fetched = part == &top_part && has_remote(sandbox);
	struct git git;
	int result = load_origin(sandbox, origin, err);

	if (result < 0 || !(is_in_pod(sandbox) || may_have_commits(sandbox, origin)) ||
	    (result = ask_sandbox(sandbox, in_pod, part->tips, &tips, err)) < 0 ||
	    (result = check_tips(&tips, err)) < 0 || (tips.size == 0 && !has_fetched) ||
	    (tips.size == 0 && access(origin->git_dir, F_OK) < 0))
		return result;
	git = on_host(origin, "ro", &tips, states);
	return git_run(&git, err, "classify", origin->git_dir, sandbox->name, NULL);
}

int unsaved_find_commits(const struct sandbox *sandbox, pod_git *in_pod, struct strlist *lines,
			 struct error *err)
{
	cleanup_origin struct origin origin = { 0 };
	cleanup_buffer struct buffer states = { 0 };
	cleanup_strlist struct strlist each = { 0 };
	int result = classify(sandbox, in_pod, &top_part, &origin, &states, err);

	strlist_split(&each, buffer_string(&states), "\n");
	strlist_foreach(line, &each) {
		const char *tip = text_after(*line, MISSING);
		const char *name = tip != NULL ? strchr(tip, ' ') : NULL;

		if (name != NULL && text_after(name, " stash-") != NULL)
			strlist_take(lines, xprintf("stash@{%s} (%.8s)",
						    text_after(name, " stash-"), tip));
		else if (name != NULL)
			strlist_take(lines, xprintf("unfetched commits on%s (%.8s)", name, tip));
	}
	return result;
}

/* `sorted` names another repository by its directory, with or without a final slash. */
static bool is_listed(const struct strlist *sorted, const char *path)
{
	cleanup_free char *part = xstrdup(path);

	for (char *end = part + strlen(part); end > part; *--end = '\0')
		if ((end[-1] == '/' || path[end - part] == '/' || path[end - part] == '\0') &&
		    strlist_sorted_contains(sorted, part))
			return true;
	return false;
}

/* Only the top repository's commits are looked at, so any sign of work in another counts. */
static int visit_upper_git_dir(const struct walk_entry *entry, void *lines, struct error *err)
{
	cleanup_free char *parent = path_parent(entry->path);

	(void)err;
	if (streq(parent, ".") && entry->path[0] != '\0')
		return streq(entry->name, "modules") || streq(entry->name, "worktrees") ? 0
											: WALK_SKIP;
	if (streq(entry->name, "gitdir"))
		strlist_take(lines,
			     xprintf("a worktree that may have changes: %s", path_last(parent)));
	if (!streq(entry->name, "objects"))
		return 0;
	strlist_take(lines, xprintf("new objects in a submodule: .git/%s", parent));
	return WALK_SKIP;
}

static int find_in_upper_git_dir(const struct sandbox *sandbox, struct strlist *lines,
				 struct error *err)
{
	cleanup_free char *upper = upper_git_dir(sandbox);
	struct walker walker = { .visit = visit_upper_git_dir, .context = lines };

	return access(upper, F_OK) < 0 ? 0 : walk(AT_FDCWD, upper, &walker, err);
}

/* Of the paths that the verb `uncommitted` gives, those that are no file of the workspace. */
static void add_fileless(const struct strlist *dirty, struct strlist *lines)
{
	strlist_foreach(path, dirty)
		if ((*path)[0] == '/')
			strlist_take(lines, xprintf("a worktree that may have changes: %s", *path));
		else if (text_after(*path, "./") != NULL)
			strlist_take(lines, xprintf("staged, and in no file: %s", *path + 2));
}

static void add_repositories(const struct strlist *paths, struct strlist *lines)
{
	strlist_foreach(path, paths)
		strlist_take(lines, xprintf("a repository of its own: %s", *path));
}

/* We cannot see a pod's files, so its git's word is all that there is. */
static int find_in_pod(const struct sandbox *sandbox, pod_git *in_pod, struct strlist *lines,
		       struct error *err)
{
	cleanup_buffer struct buffer listing = { 0 };
	cleanup_buffer struct buffer nested = { 0 };
	cleanup_strlist struct strlist dirty = { 0 };
	cleanup_strlist struct strlist submodules = { 0 };
	int result;

	if ((result = ask_sandbox(sandbox, in_pod, "uncommitted", &listing, err)) < 0 ||
	    (result = ask_sandbox(sandbox, in_pod, "submodules", &nested, err)) < 0)
		return result;
	strlist_unpack(&dirty, &listing);
	strlist_unpack(&submodules, &nested);
	strlist_foreach(path, &dirty)
		if ((*path)[0] != '/' && text_after(*path, "./") == NULL)
			strlist_take(lines, xprintf("uncommitted: %s", *path));
	add_repositories(&submodules, lines);
	add_fileless(&dirty, lines);
	return 0;
}

static int find_on_host(const struct sandbox *sandbox, struct strlist *lines, struct error *err)
{
	cleanup_changes struct changes changes = CHANGES_NONE;
	cleanup_buffer struct buffer listing = { 0 };
	cleanup_strlist struct strlist dirty = { 0 };
	int result = changes_find(sandbox, NULL, &changes, err);
	struct error ignored;
	bool has_status;

	if (result < 0)
		return result;
	/* What is committed is guarded as a commit. Under cow, ignored files count too. */
	has_status = private_is_checkout(sandbox) &&
		     ask_sandbox(sandbox, NULL, "uncommitted", &listing, &ignored) == 0;
	strlist_unpack(&dirty, &listing);
	strlist_sort(&dirty);
	changes_foreach(change, &changes)
		if (!has_status || is_listed(&dirty, change->path))
			strlist_take(lines,
				     xprintf("%s, %s: %s", has_status ? "uncommitted" : "unapplied",
					     changes_kind(change), change->path));
	add_repositories(&changes.repositories, lines);
	strlist_foreach(path, &changes.built)
		strlist_take(lines, xprintf("a new build folder: %s", *path));
	add_fileless(&dirty, lines);
	return sandbox->strategy == STRATEGY_COW ? find_in_upper_git_dir(sandbox, lines, err) : 0;
}

int unsaved_find_files(const struct sandbox *sandbox, pod_git *in_pod, struct strlist *lines,
		       struct error *err)
{
	return is_in_pod(sandbox) ? find_in_pod(sandbox, in_pod, lines, err)
				  : find_on_host(sandbox, lines, err);
}

/* The pack passes through a file, so that no git sees both repositories. */
static int transfer(const struct sandbox *sandbox, pod_git *in_pod, const struct part *part,
		    const struct origin *origin, struct buffer *revisions, struct error *err)
{
	cleanup_free char *dir =
		is_in_pod(sandbox) ? sandbox_path(sandbox->name, "") : xstrdup(sandbox->copy_dir);
	cleanup_close int pack = open(dir, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
	struct git git;
	int result;

	if (pack < 0)
		return error_errno(err, "cannot write in %s", dir);
	git = on_host(origin, "ro", NULL, revisions);
	if ((result = git_run(&git, err, "known", origin->git_dir, NULL)) < 0)
		return result;
	git = (struct git){ .input = revisions, .output_fd = pack, .timeout_ms = git.timeout_ms };
	if ((result = run_in_sandbox(sandbox, in_pod, &git, part->pack, err)) < 0)
		return result;
	lseek(pack, 0, SEEK_SET);
	git = on_host(origin, "repository", NULL, NULL);
	git.input_fd = pack;
	return git_run(&git, err, "unpack", origin->git_dir, NULL);
}

static int keep(const struct sandbox *sandbox, pod_git *in_pod, const struct part *part,
		struct strlist *refs, struct error *err)
{
	cleanup_origin struct origin origin = { 0 };
	cleanup_buffer struct buffer states = { 0 };
	cleanup_buffer struct buffer revisions = { 0 };
	cleanup_buffer struct buffer kept = { 0 };
	cleanup_strlist struct strlist lines = { 0 };
	int result = classify(sandbox, in_pod, part, &origin, &states, err);
	struct git git;

	if (result < 0 || states.size == 0)
		return result;
	strlist_split(&lines, states.data, "\n");
	strlist_foreach(line, &lines) {
		const char *tip = text_after(*line, MISSING);

		if (tip != NULL)
			buffer_printf(&revisions, "%.*s\n", (int)strspn(tip, HEX), tip);
	}
	if (revisions.size > 0 &&
	    (result = transfer(sandbox, in_pod, part, &origin, &revisions, err)) < 0)
		return result;
	git = on_host(&origin, "repository", &states, &kept);
	result = git_run(&git, err, "keep", origin.git_dir, sandbox->name, NULL);
	strlist_split(refs, buffer_string(&kept), "\n");
	/* The only other copy is about to go, and git syncs neither refs nor loose objects. */
	if (result == 0 && kept.size > 0)
		result = scratch_sync(origin.git_dir, "Saving the commits", err);
	progress_end();
	return result;
}

/* Submodules come apart and last, so that one that cannot be saved costs the top nothing. */
int unsaved_keep_commits(const struct sandbox *sandbox, pod_git *in_pod, struct strlist *refs,
			 struct error *err)
{
	int result = keep(sandbox, in_pod, &top_part, refs, err);

	if (result < 0 || is_in_pod(sandbox) || !private_is_checkout(sandbox))
		return result;
	return keep(sandbox, in_pod, &submodules_part, refs, err);
}

int unsaved_remove_remote(const struct sandbox *sandbox, struct error *err)
{
	cleanup_origin struct origin origin = { 0 };
	struct git git;
	int result;

	if (!has_remote(sandbox))
		return 0;
	if ((result = load_origin(sandbox, &origin, err)) < 0 || access(origin.git_dir, F_OK) < 0)
		return result;
	git = on_host(&origin, "repository", NULL, NULL);
	return git_run(&git, err, "remove_remote", origin.git_dir, sandbox->name, NULL);
}
