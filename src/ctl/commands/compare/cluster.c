/* SPDX-License-Identifier: BSD-2-Clause */
#include "ctl/commands/compare/cluster.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "ctl/common/status.h"
#include "host/recording.h"
#include "map/map.h"
#include "snapshot/lookup.h"
#include "util/text.h"

#define SUBNET_PREFIX_BITS 64

static struct attachment *attach(struct cluster *cluster, const struct rdmamap_answer *answer)
{
	struct attachment *added = ARRAY_ADD(cluster->attachments);

	if (!added)
		return NULL;
	*added = (struct attachment){ .node = cluster->nodes.count - 1,
				      .rank = cluster->attachments.count,
				      .state = answer->state,
				      .ibdev_index = answer->ibdev_index,
				      .port = answer->port,
				      .transport = answer->transport,
				      .gid_type = answer->gid_type,
				      .gid_index = answer->gid_index,
				      .mtu = answer->mtu,
				      .rdma_mtu = answer->rdma_mtu,
				      .pkey = answer->pkey };
	TEXT_COPY(added->device, answer->device);
	TEXT_COPY(added->netdev, answer->netdev);
	TEXT_COPY(added->reason, answer->reason);
	return added;
}

static struct range subnet_of(const struct cluster *cluster, const struct ip_address *address,
			      int32_t prefix_len)
{
	ARRAY_FOR_EACH(range, cluster->joined)
		if (ip_in_subnet(address, &range->network, range->prefix_len))
			return *range;
	return range_around(address, prefix_len);
}

/* Those without a port too: they say why a host lacks a rail. */
static bool add_addresses(struct cluster *cluster, const struct snapshot *map)
{
	LOOKUP_FOR_EACH(answer, map, &lookup_everything) {
		const struct ip_address address = answer_address(answer);

		if (!address.family || ip_is_link_local(&address) || ip_is_loopback(&address))
			continue;

		struct attachment *added = attach(cluster, answer);

		if (!added)
			return false;
		added->address = address;
		added->subnet = subnet_of(cluster, &address, answer->prefix_len);
	}
	return true;
}

static bool add_to_fabric(struct cluster *cluster, const struct host_port *port,
			  const struct rdmamap_answer *answer)
{
	const struct ip_address gid = ip_from_bytes(AF_INET6, answer->gid_bytes);
	struct attachment *added = attach(cluster, answer);
	struct buffer table = { 0 };

	if (!added)
		return false;
	added->is_fabric = true;
	added->subnet = range_around(&gid, SUBNET_PREFIX_BITS);
	ARRAY_FOR_EACH(entry, port->pkeys)
		buffer_printf(buffer_next_item(&table, " "), "%d=0x%04x", entry->index,
			      (unsigned int)entry->pkey);
	added->pkey_table = table.data;
	return !table.failed;
}

static bool add_port(struct cluster *cluster, const struct snapshot *map,
		     const struct host_device *device, const struct host_port *port)
{
	const struct lookup active = { .filter = { .device = device->name, .port = port->number } };
	const struct rdmamap_answer *best = lookup_best(map, &active);

	if (!best)
		return true;

	const struct ip_address address = answer_address(best);

	if (port->transport == RDMAMAP_TRANSPORT_IB || !ip_is_link_local(&address))
		cluster->nodes.items[cluster->nodes.count - 1].active_ports++;
	return port->transport != RDMAMAP_TRANSPORT_IB || add_to_fabric(cluster, port, best);
}

static int add_host(struct cluster *cluster, const struct node *file, const struct host *host)
{
	struct node *node = ARRAY_ADD(cluster->nodes);
	struct snapshot map = { 0 };
	struct error error;

	if (!node)
		return fail_out_of_memory();
	*node = *file;
	TEXT_COPY(node->hostname, host->hostname);
	if (map_build(&map, host, &cluster->config, MAP_REPLAY, &error))
		return fail(STATUS_NO_MAP, "%s: %s", file->path, error.text);

	bool added = add_addresses(cluster, &map);

	ARRAY_FOR_EACH(device, host->devices)
		ARRAY_FOR_EACH(port, device->ports)
			added = added && add_port(cluster, &map, device, port);
	snapshot_free(&map);
	return added ? STATUS_OK : fail_out_of_memory();
}

int cluster_add(struct cluster *cluster, const char *path)
{
	struct node file = { .path = path };
	struct host host = { 0 };
	struct error error;
	struct stat about;

	if (stat(path, &about) == 0) {
		file.file_device = about.st_dev;
		file.file_inode = about.st_ino;
	}
	ARRAY_FOR_EACH(known, cluster->nodes)
		if (file.file_inode && known->file_inode == file.file_inode &&
		    known->file_device == file.file_device)
			return STATUS_OK;
	if (recording_load(&host, path, &error))
		return fail(STATUS_BAD_INPUT, "%s", error.text);

	const int status = add_host(cluster, &file, &host);

	host_free(&host);
	return status;
}

void cluster_name_nodes(struct cluster *cluster)
{
	ARRAY_FOR_EACH(node, cluster->nodes) {
		node->name = node->hostname[0] ? node->hostname : node->path;
		for (struct node *earlier = cluster->nodes.items; earlier < node; earlier++)
			if (strcmp(earlier->hostname, node->hostname) == 0) {
				earlier->name = earlier->path;
				node->name = node->path;
				break;
			}
	}
}

void cluster_free(struct cluster *cluster)
{
	ARRAY_FOR_EACH(attachment, cluster->attachments)
		free(attachment->pkey_table);
	free(cluster->attachments.items);
	free(cluster->nodes.items);
	free(cluster->joined.items);
	config_free(&cluster->config);
}
