/*
 * Under root, no file may get the setuid or setgid bit, but directories need them. The caller could
 * swap its path or descriptor after any check, so its call never goes through: init makes it, in a
 * way that can only reach a directory.
 */
#pragma once

#include "init/supervisor.h"

/*
 * For the chmod() family. On another kind of file it fails with EPERM, except under sudo, where it
 * sets the rest of the mode, since installers would give up.
 */
void chmod_on_behalf(const struct seccomp_notif *call);
