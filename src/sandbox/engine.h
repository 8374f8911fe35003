/* The part of a sandbox's record that says which engine runs it, and how to reach that engine. */
#pragma once

#include <jansson.h>

#include "base/strlist.h"

/* In the sandbox's directory, for as long as the engine may hold something of it. */
#define ENGINE_HOLDS "engine"
/* There too, from a pod's creation to its deletion. */
#define ENGINE_POD "pod"

enum engine_kind {
	ENGINE_NONE, /* Our own launcher. */
	ENGINE_PODMAN,
	ENGINE_DOCKER,
	ENGINE_KUBERNETES,
	ENGINE_COUNT,
};

extern const char *const engine_names[ENGINE_COUNT];
/* ENGINE_COUNT for an unknown name. */
enum engine_kind engine_named(const char *name);

/* A string that does not apply is NULL. */
struct engine {
	enum engine_kind kind;
	char *program;      /* The engine's command, as an absolute path. */
	struct strlist env; /* All that the command gets. */
	char *image;

	char *image_id;
	struct strlist image_env;
	struct strlist image_volumes;
	char *runtime;
	bool maps_owner; /* Under root: the agent is the sandboxes' owner, as with our launcher. */
	bool rootless;   /* A container's root is the user who runs the engine. */

	char *pull; /* A cluster pulls at each start. */
	char *context;
	char *server; /* Where the context led when the sandbox was made. */
	char *namespace;
	char *storage_class;
	char *storage_size;
	char *folder;     /* The host's, for which it was made. */
	char *repository; /* That folder's git directory, if it was cloned. */
	bool open_network;
};

/* NULL for our own launcher. */
json_t *engine_to_json(const struct engine *engine);
/* Accepts NULL. Returns false if the object is damaged. */
bool engine_from_json(const json_t *object, struct engine *engine);
void engine_free(struct engine *engine);
