/* One TCP connection from the sandbox: to the proxy, or redirected from somewhere else. */
#pragma once

/* Owns `fd`, and returns when the connection has ended. */
void client_serve(int fd);
