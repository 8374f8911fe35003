/* The certificates that the host trusts, which the proxy and sandboxes then trust too. */
#pragma once

#include "base/strlist.h"

/* The system's bundle, and any files that the user's variables name. */
void trust_sources(struct strlist *paths);
/* Changes whenever any of them does. Allocated. */
char *trust_stamp(void);
