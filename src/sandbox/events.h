/*
 * The record of what reached each sandbox: one JSON object a line, for `sbx events`.
 * It holds the names of variables and never their values.
 */
#pragma once

#include "base/util.h"

#define EVENTS_FILE "events.jsonl"
#define EVENTS_VERSION 1

/* `sandbox` is empty if none was named. `connection` ties the events of one connection together. */
struct event_source {
	const char *sandbox;
	unsigned connection;
};

void event_record(const struct event_source *source, const char *type, const char *format, ...)
	PRINTF_LIKE(3, 4);
/* Records a refusal with the rule behind it, and writes it to the daemon's log as well. */
void event_refusal(const struct event_source *source, const char *rule, const char *format, ...)
	PRINTF_LIKE(3, 4);
/* Arguments can hold secrets, so only the program is recorded unless `whole` is set. */
void event_command(const struct event_source *source, const char *command, bool whole);
/* `reason` is NULL if the client left. */
void event_disconnect(const struct event_source *source, const char *reason, uint64_t bytes_in,
		      uint64_t bytes_out);
/* A connection number that no other is likely to have. */
unsigned event_new_connection(void);

/* The program that a shell command starts, allocated; "(script)" if that takes a shell to tell. */
char *event_program_of(const char *command);
