/* The sandbox's name server. It asks no other, so a query carries nothing out. */
#pragma once

#include "base/buffer.h"

/* Leaves `reply` empty for what deserves none. */
void dns_answer(const unsigned char *query, size_t size, struct buffer *reply);
/* Answers one datagram. */
void dns_serve_datagram(int fd);
/* Answers queries until the client is done. */
void dns_serve_stream(int fd);
