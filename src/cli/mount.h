/* `mount` and `umount`. */
#pragma once

#include "base/pending.h"

/* For PENDING_MOUNT. */
pending_handler mount_recover;
