/* Runs what kits install. All of it runs inside sandboxes. */
#pragma once

#include "cli/kits.h"

/* Before the sandbox is stored: its entry point, and its agent's files, installed if need be. */
int kit_setup_agent(const struct kit *agent, struct sandbox *sandbox, struct error *err);
/* Once it runs: files, install steps and start-up commands. */
int kit_setup_run(const struct kits *kits, const struct sandbox *sandbox, struct error *err);
