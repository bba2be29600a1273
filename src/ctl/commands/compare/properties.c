/* SPDX-License-Identifier: BSD-2-Clause */
#include "ctl/commands/compare/properties.h"

#include "ctl/commands/compare/severity.h"

static void write_mtu(struct buffer *text, const struct attachment *rail)
{
	buffer_printf(text, "%d", rail->mtu);
}

static void write_rdma_mtu(struct buffer *text, const struct attachment *rail)
{
	if (rail->rdma_mtu > 0 &&
	    (rail->kind == GROUP_FABRIC || rail->transport == RDMAMAP_TRANSPORT_ROCE))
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

static void write_prefix(struct buffer *text, const struct attachment *rail)
{
	buffer_printf(text, "/%d", rail->prefix_len);
}

static void write_vlans(struct buffer *text, const struct attachment *rail)
{
	for (size_t i = 0; i < rail->vlan_count; i++)
		buffer_printf(buffer_next_item(text, "."), "%u", rail->vlans[i]);
	if (!rail->vlan_count)
		buffer_add_text(text, "untagged");
}

/* An InfiniBand port's rate is compared in its fabric, and not again for IPoIB. */
static void write_rate(struct buffer *text, const struct attachment *rail)
{
	if (rail->rate_mbps > 0 &&
	    (rail->kind == GROUP_FABRIC || rail->transport != RDMAMAP_TRANSPORT_IB))
		buffer_printf(text, "%g Gb/s", rail->rate_mbps / 1000.0);
}

static bool lacks_rate(const struct attachment *rail)
{
	return rail->rate_mbps <= 0;
}

static void write_firmware(struct buffer *text, const struct attachment *rail)
{
	if (rail->card.model)
		buffer_add_text(text, rail->card.firmware);
}

/* A soft device has neither a card nor firmware. */
static bool lacks_firmware(const struct attachment *rail)
{
	return rail->card.pci[0] && (!rail->card.model || !rail->card.firmware[0]);
}

static void write_class(struct buffer *text, int32_t class)
{
	if (class >= 0)
		buffer_printf(text, "%d (DSCP %d)", class, class >> ECN_BITS);
}

static bool lacks_class(const struct attachment *rail)
{
	return rail->transport == RDMAMAP_TRANSPORT_ROCE && rail->traffic_class == CLASS_UNKNOWN;
}

static void write_forced_class(struct buffer *text, const struct attachment *rail)
{
	if (rail->traffic_class == CLASS_NOT_FORCED)
		buffer_add_text(text, "none");
	write_class(text, rail->traffic_class);
}

/* A forced class takes its place. */
static void write_cm_class(struct buffer *text, const struct attachment *rail)
{
	if (rail->traffic_class < 0)
		write_class(text, rail->cm_tos);
}

static bool lacks_cm_class(const struct attachment *rail)
{
	return rail->transport == RDMAMAP_TRANSPORT_ROCE && rail->traffic_class < 0 &&
	       rail->cm_tos < 0;
}

const struct property properties[] = {
	{ "mtu-differs", "The netdev's MTU", write_mtu,
	  "Set one MTU on all these hosts and their switches: ip link set dev NETDEV mtu BYTES",
	  .severity = SEVERITY_WARNING, .scopes = TO_ADDRESSES },
	{ "rdma-mtu-differs", "The port's active MTU", write_rdma_mtu,
	  "Programs that do not agree on the smaller one lose their large packets. On RoCE it "
	  "follows the MTU of the port's netdev; on InfiniBand, the switch port's.",
	  .severity = SEVERITY_ERROR, .scopes = TO_ADDRESSES | TO_FABRICS },
	{ "gid-type-differs", "The best GID type", write_gid_type,
	  "Different types cannot talk to each other. Enable RoCE v2 on every card, or ask all "
	  "hosts for one that they share with --gid-type.",
	  .severity = SEVERITY_ERROR, .scopes = TO_ADDRESSES },
	{ "gid-index-differs", "The GID index", write_gid_index,
	  "Pin no index for the cluster: start jobs through rdma-mapctl exec on each host.",
	  .severity = SEVERITY_WARNING, .scopes = TO_ADDRESSES },
	{ "pkey-differs", "The partition", write_pkey,
	  "Hosts in different partitions cannot talk to each other. Put this subnet's addresses on "
	  "IPoIB netdevs of one partition.",
	  .severity = SEVERITY_ERROR, .scopes = TO_ADDRESSES },
	{ "pkey-table-differs", "The P_Key table", write_pkey_table,
	  "One P_Key index means different partitions on these hosts. Align them in the subnet "
	  "manager, or start jobs through rdma-mapctl exec with an IPoIB subnet.",
	  .severity = SEVERITY_WARNING, .scopes = TO_FABRICS },
	{ "device-name-differs", "The device or port", write_device,
	  "Check that no two rails are swapped. Give no device list for the cluster: start jobs "
	  "through rdma-mapctl exec on each host, "
	  "or give the devices the same names with: rdma dev set DEVICE name NAME",
	  .severity = SEVERITY_WARNING,
	  .scopes = TO_ADDRESSES | TO_FABRICS | TO_BARE_PORTS | TO_SHARED_LINKS,
	  .whole_hosts = true },
	{ "prefix-differs", "The prefix length", write_prefix,
	  "Hosts disagree on which addresses are on the link. Give all of them one prefix length.",
	  .scopes = TO_ADDRESSES, .assess = assess_prefixes },
	{ "vlan-differs", "The VLAN", write_vlans,
	  "Hosts on different VLANs cannot talk to each other, and untagged frames carry no VLAN "
	  "priority. Put this subnet's addresses on one VLAN, and check the switches' ports.",
	  .scopes = TO_LINKS, .assess = assess_vlans },
	{ "rate-differs", "The link's rate", write_rate,
	  "A job waits for its slowest link. Check the cables and the switches' ports of the "
	  "slower "
	  "hosts.",
	  .scopes = TO_ADDRESSES | TO_FABRICS | TO_BARE_PORTS, .counted = true,
	  .assess = assess_rates, .is_unknown = lacks_rate },
	{ "firmware-differs", "The firmware of these like cards", write_firmware,
	  "Install one version on all of them, and reset the cards or reboot.",
	  .severity = SEVERITY_WARNING, .scopes = TO_MODELS, .is_unknown = lacks_firmware },
	{ "traffic-class-differs", "The traffic class that the driver forces", write_forced_class,
	  "Packets of another class may miss the lossless queue. Write the same class to "
	  "/sys/class/infiniband/DEVICE/tc/PORT/traffic_class on all hosts.",
	  .scopes = TO_ADDRESSES, .assess = assess_forced_classes, .is_unknown = lacks_class },
	{ "traffic-class-differs", "The traffic class of rdma_cm", write_cm_class,
	  "Packets of another class may miss the lossless queue. Set the same default_roce_tos in "
	  "configfs on all hosts, as cma_roce_tos does.",
	  .scopes = TO_ADDRESSES, .assess = assess_cm_classes, .is_unknown = lacks_cm_class,
	  .often_unknown = true },
	{ 0 },
};
