/*
 * Serves one sandbox's sockets, with a thread for each connection. It exits when the sandbox stops,
 * and when it has been idle for a while; sbx-wait then runs it again at need.
 */
#pragma once

#include <stdnoreturn.h>

noreturn void serve(const char *sandbox);
