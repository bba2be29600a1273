/* SPDX-License-Identifier: BSD-2-Clause */
/* What should be the same on every host of a subnet. */
#include <stdlib.h>

#include "ctl/commands/compare/groups.h"
#include "ctl/commands/compare/subnet.h"

enum applies {
	TO_ADDRESSES = 1 << 0,
	TO_FABRICS = 1 << 1,
	/* A host that lacks a rail lacks its name too, and that is no news. */
	TO_WHOLE_HOSTS = 1 << 2,
};

struct property {
	const char *id;
	const char *name;
	void (*write)(struct buffer *text, const struct attachment *rail); /* may write nothing */
	const char *fix;
	enum severity severity;
	uint32_t applies;
};

static void write_mtu(struct buffer *text, const struct attachment *rail)
{
	buffer_printf(text, "%d", rail->mtu);
}

static void write_rdma_mtu(struct buffer *text, const struct attachment *rail)
{
	if (rail->rdma_mtu > 0 && (rail->is_fabric || rail->transport == RDMAMAP_TRANSPORT_ROCE))
		buffer_printf(text, "%d", rail->rdma_mtu);
}

static void write_gid_type(struct buffer *text, const struct attachment *rail)
{
	buffer_add_text(text, rail->transport == RDMAMAP_TRANSPORT_ROCE
				      ? rdmamap_gid_type_name(rail->gid_type)
				      : rdmamap_transport_name(rail->transport));
}

static void write_gid_index(struct buffer *text, const struct attachment *rail)
{
	if (rail->transport == RDMAMAP_TRANSPORT_ROCE)
		buffer_printf(text, "%d", rail->gid_index);
}

static void write_pkey(struct buffer *text, const struct attachment *rail)
{
	if (rail->transport == RDMAMAP_TRANSPORT_IB && rail->pkey >= 0)
		buffer_printf(text, "0x%04x", (unsigned int)rail->pkey | 0x8000);
}

static void write_pkey_table(struct buffer *text, const struct attachment *rail)
{
	buffer_add_text(text, rail->pkey_table ? rail->pkey_table : "");
}

static void write_device(struct buffer *text, const struct attachment *rail)
{
	buffer_printf(text, "%s:%d", rail->device, rail->port);
}

static const struct property properties[] = {
	{ "mtu-differs", "The netdev's MTU", write_mtu,
	  "Set one MTU on all these hosts and their switches: ip link set dev NETDEV mtu BYTES",
	  SEVERITY_WARNING, TO_ADDRESSES },
	{ "rdma-mtu-differs", "The port's active MTU", write_rdma_mtu,
	  "Programs that do not agree on the smaller one lose their large packets. On RoCE it "
	  "follows the MTU of the port's netdev; on InfiniBand, the switch port's.",
	  SEVERITY_ERROR, TO_ADDRESSES | TO_FABRICS },
	{ "gid-type-differs", "The best GID type", write_gid_type,
	  "Different types cannot talk to each other. Enable RoCE v2 on every card, or ask all "
	  "hosts for one that they share with --gid-type.",
	  SEVERITY_ERROR, TO_ADDRESSES },
	{ "gid-index-differs", "The GID index", write_gid_index,
	  "Pin no index for the cluster: start jobs through rdma-mapctl exec on each host.",
	  SEVERITY_WARNING, TO_ADDRESSES },
	{ "pkey-differs", "The partition", write_pkey,
	  "Hosts in different partitions cannot talk to each other. Put this subnet's addresses on "
	  "IPoIB netdevs of one partition.",
	  SEVERITY_ERROR, TO_ADDRESSES },
	{ "pkey-table-differs", "The P_Key table", write_pkey_table,
	  "One P_Key index means different partitions on these hosts. Align them in the subnet "
	  "manager, or start jobs through rdma-mapctl exec with an IPoIB subnet.",
	  SEVERITY_WARNING, TO_FABRICS },
	{ "device-name-differs", "The device or port", write_device,
	  "Give no device list for the cluster: start jobs through rdma-mapctl exec on each host, "
	  "or give the devices the same names with: rdma dev set DEVICE name NAME",
	  SEVERITY_WARNING, TO_ADDRESSES | TO_FABRICS | TO_WHOLE_HOSTS },
};

/* A host with several ports in the subnet has the set of their values. */
static void vote(struct grouping *grouping, const struct property *property,
		 const struct presence *host)
{
	struct buffer *texts = calloc(host->count + 1, sizeof(*texts));
	struct buffer *value = NULL;

	if (!texts) {
		grouping->failed = true;
		return;
	}
	for (size_t i = 0; i < host->count; i++)
		property->write(&texts[i], &host->items[i]);
	array_sort(texts, host->count, sizeof(*texts), grouping_compare);
	for (size_t i = 0; i < host->count; i++) {
		if (!texts[i].length || (i && grouping_compare(&texts[i], &texts[i - 1]) == 0))
			continue;
		value = value ? value : grouping_add(grouping, host->node->name);
		buffer_add_text(buffer_next_item(value, ","), buffer_text(&texts[i]));
	}
	for (size_t i = 0; i < host->count; i++) {
		grouping->failed |= texts[i].failed;
		buffer_free(&texts[i]);
	}
	free(texts);
}

static void check_property(struct findings *findings, const struct subnet *subnet,
			   const struct property *property)
{
	struct finding *finding = NULL;
	struct grouping grouping = { 0 };

	ARRAY_FOR_EACH(host, subnet->hosts)
		if (!(property->applies & TO_WHOLE_HOSTS) || host->count >= subnet->usual)
			vote(&grouping, property, host);
	if (grouping_is_split(&grouping)) {
		finding =
			finding_add(findings, property->id, property->severity, "%s", subnet->name);
		buffer_printf(&finding->evidence, "%s is not the same on all hosts.",
			      property->name);
		buffer_add_text(&finding->fix, property->fix);
	}
	grouping_finish(&grouping, findings, finding);
}

void subnet_check_fields(struct findings *findings, const struct subnet *subnet)
{
	for (size_t i = 0; i < ARRAY_SIZE(properties); i++)
		if (properties[i].applies & (subnet->any->is_fabric ? TO_FABRICS : TO_ADDRESSES))
			check_property(findings, subnet, &properties[i]);
}
