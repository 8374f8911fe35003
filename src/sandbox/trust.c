#include "sandbox/trust.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/buffer.h"
#include "config/host_env.h"

static const char *const system_bundles[] = {
	"/etc/ssl/certs/ca-certificates.crt",
	"/etc/pki/tls/certs/ca-bundle.crt",
	"/etc/ssl/ca-bundle.pem",
};

void trust_sources(struct strlist *paths)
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
