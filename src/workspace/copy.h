/* The strategy copy. */
#pragma once

#include "base/error.h"

/* The manifest has a header of one byte, and then for each entry this, its path and a NUL. */
#define MANIFEST_VERSION 1

/* A file whose inode and time of change are still these has not been touched. 0 for a directory. */
struct stamp {
	uint64_t inode;
	int64_t changed_at;
};

struct manifest_entry {
	struct stamp host, copy;
};

bool copy_is_build_folder(const char *name);
/* Makes PRIVATE_WORK and PRIVATE_MANIFEST in `dir`. */
int copy_make(const char *source, const char *dir, struct error *err);
