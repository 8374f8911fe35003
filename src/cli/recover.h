/* Finishes or undoes what commands that were killed have left half done. */
#pragma once

#include "base/pending.h"

/* Costs two looks at empty directories, unless there is work. Failures are warnings. */
void recover(void);

/* For PENDING_MOUNT. */
pending_handler mount_recover;
