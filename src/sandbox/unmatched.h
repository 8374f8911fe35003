/* The patterns of --hide that hid nothing at a start. The launcher notes them for the command. */
#pragma once

#include "base/error.h"
#include "base/strlist.h"

int unmatched_save(const char *name, const struct strlist *patterns, struct error *err);
/* Prints a warning for each. */
void unmatched_warn(const char *name);
