/*
 * Under root, nothing may create a setuid file, and seccomp cannot read openat2()'s arguments.
 * Programs such as bubblewrap need the call, so init reads them and lets through those that create
 * nothing.
 *
 * A program could change the arguments after init has read them. That gains it an empty file at
 * most: the kernel clears the bits as soon as the file is given contents or a size.
 */
#pragma once

/* Does nothing unless `fd` is a seccomp listener. */
void openat2_supervise(int fd);
