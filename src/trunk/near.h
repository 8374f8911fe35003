/* What the near end does with the far end's frames, which are hostile. */
#pragma once

#include "trunk/trunk.h"

/* Takes the sandbox's directory, and keeps the pointer. */
void near_init(const char *dir);
void near_receive(const struct frame *frame, const char *body);
