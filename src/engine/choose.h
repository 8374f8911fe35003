/* Binds a new sandbox to an engine. This runs in the user's command, with the user's variables. */
#pragma once

#include "config/settings.h"
#include "sandbox/record.h"

/*
 * The caller has set the engine's kind, and its image and runtime if the user named them. This
 * fills in the rest, checks that the engine answers, and pulls an image as `pull` says.
 */
int choose_engine(struct sandbox *sandbox, const struct settings *settings, const char *pull,
		  struct error *err);
