/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds out which port rdma_cm chooses for an address, by trying a bind. */
#include <stdlib.h>

#include "kernel/ucma.h"
#include "scan/parts.h"
#include "util/fd.h"

static int probe_address(int channel, struct host_address *address)
{
	struct sockaddr_storage local;
	struct ucma_ends ends;
	const socklen_t length = ip_to_sockaddr(&address->address, address->ifindex, 0, &local);
	const int err = ucma_try_bind(channel, &local, length, &ends);

	if (err == -ENODEV)
		address->probe = HOST_PROBE_REFUSED;
	if (!err && ends.ibdev_index >= 0) {
		address->probe = HOST_PROBE_BOUND;
		address->probe_device = ends.ibdev_index;
		address->probe_port = ends.port;
	}
	return err;
}

struct doubts {
	bool *shared; /* for each address: true if another netdev has it too */
	bool *links;  /* for each link: true if all its addresses need a trial bind */
};

/* If several netdevs have one address, rdma_cm picks one by an order that no dump shows. */
static bool has_rival(const struct host *host, const struct host_address *address,
		      const struct doubts *doubts)
{
	return doubts->shared[address - host->addresses.items] &&
	       !ip_is_link_local(&address->address);
}

static bool needs_probe(const struct host *host, const struct host_address *address,
			const struct host_link *link, const struct doubts *doubts)
{
	return link &&
	       (doubts->links[link - host->links.items] || has_rival(host, address, doubts)) &&
	       !address->tentative && !ip_is_loopback(&address->address);
}

static void forget_probe(struct host_address *address)
{
	address->probe = HOST_PROBE_NONE;
	address->probe_device = address->probe_port = -1;
	address->probe_lasts = false;
}

/* Tries the binds that are needed. If rdma_cm's device node cannot be opened, none is tried. */
static int probe_doubtful(struct host *host, const struct doubts *doubts)
{
	const struct host_link *link = NULL;
	int channel = -1;
	int err = 0;

	ARRAY_FOR_EACH(address, host->addresses) {
		link = host_link_of_address(host, address, link);

		const bool needed = needs_probe(host, address, link, doubts);
		const bool lasts = needed && !has_rival(host, address, doubts);

		if (lasts && address->probe_lasts)
			continue;
		forget_probe(address);
		if (needed && channel < 0 && !err) {
			channel = ucma_open();
			err = channel < 0 ? channel : 0;
		}
		if (!needed || err)
			continue;
		if (probe_address(channel, address) == -ENOMEM)
			err = -ENOMEM;
		address->probe_lasts = lasts && address->probe != HOST_PROBE_NONE;
	}
	fd_close(channel);
	return scan_out_of_resources(err) ? err : 0;
}

/*
 * Kernels differ in what they allow near an iWARP port. And once some netdev is stacked on one in
 * another namespace, any stacked netdev may lead to a port.
 */
static bool *find_doubtful_links(const struct host *host)
{
	bool *marks = reach_find_links(host, RDMAMAP_TRANSPORT_IWARP);
	bool hidden = false;

	ARRAY_FOR_EACH(link, host->links)
		hidden |= host_link_is_on_foreign_parent(link);
	ARRAY_FOR_EACH(link, host->links)
		if (marks && hidden &&
		    (host_link_is_on_parent(link) || host_link_has_members(link)))
			marks[link - host->links.items] = true;
	return marks;
}

int scan_probe(struct scanner *scanner, struct host *host)
{
	if (scanner->stale_probes)
		ARRAY_FOR_EACH(address, host->addresses)
			forget_probe(address);
	scanner->stale_probes = false;
	if (!host->devices.count)
		return 0;

	const struct doubts doubts = { .shared = host_find_shared_addresses(host),
				       .links = find_doubtful_links(host) };
	const int err = doubts.shared && doubts.links ? probe_doubtful(host, &doubts) : -ENOMEM;

	free(doubts.shared);
	free(doubts.links);
	return err;
}
