/*
 * setup/coverage links this into every program. gcov writes its counts when a process calls exit(),
 * to a path on the host, so it would miss all that ends by exec, _exit() or a signal, or runs in a
 * sandbox. Here all processes of a program count in one shared file instead.
 */
#include <fcntl.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

/* setup/coverage mounts the file here, since every sandbox gets this path from the host. */
#define COUNTERS "/dev/random"
#define SLOT_SIZE (1 << 20)

/* From counters.ld */
extern char counters_start[], counters_end[];

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
extern char __executable_start[], __etext[];
__typeof__(mount_setattr) __real_mount_setattr, __wrap_mount_setattr;
void __real___gcov_exit(void), __wrap___gcov_exit(void);

/* Only SBX_WRITE_COVERAGE writes gcov's own files. */
void __wrap___gcov_exit(void)
{
}

/* Devices are mounted read-only, which keeps no one from writing to a device, but would here. */
int __wrap_mount_setattr(int dir, const char *path, unsigned flags, struct mount_attr *wanted,
			 size_t size)
{
	struct mount_attr attributes = *wanted;
	struct stat target, counters;

	if (fstat(dir, &target) == 0 && stat(COUNTERS, &counters) == 0 &&
	    target.st_dev == counters.st_dev && target.st_ino == counters.st_ino)
		attributes.attr_set &= ~(uint64_t)MOUNT_ATTR_RDONLY;
	return __real_mount_setattr(dir, path, flags, &attributes, size);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* Slot 0 lists the owners of the others. A program is known by the sizes of its code and counters.
 */
static off_t find_slot(int fd, off_t slots, size_t size)
{
	_Atomic uint64_t *owners = mmap(NULL, SLOT_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	uint64_t self = ((uintptr_t)__etext - (uintptr_t)__executable_start) << 32 | size;

	for (off_t slot = 1; owners != MAP_FAILED && slot < slots; slot++) {
		uint64_t owner = 0;

		if (atomic_compare_exchange_strong(&owners[slot], &owner, self) || owner == self) {
			munmap(owners, SLOT_SIZE);
			return slot;
		}
	}
	abort();
}

__attribute__((constructor)) static void share_counters(void)
{
	size_t size = (uintptr_t)counters_end - (uintptr_t)counters_start;
	int fd = open(COUNTERS, O_RDWR | O_CLOEXEC);
	struct stat file;

	if (fd < 0)
		return;
	if (fstat(fd, &file) == 0 && S_ISREG(file.st_mode) &&
	    (size > SLOT_SIZE ||
	     mmap(counters_start, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd,
		  find_slot(fd, file.st_size / SLOT_SIZE, size) * SLOT_SIZE) == MAP_FAILED))
		abort();
	close(fd);
	if (getenv("SBX_WRITE_COVERAGE")) {
		__real___gcov_exit();
		_exit(0);
	}
}
