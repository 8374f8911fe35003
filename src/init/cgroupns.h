/*
 * With a cgroup namespace of its own, a program could mount the host's cgroups, and change any that
 * are its user's now or are delegated later. So the filter never lets CLONE_NEWCGROUP through.
 * bwrap --unshare-all insists on asking, so init takes the flag out, and the call starts again.
 */
#pragma once

#include "init/supervisor.h"

/* For clone() and unshare(). One that cannot be traced, as under a debugger, fails with EPERM. */
void cgroupns_leave_out(const struct seccomp_notif *call);
