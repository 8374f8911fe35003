/* The checks that stored files can be read. Each names all that cannot. */
#pragma once

#include "cli/checks.h"

int check_stored_sandboxes(struct diagnosis *diagnosis, struct error *err);
/* What no one sandbox owns. */
int check_stored_shared(struct diagnosis *diagnosis, struct error *err);
