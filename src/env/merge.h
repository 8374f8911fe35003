/* Lays one environment file over another. */
#pragma once

#include <jansson.h>

/* Mappings merge by key, scalars are replaced, and most lists grow. `base` shares their nodes. */
void env_merge(json_t *base, json_t *layer);
