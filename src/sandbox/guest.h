/*
 * How init starts as a guest, in a container or pod that an engine made.
 *
 * The launcher fills GUEST_DIR with a parcel: our programs, and what it would otherwise hand to
 * init itself. If the guest shares our kernel, init connects to GUEST_BOOT_SOCKET, hears that its
 * mounts are made, sends the egress sockets, and gets its listener; after that it is like any
 * other. If not, it listens on its own GUEST_SOCKET, and a trunk carries each connection there. See
 * trunk/trunk.h.
 */
#pragma once

#define GUEST_DIR "/run/sbx"

/* In the parcel. */
#define GUEST_ENVIRONMENT "environment" /* Each assignment ends with NUL. */
#define GUEST_MOUNTS "mounts"           /* Likewise: the mount points, to which no link may lead. */
#define GUEST_WRITABLE "writable"       /* Likewise, only with --strict: the workspaces. */
#define GUEST_FILTER "filter"           /* A seccomp program. */
#define GUEST_FIRST_HOME "home"         /* Only at the first start: the user's dotfiles. */
#define GUEST_BOOT_SOCKET "boot.sock"
#define GUEST_SOCKET "init.sock"
#define GUEST_READY "ready" /* Made once a parcel that came as a stream is whole. */

/* Init's first argument. */
#define GUEST_DIRECT "--direct"   /* WORKSPACE */
#define GUEST_CARRIED "--carried" /* WORKSPACE */
#define GUEST_UNPACK "--unpack"   /* The parcel is on stdin. */
#define GUEST_TRUNK "--trunk"
/* These two find out whether a network policy is enforced. */
#define GUEST_ANSWER "--answer" /* Leaves a process that listens on GUEST_PROBE_PORT. */
#define GUEST_CALL "--call"     /* ADDRESS. Prints GUEST_OPEN or GUEST_SHUT. */
#define GUEST_PROBE_PORT 8080
#define GUEST_OPEN "open"
#define GUEST_SHUT "shut"
