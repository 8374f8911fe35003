#include "base/url.h"

#include <ctype.h>

#include "base/buffer.h"
#include "base/text.h"

#define MAX_HOST_LENGTH 254

static char *percent_decode(const char *text, size_t length)
{
	struct buffer decoded = { 0 };

	for (size_t i = 0; i < length; i++) {
		char byte = text[i];

		if (byte == '%' && i + 2 < length && isxdigit((unsigned char)text[i + 1]) &&
		    isxdigit((unsigned char)text[i + 2])) {
			byte = (char)strtol((char[]){ text[i + 1], text[i + 2], '\0' }, NULL, 16);
			i += 2;
		}
		buffer_add(&decoded, &byte, 1);
	}
	return buffer_take(&decoded);
}

static bool parse_authority(char *text, struct url *url)
{
	bool is_v6 = text[0] == '[';
	char *end = text + strcspn(text, is_v6 ? "]" : ":");
	const char *rest = end + (is_v6 && *end == ']');
	unsigned long port = 0;

	if ((is_v6 && *end != ']') ||
	    (*rest != '\0' &&
	     (*rest != ':' || !text_to_number(rest + 1, UINT16_MAX, &port) || port == 0)))
		return false;
	*(end > text && end[-1] == '.' ? end - 1 : end) = '\0';
	url->host = text_lower(text + is_v6);
	url->port = port != 0                     ? (int)port
		    : streq(url->scheme, "http")  ? 80
		    : streq(url->scheme, "https") ? 443
						  : 0;
	return url->host[0] != '\0' && url->host[0] != '.' && strstr(url->host, "..") == NULL &&
	       !text_ends_with(url->host, ".") && strlen(url->host) < MAX_HOST_LENGTH &&
	       text_only(url->host, is_v6 ? "0123456789abcdef:." : TEXT_LETTERS_AND_DIGITS ".-_");
}

bool url_parse(const char *text, struct url *url)
{
	size_t length = strspn(text, TEXT_LETTERS_AND_DIGITS "+");
	const char *start = text_after(text + length, "://");
	cleanup_free char *scheme = xstrndup(text, start != NULL ? length : 0);
	cleanup_free char *authority = NULL;
	const char *at;

	start = start != NULL ? start : text;
	*url = (struct url){ .scheme = text_lower(scheme), .path = start + strcspn(start, "/?#") };
	at = memrchr(start, '@', (size_t)(url->path - start));
	url->user = at != NULL ? percent_decode(start, (size_t)(at - start)) : NULL;
	url->authority = at != NULL ? at + 1 : start;
	authority = xstrndup(url->authority, (size_t)(url->path - url->authority));
	return parse_authority(authority, url);
}

void url_free(struct url *url)
{
	free(url->scheme);
	free(url->user);
	free(url->host);
	*url = (struct url){ 0 };
}

char *url_authority(const char *host, int port)
{
	cleanup_free char *named = xprintf(strchr(host, ':') != NULL ? "[%s]" : "%s", host);

	return port != 0 ? xprintf("%s:%d", named, port) : xstrdup(named);
}
