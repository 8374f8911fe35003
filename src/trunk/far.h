/* The end of a trunk that is inside the sandbox. */
#pragma once

#include "base/error.h"

/* Serves on stdin and stdout. Returns only if it cannot begin. */
int far_serve(struct error *err);
