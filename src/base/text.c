#include "base/text.h"

#include <ctype.h>
#include <errno.h>

#include "base/buffer.h"

static bool is_harmless(uint32_t point)
{
	return point >= 0x20 && !(point >= 0x7f && point <= 0x9f) &&
	       !(point >= 0x2028 && point <= 0x202e) && !(point >= 0x2066 && point <= 0x2069) &&
	       !(point >= 0xd800 && point <= 0xdfff) && point <= 0x10ffff;
}

/* The length of the harmless character that starts the text, or 0. */
static size_t harmless_length(const char *text)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const unsigned char *bytes = (const unsigned char *)text;
	size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
	uint32_t point = bytes[0] & (0x7fU >> length);

	if (bytes[0] < 0x80)
		return is_harmless(bytes[0]) ? 1 : 0;
	if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
		return 0;
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		point = point << 6 | (bytes[i] & 0x3fU);
	}
	return point >= smallest[length] && is_harmless(point) ? length : 0;
}

static size_t harmless_span(const char *text)
{
	size_t span = 0;

	for (size_t length; (length = harmless_length(text + span)) > 0;)
		span += length;
	return span;
}

char *text_printable(const char *text)
{
	struct buffer printable = { 0 };

	while (*text != '\0') {
		size_t length = harmless_span(text);

		if (length == 0)
			buffer_printf(&printable, "\\x%02x", (unsigned char)*text++);
		buffer_add(&printable, text, length);
		text += length;
	}
	return buffer_take(&printable);
}

bool text_is_printable(const char *text)
{
	return text[harmless_span(text)] == '\0';
}

char *text_shell_word(const char *text)
{
	struct buffer word = { 0 };

	if (text[0] != '\0' && text_only(text, TEXT_LETTERS_AND_DIGITS "_-./:@+,="))
		return xstrdup(text);
	buffer_add_string(&word, "'");
	for (; *text != '\0'; text++) {
		if (*text == '\'')
			buffer_add_string(&word, "'\\''");
		else
			buffer_add(&word, text, 1);
	}
	buffer_add_string(&word, "'");
	return buffer_take(&word);
}

char *text_lower(const char *text)
{
	char *lower = xstrdup(text);

	for (char *letter = lower; *letter != '\0'; letter++)
		*letter = (char)tolower((unsigned char)*letter);
	return lower;
}

char *text_random_id(void)
{
	return xprintf("%08x%08x%08x%08x", arc4random(), arc4random(), arc4random(), arc4random());
}

char *text_time(time_t when)
{
	char text[32] = "";
	struct tm parts;

	if (gmtime_r(&when, &parts) != NULL)
		strftime(text, sizeof(text), "%Y-%m-%dT%H:%M:%SZ", &parts);
	return xstrdup(text);
}

const char *text_after(const char *text, const char *prefix)
{
	size_t length = strlen(prefix);

	return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

bool text_ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text), suffix_length = strlen(suffix);

	return length >= suffix_length && streq(text + length - suffix_length, suffix);
}

bool text_only(const char *text, const char *allowed_characters)
{
	return text[strspn(text, allowed_characters)] == '\0';
}

bool text_to_number(const char *text, unsigned long max, unsigned long *number)
{
	if (text[0] == '\0' || !text_only(text, "0123456789"))
		return false;
	errno = 0;
	*number = strtoul(text, NULL, 10);
	return errno == 0 && *number <= max;
}

size_t text_margin(const char *line)
{
	const char *at = line + strspn(line, " \t");

	for (const char *rest; (rest = text_after(at, TEXT_BYTE_ORDER_MARK)) != NULL;)
		at = rest + strspn(rest, " \t");
	return (size_t)(at - line);
}

size_t text_line_length(const char *text, size_t size)
{
	const char *newline = memchr(text, '\n', size);

	return newline != NULL ? (size_t)(newline - text) + 1 : size;
}

bool text_to_size(const char *text, uint64_t *size)
{
	static const char units[] = "kmgt";
	cleanup_free char *lower = text_lower(text);
	char *rest;
	double number = strtod(lower, &rest);
	const char *unit = rest[0] != '\0' ? strchr(units, rest[0]) : NULL;

	if (unit != NULL) {
		number *= (double)(1ULL << 10 * (unit - units + 1));
		rest += rest[1] == 'i' ? 2 : 1;
	}
	if (!isdigit((unsigned char)text[0]) || (!streq(rest, "") && !streq(rest, "b")) ||
	    number > 0x1p60)
		return false;
	*size = (uint64_t)number;
	return true;
}

char *text_size(uint64_t size)
{
	static const char *const units[] = { "KiB", "MiB", "GiB", "TiB" };
	double number = (double)size / 1024;
	size_t unit = 0;

	for (; number >= 1024 && unit + 1 < ARRAY_SIZE(units); unit++)
		number /= 1024;
	return xprintf("%.1f %s", number, units[unit]);
}

uint64_t text_hash(const char *text)
{
	uint64_t hash = 0xcbf29ce484222325;

	while (*text != '\0')
		hash = (hash ^ (unsigned char)*text++) * 0x100000001b3;
	return hash;
}
