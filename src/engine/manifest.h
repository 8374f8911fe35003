/* What a cloud sandbox is made of in Kubernetes. Each returns a new reference. */
#pragma once

#include "sandbox/record.h"

json_t *manifest_volume(const struct sandbox *sandbox, const char *name);
json_t *manifest_policy(const struct sandbox *sandbox, const char *name);
/* It waits in a shell until the parcel has come, and then becomes init. */
json_t *manifest_pod(const struct sandbox *sandbox, const char *name);
/* A pod of the same image that no policy of ours covers, and that only waits. */
json_t *manifest_probe(const struct sandbox *sandbox, const char *name);
