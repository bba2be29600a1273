/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Times the library against asking rdma_cm the same question, and checks that they agree.
 *
 * Usage: against_cm DIRECTORY lookup|route ADDRESS
 */
#include <rdma/rdma_cma.h>
#include <rdmamap.h>

#include "race.h"

static struct rdmamap *map;
static struct rdmamap_router *router;
static struct rdma_event_channel *channel;
static struct sockaddr_storage storage;
static struct sockaddr *address;
static struct rdmamap_answer best;

static bool run_lookup(uint32_t turn)
{
	(void)turn;
	return rdmamap_lookup(map, address, NULL, &best, 1) > 0;
}

static bool run_route(uint32_t turn)
{
	(void)turn;
	return rdmamap_route(router, address, NULL, NULL, &best, NULL, 1) > 0;
}

static bool agrees_and_ends(struct rdma_cm_id *id, bool answered)
{
	const bool same = answered && ibv_get_device_index(id->verbs->device) == best.ibdev_index;

	return rdma_destroy_id(id) == 0 && same;
}

static bool run_bind(uint32_t turn)
{
	struct rdma_cm_id *id = NULL;

	(void)turn;
	return rdma_create_id(channel, &id, NULL, RDMA_PS_TCP) == 0 &&
	       agrees_and_ends(id, rdma_bind_addr(id, address) == 0);
}

static bool await_resolved(void)
{
	struct rdma_cm_event *event = NULL;

	if (rdma_get_cm_event(channel, &event))
		return false;

	const bool resolved = event->event == RDMA_CM_EVENT_ADDR_RESOLVED;

	return rdma_ack_cm_event(event) == 0 && resolved;
}

static bool run_resolve(uint32_t turn)
{
	struct rdma_cm_id *id = NULL;

	(void)turn;
	return rdma_create_id(channel, &id, NULL, RDMA_PS_TCP) == 0 &&
	       agrees_and_ends(id,
			       rdma_resolve_addr(id, NULL, address, 2000) == 0 && await_resolved());
}

int main(int argc, char **argv)
{
	channel = rdma_create_event_channel();
	if (argc != 4 || !channel || rdmamap_open(&map, argv[1]) ||
	    rdmamap_router_open(map, &router))
		return 2;
	address = parse_sockaddr(&storage, argv[3]);
	if (strcmp(argv[2], "route") == 0)
		race(run_route, run_resolve);
	else
		race(run_lookup, run_bind);
	return 0;
}
