#include "base/lines.h"

#include "base/text.h"

bool lines_begin(struct lines *lines, struct buffer *text)
{
	const char *all = buffer_string(text);

	*lines = (struct lines){ .rest = text->data };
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
		line += text_margin(line);
		line[strcspn(line, "\r")] = '\0';
		if (line[0] != '\0' && line[0] != '#')
			return line;
	}
	return NULL;
}
