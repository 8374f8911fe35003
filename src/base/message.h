/*
 * A message between two of our programs: a type, an id, tagged fields and a few descriptors.
 * Readers skip tags that they do not know, so a field can be added without a new version.
 * Every accessor is safe on a body that a hostile peer made.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/strlist.h"

#define cleanup_message __attribute__((cleanup(message_free)))
#define MESSAGE_MAX_FDS 3
/* In every protocol, this type answers a request that failed. */
#define MESSAGE_FAILED 0
/* These two are for the daemon's socket, and for helper programs. */
#define MESSAGE_DONE 1
#define MESSAGE_PROGRESS UINT16_MAX

struct message {
	uint16_t type;
	uint32_t id;
	struct buffer body;
	int fds[MESSAGE_MAX_FDS]; /* Owned. */
	size_t fd_count;
};

void message_add(struct message *message, uint32_t tag, const void *data, size_t size);
/* Adds nothing for NULL. */
void message_add_string(struct message *message, uint32_t tag, const char *text);
void message_add_strings(struct message *message, uint32_t tag, const struct strlist *list);
void message_add_number(struct message *message, uint32_t tag, uint32_t number);
/* The message then owns `fd`. */
void message_add_fd(struct message *message, int fd);

/* Copies a field of exactly `size` bytes. Returns whether there was one. */
bool message_copy(const struct message *message, uint32_t tag, void *data, size_t size);
/* NULL if absent. */
const char *message_string(const struct message *message, uint32_t tag);
void message_strings(const struct message *message, uint32_t tag, struct strlist *list);
/* 0 if absent. */
uint32_t message_number(const struct message *message, uint32_t tag);
/* -1 if absent or already taken. */
int message_take_fd(struct message *message, size_t index);

struct message message_from_error(uint32_t id, int result, const struct error *err);
/* Returns the negative errno of a MESSAGE_FAILED. */
int message_to_error(const struct message *message, struct error *err);

struct message message_from_progress(const char *text);
const char *message_to_progress(const struct message *message);

void message_free(struct message *message);
