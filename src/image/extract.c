#include "image/extract.h"

#include <archive.h>
#include <archive_entry.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/document.h"
#include "base/file.h"
#include "base/path.h"
#include "base/progress.h"
#include "base/text.h"
#include "base/tree.h"
#include "base/walk.h"
#include "sandbox/layer.h"

#define MAX_MARK_SIZE MIB

struct extraction {
	struct archive *archive;
	int root;
	struct template_info *info;
	json_t *written; /* This layer's paths and their parents, which its whiteouts spare. */
};

struct item {
	struct archive_entry *entry;
	const char *path;
	const char *parent_path;
	int parent;
	const char *name;
};

static int archive_failure(struct archive *archive, struct error *err)
{
	const char *cause = archive_error_string(archive);

	return error_remedy(err,
			    error_set(err, EBADMSG,
				      "the archive is damaged, or is not a tar archive: %s",
				      cause != NULL ? cause : "unknown cause"),
			    "make or download it again");
}

static int read_mark(struct extraction *extraction, struct error *err)
{
	cleanup_free char *text = xzalloc(MAX_MARK_SIZE);
	ssize_t size = archive_read_data(extraction->archive, text, MAX_MARK_SIZE);
	json_auto_t *mark = size > 0 ? json_loadb(text, (size_t)size, 0, NULL) : NULL;

	if (json_integer_value(json_object_get(mark, "version")) != 1)
		return error_remedy(
			err,
			error_set(err, ENOTSUP, "the archive is damaged, or is from a newer sbx"),
			"upgrade sbx");
	json_object_clear(extraction->written);
	strlist_free(&extraction->info->env);
	document_to_strings(json_object_get(mark, "env"), &extraction->info->env);
	extraction->info->over_host = json_is_true(json_object_get(mark, "over_host"));
	return 0;
}

static void note_written(struct extraction *extraction, const char *path)
{
	cleanup_free char *shorter = xstrdup(path);

	for (char *slash = shorter + strlen(shorter); slash != NULL && slash != shorter;
	     slash = strrchr(shorter, '/')) {
		*slash = '\0';
		json_object_set_new_nocheck(extraction->written, shorter, json_true());
	}
}

struct clearing {
	const struct extraction *extraction;
	const char *dir;
};

static int clear_older(const struct walk_entry *entry, void *context, struct error *err)
{
	const struct clearing *clearing = context;
	cleanup_free char *path =
		xprintf("%s/%s", streq(clearing->dir, "/") ? "" : clearing->dir, entry->path);
	int result;

	if (entry->path[0] == '\0' || json_object_get(clearing->extraction->written, path) != NULL)
		return 0;
	result = tree_remove(entry->parent, entry->name, err);
	return result < 0 ? result : WALK_SKIP;
}

static int apply_whiteout(const struct extraction *extraction, const struct item *item,
			  struct error *err)
{
	const char *victim = item->name + strlen(WHITEOUT_PREFIX);
	cleanup_free char *victim_path =
		xprintf("%s/%s", streq(item->parent_path, "/") ? "" : item->parent_path, victim);
	bool keep = extraction->info->over_host;
	int result;

	if (streq(item->name, OPAQUE_WHITEOUT)) {
		if (keep && fsetxattr(item->parent, LAYER_OPAQUE_ATTRIBUTE, "y", 1, 0) < 0)
			return error_errno(err, "cannot unpack %s", item->path);
		return walk(item->parent, ".",
			    &(struct walker){ .visit = clear_older,
					      .context = &(struct clearing){ extraction,
									     item->parent_path } },
			    err);
	}
	if (text_only(victim, ".") && strlen(victim) <= 2)
		return error_set(err, EBADMSG, "the archive has the invalid whiteout %s",
				 item->path);
	if (json_object_get(extraction->written, victim_path) != NULL)
		return 0;
	result = tree_remove(item->parent, victim, err);
	if (result == 0 && keep && mknodat(item->parent, victim, S_IFCHR, 0) < 0)
		return error_errno(err, "cannot unpack %s", item->path);
	return result;
}

