#include "base/pipe.h"

#include <fcntl.h>
#include <stdatomic.h>

#define BUDGET (16 * MIB)

static atomic_size_t in_use;

bool pipe_grow(int fd, size_t size, size_t *taken)
{
	if (atomic_fetch_add(&in_use, size) + size > BUDGET ||
	    fcntl(fd, F_SETPIPE_SZ, (int)size) < 0) {
		in_use -= size;
		return false;
	}
	*taken += size;
	return true;
}

void pipe_give_back(size_t *taken)
{
	in_use -= *taken;
	*taken = 0;
}
