#include "launch/workspaces.h"

#include "base/path.h"
#include "launch/hide.h"
#include "workspace/private.h"

static void lend_part(const struct sandbox *sandbox, const char *part, struct plan *plan)
{
	cleanup_free char *source = private_path(sandbox, part);
	cleanup_free char *target = xprintf(GIT_OWN_DIR "/%s", part);

	plan_add_workspace(plan, &(struct workspace){ source, target, true });
}

static void add_overlay(const struct sandbox *sandbox, const char *part,
			const struct workspace *lower, struct plan *plan)
{
	cleanup_free char *layer = private_path(sandbox, part);

	plan_add_workspace(plan, &(struct workspace){ lower->source, lower->target, true });
	plan_add(plan, STEP_OVERLAY, layer, lower->target, STEP_OVER_TARGET | STEP_OWN_LAYER);
}

static void add_private(const struct sandbox *sandbox, struct plan *plan)
{
	const struct workspace *first = &sandbox->workspaces[0];
	cleanup_free char *work = private_path(sandbox, PRIVATE_WORK);

	if (sandbox->strategy == STRATEGY_COW)
		add_overlay(sandbox, PRIVATE_LAYER, first, plan);
	else
		plan_add_workspace(plan, &(struct workspace){ work, first->target });
	if (private_is_checkout(sandbox))
		lend_part(sandbox, PRIVATE_OBJECTS, plan);
	if (sandbox->strategy == STRATEGY_CLONE)
		lend_part(sandbox, PRIVATE_SOURCE, plan);
}

/* A link in a mount would be made on the host, and one above a mount would be in its way. */
static void add_alias(const struct sandbox *sandbox, const struct workspace *workspace,
		      struct plan *plan)
{
	for (size_t i = 0; i < sandbox->workspace_count; i++)
		if (path_contains(sandbox->workspaces[i].target, workspace->alias) ||
		    path_contains(workspace->alias, sandbox->workspaces[i].target))
			return;
	plan_add(plan, STEP_SYMLINK, workspace->target, workspace->alias, STEP_OPTIONAL);
}

static int compare_depth(const void *a, const void *b)
{
	return strcmp(((const struct workspace *)a)->target, ((const struct workspace *)b)->target);
}

/* A mount comes after any that it lies in. */
void workspaces_plan(const struct sandbox *sandbox, struct plan *plan)
{
	size_t count = sandbox->workspace_count;
	cleanup_free struct workspace *sorted = xzalloc((count + 1) * sizeof(*sorted));
	cleanup_free char *git_dir = private_outer_git_dir(sandbox);

	for (size_t i = 0; i < count; i++)
		sorted[i] = sandbox->workspaces[i];
	if (git_dir != NULL)
		sorted[count++] = (struct workspace){ git_dir, git_dir };
	qsort(sorted, count, sizeof(*sorted), compare_depth);
	for (size_t i = 0; i < count; i++) {
		if (sandbox->strategy != STRATEGY_NONE &&
		    sorted[i].target == sandbox->workspaces[0].target)
			add_private(sandbox, plan);
		else if (sorted[i].target == git_dir)
			add_overlay(sandbox, PRIVATE_GIT_LAYER, &sorted[i], plan);
		else
			plan_add_workspace(plan, &sorted[i]);
		if (sorted[i].alias != NULL)
			add_alias(sandbox, &sorted[i], plan);
	}
}

static void pin(const struct workspace *workspace, const char *within, struct plan *plan)
{
	for (const char *end = within; *end != '\0';) {
		cleanup_free char *target = NULL;

		end = strchrnul(end + 1, '/');
		target = xprintf("%s%.*s", workspace->target, (int)(end - within), within);
		plan_add(plan, STEP_PIN, "", target, *end == '\0' ? STEP_READ_ONLY : 0);
	}
}

void workspaces_plan_pins(const struct sandbox *sandbox, const struct guarded *guarded,
			  struct plan *plan)
{
	for (size_t i = 0; i < sandbox->workspace_count; i++) {
		const struct workspace *workspace = &sandbox->workspaces[i];

		strlist_foreach(path, &guarded->read_only)
			if (guarded_is_direct(sandbox, i) &&
			    path_contains(workspace->source, *path))
				pin(workspace, *path + strlen(workspace->source), plan);
	}
}

int workspaces_plan_masks(const struct sandbox *sandbox, struct plan *plan, struct error *err)
{
	cleanup_sandbox struct sandbox view = { 0 };
	cleanup_free char *work = NULL;
	cleanup_free char *source = NULL;
	const struct workspace *first = sandbox->workspaces;

	if (sandbox->strategy == STRATEGY_NONE || sandbox->strategy == STRATEGY_COW)
		return hide_plan(sandbox, plan, err);
	work = private_path(sandbox, PRIVATE_WORK);
	source = private_path(sandbox, PRIVATE_SOURCE);
	view.name = xstrdup(sandbox->name);
	for (size_t i = 0; i < sandbox->workspace_count; i++)
		sandbox_add_workspace(&view, i == 0 ? work : first[i].source, first[i].target,
				      false);
	if (sandbox->strategy == STRATEGY_CLONE)
		sandbox_add_workspace(&view, source, GIT_OWN_DIR "/" PRIVATE_SOURCE, true);
	strlist_foreach(pattern, &sandbox->hidden) {
		cleanup_free char *real = **pattern == '/' ? path_resolve(*pattern) : NULL;

		strlist_add(&view.hidden, *pattern);
		if (real != NULL && path_contains(first->source, real))
			strlist_add(&view.hidden, real + strlen(first->source));
	}
	return hide_plan(&view, plan, err);
}
