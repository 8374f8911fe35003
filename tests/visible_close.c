/*
 * Linked into sbxd for ThreadSanitizer. libuv closes descriptors by a bare system call, unless it
 * was itself built that way. Unseen, each later use of the number looks like a race with the
 * earlier one.
 */
#include <dlfcn.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
long syscall(long number, ...)
{
	long (*real)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
	long words[6];
	va_list values;

	va_start(values, number);
	for (int i = 0; i < 6; i++)
		words[i] = va_arg(values, long);
	va_end(values);
	if (number == SYS_close)
		return close((int)words[0]);
	return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
