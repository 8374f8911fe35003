/* A kit's `args`, and the ${{ kit.args.NAME }} that stand for them. */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "base/strlist.h"

/* `given` has NAME=VALUE and KIT.NAME=VALUE items. Those that the kit takes are added to `used`. */
int arguments_apply(json_t *spec, const struct strlist *given, struct strlist *used,
		    struct error *err);
