/* Reads YAML, with its aliases and merge keys written out. */
#pragma once

#include "spec/spec.h"

/* `path` is for messages. The result is a mapping. */
int spec_read(int fd, const char *path, json_t **spec, struct error *err);
