/*
 * How many of the daemon's descriptors each sandbox's connections hold, so that no sandbox takes
 * them all. Its threads and buffers grow with its descriptors. Any thread may call these.
 */
#pragma once

#include "base/error.h"

/* What each usually holds. A terminal or a splice adds a few. */
#define SHARE_CONNECTION 4
#define SHARE_LANE 9
#define SHARE_CHANNEL 3

/* Fails if the sandbox may not have that many more. */
int share_check(const char *sandbox, size_t count, struct error *err);
void share_take(const char *sandbox, size_t count);
void share_give_back(const char *sandbox, size_t count);
