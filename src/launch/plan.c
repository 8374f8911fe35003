#include "launch/plan.h"

#include <utlist.h>

struct step *plan_add(struct plan *plan, enum step_kind kind, const char *source,
		      const char *target, unsigned flags)
{
	struct step *step = xzalloc(sizeof(*step));

	*step = (struct step){ kind,          flags,    xstrdup(source),        xstrdup(target),
			       .options = "", .fd = -1, .lower_fds = { -1, -1 } };
	DL_APPEND(plan->steps, step);
	return step;
}

void plan_add_workspace(struct plan *plan, const struct workspace *workspace)
{
	plan_add(plan, STEP_BIND, workspace->source, workspace->target,
		 STEP_MAP_OWNER | (workspace->read_only ? STEP_READ_ONLY : 0));
}

void plan_list_workspaces(const struct sandbox *sandbox, const struct plan *plan,
			  struct strlist *targets)
{
	for (size_t i = 0; i < sandbox->workspace_count; i++)
		strlist_add(targets, sandbox->workspaces[i].target);
	for (const struct step *step = plan->steps; step != NULL; step = step->next)
		if (step->flags & STEP_OWN_LAYER)
			strlist_add(targets, step->target);
}

void plan_add_mask(struct plan *plan, const char *name, const char *target, bool is_directory)
{
	cleanup_free char *empty = sandbox_path(name, PLAN_EMPTY_FILE);

	plan_add(plan, is_directory ? STEP_FILESYSTEM : STEP_BIND, is_directory ? "tmpfs" : empty,
		 target, STEP_MASK | STEP_READ_ONLY);
}

static char **find_variable(const struct plan *plan, const char *name, size_t length)
{
	for (size_t i = 0; i < plan->env.count; i++)
		if (strncmp(plan->env.items[i], name, length) == 0 &&
		    plan->env.items[i][length] == '=')
			return &plan->env.items[i];
	return NULL;
}

void plan_set_variable(struct plan *plan, const char *format, ...)
{
	char *assignment, **earlier;
	va_list values;

	va_start(values, format);
	assignment = xvprintf(format, values);
	va_end(values);
	earlier = find_variable(plan, assignment, strcspn(assignment, "="));
	if (earlier == NULL) {
		strlist_take(&plan->env, assignment);
		return;
	}
	free(*earlier);
	*earlier = assignment;
}

const char *plan_variable(const struct plan *plan, const char *name)
{
	char **found = find_variable(plan, name, strlen(name));

	return found != NULL ? *found + strlen(name) + 1 : NULL;
}

void plan_free(struct plan *plan)
{
	struct step *step, *next;

	DL_FOREACH_SAFE(plan->steps, step, next) {
		close_fd(&step->fd);
		for (size_t i = 0; i < STEP_MAX_LOWERS; i++)
			close_fd(&step->lower_fds[i]);
		strlist_free(&step->lowers);
		free(step->source);
		free(step->target);
		free(step);
	}
	plan->steps = NULL;
	strlist_free(&plan->env);
	strlist_free(&plan->tool_path);
}
