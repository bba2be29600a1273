/* SPDX-License-Identifier: BSD-2-Clause */
/* Lists the listening TCP sockets of this network namespace, including those of siw. */
#ifndef KERNEL_TCP_H
#define KERNEL_TCP_H

#include "util/address.h"
#include "util/array.h"

struct tcp_listener {
	struct ip_address address;
	uint32_t uid;
	uint64_t inode;
};

typedef ARRAY(struct tcp_listener) tcp_listener_list;

/* Appends the listeners on @port. Returns 0 or a negative errno; free @list in both cases. */
int tcp_list_listeners(uint16_t port, tcp_listener_list *list);

#endif
