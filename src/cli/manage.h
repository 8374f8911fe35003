/* Steps that several commands take with a sandbox. */
#pragma once

#include "base/pending.h"
#include "cli/command.h"
#include "sandbox/record.h"

#define FLAG_SANDBOX                                                                               \
	{                                                                                          \
		"sandbox", .value = "NAME", .help = "For this sandbox alone"                       \
	}

/* Checks --sandbox, if it was given, and notes how the host reaches the network. */
int manage_check_scope(const struct args *args, struct error *err);
/* Until the note ends, a crash has the next command sweep up sandboxes and templates. */
int manage_begin(struct pending *note, struct error *err);
int manage_start(const char *name, struct error *err);
/* Fails unless the name is valid and the sandbox exists, even if its record is damaged. */
int manage_check_exists(const char *name, struct error *err);
/* The sandbox's host name under `sbx setup ssh`, allocated, or NULL before that. */
char *manage_host_name(const char *name);
/* Tells the user how to connect. */
void manage_hint_ssh(const char *name);
/* Updates our ssh config, and warns if that fails. */
void manage_refresh_ssh(void);

/* Loads a sandbox under its lock, and returns the lock. */
int manage_edit(const char *name, struct sandbox *sandbox, struct error *err);

typedef int manage_action(const char *name, bool force, struct error *err);
/* Applies the action to each, reports each outcome, and returns the exit status. */
int manage_each(const struct args *args, const struct strlist *names, manage_action *action,
		const char *done, struct error *err);
