#include "policy/resource.h"

#include <fnmatch.h>

#include "base/text.h"

#define MAX_LENGTH 300

static int parse_network(char *text, struct resource *resource, struct error *err)
{
	char *length = text;
	const char *address = strsep(&length, "/");
	bool is_v6 = strchr(address, ':') != NULL;
	unsigned long bits = is_v6 ? IP_BITS : IP_BITS - IP_V4_OFFSET;
	struct in6_addr parsed;
	cleanup_free char *spelled = NULL;

	if (inet_pton(is_v6 ? AF_INET6 : AF_INET, address, &parsed) != 1 ||
	    !ip_parse(address, &parsed))
		return error_set(err, EINVAL, "'%s' is not an IP address", address);
	if (length != NULL && !text_to_number(length, bits, &bits))
		return error_set(err, EINVAL, "'/%s' is not the length of a prefix", length);
	resource->prefix = (int)bits + (is_v6 ? 0 : IP_V4_OFFSET);
	resource->network = ip_mask(&parsed, resource->prefix);
	spelled = ip_text(&resource->network);
	is_v6 = strchr(spelled, ':') != NULL;
	if (resource->prefix == IP_BITS)
		resource->text = xprintf(is_v6 ? "[%s]" : "%s", spelled);
	else
		resource->text =
			xprintf("%s/%d", spelled, resource->prefix - (is_v6 ? 0 : IP_V4_OFFSET));
	return 0;
}

static int check_label(const char *label, bool is_first, struct error *err)
{
	const char *open = strrchr(label, '[');

	if (label[0] == '\0')
		return error_set(err, EINVAL, "the name has an empty label");
	if (strstr(label, "**") != NULL && (!is_first || !streq(label, "**")))
		return error_set(err, EINVAL, "in '%s', ** can only be the whole first label",
				 label);
	if (!text_only(label, TEXT_LETTERS_AND_DIGITS "-_*?[]!") ||
	    (open != NULL ? strchr(open, ']') == NULL : strpbrk(label, "]!") != NULL))
		return error_set(err, EINVAL,
				 "'%s' is not a label of a host name, or a pattern for one", label);
	return 0;
}

static bool is_numeric(const char *text)
{
	struct in6_addr address;

	return ip_parse(text, &address) || (text[0] != '\0' && text_only(text, "0123456789."));
}

static int parse_name(char *text, struct resource *resource, struct error *err)
{
	if (text_ends_with(text, "."))
		text[strlen(text) - 1] = '\0';
	if (is_numeric(text))
		return error_set(err, EINVAL, "an address cannot end with a period");
	if (streq(text, "*"))
		return error_set(err, EINVAL, "a bare * is ambiguous; ** means every host");
	resource->name = xstrdup(streq(text, RESOURCE_HOST_NAME) ? "localhost" : text);
	resource->text = xstrdup(resource->name);
	for (char *rest = text; rest != NULL;) {
		const char *label = strsep(&rest, ".");

		if (check_label(label, label == text, err) < 0)
			return -EINVAL;
	}
	return 0;
}

/* Cuts the port off. In a CIDR it follows the length, and an IPv6 address has brackets. */
static int take_port(char *text, bool is_bracketed, int *port, struct error *err)
{
	char *from = is_bracketed ? strchr(text, ']') : strchr(text, '/');
	char *colon = strchr(from != NULL ? from : text, ':');
	unsigned long number;

	if (colon == NULL)
		return 0;
	if (from == NULL && strchr(colon + 1, ':') != NULL)
		return error_set(err, EINVAL,
				 "an IPv6 address goes in brackets, as in [2001:db8::1]:443");
	*colon++ = '\0';
	if (streq(colon, "*"))
		return 0;
	if (!text_to_number(colon, UINT16_MAX, &number) || number == 0)
		return error_set(err, EINVAL, "'%s' is not a port from 1 to 65535", colon);
	*port = (int)number;
	return 0;
}

static int parse(char *text, struct resource *resource, struct error *err)
{
	char *close = strchr(text, ']');
	bool is_bracketed = text[0] == '[' && close != NULL &&
			    memchr(text, ':', (size_t)(close - text)) != NULL;

	if (strstr(text, "://") != NULL)
		return error_set(err, EINVAL, "give the host alone, without '%.*s//' or a path",
				 (int)strcspn(text, "/"), text);
	if (take_port(text, is_bracketed, &resource->port, err) < 0)
		return -EINVAL;
	if (is_bracketed && strchr("/", close[1]) == NULL)
		return error_set(err, EINVAL, "only /LENGTH and :PORT can come after ']'");
	if (is_bracketed) {
		memmove(close, close + 1, strlen(close));
		return parse_network(text + 1, resource, err);
	}
	if (strchr(text, '/') != NULL || is_numeric(text))
		return parse_network(text, resource, err);
	return parse_name(text, resource, err);
}

int resource_parse(const char *text, struct resource *resource, struct error *err)
{
	cleanup_free char *lower = text_lower(text);
	cleanup_free char *portless = NULL;

	*resource = (struct resource){ 0 };
	if ((strlen(text) > MAX_LENGTH ? error_set(err, EINVAL, "it is too long")
				       : parse(lower, resource, err)) < 0) {
		resource_free(resource);
		return error_prefix(err, -EINVAL, "invalid resource '%.100s'", text);
	}
	if (resource->port != 0) {
		portless = resource->text;
		resource->text = xprintf("%s:%d", portless, resource->port);
	}
	return 0;
}

/* With periods as slashes, fnmatch() keeps each wildcard within its label. */
static char *as_path(const char *name)
{
	char *path = xstrdup(name);

	for (char *at = path; (at = strchr(at, '.')) != NULL;)
		*at = '/';
	return path;
}

bool resource_matches(const struct resource *resource, const char *name)
{
	cleanup_free char *pattern = as_path(resource->name);
	cleanup_free char *path = as_path(name);
	const char *suffix = text_after(pattern, "**");

	if (suffix == NULL)
		return fnmatch(pattern, path, FNM_PATHNAME) == 0;
	for (const char *at = path; suffix[0] != '\0' && (at = strchr(at, '/')) != NULL; at++)
		if (fnmatch(suffix, at, FNM_PATHNAME) == 0)
			return true;
	return suffix[0] == '\0';
}

void resource_free(struct resource *resource)
{
	free(resource->text);
	free(resource->name);
	*resource = (struct resource){ 0 };
}

bool resource_is_loopback(const char *host)
{
	return streq(host, "localhost") || streq(host, "127.0.0.1") || streq(host, "::1");
}
