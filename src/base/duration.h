/* Lengths of time, as people write them. */
#pragma once

#include "base/util.h"

/* "500ms", "90m" or "1h30m", with the units ms, s, m, h and d. */
bool duration_parse(const char *text, int64_t *milliseconds);
