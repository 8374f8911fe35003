/* The daemon's log. */
#pragma once

#include "base/error.h"

#define LOG_FILE "daemon.log"

/* Appends one line, with the time, and with control characters escaped. Safe in any thread. */
void log_line(const char *format, ...) PRINTF_LIKE(1, 2);
void log_error(const struct error *err);
