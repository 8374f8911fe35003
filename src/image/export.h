/* Writes a stopped sandbox's root as a tar archive: its template, then each of its layers. */
#pragma once

#include "base/error.h"

int export_sandbox(const char *name, const char *file, struct error *err);
