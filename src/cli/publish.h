/* Publishing and unpublishing ports. Either all of the specs take effect, or none does. */
#pragma once

#include "sandbox/record.h"

/* These add the ports that changed to `changed`, unless it is NULL. The first starts the sandbox.
 */
int publish_ports(const char *name, const struct strlist *specs, json_t *changed,
		  struct error *err);
int publish_remove(const char *name, const struct strlist *specs, json_t *changed,
		   struct error *err);
