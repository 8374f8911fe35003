/* Session channels: a shell, a command or SFTP, behaving as under OpenSSH's sshd. */
#pragma once

#include "server/connection.h"

void session_open(struct connection *connection, ssh_message request);
