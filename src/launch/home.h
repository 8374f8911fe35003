/* A sandbox's persistent home. */
#pragma once

#include "launch/identity.h"

/* On the first start, makes it from the host's /etc/skel, whole or not at all. */
int home_prepare(const char *name, const struct identity *identity, struct error *err);
