#include "base/lines.h"

#include "base/text.h"

bool lines_begin(struct lines *lines, struct buffer *text)
{
	const char *all = buffer_string(text);

	*lines = (struct lines){ .rest = text->data };
	if (text_after(all, TEXT_BYTE_ORDER_MARK) != NULL)
		lines->rest += strlen(TEXT_BYTE_ORDER_MARK);
	for (const char *at = all; (at = strchr(at, '\r')) != NULL; at++)
		if (strchr("\r\n", at[1]) == NULL)
			return false;
	return strlen(all) == text->size;
}

const char *lines_next(struct lines *lines)
{
	while (lines->rest != NULL) {
		char *line = strsep(&lines->rest, "\n");

		lines->number++;
		line += strspn(line, " \t");
		line[strcspn(line, "\r")] = '\0';
		if (line[0] != '\0' && line[0] != '#')
			return line;
	}
	return NULL;
}
