#include "sandbox/lease.h"

#include <stdatomic.h>
#include <sys/stat.h>

#include "base/lock.h"
#include "base/process.h"
#include "sandbox/record.h"

#define LEASE_FILE "leases"
/* A client that has just exited still has its lease until the daemon notices. */
#define RELEASE_WAIT_MS 500

/* A label is kind, holder and a serial number that tells one holder's connections apart. */
#define KIND_SHIFT 56
#define HOLDER_SHIFT 24

int sandbox_lease_take(const char *name, enum lease_kind kind, uint32_t holder)
{
	static atomic_uint serial;
	cleanup_free char *path = sandbox_path(name, LEASE_FILE);
	int lease = lease_take(path, (int64_t)kind << KIND_SHIFT | (int64_t)holder << HOLDER_SHIFT |
					     serial++ % (1U << HOLDER_SHIFT));

	if (lease >= 0)
		futimens(lease, NULL);
	return lease;
}

time_t sandbox_lease_taken_at(const char *name)
{
	cleanup_free char *path = sandbox_path(name, LEASE_FILE);
	struct stat status;

	return stat(path, &status) == 0 ? status.st_mtime : 0;
}

int sandbox_lease_exclude(const char *name)
{
	cleanup_free char *path = sandbox_path(name, LEASE_FILE);

	return lease_exclude_all(path, RELEASE_WAIT_MS);
}

static void describe(int64_t label, void *connections)
{
	int64_t kind = label >> KIND_SHIFT;
	uint32_t holder = (uint32_t)(label >> HOLDER_SHIFT);
	cleanup_free char *program = kind == LEASE_SSH ? process_name((pid_t)holder) : NULL;

	if (kind == LEASE_TCP)
		strlist_take(connections, xprintf("SSH over TCP (from port %u)", holder));
	else if (kind == LEASE_EXEC)
		strlist_take(connections, xprintf("sbx exec (pid %u)", holder));
	else if (program != NULL)
		strlist_take(connections, xprintf("SSH (%s, pid %u)", program, holder));
	else
		strlist_take(connections, xprintf("SSH (opened by pid %u)", holder));
}

void sandbox_lease_describe(const char *name, struct strlist *connections)
{
	cleanup_free char *path = sandbox_path(name, LEASE_FILE);

	lease_list(path, describe, connections);
}
