#include "server/pace.h"

bool pace_allows(struct pace *pace, uint32_t window, size_t allowance, uint64_t now)
{
	uint64_t allowed = (uint64_t)allowance << pace->doublings;
	uint32_t on_its_way;

	if (window > pace->widest_window)
		pace->widest_window = window;
	if (window != pace->last_window)
		pace->last_change = now;
	pace->last_window = window;
	on_its_way = pace->widest_window - window;
	if (on_its_way >= allowed && now - pace->last_change >= PACE_PATIENCE_MS) {
		pace->last_change = now;
		pace->doublings++;
		allowed *= 2;
	}
	return on_its_way < allowed;
}
