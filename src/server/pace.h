/*
 * How much of a channel's window to use.
 *
 * OpenSSH reads all that it has granted, however slowly it can pass it on. It then grows its buffer
 * in small steps, copying all of it each time, and that costs it more than the encryption. An echo
 * also waits behind whatever is on its way. So a client on this machine gets only an allowance, and
 * more as it reports progress. One that is waiting for more before it reports gets more.
 */
#pragma once

#include "base/util.h"

#define PACE_ALLOWANCE (640 * KIB)
/* OpenSSH reports once more than three packets of 32 KiB have come. */
#define PACE_TYPING_ALLOWANCE (100 * KIB)
#define PACE_PATIENCE_MS 20

struct pace {
	uint32_t widest_window;
	uint32_t last_window;
	uint64_t last_change; /* Of the window, or of `doublings`. */
	unsigned doublings;
};

/*
 * Whether more may be sent at the time `now`, in ms. If not, it is to be asked again when the
 * window changes, or after PACE_PATIENCE_MS.
 */
bool pace_allows(struct pace *pace, uint32_t window, size_t allowance, uint64_t now);
