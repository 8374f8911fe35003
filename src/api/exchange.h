/* One HTTP request and its answer, on the socket that is our stdin. Closing it ends the answer. */
#pragma once

#include <jansson.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/error.h"

#define EXCHANGE_SOCKET STDIN_FILENO

struct request {
	const char *method;
	struct buffer target, body;
};

/* EINVAL for a malformed one, E2BIG for one too large, ETIMEDOUT for one that does not arrive. */
int exchange_read(struct request *request, struct error *err);
void request_free(struct request *request);

void exchange_answer(int status, const json_t *body);
/* Answers with the status that suits the negative errno. */
void exchange_refuse(int result, const struct error *err);
/* The body follows, written by the caller. */
void exchange_begin_stream(void);
void exchange_close(void);
