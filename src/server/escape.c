#include "server/escape.h"

#define CONTROL_Z "\032"

/* Returns false if the character is no command. */
static bool obey(struct escape *escape, char command, struct buffer *notice)
{
	char mark = escape->character;

	if (command == '.') {
		escape->disconnect = true;
		buffer_printf(notice, "%c.\r\n", mark);
	} else if (command != '\0' && strchr("?#&CvV" CONTROL_Z, command) != NULL) {
		buffer_printf(notice,
			      "The fast lane's escapes: %c. disconnects, and %c%c sends %c.\r\n",
			      mark, mark, mark, mark);
	} else {
		/* There are no keys to renew, and a break does nothing to a pty. */
		return command == 'R' || command == 'B';
	}
	return true;
}

void escape_filter(struct escape *escape, const char *data, size_t size, struct buffer *output,
		   struct buffer *notice)
{
	for (size_t i = 0; i < size && !escape->disconnect; i++) {
		bool was_pending = escape->pending;

		escape->pending = !was_pending && !escape->in_line && data[i] == escape->character;
		if (escape->pending || (was_pending && obey(escape, data[i], notice)))
			continue;
		if (was_pending && data[i] != escape->character)
			buffer_add(output, &escape->character, 1);
		buffer_add(output, &data[i], 1);
		escape->in_line = data[i] != '\r' && data[i] != '\n';
	}
}
