/* Small operations on strings. Those that return `char *` allocate their result. */
#pragma once

#include <time.h>

#include "base/util.h"

#define TEXT_LETTERS_AND_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
#define TEXT_BYTE_ORDER_MARK "\xef\xbb\xbf"

/*
 * Valid UTF-8 that is safe in a log or on a terminal: control characters, direction overrides
 * and bytes that are not UTF-8 become \xNN.
 */
char *text_printable(const char *text);
bool text_is_printable(const char *text);
/* One word for a shell, quoted only when it must be. */
char *text_shell_word(const char *text);
char *text_lower(const char *text);
/* 32 random hexadecimal digits. */
char *text_random_id(void);
/* RFC 3339, in UTC. */
char *text_time(time_t when);
/* What follows the prefix, or NULL if the text does not start with it. */
const char *text_after(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
bool text_only(const char *text, const char *allowed_characters);
/* Parses a plain decimal number of at most `max`. */
bool text_to_number(const char *text, unsigned long max, unsigned long *number);
/* "512m" and the like, in bytes; the suffixes are powers of 1024. */
bool text_to_size(const char *text, uint64_t *size);
char *text_size(uint64_t size);
/* FNV-1a: spreads well, but resists no attacker. */
uint64_t text_hash(const char *text);
/* The length of the first of `size` bytes' lines, with its newline. */
size_t text_line_length(const char *text, size_t size);
/* The length of its indentation, with any byte order marks, which joined files have within. */
size_t text_margin(const char *line);
