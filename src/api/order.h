/* What a program asks to have run. */
#pragma once

#include "base/buffer.h"
#include "sandbox/record.h"

#define cleanup_order __attribute__((cleanup(order_free)))

struct order {
	json_t *document; /* Owns the two strings. */
	const char *workspace;
	const char *ref; /* Or NULL. */
	enum strategy strategy;
	struct strlist command;
};

/* Fails with EINVAL for all that can be known to be wrong before anything is made. */
int order_read(const struct buffer *body, struct order *order, struct error *err);
void order_free(struct order *order);
