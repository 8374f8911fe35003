#include "config/ini_file.h"

#include <ini.h>
#include <strings.h>

#include "base/file.h"
#include "base/text.h"

#define MAX_FILE_SIZE (256 * KIB)
#define MAX_LINE_LENGTH (INI_MAX_LINE - 3)

struct scan {
	const struct buffer *text;
	size_t line_start, line_end; /* Of the line that inih is looking at. */
	int line_number;
	ini_file_reader *reader;
	void *context;
	int failed_line;
	struct error failure;
};

static void fail_line(struct scan *scan, const struct error *cause)
{
	if (scan->failed_line == 0) {
		scan->failed_line = scan->line_number;
		scan->failure = *cause;
	}
}

/* Drops indentation, which inih would take for the continuation of a value. */
static char *next_line(char *line, int room, void *stream)
{
	struct scan *scan = stream;
	const char *start = buffer_string(scan->text) + scan->line_end;
	size_t length = text_line_length(start, scan->text->size - scan->line_end);
	struct error cause;
	size_t skipped = 0;

	if (length == 0)
		return NULL;
	if (scan->line_number++ == 0 && text_after(start, TEXT_BYTE_ORDER_MARK) != NULL)
		skipped = strlen(TEXT_BYTE_ORDER_MARK);
	scan->line_start = scan->line_end + skipped;
	scan->line_end += length;
	skipped += text_margin(start + skipped);
	start += skipped;
	length -= skipped;
	while (length > 0 && start[length - 1] != '\0' && strchr(" \t\r\n", start[length - 1]))
		length--;
	line[0] = '\0';
	if (memchr(start, '\0', length) != NULL || memchr(start, '\r', length) != NULL) {
		error_set(&cause, EINVAL, "save the file as UTF-8, with LF or CRLF line endings");
		fail_line(scan, &cause);
	} else if (length <= MAX_LINE_LENGTH && length < (size_t)room) {
		*(char *)mempcpy(line, start, length) = '\0';
	} else if (start[0] != '#' && start[0] != ';') {
		error_set(&cause, EINVAL,
			  "the line is longer than %d bytes; a list can go on over several lines "
			  "that repeat its key",
			  MAX_LINE_LENGTH);
		fail_line(scan, &cause);
	}
	return line;
}

static int on_entry(void *user, const char *section, const char *name, const char *value)
{
	struct scan *scan = user;
	cleanup_free char *key = xprintf("%s%s%s", section, section[0] != '\0' ? "." : "", name);
	struct error cause;

	if (scan->reader(key, value, scan->context, &cause) < 0)
		fail_line(scan, &cause);
	return 1;
}

int ini_file_read(const char *path, ini_file_reader *reader, void *context, struct error *err)
{
	cleanup_buffer struct buffer text = { 0 };
	struct scan scan = { .text = &text, .reader = reader, .context = context };
	int result = file_read_optional(path, MAX_FILE_SIZE, &text, err);
	int bad_syntax;

	if (result < 0)
		return result;
	bad_syntax = ini_parse_stream(next_line, &scan, on_entry, &scan);
	if (bad_syntax != 0 && (scan.failed_line == 0 || bad_syntax < scan.failed_line))
		return error_set(err, EINVAL, "%s:%d: expected [section] or name = value", path,
				 bad_syntax);
	if (scan.failed_line != 0)
		return error_set(err, EINVAL, "%s:%d: %s", path, scan.failed_line,
				 scan.failure.message);
	return 0;
}

struct edit {
	struct scan scan;
	const char *key;
	size_t section_length;
	struct buffer kept; /* The text so far, without the key's lines. */
	size_t copied;      /* How much of the original that covers. */
	size_t insert_at;   /* Where in `kept` the key belongs; 0 if its section is missing. */
	bool replaced;
};

static void keep_until(struct edit *edit, size_t offset)
{
	buffer_add(&edit->kept, buffer_string(edit->scan.text) + edit->copied,
		   offset - edit->copied);
	edit->copied = offset;
}

static int on_edited_entry(void *user, const char *section, const char *name, const char *value)
{
	struct edit *edit = user;
	bool in_section = strlen(section) == edit->section_length &&
			  strncasecmp(section, edit->key, edit->section_length) == 0;
	bool is_key = in_section ? strcasecmp(name, edit->key + edit->section_length + 1) == 0
				 : section[0] == '\0' && strcasecmp(name, edit->key) == 0;

	(void)value;
	keep_until(edit, is_key ? edit->scan.line_start : edit->scan.line_end);
	edit->copied = edit->scan.line_end;
	if (in_section && !edit->replaced) {
		edit->insert_at = edit->kept.size;
		edit->replaced = is_key;
	}
	return 1;
}

/* Only the last section can be added to without a new header, when none of its keys is left. */
static bool ends_with_header(const struct buffer *text, const char *header)
{
	size_t end = text->size, length = strlen(header);

	while (end > 0 && strchr("\r\n", text->data[end - 1]) != NULL)
		end--;
	return end >= length && strncasecmp(text->data + end - length, header, length) == 0 &&
	       (end == length || text->data[end - length - 1] == '\n');
}

int ini_file_set(const char *path, const char *key, const struct strlist *values, struct error *err)
{
	cleanup_buffer struct buffer text = { 0 };
	cleanup_buffer struct buffer kept = { 0 };
	cleanup_buffer struct buffer edited = { 0 };
	struct edit edit = { .scan.text = &text, .key = key, .section_length = strcspn(key, ".") };
	cleanup_free char *header = xprintf("[%.*s]", (int)edit.section_length, key);
	int result = file_read_optional(path, MAX_FILE_SIZE, &text, err);
	const char *newline = strstr(buffer_string(&text), "\r\n") != NULL ? "\r\n" : "\n";
	size_t split;

	if (result < 0)
		return result;
	if (strlen(buffer_string(&text)) != text.size)
		return error_set(err, EINVAL, "%s is not plain text; save it as UTF-8", path);
	ini_parse_stream(next_line, &edit.scan, on_edited_entry, &edit);
	keep_until(&edit, text.size);
	kept = edit.kept;
	split = edit.insert_at != 0 ? edit.insert_at : kept.size;
	buffer_add(&edited, kept.data, split);
	if (values->count > 0 && split > 0 && kept.data[split - 1] != '\n')
		buffer_add_string(&edited, newline);
	if (values->count > 0 && edit.insert_at == 0 && !ends_with_header(&kept, header))
		buffer_printf(&edited, "%s%s", header, newline);
	strlist_foreach(value, values) {
		cleanup_free char *line = xprintf("%s = %s", key + edit.section_length + 1, *value);

		if (strlen(line) > MAX_LINE_LENGTH || strstr(line, " ;") != NULL)
			return error_remedy(err,
					    error_set(err, EINVAL,
						      "%s: a line of the settings holds "
						      "at most %d bytes, and no ' ;'",
						      key, MAX_LINE_LENGTH),
					    "for a long public key, give the path of its file");
		buffer_printf(&edited, "%s%s", line, newline);
	}
	buffer_add_string(&edited, buffer_string(&kept) + split);
	return file_replace(path, buffer_string(&edited), edited.size, err);
}
