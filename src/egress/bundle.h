/* The host's certificates and ours, in the two forms that programs in a sandbox read. */
#pragma once

#include "base/error.h"

int bundle_write(struct error *err);
/* Replaces a file. A public one can be read by a sandbox, whichever host user that runs as. */
int bundle_publish(const char *path, const void *data, size_t size, bool is_public,
		   struct error *err);
