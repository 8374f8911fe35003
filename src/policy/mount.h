/* Which host paths a sandbox may be given. Every path here is absolute and free of links. */
#pragma once

#include "base/error.h"
#include "base/strlist.h"

struct mount_guards {
	struct strlist homes;    /* No mount may contain one. */
	struct strlist secrets;  /* No mount may contain one, or lie in one. */
	struct strlist programs; /* No writable mount may contain one. */
};

int mount_check(const struct mount_guards *guards, const char *source, const char *target,
		bool writable, struct error *err);
void mount_guards_free(struct mount_guards *guards);
