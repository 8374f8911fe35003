#include "workspace/git_index.h"

#include <limits.h>

#include "base/cursor.h"
#include "base/file.h"
#include "base/tree.h"

/* The format is that of gitformat-index(5), versions 2 to 4. */
#define MAX_SIZE (1024 * MIB)
#define SHA1_SIZE 20
#define SHA256_SIZE 32
#define MODE_SUBMODULE 0160000
#define NAME_LENGTH_MASK 0xfff
#define FLAG_EXTENDED 0x4000
#define EXTENDED_SKIP_WORKTREE 0x4000

struct reader {
	git_index_visitor *visit; /* NULL only tries the format. */
	void *context;
	size_t hash_size;
	/* A split index leaves most entries in a shared one, and lists which are gone. */
	const char *shared_hash;
	struct cursor deleted;
};

/* A run-length coded (EWAH) bitmap, read one bit at a time. */
struct bitmap {
	struct cursor words;
	uint64_t run, literals, word;
	unsigned bits_left;
	bool run_bit;
};

static size_t take_varint(struct cursor *cursor)
{
	size_t byte = cursor_number(cursor, 1), number = byte & 0x7f;

	while (byte & 0x80) {
		byte = cursor_number(cursor, 1);
		number = (number + 1) << 7 | (byte & 0x7f);
	}
	return number;
}

static bool next_bit(struct bitmap *bitmap)
{
	while (bitmap->bits_left == 0 && bitmap->run == 0 && bitmap->literals == 0) {
		uint64_t marker = cursor_number(&bitmap->words, 8);

		if (bitmap->words.failed)
			return false;
		bitmap->run_bit = marker & 1;
		bitmap->run = marker >> 1 & UINT32_MAX;
		bitmap->literals = marker >> 33;
	}
	if (bitmap->bits_left == 0) {
		bitmap->bits_left = 64;
		if (bitmap->run > 0) {
			bitmap->run--;
			bitmap->word = bitmap->run_bit ? UINT64_MAX : 0;
		} else {
			bitmap->literals--;
			bitmap->word = cursor_number(&bitmap->words, 8);
		}
	}
	return bitmap->word >> (64 - bitmap->bits_left--) & 1;
}

/* `path` holds the previous entry's, of which version 4 keeps a part. */
static bool take_entry(struct cursor *cursor, uint64_t version, size_t hash_size,
		       char path[PATH_MAX], struct git_index_entry *entry)
{
	size_t before = cursor->left, kept = 0, length;
	uint64_t flags;

	cursor_take(cursor, 24);
	entry->is_submodule = cursor_number(cursor, 4) == MODE_SUBMODULE;
	cursor_take(cursor, 12 + hash_size);
	flags = cursor_number(cursor, 2);
	entry->skips_worktree =
		(flags & FLAG_EXTENDED) && (cursor_number(cursor, 2) & EXTENDED_SKIP_WORKTREE);
	if (version == 4)
		kept = strlen(path) - take_varint(cursor);
	length = strnlen(cursor->at, cursor->left);
	if (kept >= PATH_MAX || kept + length >= PATH_MAX ||
	    kept + length != (flags & NAME_LENGTH_MASK))
		return false;
	memcpy(path + kept, cursor->at, length);
	path[kept + length] = '\0';
	cursor_take(cursor, length + 1);
	if (version < 4)
		cursor_take(cursor, (cursor->left - before) % 8);
	return !cursor->failed;
}

static bool take_extensions(struct cursor *cursor, struct reader *reader)
{
	while (!cursor->failed && cursor->left > reader->hash_size) {
		const char *name = cursor_take(cursor, 4);
		struct cursor data = cursor_part(cursor, cursor_number(cursor, 4));

		if (cursor->failed || memcmp(name, "link", 4) != 0)
			continue;
		reader->shared_hash = cursor_take(&data, reader->hash_size);
		cursor_take(&data, 4);
		reader->deleted = cursor_part(&data, 8 * cursor_number(&data, 4));
	}
	return !cursor->failed && cursor->left == reader->hash_size;
}

/* Returns 1 if the bytes are no index with this size of hash. */
static int parse(const struct buffer *bytes, struct reader *reader, struct error *err)
{
	struct cursor cursor = { bytes->data, bytes->size };
	struct bitmap deleted = { .words = reader->deleted };
	const char *magic = cursor_take(&cursor, 4);
	uint64_t version = cursor_number(&cursor, 4);
	char path[PATH_MAX] = "";

	if (magic == NULL || memcmp(magic, "DIRC", 4) != 0 || version < 2 || version > 4)
		return 1;
	for (uint64_t count = cursor_number(&cursor, 4); count > 0; count--) {
		struct git_index_entry entry = { path };
		int result;

		if (!take_entry(&cursor, version, reader->hash_size, path, &entry))
			return 1;
		/* The split index may have changed a shared entry's flags. */
		entry.skips_worktree &= reader->shared_hash == NULL;
		if (!next_bit(&deleted) && reader->visit != NULL &&
		    (result = reader->visit(&entry, reader->context, err)) < 0)
			return result;
	}
	return take_extensions(&cursor, reader) ? 0 : 1;
}

/* The file does not say which hash it uses, but only one of them makes its lengths add up. */
static int read_file(const char *path, struct buffer *bytes, struct reader *reader,
		     struct error *err)
{
	cleanup_close int fd = tree_open_host(path, O_RDONLY | O_NONBLOCK);
	int result;

	if (fd < 0)
		return errno == ENOENT ? 0 : error_errno(err, "cannot read %s", path);
	if ((result = file_read_fd(fd, path, MAX_SIZE, bytes, err)) < 0)
		return result;
	reader->hash_size = parse(bytes, &(struct reader){ .hash_size = SHA1_SIZE }, err) == 0
				    ? SHA1_SIZE
				    : SHA256_SIZE;
	result = parse(bytes, reader, err);
	return result > 0 ? error_set(err, EINVAL, "%s is damaged, or in an unknown format", path)
			  : result;
}

int git_index_read(const char *git_dir, git_index_visitor *visit, void *context, struct error *err)
{
	cleanup_free char *path = xprintf("%s/index", git_dir);
	cleanup_buffer struct buffer bytes = { 0 };
	cleanup_buffer struct buffer shared_path = { 0 };
	cleanup_buffer struct buffer shared_bytes = { 0 };
	struct reader reader = { visit, context };
	int result = read_file(path, &bytes, &reader, err);

	if (result < 0 || reader.shared_hash == NULL)
		return result;
	buffer_printf(&shared_path, "%s/sharedindex.", git_dir);
	for (size_t i = 0; i < reader.hash_size; i++)
		buffer_printf(&shared_path, "%02x", (unsigned char)reader.shared_hash[i]);
	return read_file(shared_path.data, &shared_bytes, &reader, err);
}
