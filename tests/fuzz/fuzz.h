/*
 * A target defines the first two functions. libFuzzer drives it, or replay.c does.
 * It has a temporary folder, which is also its home. A network socket kills it, and a descriptor
 * that an input leaves open fails it.
 */
#pragma once

#include <stdnoreturn.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/strlist.h"

void fuzz_prepare(void);
/* The input is not NUL-terminated. */
void fuzz_one(const char *data, size_t size);

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const char *data, size_t size);

#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
#define REQUIRE_OK(result, err)                                                                    \
	((result) >= 0 ? (void)0 : fuzz_fail(__FILE__, __LINE__, (err)->message))
noreturn void fuzz_fail(const char *file, int line, const char *what);

/* Declares what the product calls in place of a function. local.am names that too. */
#define IN_PLACE_OF(function) __asm__("__wrap_" #function)

/* Cuts bytes into at most 32 pieces, at places that follow from those bytes alone. */
struct cutter {
	const char *piece;
	size_t size, left;
	uint64_t state;
	unsigned cuts_left;
};

struct cutter fuzz_cut(const char *data, size_t size);
/* The same, but in one piece. */
struct cutter fuzz_whole(const char *data, size_t size);
bool fuzz_next_piece(struct cutter *cutter);
/* A socket on which each read gives one piece, and then the end. `peer` is left open. */
int fuzz_short_reads(struct cutter cutter, int *peer);

/* The next of a sequence that the first state settles. */
uint32_t fuzz_random(uint64_t *state);
/* Two ends that do not block. `type` is SOCK_STREAM or SOCK_SEQPACKET. */
int fuzz_socket_pair(int type, int *peer);
/* Appends what can be read without waiting. */
void fuzz_drain(int fd, struct buffer *received);
/* Writes a file in the target's folder, and returns its path, allocated. */
char *fuzz_file(const char *name, const void *data, size_t size);
bool fuzz_same(const struct buffer *a, const struct buffer *b);
/* Whether a starved process may have met one of the product's time limits in this input. */
bool fuzz_is_late(void);
