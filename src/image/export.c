#include "image/export.h"

#include <archive.h>
#include <archive_entry.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/document.h"
#include "base/path.h"
#include "base/progress.h"
#include "base/text.h"
#include "base/tree.h"
#include "base/walk.h"
#include "image/extract.h"
#include "sandbox/layer.h"
#include "sandbox/record.h"

struct exporter {
	struct archive *archive;
	struct archive_entry_linkresolver *links;
	const char *target; /* Where the tree being written is mounted. */
	char *mark;
};

static int write_failure(const struct exporter *exporter, struct error *err)
{
	return error_set(err, EIO, "cannot write the archive: %s",
			 strerror(archive_errno(exporter->archive)));
}

/* Returns how many bytes of contents must follow: none for a second link to a file. */
static la_int64_t write_header(const struct exporter *exporter, const char *path,
			       const struct stat *status, const char *leads_to, struct error *err)
{
	struct archive_entry *entry = archive_entry_new(), *spare = NULL;
	la_int64_t size;

	archive_entry_copy_stat(entry, status);
	archive_entry_set_uid(entry, 0);
	archive_entry_set_gid(entry, 0);
	archive_entry_copy_pathname(entry, path);
	archive_entry_copy_symlink(entry, leads_to);
	archive_entry_linkify(exporter->links, &entry, &spare);
	size = S_ISREG(status->st_mode) && archive_entry_hardlink(entry) == NULL ? status->st_size
										 : 0;
	if (archive_write_header(exporter->archive, entry) < ARCHIVE_WARN)
		size = write_failure(exporter, err);
	archive_entry_free(entry);
	return size;
}

static int write_text(const struct exporter *exporter, const char *dir, const char *name,
		      const char *text, struct error *err)
{
	cleanup_free char *path = xprintf("%s/%s", dir, name);
	struct stat status = { .st_mode = S_IFREG | 0644,
			       .st_nlink = 1,
			       .st_size = (off_t)strlen(text) };

	if (write_header(exporter, path, &status, NULL, err) < 0)
		return -EIO;
	return archive_write_data(exporter->archive, text, strlen(text)) < 0
		       ? write_failure(exporter, err)
		       : 0;
}

static int write_contents(const struct exporter *exporter, const struct walk_entry *entry,
			  const char *path, struct error *err)
{
	cleanup_close int fd =
		openat(entry->parent, entry->name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
	char chunk[64 * KIB];
	ssize_t got = -1;

	while (fd >= 0 && (got = read(fd, chunk, sizeof(chunk))) > 0) {
		progress_report("Saving: %s", path + 1);
		if (archive_write_data(exporter->archive, chunk, (size_t)got) < 0)
			return write_failure(exporter, err);
	}
	return got < 0 ? error_errno(err, "cannot read %s", path + 1) : 0;
}

static int write_entry(const struct walk_entry *entry, void *context, struct error *err)
{
	const struct exporter *exporter = context;
	cleanup_free char *joined = xprintf("%s/%s", exporter->target, entry->path);
	cleanup_free char *normal = path_normalise(joined);
	cleanup_free char *path = xprintf(".%s", normal);
	char leads_to[PATH_MAX] = "";
	struct stat status;
	la_int64_t size;

	if (fstatat(entry->parent, entry->name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
	    (S_ISLNK(status.st_mode) &&
	     readlinkat(entry->parent, entry->name, leads_to, sizeof(leads_to) - 1) < 0))
		return error_errno(err, "cannot read %s", normal);
	if (S_ISCHR(status.st_mode)) {
		cleanup_free char *dir = path_parent(path),
				  *whiteout = xprintf(WHITEOUT_PREFIX "%s", entry->name);

		return write_text(exporter, dir, whiteout, "", err);
	}
	if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode) && !S_ISLNK(status.st_mode))
		return 0;
	if (text_after(path_last(normal), WHITEOUT_PREFIX) != NULL || streq(normal, "/" LAYER_MARK))
		return error_remedy(
			err,
			error_set(err, EINVAL,
				  "cannot save %s: archives of layers reserve that name", normal),
			"rename or remove it, in the sandbox or in the template that it came from");
	size = write_header(exporter, path, &status, S_ISLNK(status.st_mode) ? leads_to : NULL,
			    err);
	if (size != 0)
		return size < 0 ? -EIO : write_contents(exporter, entry, path, err);
	return layer_is_opaque(entry->fd) ? write_text(exporter, path, OPAQUE_WHITEOUT, "", err)
					  : 0;
}

static int write_tree(struct exporter *exporter, const char *dir, const char *target,
		      struct error *err)
{
	int result = write_text(exporter, ".", LAYER_MARK, exporter->mark, err);

	exporter->target = target;
	return result < 0
		       ? result
		       : walk(AT_FDCWD, dir,
			      &(struct walker){ .visit = write_entry, .context = exporter }, err);
}

static int write_trees(struct exporter *exporter, const struct sandbox *sandbox, struct error *err)
{
	cleanup_free char *template_root =
		sandbox->template_id != NULL ? template_path(sandbox->template_id, "root") : NULL;
	cleanup_strlist struct strlist targets = { 0 };
	int result = layer_list(sandbox->name, &targets, err);

	if (result == 0)
		result = template_root != NULL
				 ? write_tree(exporter, template_root, "/", err)
				 : write_text(exporter, ".", LAYER_MARK, exporter->mark, err);
	strlist_foreach(target, &targets) {
		cleanup_free char *layer = layer_path(sandbox->name, *target);
		cleanup_free char *upper = xprintf("%s/upper", layer);

		if (result == 0)
			result = write_tree(exporter, upper, *target, err);
	}
	return result == 0 && archive_write_close(exporter->archive) != ARCHIVE_OK
		       ? write_failure(exporter, err)
		       : result;
}

int export_sandbox(const char *name, const char *file, struct error *err)
{
	cleanup_sandbox struct sandbox sandbox = { 0 };
	cleanup_template struct template_info info = { .over_host = true };
	cleanup_close int fd = -1;
	json_auto_t *mark = NULL;
	struct exporter exporter;
	int result;

	if ((result = sandbox_load(name, &sandbox, err)) < 0 ||
	    (sandbox.template_id != NULL &&
	     (result = template_load(sandbox.template_id, &info, err)) < 0))
		return result;
	fd = open(file, O_WRONLY | O_CLOEXEC);
	if (fd < 0)
		return error_errno(err, "cannot write %s", file);
	mark = json_pack("{s:i, s:b, s:o}", "version", 1, "over_host", info.over_host, "env",
			 document_from_strings(&info.env));
	exporter = (struct exporter){ archive_write_new(), archive_entry_linkresolver_new(),
				      .mark = json_dumps(mark, 0) };
	archive_write_set_format_gnutar(exporter.archive);
	archive_entry_linkresolver_set_strategy(exporter.links, ARCHIVE_FORMAT_TAR_GNUTAR);
	result = archive_write_open_fd(exporter.archive, fd) == ARCHIVE_OK
			 ? write_trees(&exporter, &sandbox, err)
			 : write_failure(&exporter, err);
	archive_write_free(exporter.archive);
	archive_entry_linkresolver_free(exporter.links);
	free(exporter.mark);
	return result;
}
