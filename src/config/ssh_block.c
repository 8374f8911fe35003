#include "config/ssh_block.h"

#include <fnmatch.h>
#include <strings.h>

#include "base/strlist.h"
#include "base/text.h"

#define BLANKS " \t\r\n"

/* Editors that rewrite the file may indent our marks. */
static bool is_mark(const char *line, size_t length, const char *mark)
{
	cleanup_free char *copy = xstrndup(line, length);
	const char *rest = text_after(copy + strspn(copy, BLANKS), mark);

	return rest != NULL && text_only(rest, BLANKS);
}

int ssh_block_strip(const struct buffer *config, struct buffer *rest, struct error *err)
{
	const char *line = buffer_string(config);
	int number = 0, opened_at = 0, count = 0;

	if (strlen(line) != config->size || text_after(line, TEXT_BYTE_ORDER_MARK) != NULL)
		return error_remedy(
			err,
			error_set(
				err, EILSEQ,
				"it has a byte order mark or is in UTF-16, which ssh cannot read"),
			"save it as UTF-8 without a byte order mark");
	for (size_t left = config->size, length; left > 0; line += length, left -= length) {
		length = text_line_length(line, left);
		number++;
		if (is_mark(line, length, SSH_BLOCK_BEGIN)) {
			if (opened_at != 0)
				break;
			opened_at = number;
			count++;
		} else if (opened_at == 0) {
			buffer_add(rest, line, length);
		} else if (is_mark(line, length, SSH_BLOCK_END)) {
			opened_at = 0;
		}
	}
	if (opened_at != 0)
		return error_remedy(
			err,
			error_set(err, EINVAL,
				  "the block of sbx's that starts on line %d has no end",
				  opened_at),
			"delete that block's lines, then run this again");
	return count;
}

void ssh_block_prepend(const char *lines, const struct buffer *rest, struct buffer *config)
{
	const char *first_end = strchr(buffer_string(rest), '\n');
	bool crlf = first_end != NULL && first_end > rest->data && first_end[-1] == '\r';
	cleanup_strlist struct strlist block = { 0 };

	strlist_add(&block, SSH_BLOCK_BEGIN);
	strlist_split(&block, lines, "\n");
	strlist_add(&block, SSH_BLOCK_END);
	strlist_foreach(line, &block)
		buffer_printf(config, "%s%s", *line, crlf ? "\r\n" : "\n");
	buffer_add(config, rest->data, rest->size);
}

bool ssh_block_included_first(const struct buffer *config, const char *path, const char *home)
{
	const char *at = buffer_string(config);
	cleanup_free char *argument = NULL;
	cleanup_free char *pattern = NULL;

	for (at += strspn(at, BLANKS); *at == '#'; at += strspn(at, BLANKS))
		at += strcspn(at, "\n");
	if (strncasecmp(at, "include", strlen("include")) != 0)
		return false;
	at += strlen("include");
	at += strspn(at, " \t=");
	argument = *at == '"' ? xstrndup(at + 1, strcspn(at + 1, "\"\n"))
			      : xstrndup(at, strcspn(at, BLANKS));
	pattern = text_after(argument, "~/") ? xprintf("%s%s", home, argument + 1)
					     : xstrdup(argument);
	return fnmatch(pattern, path, FNM_PATHNAME | FNM_PERIOD) == 0;
}
