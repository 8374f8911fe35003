/* IP addresses. An IPv4 address is held as ::ffff:A.B.C.D, so each has one form. */
#pragma once

#include <arpa/inet.h>

#include "base/util.h"

#define IP_BITS 128
/* Add this to the length of an IPv4 prefix. */
#define IP_V4_OFFSET 96

/* Takes every spelling that a resolver would, such as 127.1 and 0x7f000001. */
bool ip_parse(const char *text, struct in6_addr *address);
/* Whether it is an address in the usual spelling, which is all that settings and files take. */
bool ip_is_standard(const char *text);
struct in6_addr ip_from_v4(uint32_t host_order);
/* Allocated. */
char *ip_text(const struct in6_addr *address);
struct in6_addr ip_mask(const struct in6_addr *address, int prefix);
/* The IPv4 address that a NAT64, 6to4 or IPv4-compatible one leads to; any other stays. */
struct in6_addr ip_unwrap(const struct in6_addr *address);
/* Whether the whole network lies in a loopback, link-local, private or reserved range. */
bool ip_is_internal(const struct in6_addr *network, int prefix);
