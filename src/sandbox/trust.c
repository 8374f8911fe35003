#include "sandbox/trust.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/path.h"
#include "config/host_env.h"
#include "sandbox/record.h"

static const char *const system_bundles[] = {
	"/etc/ssl/certs/ca-certificates.crt",
	"/etc/pki/tls/certs/ca-bundle.crt",
	"/etc/ssl/ca-bundle.pem",
};

static void list_candidates(struct strlist *paths)
{
	cleanup_strlist struct strlist variables = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(system_bundles) && paths->count == 0; i++)
		if (access(system_bundles[i], R_OK) == 0)
			strlist_add(paths, system_bundles[i]);
	strlist_split(&variables, HOST_ENV_CERTIFICATES, " ");
	strlist_foreach(variable, &variables) {
		cleanup_free char *path = host_env_get(*variable);

		if (path != NULL && path[0] == '/' && !strlist_contains(paths, path))
			strlist_add(paths, path);
	}
}

void trust_sources(struct strlist *paths)
{
	cleanup_strlist struct strlist candidates = { 0 };
	cleanup_strlist struct strlist writable = { 0 };

	list_candidates(&candidates);
	sandboxes_writable_dirs(&writable);
	strlist_foreach(path, &candidates) {
		cleanup_free char *real = path_resolve(*path);

		/* A sandbox that can write /etc owns the host already. */
		if ((path_contains("/etc", *path) && path_contains("/etc", real)) ||
		    !path_leads_through(&writable, *path))
			strlist_add(paths, *path);
	}
}

static char *stamp_of(void (*list)(struct strlist *paths))
{
	cleanup_strlist struct strlist paths = { 0 };
	struct buffer stamp = { 0 };
	struct stat status;

	buffer_add_string(&stamp, "1\n");
	list(&paths);
	strlist_foreach(path, &paths)
		if (stat(*path, &status) == 0)
			buffer_printf(&stamp, "%s %ld.%ld\n", *path, status.st_mtim.tv_sec,
				      status.st_mtim.tv_nsec);
	return buffer_take(&stamp);
}

char *trust_stamp(void)
{
	return stamp_of(trust_sources);
}

/* If every candidate was taken and none has changed, no sandbox's record needs to be read. */
bool trust_stamp_holds(const char *stamp)
{
	cleanup_free char *of_all = stamp_of(list_candidates);
	cleanup_free char *current = streq(stamp, of_all) ? NULL : trust_stamp();

	return current == NULL || streq(stamp, current);
}
