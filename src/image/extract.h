/*
 * Unpacks a tar archive, compressed or not, as a layer over what a directory already holds.
 *
 * Every path is resolved as if that directory were the root, so no name or link leads out of it.
 * Owners, setuid and setgid bits, attributes and devices are dropped. OCI whiteouts are applied.
 */
#pragma once

#include "base/error.h"
#include "sandbox/template.h"

/* In an archive of ours, this entry comes before each layer, and holds the template's record. */
#define LAYER_MARK ".sbx-layer.json"
#define WHITEOUT_PREFIX ".wh."
#define OPAQUE_WHITEOUT ".wh..wh..opq"

/* Takes `env` and `over_host` from a LAYER_MARK. The second keeps whiteouts, for overlayfs. */
int extract(const char *file, int root, struct template_info *info, struct error *err);
int extract_fd(int fd, int root, struct template_info *info, struct error *err);
