/* From what a user names to a stored template. */
#pragma once

#include "sandbox/template.h"

/*
 * These give the id, allocated, and return the templates' lock.
 *
 * The first takes a stored name, a path or an image. The second always imports, from an absolute
 * path that is free of links or from an image with a transport, and moves `name` to the result
 * unless NULL.
 */
int template_source_resolve(const char *source, const char *pull, char **id, struct error *err);
int template_source_import(const char *source, const char *name, char **id, struct error *err);

/* Runs sbx-image with our own environment, in which skopeo finds its credentials and proxies. */
int template_source_run(const char *verb, const char *first, const char *second, const char *third,
			struct error *err);
