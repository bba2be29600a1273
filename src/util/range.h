/* SPDX-License-Identifier: BSD-2-Clause */
/* A range of IP addresses. */
#ifndef UTIL_RANGE_H
#define UTIL_RANGE_H

#include "util/address.h"

struct range {
	struct ip_address network; /* the bits beyond the prefix are clear */
	int32_t prefix_len;
};

struct range range_around(const struct ip_address *address, int32_t prefix_len);
/* ADDRESS/LENGTH. */
bool range_parse(struct range *range, const char *text);

#endif
