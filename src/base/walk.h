/* Walks a directory tree by descriptor, following no symbolic link. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

#define WALK_MAX_DEPTH 256
/* What a visitor returns to pass over a directory's contents. 0 enters it. */
#define WALK_SKIP 1

struct walk_entry {
	int parent;
	const char *name;
	const char *path;   /* From the top, which is "". */
	unsigned char type; /* DT_DIR, DT_REG and so on. */
	ino_t inode;
	int fd;         /* A directory's, open for reading; -1 for any other entry. */
	int open_error; /* Why a directory has no `fd`. Entering it then fails the walk. */
};

struct walker {
	int (*visit)(const struct walk_entry *entry, void *context, struct error *err);
	/* After the contents of a directory that was entered. May be NULL. */
	int (*leave)(void *context, struct error *err);
	void *context;
};

/* Visits `name` in `parent`, and all below it. */
int walk(int parent, const char *name, const struct walker *walker, struct error *err);
