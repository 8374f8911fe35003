#include "cli/work.h"

#include "base/path.h"
#include "cli/output.h"
#include "cli/pod_clone.h"
#include "cli/recipe.h"
#include "sandbox/lifecycle.h"
#include "sandbox/reports.h"
#include "workspace/repo.h"
#include "workspace/unsaved.h"

#define MAX_LISTED 20

int work_strategy(const struct args *args, enum strategy *strategy, struct error *err)
{
	const char *name = args_value(args, "strategy");
	bool clone = args_has(args, "clone");

	*strategy = name != NULL ? strategy_named(name) : clone ? STRATEGY_CLONE : STRATEGY_NONE;
	if (*strategy == STRATEGY_COUNT)
		return error_set(err, EINVAL, "--strategy takes " STRATEGY_CHOICES ", not '%s'",
				 name);
	if (clone && *strategy != STRATEGY_CLONE)
		return error_set(err, EINVAL, "--clone contradicts --strategy %s", name);
	return 0;
}

void work_lend_repositories(struct sandbox *sandbox)
{
	for (size_t i = sandbox->strategy != STRATEGY_NONE, count = sandbox->workspace_count;
	     i < count; i++) {
		cleanup_repo struct repo repo = { 0 };
		bool is_there = false;
		struct error err;

		if (repo_open(sandbox->workspaces[i].source, &repo, &err) < 0 ||
		    path_contains(repo.top, repo.common_dir))
			continue;
		for (size_t j = 0; j < sandbox->workspace_count; j++)
			is_there = is_there ||
				   path_contains(sandbox->workspaces[j].target, repo.common_dir);
		if (!is_there && recipe_add_path(sandbox, repo.common_dir, NULL,
						 sandbox->workspaces[i].read_only, &err) < 0)
			output_note("warning: git will not work in %s: %s", repo.top, err.message);
	}
}

int work_prepare(const struct args *args, struct sandbox *sandbox, struct scratch *draft,
		 struct error *err)
{
	cleanup_strlist struct strlist notes = { 0 };
	int result;

	sandbox->writable_git = args_has(args, "writable-git");
	work_lend_repositories(sandbox);
	if (sandbox->engine.kind == ENGINE_KUBERNETES)
		return 0;
	result = private_make(sandbox, args_value(args, "ref"), draft, &notes, err);
	if (result == 0)
		strlist_foreach(note, &notes)
			output_note("%s", *note);
	return result;
}

void work_list(const struct strlist *lines)
{
	for (size_t i = 0; i < size_min(lines->count, MAX_LISTED); i++)
		output_note("  %s", lines->items[i]);
	if (lines->count > MAX_LISTED)
		output_note("  and %zu more", lines->count - MAX_LISTED);
}

static int refuse_removal(const struct sandbox *sandbox, bool has_commits, bool has_files,
			  struct error *err)
{
	cleanup_buffer struct buffer ways = { 0 };
	const char *name = sandbox->name;
	bool is_in_pod = sandbox->engine.repository != NULL;

	if (has_commits && (sandbox->strategy == STRATEGY_CLONE || is_in_pod))
		buffer_printf(&ways, "git fetch sandbox-%s gets its branches; ", name);
	if (has_files)
		buffer_printf(&ways, "sbx %s %s%s gets its files; ", is_in_pod ? "cp" : "apply",
			      name, is_in_pod ? ":PATH ." : "");
	return error_remedy(
		err, error_set(err, ENOTEMPTY, "'%s' has work that is not on the host", name),
		"%s--force saves commits under refs/sandboxes/%s, and drops the rest",
		buffer_string(&ways), name);
}

static int check(const struct sandbox *sandbox, struct error *err)
{
	cleanup_strlist struct strlist commits = { 0 };
	cleanup_strlist struct strlist files = { 0 };
	int result;

	if ((result = unsaved_find_commits(sandbox, pod_clone_git, &commits, err)) < 0 ||
	    (result = unsaved_find_files(sandbox, pod_clone_git, &files, err)) < 0) {
		error_prefix(err, result, "cannot tell what removing '%s' would lose",
			     sandbox->name);
		if (sandbox->copy_dir == NULL)
			return error_remedy(err, result,
					    "--force removes it, even if it can save nothing");
		return error_remedy(err, result,
				    "--force removes it, and keeps its workspace in %s",
				    sandbox->copy_dir);
	}
	if (commits.count + files.count == 0)
		return 0;
	output_note("Removing '%s' would lose:", sandbox->name);
	work_list(&commits);
	work_list(&files);
	return refuse_removal(sandbox, commits.count > 0, files.count > 0, err);
}

