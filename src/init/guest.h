/* Init in an engine's container or pod. See sandbox/guest.h. */
#pragma once

#include "base/error.h"

/* Does for itself what the launcher does for its own init. Returns the listener. */
int guest_boot(bool is_direct, const char *workspace, struct error *err);
/* Runs one of the verbs that are not pid 1. Returns an exit status. */
int guest_main(int argc, char **argv);