static int write_file(const struct extraction *extraction, const struct item *item, mode_t mode,
		      struct error *err)
{
	cleanup_close int fd =
		openat(item->parent, item->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
	struct timespec times[2] = { { archive_entry_mtime(item->entry), 0 },
				     { archive_entry_mtime(item->entry), 0 } };
	const void *block;
	la_int64_t offset;
	size_t size;
	int status = ARCHIVE_EOF;

	while (fd >= 0 && (status = archive_read_data_block(extraction->archive, &block, &size,
							    &offset)) == ARCHIVE_OK) {
		progress_report("Unpacking: %s", item->path);
		if (lseek(fd, offset, SEEK_SET) < 0 || fd_write_all(fd, block, size) < 0)
			return error_errno(err, "cannot unpack %s", item->path);
	}
	if (status != ARCHIVE_EOF)
		return archive_failure(extraction->archive, err);
	if (fd < 0 ||
	    (archive_entry_sparse_count(item->entry) > 0 &&
	     ftruncate(fd, archive_entry_size(item->entry)) < 0) ||
	    futimens(fd, times) < 0)
		return error_errno(err, "cannot unpack %s", item->path);
	return 0;
}

static int write_hard_link(const struct extraction *extraction, const struct item *item,
			   struct error *err)
{
	cleanup_free char *original = path_normalise(archive_entry_hardlink(item->entry));
	cleanup_free char *dir_path = path_parent(original);
	cleanup_close int dir = tree_open_following(extraction->root, dir_path, O_PATH);

	return dir < 0 || linkat(dir, path_last(original), item->parent, item->name, 0) < 0
		       ? error_errno(err, "cannot link %s to %s", item->path, original)
		       : 0;
}

static int write_item(const struct extraction *extraction, const struct item *item,
		      struct error *err)
{
	mode_t type = archive_entry_filetype(item->entry);
	/* The owner keeps access to everything, as the image's root had. */
	mode_t mode = (archive_entry_perm(item->entry) & (ACCESSPERMS | S_ISVTX)) |
		      (type == AE_IFDIR ? S_IRWXU : S_IRUSR | S_IWUSR);
	struct stat existing;
	bool exists = fstatat(item->parent, item->name, &existing, AT_SYMLINK_NOFOLLOW) == 0;
	int result;

	if (type == AE_IFDIR && exists && S_ISDIR(existing.st_mode))
		return fchmodat(item->parent, item->name, mode, 0) < 0
			       ? error_errno(err, "cannot unpack %s", item->path)
			       : 0;
	if (exists && (result = tree_remove(item->parent, item->name, err)) < 0)
		return result;
	if (archive_entry_hardlink(item->entry) != NULL)
		return write_hard_link(extraction, item, err);
	if (type == AE_IFREG)
		return write_file(extraction, item, mode, err);
	if ((type == AE_IFDIR && mkdirat(item->parent, item->name, mode) < 0) ||
	    (type == AE_IFLNK &&
	     symlinkat(archive_entry_symlink(item->entry), item->parent, item->name) < 0))
		return error_errno(err, "cannot unpack %s", item->path);
	return 0;
}

static int extract_entry(struct extraction *extraction, struct archive_entry *entry,
			 struct error *err)
{
	const char *raw = archive_entry_pathname(entry);
	cleanup_free char *path = path_normalise(raw != NULL ? raw : "");
	cleanup_free char *parent_path = path_parent(path);
	cleanup_close int parent = tree_make_following(extraction->root, parent_path);
	struct item item = { entry, path, parent_path, parent, path_last(path) };

	progress_report("Unpacking: %s", path);
	if (streq(path, "/" LAYER_MARK))
		return read_mark(extraction, err);
	if (streq(path, "/"))
		return 0;
	if (parent < 0)
		return error_errno(err, "cannot unpack %s", path);
	if (text_after(item.name, WHITEOUT_PREFIX) != NULL)
		return apply_whiteout(extraction, &item, err);
	note_written(extraction, path);
	return write_item(extraction, &item, err);
}

int extract_fd(int fd, int root, struct template_info *info, struct error *err)
{
	json_auto_t *written = json_object();
	struct extraction extraction = { NULL, root, info, written };
	struct archive_entry *entry;
	int result = 0, status;

	extraction.archive = archive_read_new();
	archive_read_support_filter_all(extraction.archive);
	archive_read_support_format_tar(extraction.archive);
	status = archive_read_open_fd(extraction.archive, fd, 256 * KIB);
	/* A warning is about a name that the locale cannot show; its bytes are what we want. */
	while (result == 0 && status >= ARCHIVE_WARN &&
	       (status = archive_read_next_header(extraction.archive, &entry)) != ARCHIVE_EOF)
		if (status == ARCHIVE_OK || status == ARCHIVE_WARN)
			result = extract_entry(&extraction, entry, err);
		else
			status = ARCHIVE_FATAL;
	if (result == 0 && status != ARCHIVE_EOF)
		result = archive_failure(extraction.archive, err);
	archive_read_free(extraction.archive);
	return result;
}

int extract(const char *file, int root, struct template_info *info, struct error *err)
{
	cleanup_close int fd = open(file, O_RDONLY | O_CLOEXEC);

	return fd < 0 ? error_errno(err, "cannot read %s", file) : extract_fd(fd, root, info, err);
}
