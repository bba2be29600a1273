/* SPDX-License-Identifier: BSD-2-Clause */
/* Generates random hosts for the property tests. */
#include "random_host.h"

#include <stdio.h>

#include "map/map.h"
#include "unit.h"
#include "util/text.h"

static int32_t below(uint64_t *random, size_t limit)
{
	return (int32_t)(unit_random(random) % limit);
}

/* Parents and masters are chosen at random, so the stacking can have loops. */
static void add_link(struct host *host, uint64_t *random, int32_t ports, int32_t links)
{
	static const char *const kinds[] = { "vlan", "macvlan", "bond", "bond", "bridge",
					     "team", "vrf",	"veth", "vxlan" };
	struct host_link *link = ARRAY_ADD(host->links);
	const int32_t ifindex = (int32_t)host->links.count;

	*link = (struct host_link){ .ifindex = ifindex,
				    .mac = { 6, { 2, 0, 0, 0, 0, (uint8_t)below(random, 8) } },
				    .mtu = 1500,
				    .vlan_id = -1,
				    .bond_mode = -1,
				    .vrf_table = -1,
				    .arp_ignore = -1 };
	snprintf(link->name, sizeof(link->name), "n%d\"\xff", ifindex);
	if (ifindex > ports)
		TEXT_COPY(link->kind, kinds[below(random, ARRAY_SIZE(kinds))]);
	if (host_link_is(link, "vlan"))
		link->vlan_id = 1 + below(random, 4094);
	if (host_link_is(link, "bond"))
		link->bond_mode = below(random, 7);
	if (link->kind[0] && !host_link_has_members(link))
		link->parent = 1 + below(random, (size_t)links);
	link->parent_foreign = link->parent && !below(random, 8);
	link->master = below(random, 2) ? 0 : 1 + below(random, (size_t)links);
	link->member_backup = link->master && !below(random, 4);
	link->up = below(random, 10);
	link->carrier = link->up && below(random, 10);
}

/* There are so few values that some addresses end up on several netdevs. */
static void add_address(struct host *host, uint64_t *random)
{
	static const char *const prefixes[] = { "10.0.0.", "10.0.1.", "fd00::", "fe80::" };
	struct host_address address = { .probe_device = -1, .probe_port = -1, .prefix_len = 24 };
	const char *prefix = prefixes[below(random, ARRAY_SIZE(prefixes))];
	char text[INET6_ADDRSTRLEN];

	snprintf(text, sizeof(text), "%s%d", prefix, 1 + below(random, 6));
	ip_parse(&address.address, text);
	address.ifindex = 1 + below(random, host->links.count);
	address.secondary = !below(random, 4);
	address.tentative = address.address.family == AF_INET6 && !below(random, 8);
	ARRAY_FOR_EACH(other, host->addresses)
		if (other->ifindex == address.ifindex &&
		    ip_equal(&other->address, &address.address))
			return;
	*(struct host_address *)ARRAY_ADD(host->addresses) = address;
}

/* Fills a GID table, with holes and with other namespaces' entries for the same addresses. */
static void add_entries(struct host_port *port, const struct host *host, uint64_t *random)
{
	int32_t index = 0;

	ARRAY_FOR_EACH(address, host->addresses) {
		for (int32_t type = RDMAMAP_GID_ROCE_V1; type <= RDMAMAP_GID_ROCE_V2; type++) {
			if (!below(random, 4))
				continue;

			struct host_gid *gid = ARRAY_ADD(port->gids);

			gid->index = index += 1 + below(random, 2);
			gid->type = type;
			gid->ifindex = address->ifindex + !below(random, 8);
			gid_from_ip(gid->gid, &address->address);
			TEXT_COPY(gid->netdev,
				  below(random, 8) ? host_find_link(host, address->ifindex)->name
						   : "other");
		}
	}
}

static void add_device(struct host *host, uint64_t *random)
{
	struct host_device *device = ARRAY_ADD(host->devices);
	struct host_port *port = ARRAY_ADD(device->ports);

	device->index = (int32_t)host->devices.count;
	snprintf(device->name, sizeof(device->name), "d%d", device->index);
	*port = (struct host_port){ .number = 1,
				    .ifindex = device->index,
				    .gid_table_size = 256,
				    .phys_state = -1,
				    .cm_gid_type = -1 };
	device->function = RDMAMAP_FUNCTION_PF;
	port->transport = below(random, 4) ? RDMAMAP_TRANSPORT_ROCE : RDMAMAP_TRANSPORT_IWARP;
	port->state = below(random, 8) ? RDMAMAP_PORT_ACTIVE : RDMAMAP_PORT_DOWN;
	if (port->transport == RDMAMAP_TRANSPORT_ROCE)
		add_entries(port, host, random);
}

void random_host(struct host *host, uint32_t seed)
{
	uint64_t random = (seed + UINT64_C(1)) * UINT64_C(0x9e3779b97f4a7c15);
	const int32_t ports = 1 + below(&random, 4);
	const int32_t links = ports + below(&random, 8);

	for (int32_t i = 0; i < links; i++)
		add_link(host, &random, ports, links);
	for (int32_t left = below(&random, 16); left; left--)
		add_address(host, &random);
	for (int32_t i = 0; i < ports; i++)
		add_device(host, &random);
}

struct snapshot map_of(const struct host *host)
{
	const struct config config = { 0 };
	struct snapshot map = { 0 };
	struct error error = { "" };

	ck_assert_msg(map_build(&map, host, &config, MAP_WITH_HOST, &error) == 0, "%s", error.text);
	return map;
}
