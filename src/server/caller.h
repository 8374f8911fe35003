/* What the fast lane must know of the ssh that calls it, and that only /proc tells. */
#pragma once

#include <sys/types.h>

#include "base/util.h"

/*
 * The option, such as "-f", that ssh would ignore without a word on a shared connection, or NULL.
 * The first takes a command line as /proc has it.
 */
const char *caller_option_in(const char *command_line, size_t size);
const char *caller_ignored_option(pid_t pid);
/* Whether a port that we listen on is one that it could reach. */
bool caller_shares_network(pid_t pid);
/* Whether the sandbox has been lent an agent, and the caller has another. */
bool caller_has_new_agent(pid_t pid, const char *sandbox);

/*
 * Whether job control would let it read that terminal now. Job control does not apply to us, so
 * otherwise we would pass on what the user types for the shell. `status_fd` is from
 * process_open_status().
 */
bool caller_may_read(int status_fd, dev_t terminal);
