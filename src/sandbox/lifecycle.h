/*
 * Creating and stopping sandboxes. These block, so no event loop may call them.
 * Starting one is the launcher's job. Each `name` has passed name_check().
 */
#pragma once

#include <sys/types.h>

#include "base/pending.h"
#include "sandbox/record.h"

/* In the sandbox's directory. Held until what guards its mounts has had its last look. */
#define SANDBOX_WARDEN_LOCK "warden"
#define SANDBOX_WARDEN_WAIT_MS 5000

/*
 * Fills in the id and the time, and stores a new, stopped sandbox. EEXIST if the name is taken.
 * It is unfinished, and lasts only as long as `note`, which is of the kind PENDING_SWEEP.
 */
int sandbox_create(struct sandbox *sandbox, const struct pending *note, struct error *err);
/* Makes it last. */
int sandbox_finish(const char *name, struct error *err);
/* Makes it unfinished again, on its way out. A full disk may prevent that. */
void sandbox_doom(const char *name, const struct pending *note);
/* Whether it is unfinished, and its note has ended. Nothing connects to it then. */
bool sandbox_is_remnant(const char *name);
/* Fails in the same way, ahead of work that would be in vain. */
int sandbox_check_free(const char *name, struct error *err);
/* Serialises changes to one sandbox while the returned descriptor is open. */
int sandbox_lock(const char *name, struct error *err);

/* Until the second of these, an init may run without its proxy, guard or ports. */
int sandbox_begin_start(const char *name, struct error *err);
void sandbox_end_start(const char *name);
bool sandbox_is_starting(const char *name);
/* With the lock: stops it, as far as it is not in an engine. */
int sandbox_halt(const char *name, struct error *err);

/* Whether a warden should be holding its lock. */
void sandbox_expect_warden(const char *name, bool expected);
/* Whether it is not, although the sandbox runs. Never waits. The second also reports that. */
bool sandbox_lost_warden(const char *name);
bool sandbox_check_warden(const char *name);

int sandbox_mark_running(const char *name, pid_t init, struct error *err);
/* The pid of its init, or 0 if it is stopped. */
pid_t sandbox_init_pid(const char *name);
/* A pod runs on when its trunk, which stands for its init here, has ended. */
bool sandbox_is_stopped(const char *name);

/* When it was stopped. If it crashed, or the machine did: its last use or the boot, the later. */
time_t sandbox_stopped_at(const char *name);

/* A remnant, or a one-off run's whose `run` has gone. Never one of a newer version. */
bool sandbox_is_abandoned(const char *name);
void sandboxes_abandoned(struct strlist *names);

/* Fails with EBUSY, naming them, if it has open connections. */
int sandbox_check_idle(const char *name, const char *action, struct error *err);
/* Without `force`, these fail in the same way. */
int sandbox_stop(const char *name, bool force, struct error *err);
/* Drops all that the sandbox changed outside its home and mounts. */
int sandbox_reset_root(const char *name, bool force, struct error *err);
/* Stops it, and returns its lock, which keeps it stopped. */
int sandbox_lock_stopped(const char *name, const char *action, bool force, struct error *err);
/* The same for one who has the lock. */
int sandbox_stop_locked(const char *name, const char *action, bool force, struct error *err);
/* With that lock: removes whatever an engine holds of it. */
int sandbox_leave_engine(const char *name, struct error *err);
