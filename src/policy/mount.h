/* Which host paths a sandbox may be given. Every path here is absolute and free of links. */
#pragma once

#include "base/error.h"
#include "base/strlist.h"

struct mount_guards {
	struct strlist homes;    /* No mount may contain one. */
	struct strlist secrets;  /* No mount may contain one, or lie in one. */
	struct strlist programs; /* No writable mount may contain one. */
};

/* PATH[:TARGET][:ro], as typed. The strings are allocated; `target` is NULL if none was given. */
struct mount_spec {
	char *source;
	char *target;
	bool read_only;
};

struct mount_spec mount_parse(const char *text);
int mount_check(const struct mount_guards *guards, const char *source, const char *target,
		bool writable, struct error *err);
/*
 * Whether --hide covers a path within a workspace. As in .gitignore, a pattern without a slash
 * matches a name at any depth, and one with a slash matches from the top.
 */
bool mount_is_hidden(const struct strlist *patterns, const char *path);
void mount_guards_free(struct mount_guards *guards);
