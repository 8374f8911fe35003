/* The last steps before init runs: no capabilities, no new privileges, and a seccomp filter. */
#pragma once

#include "launch/identity.h"

int confine(const struct identity *identity, struct error *err);
