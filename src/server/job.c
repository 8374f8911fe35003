#include "server/job.h"

#include "base/address.h"
#include "base/text.h"
#include "sandbox/secrets.h"
#include "server/worker.h"

#define MAX_VARIABLES 128
#define MAX_ENV_SIZE (256 * KIB)

void job_open(struct job *job, const struct admission *admission, const struct event_source *events)
{
	*job = (struct job){ .admission = admission, .events = events };
	worker_settings(&job->settings);
}

void job_add_terminal(struct job *job, const char *term, struct winsize window)
{
	job->spawn.pty = true;
	job->spawn.window = window;
	job->spawn.keys = job->admission->has_keys ? &job->admission->keys : NULL;
	if (term != NULL && term[0] != '\0')
		strlist_take(&job->spawn.env, xprintf("TERM=%.256s", term));
}

bool job_offer_variable(struct job *job, const char *name, const char *value)
{
	enum env_verdict verdict = env_decide(&job->settings.values[SETTING_ACCEPT_ENV], name);
	struct strlist *names = &job->variable_names[verdict];

	if (verdict == ENV_ACCEPTED) {
		job->env_size += strlen(name) + strlen(value);
		if (names->count == MAX_VARIABLES || job->env_size > MAX_ENV_SIZE) {
			event_refusal(job->events,
				      "a session takes at most 128 variables, of 256 KiB in all",
				      "variable %s", name);
			return false;
		}
		strlist_take(&job->spawn.env, xprintf("%s=%s", name, value));
	}
	if (names->count < MAX_VARIABLES)
		strlist_add(names, env_is_name(name) ? name : "(invalid)");
	return true;
}

bool job_has_subsystem(const struct job *job, const char *name)
{
	if (streq(name, "sftp"))
		return true;
	event_refusal(job->events, "the only subsystem is sftp", "subsystem %.80s", name);
	return false;
}

static void describe_connection(const struct admission *admission, struct strlist *env)
{
	struct endpoint client = { "127.0.0.1", 1024 + admission->client_pid % 64000 };
	struct endpoint server = { "127.0.0.1", 22 };

	if (admission->over_tcp) {
		client = address_peer(admission->fd);
		server = address_local(admission->fd);
	}
	strlist_take(env, xprintf("SSH_CLIENT=%s %u %u", client.host, client.port, server.port));
	strlist_take(env, xprintf("SSH_CONNECTION=%s %u %s %u", client.host, client.port,
				  server.host, server.port));
}

struct message job_request(struct job *job, uint32_t id, enum init_program program,
			   const char *command)
{
	struct spawn_request *spawn = &job->spawn;
	struct message request;

	spawn->program = program;
	spawn->directory = program == INIT_RUN_LOGIN_SHELL && spawn->pty ? "." : NULL;
	if (command != NULL)
		strlist_add(&spawn->arguments, command);
	describe_connection(job->admission, &spawn->env);
	secrets_prepend_variables(job->admission->sandbox, &spawn->env);
	request = request_spawn(id, spawn);
	spawn_request_free(spawn);
	return request;
}

void job_record(const struct job *job, const char *command)
{
	const struct event_source *events = job->events;

	for (enum env_verdict verdict = 0; verdict <= ENV_PROTECTED; verdict++) {
		cleanup_free char *names = strlist_join(&job->variable_names[verdict], " ");

		if (names[0] != '\0' && verdict == ENV_ACCEPTED)
			event_record(events, "variables", "%s", names);
		else if (names[0] != '\0')
			event_refusal(events, env_explain(verdict), "variables %s", names);
	}
	if (command != NULL)
		event_command(events, command,
			      settings_bool(&job->settings, SETTING_COMMAND_ARGUMENTS));
	else if (job->spawn.program == INIT_RUN_SFTP)
		event_record(events, "transfer", "sftp");
	else
		event_record(events, "shell",
			     job->spawn.pty ? "with a terminal" : "without a terminal");
}

void job_explain(const struct job *job, const struct error *err, struct buffer *text)
{
	cleanup_free char *message = text_printable(err->message);

	buffer_printf(text, "sbx: %s%s", message, job->spawn.pty ? "\r\n" : "\n");
}

void job_free(struct job *job)
{
	for (size_t i = 0; i < ARRAY_SIZE(job->variable_names); i++)
		strlist_free(&job->variable_names[i]);
	settings_free(&job->settings);
	spawn_request_free(&job->spawn);
}
