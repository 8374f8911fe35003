/* The services that `sbx secret set` knows. Lists are separated by spaces. */
#pragma once

#include "base/util.h"

#define SERVICE_PLACEHOLDER "proxy-managed"

struct service {
	const char *name;
	const char *variables;
	const char *hosts;
	const char *headers; /* The only ones in which the placeholder is replaced. */
	const char *
		placeholder; /* Shaped like the real thing, where clients check. NULL: the usual. */
};

/* NULL if unknown. */
const struct service *service_find(const char *name);
/* Allocated. */
char *service_names(void);
