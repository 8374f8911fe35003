/*
 * The sandbox's sudo. The agent already owns every file that it may change, so this adds no power:
 * it runs a command as uid 0 of a nested user namespace, for programs that insist on being root.
 * There is only one uid, so calls that change ids and owners are made to succeed and do nothing.
 */
#pragma once

#include <pwd.h>

#include "base/error.h"

int sudo_main(int argc, char **argv);
/* `name` may be a number. *user is in static storage. */
int sudo_become(const char *name, const struct passwd **user, struct error *err);
/* Sets the variables that say who the user is. */
void sudo_name_user(const struct passwd *user, bool with_home);
