/* A sandbox, as `ls` and `inspect` show it. */
#pragma once

#include "sandbox/record.h"

const char *describe_status(const struct sandbox *sandbox);
/* Separated by commas, or "-". Allocated. */
char *describe_ports(const struct sandbox *sandbox);
json_t *describe_sandbox(const struct sandbox *sandbox);
