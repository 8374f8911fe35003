/* The keys of a kit's spec.yaml, in version 2 of Docker's format. */
#pragma once

#include "spec/schema.h"

extern const struct spec_rule kit_format[];
