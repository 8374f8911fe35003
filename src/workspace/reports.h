/* What the guard of git has to tell the user. It runs in the background, so this is kept. */
#pragma once

#include "base/strlist.h"

/* Also makes an event. */
void reports_add(const char *name, const char *format, ...) PRINTF_LIKE(2, 3);
/* Takes those that the user has not seen. */
void reports_take(const char *name, struct strlist *reports);
/* Whether a warden should be holding its lock. If it then is not, that is reported. */
void reports_expect_warden(const char *name, bool expected);
