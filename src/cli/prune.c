#include "base/duration.h"
#include "base/text.h"
#include "cli/manage.h"
#include "cli/output.h"
#include "cli/removal.h"
#include "config/dirs.h"
#include "sandbox/lifecycle.h"

static int read_filter(const char *filter, time_t *until, struct error *err)
{
	const char *value = text_after(filter, "until=");
	struct tm parts = { 0 };
	const char *rest = value != NULL ? strptime(value, "%Y-%m-%dT%H:%M:%S%z", &parts) : NULL;
	long offset = parts.tm_gmtoff;
	unsigned long number;
	int64_t milliseconds;

	if (rest != NULL && *rest == '\0')
		*until = timegm(&parts) - offset;
	else if (value != NULL && text_to_number(value, INT64_MAX, &number))
		*until = (time_t)number;
	else if (value != NULL && duration_parse(value, &milliseconds))
		*until = time(NULL) - (time_t)(milliseconds / 1000);
	else
		return error_remedy(err, error_set(err, EINVAL, "invalid filter '%s'", filter),
				    "write until=24h, until=2027-01-31T00:00:00Z, or a Unix time");
	return 0;
}

/* It may have been started since it was chosen, and --force never ends a connection here. */
static int remove_if_stopped(const char *name, bool force, struct error *err)
{
	return !sandbox_is_stopped(name)
		       ? error_set(err, EBUSY, "'%s' has been started meanwhile", name)
		       : removal_run_idle(name, force, err);
}

static int leave_alone(const char *name, bool force, struct error *err)
{
	(void)name;
	(void)force;
	(void)err;
	return 0;
}

/*
 * A record that does not load may be a newer version's, which may even be running it. A pod must be
 * started to save its commits, and loses them if that fails, so it goes only on request.
 */
static bool may_prune(const struct args *args, const char *name)
{
	cleanup_sandbox struct sandbox sandbox = { 0 };
	struct error err;
	int result = sandbox_load(name, &sandbox, &err);

	if (result < 0 && result != -ENOENT) {
		error_prefix(&err, result, "keeping '%s'", name);
		error_print("warning", &err);
	}
	return result == 0 && args_has(args, "cloud") == (sandbox.engine.kind == ENGINE_KUBERNETES);
}

static int run(const struct args *args, struct error *err)
{
	cleanup_strlist struct strlist names = { 0 };
	cleanup_strlist struct strlist stopped = { 0 };
	const char *filter = args_value(args, "filter");
	time_t until = INT64_MAX;
	int result;

	if ((filter != NULL && (result = read_filter(filter, &until, err)) < 0) ||
	    (result = dirs_list_sandboxes(&names, err)) < 0)
		return result;
	strlist_foreach(name, &names)
		if (sandbox_is_stopped(*name) && sandbox_stopped_at(*name) <= until &&
		    may_prune(args, *name))
			strlist_add(&stopped, *name);
	if (args_has(args, "dry-run"))
		return manage_each(args, &stopped, leave_alone, "would be removed", err);
	result = removal_confirm(args, &stopped, err);
	return result < 0 ? result : manage_each(args, &stopped, remove_if_stopped, "removed", err);
}

const struct command cmd_prune = {
	.name = "prune",
	.usage = "[--dry-run] [--force] [--filter until=WHEN]",
	.summary = "Remove stopped sandboxes",
	.example = "sbx prune --filter until=168h",
	.flags =
		(const struct flag[]){
			{ "dry-run", .help = "Only list them" },
			FLAG_FORCE("Do not ask; save a clone's commits, and drop other work"),
			{ "filter", .value = "until=WHEN",
			  .help = "Only those stopped by then: a duration ago, or a time" },
			FLAGS_FORMAT,
			{ 0 },
		},
	.run = run,
};
