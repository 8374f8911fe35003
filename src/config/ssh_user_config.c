#include "config/ssh_user_config.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/path.h"
#include "config/dirs.h"
#include "config/ssh_block.h"
#include "config/ssh_render.h"

#define MAX_SIZE (16 * MIB)

char *ssh_user_config_default(void)
{
	cleanup_free char *home = dirs_account_home();

	return home != NULL ? xprintf("%s/.ssh/config", home) : NULL;
}

int ssh_user_config_read(const struct ssh_setup *setup, const char *path,
			 struct ssh_user_config *config, struct error *err)
{
	cleanup_free char *ours = ssh_setup_config_path();
	bool inline_hosts = strlist_contains(&setup->inlined, path);
	bool needs_block = strlist_contains(&setup->configs, path);
	int result = file_read(path, MAX_SIZE, &config->current, err);

	config->exists = result != -ENOENT;
	if (result < 0 && config->exists)
		return result;
	config->block_count = ssh_block_strip(&config->current, &config->rest, err);
	if (config->block_count < 0)
		return error_prefix(err, config->block_count, "cannot edit %s", path);
	if (needs_block &&
	    (result = ssh_render_block(setup, inline_hosts, &config->lines, err)) < 0)
		return result;
	if (needs_block &&
	    (inline_hosts || !ssh_block_included_first(&config->rest, ours, dirs_home())))
		ssh_block_prepend(config->lines.data, &config->rest, &config->wanted);
	else
		buffer_add(&config->wanted, config->rest.data, config->rest.size);
	return 0;
}

bool ssh_user_config_is_current(const struct ssh_user_config *config)
{
	return streq(buffer_string(&config->current), buffer_string(&config->wanted));
}

void ssh_user_config_free(struct ssh_user_config *config)
{
	buffer_clear(&config->current);
	buffer_clear(&config->rest);
	buffer_clear(&config->lines);
	buffer_clear(&config->wanted);
}

int ssh_user_config_write(const char *path, const struct ssh_user_config *config, struct error *err)
{
	cleanup_free char *dir = path_parent(path);
	struct stat status;
	int result;

	if (ssh_user_config_is_current(config))
		return 0;
	if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
		return error_set(err, EINVAL, "%s is not a regular file", path);
	/* A rename would get round the mode, as would root. Whoever set it meant it. */
	if (config->exists && (access(path, W_OK) < 0 || (status.st_mode & S_IWUSR) == 0))
		return error_set(err, EACCES, "%s is read-only", path);
	result = file_make_dirs(dir, err);
	return result < 0 ? result
			  : file_replace(path, buffer_string(&config->wanted), config->wanted.size,
					 err);
}
