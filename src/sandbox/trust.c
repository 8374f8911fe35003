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

static bool is_writable_inside(const char *path)
{
	cleanup_strlist struct strlist writable = { 0 };
	cleanup_free char *real = path_resolve(path);

	/* The usual place is spared the reading of every record at each start. */
	if (!path_contains("/etc/ssl", real))
		sandboxes_writable_dirs(&writable);
	return path_in_any(&writable, real);
}

void trust_sources(struct strlist *paths)
{
	cleanup_strlist struct strlist variables = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(system_bundles) && paths->count == 0; i++)
		if (access(system_bundles[i], R_OK) == 0)
			strlist_add(paths, system_bundles[i]);
	strlist_split(&variables, HOST_ENV_CERTIFICATES, " ");
	strlist_foreach(variable, &variables) {
		cleanup_free char *path = host_env_get(*variable);

		if (path != NULL && path[0] == '/' && !strlist_contains(paths, path) &&
		    !is_writable_inside(path))
			strlist_add(paths, path);
	}
}

char *trust_stamp(void)
{
	cleanup_strlist struct strlist paths = { 0 };
	struct buffer stamp = { 0 };
	struct stat status;

	buffer_add_string(&stamp, "1\n");
	trust_sources(&paths);
	strlist_foreach(path, &paths)
		if (stat(*path, &status) == 0)
			buffer_printf(&stamp, "%s %ld.%ld\n", *path, status.st_mtim.tv_sec,
				      status.st_mtim.tv_nsec);
	return buffer_take(&stamp);
}
