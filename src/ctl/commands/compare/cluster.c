/* SPDX-License-Identifier: BSD-2-Clause */
#include "ctl/commands/compare/cluster.h"

#include <stdlib.h>

#include "ctl/common/status.h"
#include "map/map.h"
#include "rails/rails.h"
#include "util/text.h"

#define SUBNET_PREFIX_BITS 64

/* A recording that has the limit on locked memory is new enough to have the class, if any. */
static int32_t forced_class(const struct host *host, const struct host_port *port)
{
	if (port->traffic_class >= 0)
		return port->traffic_class;
	return host->memlock_kib >= 0 && port->transport == RDMAMAP_TRANSPORT_ROCE
		       ? CLASS_NOT_FORCED
		       : CLASS_UNKNOWN;
}

static void add_card(struct attachment *added, const struct host *host)
{
	const struct host_device *device = host_find_device(host, added->ibdev_index);
	const struct host_port *port = device ? host_find_port(device, added->port) : NULL;

	added->traffic_class = port ? forced_class(host, port) : CLASS_UNKNOWN;
	added->cm_tos = port ? port->cm_tos : -1;
	added->card.pci_device_id = device ? device->pci_device_id : -1;
	if (!device)
		return;
	TEXT_COPY(added->card.board_id, device->board_id);
	TEXT_COPY(added->card.firmware, device->firmware);
	TEXT_COPY(added->card.pci, device->pci);
}

static struct attachment *attach(struct cluster *cluster, const struct host *host,
				 const struct rdmamap_answer *answer)
{
	struct attachment *added = ARRAY_ADD(cluster->attachments);

	if (!added)
		return NULL;
	*added = (struct attachment){ .node = cluster->nodes.count - 1,
				      .rank = cluster->attachments.count,
				      .prefix_len = answer->prefix_len,
				      .state = answer->state,
				      .ifindex = answer->ifindex,
				      .ibdev_index = answer->ibdev_index,
				      .port = answer->port,
				      .transport = answer->transport,
				      .gid_type = answer->gid_type,
				      .gid_index = answer->gid_index,
				      .mtu = answer->mtu,
				      .rdma_mtu = answer->rdma_mtu,
				      .pkey = answer->pkey,
				      .rate_mbps = answer->rate_mbps,
				      .vlan_count = answer->vlan_count };
	memcpy(added->vlans, answer->vlans, sizeof(added->vlans));
	TEXT_COPY(added->device, answer->device);
	TEXT_COPY(added->netdev, answer->netdev);
	TEXT_COPY(added->reason, answer->reason);
	add_card(added, host);
	return added;
}

static bool has_gateway(const struct host *host, const struct attachment *added)
{
	ARRAY_FOR_EACH(route, host->routes)
		if (route->ifindex == added->ifindex && route->gateway.family &&
		    route->destination.family == added->address.family)
			return true;
	return false;
}

static bool leads(const struct cluster *cluster, const struct attachment *added)
{
	if (!added->device[0])
		return false;
	for (size_t i = cluster->attachments.count - 1; i--;) {
		const struct attachment *better = &cluster->attachments.items[i];

		if (better->node != added->node)
			break;
		if (better->leads && better->ifindex == added->ifindex &&
		    memcmp(&better->link, &added->link, sizeof(added->link)) == 0)
			return false;
	}
	return true;
}

static void join(const struct cluster *cluster, struct attachment *added)
{
	ARRAY_FOR_EACH(range, cluster->joined)
		if (ip_in_subnet(&added->address, &range->network, range->prefix_len)) {
			added->kind = GROUP_JOINED;
			added->subnet = *range;
			return;
		}
}

/* Those without a port too: they say why a host lacks a rail. */
static bool add_addresses(struct cluster *cluster, const struct host *host,
			  const struct snapshot *map)
{
	LOOKUP_FOR_EACH(answer, map, &lookup_everything) {
		const struct ip_address address = answer_address(answer);

		if (!address.family || ip_is_link_local(&address) || ip_is_loopback(&address))
			continue;

		struct attachment *added = attach(cluster, host, answer);

		if (!added)
			return false;
		added->address = address;
		added->subnet = added->link = range_around(&address, answer->prefix_len);
		added->leads = leads(cluster, added);
		added->has_gateway = added->leads && has_gateway(host, added);
		join(cluster, added);
	}
	return true;
}

