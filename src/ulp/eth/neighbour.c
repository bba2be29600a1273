/* SPDX-License-Identifier: BSD-2-Clause */
#include "ulp/eth/neighbour.h"

#include <poll.h>
#include <unistd.h>

#include "kernel/fib.h"
#include "ulp/eth/refuse.h"
#include "util/cancel.h"
#include "util/clock.h"
#include "util/error.h"
#include "util/text.h"

#define DISCARD_PORT 9
#define PROMPT_INTERVAL SECOND

/* Fails with -ENOENT if the table has no usable entry. */
static int read_entry(const struct eth_neighbour_query *query, uint8_t *mac)
{
	struct mac_address found;
	const int err =
		fib_find_neighbour(query->rtnl, query->link->ifindex, &query->next_hop, &found);

	if (err == -EHOSTDOWN || err == -EINPROGRESS)
		return -ENOENT;
	if (err || found.length != RDMAMAP_ETH_MAC_BYTES)
		return err ? err : -ENOENT;
	memcpy(mac, found.bytes, found.length);
	return 0;
}

static int send_empty_datagram(const struct eth_neighbour_query *query, int fd)
{
	const int32_t ifindex = query->link->ifindex;
	struct sockaddr_storage from, to;
	const socklen_t from_size = ip_to_sockaddr(&query->source, ifindex, 0, &from);
	const socklen_t to_size = ip_to_sockaddr(&query->next_hop, ifindex, DISCARD_PORT, &to);

	if (setsockopt(fd, SOL_SOCKET, SO_BINDTOIFINDEX, &ifindex, sizeof(ifindex)))
		return negative_errno();
	if (from.ss_family == to.ss_family && bind(fd, (struct sockaddr *)&from, from_size))
		return negative_errno();
	if (sendto(fd, "", 0, MSG_DONTROUTE | MSG_DONTWAIT, (struct sockaddr *)&to, to_size) < 0)
		return negative_errno();
	return 0;
}

/* Asking for ARP or ND by netlink takes CAP_NET_ADMIN. A datagram makes it happen for anyone. */
static int prompt_kernel(const struct eth_neighbour_query *query)
{
	const int fd = socket(query->next_hop.family, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return negative_errno();

	const int err = send_empty_datagram(query, fd);

	close(fd);
	return err;
}

/* All that a search for a path holds while it waits. */
struct held_sockets {
	struct rtnl *rtnl;
	int events;
};

static void close_sockets(void *context)
{
	const struct held_sockets *held = context;

	close(held->events);
	rtnl_close(held->rtnl);
}

/* Returns on any change of the table, on a signal, or at @until. It may be cancelled. */
static void wait_for_change(const struct eth_neighbour_query *query, int events, int64_t until)
{
	const struct timespec left = clock_timespec(clock_until(until));
	struct pollfd poller = { .fd = events, .events = POLLIN };
	struct held_sockets held = { query->rtnl, events };
	uint8_t ignored;

	pthread_cleanup_push(close_sockets, &held);
	cancel_restore(&query->cancel_state);
	ppoll(&poller, 1, &left, NULL);
	cancel_disable();
	pthread_cleanup_pop(0);
	while (recv(events, &ignored, 1, MSG_DONTWAIT) >= 0 && clock_now() < until)
		continue;
}

static int prompt_and_wait(const struct eth_neighbour_query *query, int events, uint8_t *mac)
{
	int64_t now = clock_now(), next_prompt = now;
	const int64_t deadline = now + query->resolve_ms * MILLISECOND;
	int err;

	while ((err = read_entry(query, mac)) == -ENOENT && (now = clock_now()) < deadline) {
		/* The kernel gives up after a few tries, and starts again for a new datagram. */
		if (now >= next_prompt) {
			next_prompt = now + PROMPT_INTERVAL;
			err = prompt_kernel(query);
			if (err)
				return err;
		}
		wait_for_change(query, events, next_prompt < deadline ? next_prompt : deadline);
	}
	return err;
}

static int resolve(const struct eth_neighbour_query *query, uint8_t *mac)
{
	const int events = rtnl_subscribe(NETLINK_ROUTE, RTMGRP_NEIGH);

	if (events < 0)
		return events;

	const int err = prompt_and_wait(query, events, mac);

	close(events);
	return err;
}

int eth_neighbour_find(const struct eth_neighbour_query *query, uint8_t mac[RDMAMAP_ETH_MAC_BYTES],
		       struct rdmamap_why *why)
{
	const char *next_hop = IP_TEXT(&query->next_hop);
	const char *netdev = TEXT_SHOWN(query->link->name);
	int err = read_entry(query, mac);

	if (err == -ENOENT && query->resolve_ms == 0)
		return why_fail(why, -EHOSTUNREACH, REASON_NO_NEIGHBOUR,
				"The neighbour table of %s has no MAC for %s. "
				"Set resolve_ms to ask for it.",
				netdev, next_hop);
	if (err == -ENOENT)
		err = resolve(query, mac);
	if (err == -ENOENT)
		return why_fail(why, -EHOSTUNREACH, REASON_NO_NEIGHBOUR,
				"%s did not answer on %s within %u ms. "
				"Check that it is up and on this link, or wait longer.",
				next_hop, netdev, query->resolve_ms);
	return err ? eth_failed(why, err, "Cannot resolve %s on %s", next_hop, netdev) : 0;
}
