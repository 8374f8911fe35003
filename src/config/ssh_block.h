/* Our marked block in the text of a user's ssh config. Nothing outside the marks is changed. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#define SSH_BLOCK_BEGIN "# >>> sbx (managed) >>>"
#define SSH_BLOCK_END "# <<< sbx (managed) <<<"

/* Copies `config` to `rest` without our blocks. Returns how many there were. */
int ssh_block_strip(const struct buffer *config, struct buffer *rest, struct error *err);
/* Puts `lines`, marked and with the line endings of `rest`, in front of it. */
void ssh_block_prepend(const char *lines, const struct buffer *rest, struct buffer *config);
/* Whether the first directive includes `path`, which leaves nothing for a block to do. */
bool ssh_block_included_first(const struct buffer *config, const char *path, const char *home);
