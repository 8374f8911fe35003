/*
 * The made-up address of each name that the sandbox has looked up. It is how a redirected
 * connection is traced back to its name. Safe in any thread.
 */
#pragma once

#include "base/util.h"

#define NAMES_MAX 65536

/* Reads back those that an earlier run gave out. */
void names_init(const char *sandbox);
/* In host order. 0 if there are NAMES_MAX already. */
uint32_t names_address(const char *name);
/* NULL if it was not given out. The name lives as long as the process. */
const char *names_lookup(uint32_t address);
