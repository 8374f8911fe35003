/* Finds a kit, and checks it. */
#pragma once

#include "base/strlist.h"
#include "sandbox/scratch.h"
#include "spec/spec.h"

struct kit {
	json_t *spec;
	char *dir;
	bool is_built_in;
	struct scratch checkout;
};

/* ENOENT if there is none of that name. */
int kit_open_built_in(const char *name, struct kit *kit, struct error *err);
/* From a directory, or git+URL[#ref=REF][&dir=DIR]. */
int kit_open(const char *source, struct kit *kit, struct error *err);
void kit_close(struct kit *kit);
void kit_list_built_in(struct strlist *names);

const char *kit_name(const struct kit *kit);
bool kit_is_agent(const struct kit *kit);
/* Its files/PART, allocated, or NULL unless that is a directory of its own. */
char *kit_files(const struct kit *kit, const char *part);
/* Adds what its credentials ask for to a sandbox's "bindings"; see sandbox/secrets.h. */
int kit_add_bindings(const struct kit *kit, json_t *bindings, struct error *err);
