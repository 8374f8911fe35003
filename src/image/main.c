/*
 * sbx-image import SOURCE DIR [NAME]: makes a template in an empty directory. SOURCE is an absolute
 *   path that is free of links, or an image with one of skopeo's transports.
 * sbx-image export SANDBOX FILE: writes a stopped sandbox's root to a file that exists.
 *
 * It is a program of its own so that sbx need not load libarchive each time that ssh connects.
 */
#include <locale.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/helper.h"
#include "base/pack.h"
#include "base/progress.h"
#include "base/text.h"
#include "base/tree.h"
#include "config/invocation.h"
#include "image/export.h"
#include "image/extract.h"
#include "image/oci.h"
#include "sandbox/furnish.h"
#include "sandbox/guard.h"
#include "sandbox/owner.h"
#include "sandbox/scratch.h"

static bool report_copied(const struct walk_entry *entry, void *context)
{
	(void)context;
	progress_report("Copying: %s", entry->path);
	return true;
}

static bool has(int dir, const char *name)
{
	return faccessat(dir, name, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

/* The transport for a directory that holds an image, and not a root file system. */
static const char *image_transport(int dir, bool is_archive)
{
	if (is_archive && has(dir, "manifest.json") && !has(dir, "etc") && !has(dir, "bin"))
		return "docker-archive";
	return !has(dir, "oci-layout") ? NULL : is_archive ? "oci-archive" : "oci";
}

static int extract_source(const char *source, int root, struct template_info *info,
			  struct error *err)
{
	cleanup_close int fd = tree_open_host(source, O_RDONLY);

	return fd < 0 ? error_errno(err, "cannot read %s", source)
		      : extract_fd(fd, root, info, err);
}

static int copy_source(const char *source, int dir, int root, struct error *err)
{
	cleanup_free char *word = text_shell_word(source);
	int result = pack_copy(dir, ".", report_copied, NULL, root, ".", err);

	return result == -EACCES
		       ? error_remedy(err, result,
				      "use a tar archive of it: sudo tar -C %s -cf - . >rootfs.tar",
				      word)
		       : result;
}

static int fill_from_path(const char *source, int top, int *root, struct template_info *info,
			  struct error *err)
{
	cleanup_close int dir = tree_open_host(source, O_PATH | O_DIRECTORY);
	int result = dir < 0 ? extract_source(source, *root, info, err) : guard_copy(source, err);
	const char *transport = image_transport(dir < 0 ? *root : dir, dir < 0);
	cleanup_free char *reference = NULL;

	if (result < 0 || transport == NULL)
		return result < 0 || dir < 0 ? result : copy_source(source, dir, *root, err);
	close_fd(root);
	if ((result = tree_remove(top, "root", err)) < 0)
		return result;
	*root = tree_make_following(top, "/root");
	reference = xprintf("%s:%s", transport, source);
	return oci_import(reference, *root, info, err);
}

static int import_from(const char *source, const char *dir, const char *name, struct error *err)
{
	cleanup_template struct template_info info = { text_random_id(), xstrdup_or_null(name),
						       text_time(time(NULL)) };
	cleanup_close int top = open(dir, O_RDONLY | O_CLOEXEC);
	cleanup_close int root = tree_make_following(top, "/root");
	cleanup_free char *root_path = xprintf("%s/root", dir);
	cleanup_close int shell = -1;
	int result;

	if (root < 0)
		return error_errno(err, "cannot make %s", root_path);
	result = source[0] == '/' ? fill_from_path(source, top, &root, &info, err)
				  : oci_import(source, root, &info, err);
	if (result < 0)
		return result;
	if (!info.over_host && (shell = tree_open_following(root, "/bin/sh", O_PATH)) < 0)
		return error_remedy(err, error_set(err, ENOENT, "it has no /bin/sh"),
				    "a template is a whole root file system, with /bin at its top");
	if ((result = info.over_host ? furnish_forget_host(root, err)
				     : furnish_root(root, false, err)) < 0 ||
	    (result = owner_give(root_path, err)) < 0)
		return result;
	result = template_write(dir, &info, err);
	return result < 0 ? result : scratch_sync(dir, "Unpacking", err);
}

int main(int argc, char **argv)
{
	struct error err;
	int result = invocation_accept(&argc, &argv, &err);

	if (argc < 3) {
		fputs("sbx-image is run by sbx\n", stderr);
		return 2;
	}
	umask(0);
	setlocale(LC_CTYPE, "C.UTF-8");
	progress_set_sink(PROGRESS_PARENT);
	if (result == 0)
		result = streq(argv[0], "import") ? import_from(argv[1], argv[2], argv[3], &err)
						  : export_sandbox(argv[1], argv[2], &err);
	return helper_finish(result, &err);
}
