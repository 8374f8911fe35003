/* What `sbx diagnose` examines. A check fails with the cause and the cure in `err`. */
#pragma once

#include "base/error.h"
#include "base/pending.h"

/* What checks leave for later ones. */
struct diagnosis {
	char *config;        /* A user's ssh config that is in order. */
	struct pending note; /* Which the probe lasts no longer than. */
	char *probe;         /* A throw-away sandbox that runs. */
	bool daemon_is_frozen;
};

struct check {
	const char *id;
	const char *name;
	/* Returns CHECK_SKIPPED if an earlier failure leaves it nothing to try. */
	int (*run)(struct diagnosis *diagnosis, struct error *err);
};

#define CHECK_SKIPPED 1

/* Ends with an empty entry. */
extern const struct check checks[];

/* Removes the probe. */
void diagnosis_end(struct diagnosis *diagnosis);
