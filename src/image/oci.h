/* OCI and Docker images, fetched by skopeo. */
#pragma once

#include "sandbox/template.h"

/* Unpacks the layers into `root`, and takes their environment. `reference` has a transport. */
int oci_import(const char *reference, int root, struct template_info *info, struct error *err);
