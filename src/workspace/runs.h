/* The runs that programs start over HTTP. Each has a directory, with its record and its log. */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "base/strlist.h"

#define RUN_LOG "log"

/* A file in a run's directory, allocated. */
char *run_path(const char *id, const char *file);
int run_save(const char *id, json_t *record, struct error *err);
/*
 * Fails with ENOENT for a run that is unknown, or that ended over an hour ago. A run whose
 * supervisor has vanished shows as failed.
 */
int run_load(const char *id, json_t **record, struct error *err);
/* A pidfd for the process that ends with the run, or -1 if the run has ended. */
int run_open_supervisor(const json_t *record);

int runs_list(struct strlist *ids, struct error *err);
/* Removes those that ended over an hour ago. */
void runs_sweep(void);
