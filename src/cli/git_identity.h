/* The few of the user's git settings that a sandbox gets. */
#pragma once

#include "base/strlist.h"

/* Adds KEY=VALUE items: name and e-mail, and with `signing` what signs commits by SSH agent. */
void git_identity_read(bool signing, struct strlist *config);
