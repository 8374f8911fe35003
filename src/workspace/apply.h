/* Brings a sandbox's changes to the host: all of them, or after any failure none. */
#pragma once

#include "workspace/changes.h"

/* None of the changes may conflict. */
int apply_changes(struct changes *changes, struct error *err);
