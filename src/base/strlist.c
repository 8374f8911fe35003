#include "base/strlist.h"

#include <ctype.h>

void strlist_take(struct strlist *list, char *text)
{
	if (list->count + 2 > list->capacity) {
		list->capacity = 2 * list->count + 8;
		list->items = xrealloc(list->items, list->capacity * sizeof(char *));
	}
	list->items[list->count++] = text;
	list->items[list->count] = NULL;
}

void strlist_add(struct strlist *list, const char *text)
{
	strlist_take(list, xstrdup(text));
}

void strlist_extend(struct strlist *list, const struct strlist *more)
{
	strlist_foreach(item, more)
		strlist_add(list, *item);
}

void strlist_split(struct strlist *list, const char *text, const char *separators)
{
	for (text += strspn(text, separators); *text != '\0'; text += strspn(text, separators)) {
		size_t length = strcspn(text, separators);

		strlist_take(list, xstrndup(text, length));
		text += length;
	}
}

bool strlist_contains(const struct strlist *list, const char *text)
{
	strlist_foreach(item, list)
		if (streq(*item, text))
			return true;
	return false;
}

static int compare_items(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

void strlist_sort(struct strlist *list)
{
	if (list->count > 1)
		qsort(list->items, list->count, sizeof(char *), compare_items);
}

bool strlist_sorted_contains(const struct strlist *sorted, const char *text)
{
	return sorted->count > 0 &&
	       bsearch(&text, sorted->items, sorted->count, sizeof(char *), compare_items) != NULL;
}

char *strlist_join(const struct strlist *list, const char *separator)
{
	struct buffer joined = { 0 };

	strlist_foreach(item, list)
		buffer_printf(&joined, "%s%s", item == list->items ? "" : separator, *item);
	return buffer_take(&joined);
}

void strlist_pack(const struct strlist *list, struct buffer *packed)
{
	strlist_foreach(item, list)
		buffer_add(packed, *item, strlen(*item) + 1);
}

void strlist_unpack(struct strlist *list, const struct buffer *packed)
{
	for (size_t at = 0; at < packed->size; at += strlen(packed->data + at) + 1)
		strlist_add(list, packed->data + at);
}

void strlist_free(struct strlist *list)
{
	strlist_foreach(item, list)
		free(*item);
	free(list->items);
	*list = (struct strlist){ 0 };
}

/* Insertions, deletions, changes and swaps of neighbours, counted up to `limit` + 1. */
static size_t edit_distance(const char *a, const char *b, size_t limit)
{
	size_t best;

	for (; *a != '\0' && tolower((unsigned char)*a) == tolower((unsigned char)*b); a++)
		b++;
	if (*a == '\0' || *b == '\0')
		return size_min(strlen(a) + strlen(b), limit + 1);
	if (limit == 0)
		return 1;
	best = size_min(edit_distance(a + 1, b, limit - 1), edit_distance(a, b + 1, limit - 1));
	best = size_min(best, edit_distance(a + 1, b + 1, limit - 1));
	if (a[0] == b[1] && a[1] == b[0])
		best = size_min(best, edit_distance(a + 2, b + 2, limit - 1));
	return best + 1;
}

const char *strlist_nearest(const struct strlist *list, const char *text)
{
	size_t limit = strlen(text) > 3 ? 2 : 1, best = limit + 1;
	const char *nearest = NULL;

	strlist_foreach(item, list) {
		size_t distance = edit_distance(*item, text, limit);

		if (distance < best) {
			best = distance;
			nearest = *item;
		}
	}
	return nearest;
}

void strlist_remove(struct strlist *list, const char *text)
{
	size_t kept = 0;

	strlist_foreach(item, list) {
		if (streq(*item, text))
			free(*item);
		else
			list->items[kept++] = *item;
	}
	if (list->items != NULL)
		list->items[kept] = NULL;
	list->count = kept;
}
