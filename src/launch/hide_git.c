#include "launch/hide_git.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "base/text.h"
#include "base/tree.h"
#include "workspace/git_index.h"
#include "workspace/repo.h"

/* In the sandbox's directory: with a number, what it sees as a repository's info/exclude. */
#define EXCLUDES_FILE "exclude"
#define MAX_TEXT MIB

struct view {
	const struct sandbox *sandbox;
	json_t *masks;
	json_t *excludes; /* The host path of an info/exclude, to the lines that it gains. */
};

struct repository {
	const struct view *view;
	const char *top;
	bool is_sparse;
};

static bool is_masked(const struct view *view, const char *path)
{
	for (size_t length = strlen(path); length > 0; length--)
		if ((path[length] == '/' || path[length] == '\0') &&
		    json_object_getn(view->masks, path, length) != NULL)
			return true;
	return false;
}

/* The sandbox chooses these paths, so only what it can see itself is ever read. */
static bool is_visible(const struct view *view, const char *path)
{
	for (size_t i = 0; i < view->sandbox->workspace_count; i++)
		if (path_contains(view->sandbox->workspaces[i].source, path))
			return !is_masked(view, path);
	return false;
}

static bool read_text(const struct view *view, const char *path, struct buffer *text)
{
	cleanup_close int fd =
		is_visible(view, path) ? tree_open_host(path, O_RDONLY | O_NONBLOCK) : -1;
	struct error ignored;

	return fd >= 0 && file_read_fd(fd, path, MAX_TEXT, text, &ignored) == 0;
}

static bool is_visible_in(const struct view *view, const char *dir, const char *name)
{
	cleanup_free char *path = xprintf("%s/%s", dir, name);

	return is_visible(view, path);
}

/* Git does not look at a file that skips the worktree, unless the checkout is a sparse one. */
static int refuse_tracked(const struct git_index_entry *entry, void *context, struct error *err)
{
	const struct repository *repository = context;
	cleanup_free char *path = xprintf("%s/%s", repository->top, entry->path);
	cleanup_free char *word = NULL;
	int result;

	if (entry->is_submodule || !is_masked(repository->view, path))
		return 0;
	if (entry->skips_worktree && (!repository->is_sparse || access(path, F_OK) < 0))
		return 0;
	word = text_shell_word(entry->path);
	result = error_set(err, EPERM,
			   "cannot hide %s: git tracks it, so the sandbox could read it from the "
			   "repository, and would commit it as emptied",
			   path);
	if (access(path, F_OK) < 0 && errno == EACCES)
		return error_remedy(err, result,
				    "it lies in a directory that cannot be searched, which --hide "
				    "covers whole; chmod u+rx that directory");
	return error_remedy(err, result,
			    "in %s, stop tracking it (git rm --cached %s), or hide only your "
			    "changes to it (git update-index --skip-worktree %s)",
			    repository->top, word, word);
}

static void add_exclusion(struct buffer *lines, const char *path)
{
	buffer_add_string(lines, "\n");
	for (const char *at = path; *at != '\0'; at++)
		buffer_printf(lines, strchr("\\*?[ ", *at) != NULL ? "\\%c" : "%c",
			      *at == '\n' || *at == '\r' ? '?' : *at);
}

static void note_exclusions(const struct view *view, const char *git_dir, const char *lines)
{
	cleanup_free char *common = is_visible_in(view, git_dir, "commondir")
					    ? repo_read_path(git_dir, "commondir", "")
					    : NULL;
	cleanup_free char *path = xprintf("%s/info/exclude", common != NULL ? common : git_dir);
	const char *earlier = json_string_value(json_object_get(view->excludes, path));
	cleanup_free char *all = xprintf("%s%s", earlier != NULL ? earlier : "", lines);

	json_object_set_new_nocheck(view->excludes, path, json_string_nocheck(all));
}

static int check_repository(const struct view *view, const char *top, const json_t *paths,
			    struct error *err)
{
	cleanup_free char *git_dir =
		is_visible_in(view, top, ".git") ? repo_git_dir(top) : repo_join(top, ".git");
	cleanup_free char *sparse = xprintf("%s/info/sparse-checkout", git_dir);
	cleanup_buffer struct buffer lines = { 0 };
	struct repository repository = { view, top, access(sparse, F_OK) == 0 };
	struct stat status;
	int result;

	if (!is_visible(view, git_dir) || stat(git_dir, &status) < 0 || !S_ISDIR(status.st_mode))
		return 0;
	result = git_index_read(git_dir, refuse_tracked, &repository, err);
	if (result < 0 && err->remedy[0] == '\0')
		return error_remedy(err, result,
				    "--hide has to know what git tracks; repair the repository");
	for (size_t i = 0; i < json_array_size(paths); i++)
		add_exclusion(&lines, json_string_value(json_array_get(paths, i)));
	note_exclusions(view, git_dir, lines.data);
	return result;
}

/* Lists the path, from there down, under each directory above it that has a .git. */
static void add_to_repositories(const char *path, json_t *repositories)
{
	for (const char *rest = path; (rest = strchr(rest + 1, '/')) != NULL;) {
		cleanup_free char *top = xstrndup(path, (size_t)(rest - path));
		cleanup_free char *marker = xprintf("%s/.git", top);

		if (access(marker, F_OK) < 0)
			continue;
		if (json_object_get(repositories, top) == NULL)
			json_object_set_new_nocheck(repositories, top, json_array());
		json_array_append_new(json_object_get(repositories, top),
				      json_string_nocheck(rest));
	}
}

static int cover_excludes(const struct view *view, const char *path, const char *lines,
			  const char *copy, struct plan *plan, struct error *err)
{
	cleanup_buffer struct buffer text = { 0 };
	int result;

	if (!read_text(view, path, &text))
		return 0;
	buffer_printf(&text, "%s\n", lines);
	if ((result = file_write(copy, text.data, err)) < 0)
		return result;
	if (chmod(copy, 0644) < 0)
		return error_errno(err, "cannot write %s", copy);
	for (size_t i = 0; i < view->sandbox->workspace_count; i++) {
		const struct workspace *workspace = &view->sandbox->workspaces[i];
		cleanup_free char *target = NULL;

		if (!path_contains(workspace->source, path))
			continue;
		target = xprintf("%s%s", workspace->target, path + strlen(workspace->source));
		plan_add(plan, STEP_BIND, copy, target, STEP_MASK | STEP_READ_ONLY);
	}
	return 0;
}

int hide_git_plan(const struct sandbox *sandbox, json_t *masks, struct plan *plan,
		  struct error *err)
{
	json_auto_t *repositories = json_object();
	json_auto_t *excludes = json_object();
	struct view view = { sandbox, masks, excludes };
	cleanup_free char *copies = sandbox_path(sandbox->name, EXCLUDES_FILE);
	size_t count = 0;
	const char *path;
	json_t *value;
	int result;

	json_object_foreach(masks, path, value)
		add_to_repositories(path, repositories);
	json_object_foreach(repositories, path, value)
		if ((result = check_repository(&view, path, value, err)) < 0)
			return result;
	json_object_foreach(excludes, path, value) {
		cleanup_free char *copy = xprintf("%s.%zu", copies, count++);

		result = cover_excludes(&view, path, json_string_value(value), copy, plan, err);
		if (result < 0)
			return result;
	}
	return 0;
}
