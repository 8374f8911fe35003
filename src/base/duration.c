#include "base/duration.h"

#include "base/text.h"

#define MAX_MILLISECONDS 1e15

static const struct unit {
	const char *name;
	double milliseconds;
} units[] = { { "ms", 1 }, { "s", 1e3 }, { "m", 6e4 }, { "h", 36e5 }, { "d", 864e5 }, { 0 } };

bool duration_parse(const char *text, int64_t *milliseconds)
{
	double sum = 0;

	do {
		const char *after = text + strspn(text, "0123456789.");
		const struct unit *unit = units;
		char *end;
		double count = strtod(text, &end);

		while (unit->name != NULL && text_after(after, unit->name) == NULL)
			unit++;
		if (after == text || end != after || unit->name == NULL)
			return false;
		sum += count * unit->milliseconds;
		text = after + strlen(unit->name);
	} while (*text != '\0' && sum < MAX_MILLISECONDS);
	if (sum >= MAX_MILLISECONDS)
		return false;
	*milliseconds = (int64_t)sum;
	return true;
}