/* A pod that was started only to be asked, and is to stay, is stopped again. */
static int leave_as_found(const struct sandbox *sandbox, bool was_stopped, int result)
{
	struct error ignored;

	if (was_stopped && sandbox->engine.repository != NULL)
		sandbox_stop(sandbox->name, false, &ignored);
	return result;
}

int work_check(const struct sandbox *sandbox, struct error *err)
{
	bool was_stopped = sandbox_is_stopped(sandbox->name);

	if (sandbox->engine.repository == NULL && sandbox->strategy == STRATEGY_NONE)
		return 0;
	return leave_as_found(sandbox, was_stopped, check(sandbox, err));
}

static int save_commits(const struct sandbox *sandbox, struct error *err)
{
	cleanup_strlist struct strlist refs = { 0 };
	int result = unsaved_keep_commits(sandbox, pod_clone_git, &refs, err);

	if (refs.count > 0)
		output_note("Saved the commits of '%s' as:", sandbox->name);
	work_list(&refs);
	return result;
}

static int list_dropped(const struct sandbox *sandbox, bool force, struct error *err)
{
	cleanup_strlist struct strlist dropped = { 0 };
	int result = force && !sandbox->temporary
			     ? unsaved_find_files(sandbox, pod_clone_git, &dropped, err)
			     : 0;

	if (result == 0 && dropped.count > 0) {
		output_note("Dropped with '%s':", sandbox->name);
		work_list(&dropped);
	}
	return result;
}

void work_remove_remote(const struct sandbox *sandbox)
{
	struct error err;

	if (unsaved_remove_remote(sandbox, &err) < 0)
		output_note("warning: cannot remove the remote sandbox-%s: %s", sandbox->name,
			    err.message);
}

static int release_pod(const struct sandbox *sandbox, bool force, struct error *err)
{
	const char *name = sandbox->name;
	int result = force ? 0 : check(sandbox, err);

	if (result < 0)
		return result;
	if ((result = save_commits(sandbox, err)) < 0 && (!force || sandbox->temporary))
		return error_remedy(
			err,
			error_prefix(err, result, "'%s' stays, since its commits were not saved",
				     name),
			"sbx rm --force %s removes it, even if it can save nothing", name);
	if (result < 0)
		output_note(
			"warning: nothing was saved from '%s', so its unfetched commits, stashes "
			"and uncommitted changes go with it: %s",
			name, err->message);
	else if (list_dropped(sandbox, force, err) < 0)
		output_note("warning: cannot list the uncommitted changes that go with '%s': %s",
			    name, err->message);
	return result < 0;
}

int work_release_pod(const struct sandbox *sandbox, bool force, struct error *err)
{
	bool was_stopped = sandbox_is_stopped(sandbox->name);
	int result = release_pod(sandbox, force, err);

	return result < 0 ? leave_as_found(sandbox, was_stopped, result) : result;
}

int work_release(const struct sandbox *sandbox, bool force, struct error *err)
{
	bool is_throw_away = sandbox->temporary && sandbox->strategy != STRATEGY_CLONE;
	int result = force ? 0 : work_check(sandbox, err);
	bool must_stay;

	if (result < 0 || sandbox->strategy == STRATEGY_NONE || is_throw_away)
		return result;
	must_stay = save_commits(sandbox, err) < 0 || list_dropped(sandbox, force, err) < 0;
	if (must_stay)
		output_note(
			"warning: the workspace of '%s' stays in %s, since it may hold work: %s",
			sandbox->name, sandbox->copy_dir, err->message);
	return must_stay;
}

void work_show_reports(const char *name)
{
	cleanup_strlist struct strlist reports = { 0 };

	sandbox_check_warden(name);
	reports_take(name, &reports);
	strlist_foreach(report, &reports)
		output_note("warning: %s", *report);
}
