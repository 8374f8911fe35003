/* Publishing and unpublishing ports. Either all of the specs take effect, or none does. */
#pragma once

#include "base/pending.h"
#include "sandbox/record.h"

/* These list what they changed in `changed`, unless it is NULL. The first starts the sandbox. */
int publish_ports(const char *name, const struct strlist *specs, json_t *changed,
		  struct error *err);
int publish_remove(const char *name, const struct strlist *specs, json_t *changed,
		   struct error *err);
/* For PENDING_PORTS: makes the bridges agree with the record. */
pending_handler publish_recover;
