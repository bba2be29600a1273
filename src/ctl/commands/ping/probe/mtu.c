/* SPDX-License-Identifier: BSD-2-Clause */
#include "ctl/commands/ping/probe/mtu.h"

#include <sys/param.h>

#include "ctl/commands/ping/common/pace.h"
#include "ctl/commands/ping/probe/echo.h"
#include "snapshot/answer.h"

#define ROUNDS 4
/* Beside the IP header: UDP, the base and RDMA transport headers, and the CRC. */
#define ROCE_HEADERS (8 + 12 + 16 + 4)
#define IPOIB_HEADER 4
/* Each level of the search costs one reply. Linux sends six ICMP errors, then one a second. */
#define SEARCH_RADIX 24
#define SEARCH_MOST_TRIES 128

struct search {
	struct echo echo;
	struct ping_sizes *sizes;
	int64_t rtt; /* the least seen */
	int32_t tried[SEARCH_MOST_TRIES];
	size_t tries;
};

static int32_t full_size(const struct ping_path *path)
{
	const struct rdmamap_answer *rail = &path->rail.answer;
	const int32_t payload =
		rail->path_mtu > 0 ? rail->path_mtu : roce_mtu_within(rail->mtu, ROCE_LARGEST_MTU);
	int32_t size = payload + ROCE_HEADERS + (rail->family == AF_INET ? 20 : 40);

	if (path_is_iwarp(path))
		size = MIN(path->seen.sizes.route_mtu,
			   path->peer.mtu > 0 ? path->peer.mtu : INT32_MAX);
	else if (path_is_infiniband(path))
		size = payload - IPOIB_HEADER;
	return MAX(MIN(MIN(size, rail->mtu), UINT16_MAX), ECHO_SMALL + 1);
}

static bool full_has_arrived(const struct search *search)
{
	return search->sizes->passing == search->sizes->full;
}

/*
 * Returns whether the small one alone was answered. The large one goes first: a peer that limits
 * its replies then never favours the small one.
 */
static bool send_pair(struct search *search, int32_t large, int64_t patience)
{
	struct echo *echo = &search->echo;
	const int32_t before = echo->small_replies;
	const int64_t start = pace_now();

	echo_send(echo, large);
	if (echo->is_udp)
		echo_collect(echo, start + MIN(search->rtt, patience / 8));
	if (search->sizes->passing >= large)
		return false;

	const int64_t sent = pace_now();

	echo_send(echo, ECHO_SMALL);
	while (echo_collect(echo, start + patience) && echo->small_replies == before &&
	       search->sizes->passing < large)
		continue;
	if (echo->small_replies == before)
		return false;
	search->rtt = MIN(search->rtt, pace_now() - sent);
	return search->sizes->passing < large;
}

/* Returns whether a larger size than before has arrived, this one or a late one. */
static bool try_size(struct search *search, int32_t size, int64_t patience)
{
	const int32_t before = search->sizes->passing;
	const int64_t deadline = pace_now() + patience;

	search->tried[search->tries++] = size;
	echo_send(&search->echo, size);
	while (echo_collect(&search->echo, deadline) && search->sizes->passing == before)
		continue;
	return search->sizes->passing > before;
}

static int32_t smallest_lost(const struct search *search)
{
	int32_t lost = search->sizes->full;

	for (size_t i = 0; i < search->tries; i++)
		if (search->tried[i] > search->sizes->passing)
			lost = MIN(lost, search->tried[i]);
	return lost;
}

/* From above, since what is lost costs no reply. Returns false once there is nothing to try. */
static bool narrow(struct search *search, int64_t deadline)
{
	const int32_t floor = search->sizes->passing, lost = smallest_lost(search);
	const int32_t step = howmany(lost - floor, SEARCH_RADIX);

	if (lost - floor <= 1)
		return false;
	for (int32_t size = lost - step; size > floor; size -= step) {
		if (pace_now() >= deadline || search->tries >= SEARCH_MOST_TRIES)
			return false;
		if (try_size(search, size, 2 * search->rtt + MILLISECOND))
			break;
	}
	return true;
}

/* What seemed lost may only have been late or unreported, so a last pair must confirm the result.
 */
static void find_passing_size(struct search *search, int64_t budget)
{
	struct ping_sizes *sizes = search->sizes;
	const int64_t deadline = pace_now() + budget;

	while (!sizes->passing_is_exact && !full_has_arrived(search) && pace_now() < deadline) {
		while (narrow(search, deadline))
			continue;

		const int32_t found = sizes->passing;

		sizes->passing_is_exact =
			!full_has_arrived(search) && send_pair(search, found + 1, budget / 8);
		if (sizes->passing > found)
			search->tries = 0;
	}
}

static bool has_proof_of_loss(const struct search *search)
{
	return !full_has_arrived(search) &&
	       search->echo.small_replies >= (search->echo.is_udp ? 2 : 3);
}

void mtu_probe(struct ping_path *path, int64_t budget)
{
	struct search search = { .sizes = &path->seen.sizes, .rtt = budget / ROUNDS };
	struct ping_sizes *sizes = search.sizes;

	if (echo_open(&search.echo, path))
		return;
	sizes->route_mtu = echo_route_mtu(&search.echo);
	sizes->is_one_way = search.echo.is_udp;
	sizes->full = full_size(path);
	for (int32_t round = 0;
	     round < ROUNDS && !full_has_arrived(&search) && !has_proof_of_loss(&search); round++) {
		send_pair(&search, sizes->full, budget / ROUNDS);
		/* TCP does as the router says. */
		if (path_is_iwarp(path) && sizes->router_mtu > ECHO_SMALL) {
			sizes->full = MIN(sizes->full, sizes->router_mtu);
			sizes->router_mtu = 0;
		}
	}
	if (has_proof_of_loss(&search) && !sizes->router_mtu)
		find_passing_size(&search, budget);
	sizes->full_is_lost = has_proof_of_loss(&search);
	echo_close(&search.echo);
}
