/* Sandbox names, and the host names that stand for them. */
#pragma once

#include "base/error.h"

#define NAME_MAX_LENGTH 63
/* In a host name, this after the name asks for the fast lane. */
#define NAME_FAST ".fast"
#define NAME_DEFAULT_ALIAS "*.sbx"

/* A name that passes is safe as a file name, a host name and a shell word. */
int name_check(const char *name, struct error *err);
/* AGENT-FOLDER, made valid. An `attempt` above 1 is appended, to step round a taken name. */
char *name_suggest(const char *agent, const char *folder, unsigned attempt);

/* An alias is an ssh Host pattern with one `*`, which stands for the name. */
int name_check_alias(const char *alias, struct error *err);
/* Also refuses one that would match real domains. Those already set up are exempt. */
int name_check_new_alias(const char *alias, struct error *err);
char *name_to_host(const char *alias, const char *name);
/* The checked name within a host name, allocated. A host outside the alias is taken as a name. */
int name_from_host(const char *alias, const char *host, char **name, struct error *err);
