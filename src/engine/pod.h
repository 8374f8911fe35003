/*
 * A cloud sandbox in Kubernetes. Its volume and its network policy last from the first start to
 * its removal, and its pod from a start to a stop. Each caller holds the sandbox's lock.
 */
#pragma once

#include "sandbox/record.h"

/* Allocated. */
struct cluster {
	char *context;
	char *server;
	char *namespace;
};

/* What the kubeconfig says of the engine's context, or without one, of the current context. */
int pod_find_cluster(const struct engine *engine, struct cluster *cluster, struct error *err);

/* Returns 1 if the pod has run since pod_finish(), so that it needs only a new trunk. */
int pod_is_running(const struct sandbox *sandbox, struct error *err);
/* Makes a pod with our init, which awaits the rest of its parcel. Adds the image's variables. */
int pod_begin(const struct sandbox *sandbox, bool is_first, int timeout_ms, struct strlist *env,
	      struct error *err);
/* Sends the parcel, a directory, upon which init starts. */
int pod_finish(const struct sandbox *sandbox, const char *parcel, struct error *err);

int pod_stop(const struct sandbox *sandbox, struct error *err);
int pod_remove(const struct sandbox *sandbox, struct error *err);
