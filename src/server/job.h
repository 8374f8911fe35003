/*
 * What a session asks to run, on either lane: its variables under the user's rules, its request to
 * init, and its events.
 */
#pragma once

#include "config/settings.h"
#include "policy/env.h"
#include "sandbox/events.h"
#include "sandbox/request.h"
#include "server/server.h"

/* The status of a job that could not be started, or that a signal ended. */
#define JOB_FAILED 255

struct job {
	const struct admission *admission;
	const struct event_source *events;
	struct settings settings; /* As they were when the session opened. */
	struct spawn_request spawn;
	struct strlist variable_names[ENV_PROTECTED + 1]; /* By verdict, for the events. */
	size_t env_size;
};

/* Both arguments outlive the job. */
void job_open(struct job *job, const struct admission *admission,
	      const struct event_source *events);
void job_add_terminal(struct job *job, const char *term, struct winsize window);
/* Returns false past the limits. A variable that the rules drop is no failure. */
bool job_offer_variable(struct job *job, const char *name, const char *value);
/* Whether sandboxes have that subsystem. Records a refusal if not. */
bool job_has_subsystem(const struct job *job, const char *name);
/* The request that starts it. `command` is NULL unless the program is a shell command. */
struct message job_request(struct job *job, uint32_t id, enum init_program program,
			   const char *command);
/* After the request has been sent, so that the log does not delay it. */
void job_record(const struct job *job, const char *command);
/* Appends what the client's stderr is told about a failure to start. */
void job_explain(const struct job *job, const struct error *err, struct buffer *text);
void job_free(struct job *job);
