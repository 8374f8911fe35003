#include "config/invocation.h"

#include <fcntl.h>

#include "base/helper.h"
#include "base/text.h"
#include "config/dirs.h"
#include "config/log.h"

#define CONFIG_OPTION "--config-dir="
#define STATE_OPTION "--state-dir="
#define DETACHED_TIMEOUT_MS 10000

struct invocation invocation_of(const char *program)
{
	struct invocation invocation = { 0 };

	strlist_take(&invocation.argv, program_path(program));
	strlist_take(&invocation.argv, xprintf(CONFIG_OPTION "%s", dirs_config()));
	strlist_take(&invocation.argv, xprintf(STATE_OPTION "%s", dirs_state()));
	strlist_take(&invocation.env, xprintf("HOME=%s", dirs_home()));
	strlist_add(&invocation.env, "PATH=/usr/local/bin:/usr/bin:/bin");
	return invocation;
}

struct process_options invocation_options(const struct invocation *invocation, int stderr_fd)
{
	return (struct process_options){ .argv = invocation->argv.items,
					 .env = invocation->env.items,
					 .stdio = { -1, -1, stderr_fd },
					 .detach = true };
}

int invocation_open_log(void)
{
	cleanup_free char *path = state_path(LOG_FILE);

	return open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
}

int invocation_run_detached(const struct invocation *invocation, struct message *done,
			    struct error *err)
{
	cleanup_close int log = invocation_open_log();

	return helper_run(invocation_options(invocation, log), DETACHED_TIMEOUT_MS, done, err);
}

void invocation_free(struct invocation *invocation)
{
	strlist_free(&invocation->argv);
	strlist_free(&invocation->env);
}

int invocation_accept(int *argc, char ***argv, struct error *err)
{
	const char *config = NULL, *state = NULL;

	while (++*argv, --*argc > 0) {
		if (text_after(**argv, CONFIG_OPTION) != NULL)
			config = text_after(**argv, CONFIG_OPTION);
		else if (text_after(**argv, STATE_OPTION) != NULL)
			state = text_after(**argv, STATE_OPTION);
		else
			break;
	}
	return dirs_init(config, state, err);
}
