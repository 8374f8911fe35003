/* Finishes or undoes what commands that were killed have left half done. */
#pragma once

/* Costs two looks at empty directories, unless there is work. Failures are warnings. */
void recover(void);
