/* The keys that ssh.authorizedKeys admits: its own items, and the lines of the files it names. */
#pragma once

#include "base/strlist.h"

/* A file that cannot be trusted or read, and a bad line, admit no one and are logged. */
bool authorized_keys_admit(const struct strlist *setting, const char *base64, const char *sandbox);
