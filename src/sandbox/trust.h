/* The certificates that the host trusts, which the proxy and sandboxes then trust too. */
#pragma once

#include "base/strlist.h"

/* The system's bundle, and any files that the user's variables name and no sandbox can write. */
void trust_sources(struct strlist *paths);
/* Changes whenever any of them does. Allocated. */
char *trust_stamp(void);
/* Whether what was made from the sources when they had that stamp is still good. */
bool trust_stamp_holds(const char *stamp);
