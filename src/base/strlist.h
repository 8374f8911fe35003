/* A list of owned strings. Zero-initialise it; once added to, `items` ends with NULL. */
#pragma once

#include "base/buffer.h"

#define cleanup_strlist __attribute__((cleanup(strlist_free)))
/* NOLINTBEGIN(bugprone-macro-parentheses): `item` is declared here. */
#define strlist_foreach(item, list)                                                                \
	for (char *const *item = (list)->items; (item) != NULL && *(item) != NULL; (item)++)
/* NOLINTEND(bugprone-macro-parentheses) */

struct strlist {
	char **items;
	size_t count;
	size_t capacity;
};

void strlist_add(struct strlist *list, const char *text);
/* Adds an allocated string, which the list then owns. */
void strlist_take(struct strlist *list, char *text);
void strlist_extend(struct strlist *list, const struct strlist *more);
/* Adds the non-empty runs of text between any of the separator characters. */
void strlist_split(struct strlist *list, const char *text, const char *separators);
bool strlist_contains(const struct strlist *list, const char *text);
/* Removes every item equal to `text`, which is not itself one of them. */
void strlist_remove(struct strlist *list, const char *text);
void strlist_sort(struct strlist *list);
bool strlist_sorted_contains(const struct strlist *sorted, const char *text);
char *strlist_join(const struct strlist *list, const char *separator);
/* These two convert to and from bytes in which each item ends with NUL. Both append. */
void strlist_pack(const struct strlist *list, struct buffer *packed);
void strlist_unpack(struct strlist *list, const struct buffer *packed);
void strlist_free(struct strlist *list);
/* The item that `text` is most likely a typing mistake for, or NULL. */
const char *strlist_nearest(const struct strlist *list, const char *text);
