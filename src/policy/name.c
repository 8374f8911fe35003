#include "policy/name.h"

#include <ctype.h>
#include <stdio.h>

#include "base/buffer.h"
#include "base/text.h"

static const char *name_fault(const char *name)
{
	cleanup_free char *lower = text_lower(name);
	size_t length = strlen(name);

	if (length < 2 || length > NAME_MAX_LENGTH)
		return "it must have 2 to 63 characters";
	if (!text_only(name, TEXT_LETTERS_AND_DIGITS ".-"))
		return "it may hold only letters, digits, hyphens and periods";
	if (!isalnum((unsigned char)name[0]) || !isalnum((unsigned char)name[length - 1]))
		return "it must start and end with a letter or a digit";
	if (streq(lower, "default"))
		return "that name is reserved";
	if (text_ends_with(lower, NAME_FAST))
		return "names that end in .fast are reserved";
	return NULL;
}

int name_check(const char *name, struct error *err)
{
	const char *fault = name_fault(name);

	if (fault != NULL)
		return error_set(err, EINVAL, "invalid sandbox name '%.80s': %s", name, fault);
	return 0;
}

char *name_suggest(const char *agent, const char *folder, unsigned attempt)
{
	cleanup_free char *raw = xprintf("%s-%s", agent, folder);
	struct buffer name = { 0 };
	char suffix[16] = "";
	bool separated = false;

	if (attempt > 1)
		snprintf(suffix, sizeof(suffix), "-%u", attempt);
	for (const char *at = raw; *at != '\0'; at++) {
		if (!isalnum((unsigned char)*at)) {
			separated = name.size > 0;
			continue;
		}
		if (name.size + separated + 1 + strlen(suffix) > NAME_MAX_LENGTH)
			break;
		buffer_printf(&name, "%s%c", separated ? "-" : "", tolower((unsigned char)*at));
		separated = false;
	}
	buffer_add_string(&name, suffix);
	return buffer_take(&name);
}

int name_check_alias(const char *alias, struct error *err)
{
	const char *star = strchr(alias, '*');

	if (star != NULL && star == strrchr(alias, '*') && alias[0] != '-' &&
	    !text_only(alias, "*.-") && strlen(alias) <= NAME_MAX_LENGTH &&
	    text_only(alias, "abcdefghijklmnopqrstuvwxyz0123456789.-*"))
		return 0;
	return error_remedy(err, error_set(err, EINVAL, "invalid alias '%.80s'", alias),
			    "use one * among lower-case letters, digits, hyphens and periods, "
			    "such as '*.lab'");
}

/* Whether real hosts end in this label: a country's, a common one, or the last of an address. */
static bool is_real_ending(const char *label)
{
	static const char common[] =
		" aero app arpa art asia biz blog cloud club com coop dev edu email gov host info "
		"int internal link live local mil mobi museum name net network news one onion "
		"online org page pro run shop site space store systems tech tools top website "
		"work xyz zone ";
	cleanup_free char *word = xprintf(" %s ", label);

	return strlen(label) <= 2 || text_only(label, "0123456789") ||
	       text_after(label, "xn--") != NULL || strstr(common, word) != NULL;
}

int name_check_new_alias(const char *alias, struct error *err)
{
	const char *ending, *period;

	if (name_check_alias(alias, err) < 0)
		return -EINVAL;
	/* A * matches periods too, so only what follows it keeps other hosts out. */
	ending = strchr(alias, '*') + 1;
	period = strrchr(ending, '.');
	if (period != NULL ? !is_real_ending(period + 1) : strchr(ending, '-') != NULL)
		return 0;
	return error_remedy(
		err, error_set(err, EINVAL, "the alias '%s' would capture real hosts", alias),
		"end it in a domain that does not exist, such as '*.lab'");
}

char *name_to_host(const char *alias, const char *name)
{
	int prefix = (int)strcspn(alias, "*");

	return xprintf("%.*s%s%s", prefix, alias, name, alias + prefix + 1);
}

int name_from_host(const char *alias, const char *host, char **name, struct error *err)
{
	cleanup_free char *lower = text_lower(host);
	size_t prefix = strcspn(alias, "*"), fixed = strlen(alias) - 1, length = strlen(lower);

	if (length >= fixed && strncmp(lower, alias, prefix) == 0 &&
	    text_ends_with(lower, alias + prefix + 1))
		*name = xstrndup(lower + prefix, length - fixed);
	else
		*name = xstrdup(lower);
	if (text_ends_with(*name, NAME_FAST))
		(*name)[strlen(*name) - strlen(NAME_FAST)] = '\0';
	return name_check(*name, err);
}
