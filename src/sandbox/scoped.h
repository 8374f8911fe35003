/* Documents that exist once for all sandboxes and once for each: network rules, and secrets. */
#pragma once

#include "base/document.h"

/* These exist only for a sandbox. */
#define ENVIRONMENT_STATE_FILE "environment.json"
#define HIDDEN_FILE "hidden.json"

/* `sandbox` is NULL for the one that is for all. The path is allocated. */
char *scoped_path(const char *sandbox, const char *file);
/* A missing document is an empty object. */
int scoped_load(const char *sandbox, const char *file, json_t **document, struct error *err);
/* The same, for changing it. Returns a lock to hold until scoped_commit(). */
int scoped_edit(const char *sandbox, const char *file, json_t **document, struct error *err);
int scoped_commit(const char *sandbox, const char *file, json_t *document, struct error *err);
/* For one that did not come from scoped_edit(). */
int scoped_save(const char *sandbox, const char *file, json_t *document, struct error *err);
/* The member with that name, which is added as an empty object if it is missing. */
json_t *scoped_member(json_t *document, const char *name);
