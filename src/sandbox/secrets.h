/*
 * Stored secrets, as far as anyone but sbx-egress sees them: sealed. A scope's document is
 * {"secrets": {NAME: SECRET}, "bindings": {NAME: BINDING}}. A sandbox's binding has the "variables"
 * and "targets" that its kits or environment asked for. A global one is {HOST: true}: more hosts,
 * for each sandbox that has a binding of that name.
 */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "base/strlist.h"

#define SECRETS_FILE "secrets.json"
/* In a sandbox's directory: {"variables": {NAME: VALUE}}, from its environment. */
#define SECRETS_VARIABLES_FILE "variables.json"
/* In the MESSAGE_DONE of `sbx-egress seal`. */
#define SECRETS_FIELD_SEALED 1
#define SECRETS_MAX_VALUE (8 * KIB)

/*
 * The secrets in force for a sandbox, whose own win, by name. Each is an object:
 *   sealed       the value, or the command that prints it
 *   refresh      for a command, how many seconds its output is kept
 *   inherited    for a command, a sealed JSON array of the NAME=VALUE items that it gets, if any
 *   placeholder  what the sandbox has in its place
 *   variables    where it has that
 *   targets      [{host, header, format, username}]: where the value may go. Without a header it
 *                may go in any that is named like a credential. With a format or a username the
 * header is set outright.
 */
int secrets_load(const char *sandbox, json_t **secrets, struct error *err);
/* The same from the two scopes' documents, which it changes. */
json_t *secrets_combine(json_t *global, json_t *own);
/* The service's entry among a sandbox's bindings, which is added if it is missing. */
json_t *secrets_binding(json_t *bindings, const char *service);
/* Adds those of a global binding. A host that is a target already keeps its narrower terms. */
void secrets_add_bound_hosts(json_t *secret, json_t *hosts);
/* Where a secret may go, allocated. */
char *secrets_hosts(const json_t *secret, const char *separator);
/*
 * Puts the environment's variables, NAME=PLACEHOLDER items, and what makes any JDK trust our CA,
 * before the session's own, which therefore win. Sessions ask as they start, so a change needs no
 * restart.
 */
void secrets_prepend_variables(const char *sandbox, struct strlist *env);

bool secrets_is_variable(const char *name);
/* Checks a target, and adds it to the "targets" of a secret or a binding. The last three may be
 * NULL. */
int secrets_add_target(json_t *secret, const char *host, const char *header, const char *format,
		       const char *username, struct error *err);

/*
 * Runs a secret's command in a throw-away directory, with PATH, HOME and the NAME=VALUE items of
 * `inherited`, which may be NULL. Its output, allocated, is in *value.
 */
int secrets_run_command(const char *command, const json_t *inherited, char **value,
			struct error *err);
/* Trims a final newline, and fails unless the rest can go in a header. */
int secrets_check_value(char *value, struct error *err);
