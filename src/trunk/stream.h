/*
 * A descriptor at one end of a trunk, paired with one at the other. Each direction has a window, so
 * a reader that stalls holds up no other stream. A stream frees itself when both have ended.
 */
#pragma once

#include "trunk/trunk.h"

#define STREAM_MAX_COUNT 8192

enum stream_flag {
	STREAM_READ = 1 << 0,
	STREAM_WRITE = 1 << 1,
	STREAM_TERMINAL = 1 << 2,
	STREAM_SIZED = 1 << 3, /* A terminal whose size the other end follows. */
};

/* Waits for the output that a process left behind. */
struct drain {
	uint64_t owner;
	enum stream_flag side; /* Whether that output is read from our descriptors, or written. */
	void (*done)(struct drain *drain);
	size_t waiting;
};

/* Owns `fd`. If that is -1, the other end is told that the stream has ended. */
void stream_add(uint32_t id, int fd, unsigned flags, uint64_t owner);
/* Lets whoever reads `theirs` tell the stream's end from ours. Returns false if it cannot. */
bool stream_mark_reader(uint32_t id, int theirs);
/* For FRAME_DATA and the types after it. */
void stream_receive(const struct frame *frame, const char *body);
/* `done` is called once, perhaps at once. */
void streams_drain(struct drain *drain);

size_t streams_count(void);
size_t streams_count_sized(void);
/* Call it after every turn. */
void streams_wake(void);
/* Nothing signals a change of a terminal's size, so this looks. Returns whether there are any. */
bool streams_check_sizes(void);