static bool add_to_fabric(struct attachment *added, const struct host_port *port,
			  const struct rdmamap_answer *answer)
{
	const struct ip_address gid = ip_from_bytes(AF_INET6, answer->gid_bytes);
	struct buffer table = { 0 };

	added->kind = GROUP_FABRIC;
	added->subnet = range_around(&gid, SUBNET_PREFIX_BITS);
	ARRAY_FOR_EACH(entry, port->pkeys)
		buffer_printf(buffer_next_item(&table, " "), "%d=0x%04x", entry->index,
			      (unsigned int)entry->pkey);
	added->pkey_table = table.data;
	return !table.failed;
}

static bool add_port(struct cluster *cluster, const struct host *host, const struct snapshot *map,
		     const struct host_device *device, const struct host_port *port)
{
	const struct lookup active = { .filter = { .device = device->name, .port = port->number } };
	const struct rdmamap_answer *best = lookup_best(map, &active);

	if (!best)
		return true;

	const struct ip_address address = answer_address(best);

	if (port->transport == RDMAMAP_TRANSPORT_IB || !ip_is_link_local(&address))
		cluster->nodes.items[cluster->nodes.count - 1].active_ports++;
	if (!host_port_works_without_address(port))
		return true;

	struct attachment *added = attach(cluster, host, best);

	if (!added)
		return false;
	added->kind = GROUP_BARE;
	return port->transport != RDMAMAP_TRANSPORT_IB || add_to_fabric(added, port, best);
}

/* Returns an exit status. */
static int judge_rails(struct node *node, const struct host *host, const struct snapshot *map)
{
	struct rails rails = { 0 };
	struct survey survey;
	int err = survey_take(&survey, host, map);

	err = err ? err : rails_choose(&rails, &survey, &rails_plain_question);
	node->rails = (int32_t)rails.chosen.count;
	if (rails.reason == REASON_RAIL_DOWN)
		rails_name_lost(&node->lost, &rails);
	if (rails.reason == REASON_TOO_FEW)
		buffer_printf(&node->lost, "fewer than the %d that it declares",
			      host->rails.expect);
	if (err == -EINVAL)
		complain("%s: %s", node->origin.path, rails.why.message);
	rails_free(&rails);
	survey_free(&survey);
	if (err == -EINVAL)
		return STATUS_BAD_INPUT;
	return err || node->lost.failed ? fail_out_of_memory() : STATUS_OK;
}

int cluster_add(struct cluster *cluster, struct origin *origin, struct host *host)
{
	struct node *node = ARRAY_ADD(cluster->nodes);
	struct snapshot map = { 0 };
	struct error error;

	if (!node)
		return fail_out_of_memory();
	node->origin = origin_take(origin, host->hostname);
	node->knows_routes = host->has_routes;
	host_declare_rails(host, &cluster->config);
	if (map_build(&map, host, &cluster->config, MAP_REPLAY, &error))
		return fail(STATUS_NO_MAP, "%s: %s", origin->path, error.text);

	bool added = add_addresses(cluster, host, &map);

	ARRAY_FOR_EACH(device, host->devices)
		ARRAY_FOR_EACH(port, device->ports)
			added = added && add_port(cluster, host, &map, device, port);

	const int status = added ? judge_rails(node, host, &map) : fail_out_of_memory();

	snapshot_free(&map);
	return status;
}

void cluster_name_nodes(struct cluster *cluster)
{
	origin_list origins = { 0 };

	ARRAY_FOR_EACH(node, cluster->nodes)
		cluster->findings->failed |= ARRAY_APPEND(origins, &node->origin) != 0;
	origins_find_namesakes(&origins);
	ARRAY_FOR_EACH(node, cluster->nodes)
		node->name = origin_name(&node->origin);
	free(origins.items);
}

void cluster_skip(struct cluster *cluster, const char *id)
{
	ARRAY_FOR_EACH(known, cluster->skipped)
		if (strcmp(*known, id) == 0)
			return;
	cluster->findings->failed |= ARRAY_APPEND(cluster->skipped, id) != 0;
}

void cluster_free(struct cluster *cluster)
{
	ARRAY_FOR_EACH(attachment, cluster->attachments)
		free(attachment->pkey_table);
	free(cluster->attachments.items);
	ARRAY_FOR_EACH(node, cluster->nodes) {
		origin_free(&node->origin);
		buffer_free(&node->lost);
	}
	free(cluster->nodes.items);
	free(cluster->skipped.items);
	free(cluster->joined.items);
	config_free(&cluster->config);
}
