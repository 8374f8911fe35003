/* Answers the system calls that the sandbox's seccomp filter cannot judge by itself. */
#pragma once

#include <linux/seccomp.h>
#include <stdbool.h>

/* Does nothing unless `fd` is a seccomp listener. */
void supervisor_start(int fd);
/* Whether the caller still waits, so that its pid has not gone to another process. */
bool supervisor_is_waiting(const struct seccomp_notif *call);
/* Makes the call return 0, or fail with a negative errno. Safe in any thread. */
void supervisor_answer(const struct seccomp_notif *call, int result);
