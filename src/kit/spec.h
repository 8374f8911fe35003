/* Reads a kit's spec.yaml, in version 2 of Docker's format. */
#pragma once

#include <jansson.h>

#include "base/error.h"

/* Every key and type in the result has been checked, and every scalar is a string. */
int spec_read(const char *path, json_t **spec, struct error *err);

/* These take keys joined by periods, and give NULL if any is absent. */
json_t *spec_get(const json_t *spec, const char *keys);
const char *spec_text(const json_t *spec, const char *keys);
bool spec_is_true(const json_t *spec, const char *keys);
