/*
 * Drives a target without libFuzzer: every file in its folder of seeds, then seeded mutations of
 * them. $srcdir is the top of the source. Files given as arguments are run alone, unchanged.
 */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/process.h"
#include "base/tree.h"
#include "fuzz.h"

#define MUTATIONS 500
#define MAX_SEED (16 * KIB)

struct input {
	size_t size;
	char data[MAX_SEED];
};

static struct input *seeds;
static size_t seed_count;
/* The child runs it, and the parent keeps it if the child fails. */
static struct input *current;

static void load(const char *path)
{
	cleanup_buffer struct buffer bytes = { 0 };
	struct error err;

	REQUIRE_OK(file_read(path, MAX_SEED, &bytes, &err), &err);
	seeds = xrealloc(seeds, ++seed_count * sizeof(*seeds));
	seeds[seed_count - 1].size = bytes.size;
	memcpy(seeds[seed_count - 1].data, buffer_string(&bytes), bytes.size);
}

static void load_folder(const char *target)
{
	const char *top = getenv("srcdir");
	cleanup_free char *dir = xprintf("%s/tests/fuzz/seeds/%s", top != NULL ? top : ".", target);
	cleanup_strlist struct strlist names = { 0 };
	struct error err;

	REQUIRE_OK(file_list(dir, &names, &err), &err);
	strlist_foreach(name, &names) {
		cleanup_free char *path = xprintf("%s/%s", dir, *name);

		load(path);
	}
}

/* Changes a byte, removes some, or puts in some from any seed. */
static void mutate(struct input *input, uint64_t *state)
{
	static const char telling[] = "\0\1\x7f\x80\xff\r\n\t .:*/\"";
	const struct input *donor = &seeds[fuzz_random(state) % seed_count];
	size_t at = fuzz_random(state) % (input->size + 1), length = 1 + fuzz_random(state) % 24;
	size_t from = fuzz_random(state) % (donor->size + 1);
	uint32_t kind = fuzz_random(state) % 4, value = fuzz_random(state);

	if (kind == 0 && at < input->size) {
		input->data[at] = (char)(input->data[at] ^ 1 << value % 8);
	} else if (kind == 1 && at < input->size) {
		input->data[at] = telling[value % (sizeof(telling) - 1)];
	} else if (kind == 2) {
		length = size_min(length, input->size - at);
		input->size -= length;
		memmove(input->data + at, input->data + at + length, input->size - at);
	} else {
		length = size_min(size_min(length, donor->size - from), MAX_SEED - input->size);
		memmove(input->data + at + length, input->data + at, input->size - at);
		memcpy(input->data + at, donor->data + from, length);
		input->size += length;
	}
}

static noreturn void run(const char *folder, size_t count)
{
	uint64_t state = 1;

	REQUIRE(chdir(folder) == 0 && setenv("TMPDIR", folder, true) == 0);
	LLVMFuzzerInitialize(NULL, NULL);
	for (size_t i = 0; i < count; i++) {
		cleanup_free char *exact = NULL;

		*current = seeds[i % seed_count];
		for (uint32_t n = i < seed_count ? 0 : 1 + fuzz_random(&state) % 3; n > 0; n--)
			mutate(current, &state);
		exact = xzalloc(current->size);
		LLVMFuzzerTestOneInput(memcpy(exact, current->data, current->size), current->size);
	}
	exit(0);
}

static void keep_failed_input(const char *program)
{
	cleanup_free char *path = xprintf("%s.failed", program);
	struct error err;

	REQUIRE_OK(file_replace(path, current->data, current->size, &err), &err);
	printf("The last input is in %s\n", path);
}

int main(int argc, char **argv)
{
	const char *program = program_invocation_short_name;
	cleanup_free char *target = xstrndup(program, strlen(program) - strlen("_test"));
	/* In memory, since the product syncs what it writes. */
	char folder[] = "/dev/shm/sbx-fuzz.XXXXXX";
	struct error err;
	size_t count;
	pid_t child;
	int status;

	for (int i = 1; i < argc; i++)
		load(argv[i]);
	if (argc == 1)
		load_folder(target);
	count = seed_count + (argc == 1 ? MUTATIONS : 0);
	current = mmap(NULL, sizeof(*current), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
		       -1, 0);
	REQUIRE(seed_count > 0 && current != MAP_FAILED && mkdtemp(folder) != NULL);
	REQUIRE((child = fork()) >= 0);
	if (child == 0)
		run(folder, count);
	status = process_wait(child);
	REQUIRE_OK(tree_remove(AT_FDCWD, folder, &err), &err);
	if (status != 0)
		keep_failed_input(argv[0]);
	printf("%s, %zu inputs: 1 %s\n", target, count, status == 0 ? "passed" : "failed");
	return status != 0;
}
