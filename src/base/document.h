/* Stored JSON objects, each with the version of its format. */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "base/strlist.h"

/* Fails with ENOENT for a missing file, and refuses a version newer than `version`. */
int document_load(const char *path, int version, json_t **document, struct error *err);
/* Never replaces a newer version. */
int document_save(const char *path, int version, json_t *document, struct error *err);
/* The same without a look at the file, which is new, or was loaded under a lock that is held. */
int document_write(const char *path, int version, json_t *document, struct error *err);
/* For a document that loaded but lacks what its format requires. */
int document_damaged(const char *path, struct error *err);
/* A log's entry, less its version. NULL if it is damaged or, with one warning in all, newer. */
json_t *document_from_line(const char *line, int version);

/* Follows keys and indexes that are joined by periods. NULL if any is absent. */
json_t *document_get(const json_t *value, const char *path);

json_t *document_from_strings(const struct strlist *list);
/* Returns false unless `array` is absent, or holds only strings. */
bool document_to_strings(const json_t *array, struct strlist *list);
/* A JSON string for any bytes, as text_printable() shows them. */
json_t *document_printable(const char *text);
