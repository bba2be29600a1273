/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Unfragmented IP packets of a chosen size, and word of their arrival. They are ICMP echo requests
 * where this user may send those, and else datagrams to a closed UDP port, as traceroute's are.
 */
#ifndef CTL_COMMANDS_PING_PROBE_ECHO_H
#define CTL_COMMANDS_PING_PROBE_ECHO_H

#include "ctl/commands/ping/common/path.h"

/* The size of a small one. */
#define ECHO_SMALL 96

struct echo {
	struct ping_path *path; /* what is learnt goes to its evidence */
	int fd;
	int type;	/* of the socket */
	bool is_udp;	/* the peer then reports only a few arrivals a second */
	uint16_t token; /* tells our replies from others' on a raw socket */
	int32_t small_replies;
};

int echo_open(struct echo *echo, struct ping_path *path);
void echo_close(struct echo *echo);

/* The MTU of the route, as TCP would take it. */
int32_t echo_route_mtu(const struct echo *echo);

void echo_send(const struct echo *echo, int32_t size);
/* Takes in all that has come. If that is nothing, waits for something until @deadline. */
bool echo_collect(struct echo *echo, int64_t deadline);

#endif
