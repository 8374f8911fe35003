#include "sandbox/owner.h"

#include <unistd.h>

#include "base/tree.h"

/* Above the ranges that useradd, subuid and systemd's containers take ids from. */
#define UNASSIGNED_ID 1879049192

struct owner owner_of_sandboxes(void)
{
	if (geteuid() == 0)
		return (struct owner){ UNASSIGNED_ID, UNASSIGNED_ID, true };
	return (struct owner){ geteuid(), getegid(), false };
}

int owner_give(const char *path, struct error *err)
{
	int result = geteuid() == 0 ? tree_give(path, UNASSIGNED_ID, err) : 0;

	if (result == -EINVAL || result == -EPERM)
		return error_remedy(err, result,
				    "root's sandboxes run as uid %d, which this container or file "
				    "system lacks; run sbx as an ordinary user",
				    UNASSIGNED_ID);
	return result;
}
