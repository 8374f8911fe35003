/* The launcher's part for pods, and in ending what any engine runs. */
#pragma once

#include "config/settings.h"
#include "sandbox/record.h"

/* If the pod still runs, only the trunk is new. */
int engines_start_pod(const struct sandbox *sandbox, const struct settings *settings,
		      bool *was_running, struct error *err);
/* `verb` is --stop, or after that --reset or --remove. Our starter holds the sandbox's lock. */
int engines_release(const char *name, const char *verb, struct error *err);
