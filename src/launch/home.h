/* A sandbox's persistent home. */
#pragma once

#include "launch/layout.h"

/* On the first start, makes it from /etc/skel and the user's dotfiles, whole or not at all. */
int home_prepare(const struct layout *layout, struct error *err);
int home_copy_dotfiles(const struct layout *layout, int home, struct error *err);
