/* `cp`, for the commands that copy files as a part of their work. */
#pragma once

#include "base/error.h"

/* The paths are as `sbx cp` takes them. Links are copied as links. */
int cp_copy(const char *from, const char *to, struct error *err);
