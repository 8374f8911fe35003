/* The sets of rules that `sbx policy init` chooses from. */
#pragma once

#include "base/error.h"

#define PRESET_DEFAULT "balanced"

struct preset {
	const char *name;
	const char *allowed; /* Resources, separated by spaces. */
	bool has_mirrors; /* It also allows the registries that the host's package managers use. */
};

/* NULL, with the error filled in, for an unknown name. */
const struct preset *preset_find(const char *name, struct error *err);
