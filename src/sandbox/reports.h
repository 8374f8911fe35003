/* What the guard of git, or other work in the background, has to tell the user. It is kept. */
#pragma once

#include "base/strlist.h"

/* Also makes an event, in the name of `rule`. */
void reports_add_text(const char *name, const char *rule, const char *text);
/* The same in the guard's name. */
void reports_add(const char *name, const char *format, ...) PRINTF_LIKE(2, 3);
/* Takes those that the user has not seen. */
void reports_take(const char *name, struct strlist *reports);
