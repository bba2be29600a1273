/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Finds the properties of a rail, such as its MTU or GID index, that differ between recorded hosts.
 * One table says how each property is written, where it is compared and how much a difference
 * matters.
 */
#include "cluster/inventory.h"
#include "util/hash.h"
#include "util/text.h"

#define NO_VALUE INT64_MIN

struct property {
	enum cluster_id id;
	uint32_t scopes; /* enum subnet_scope */
	const char *name;
	const char *fix;
	/* Writes the value as text, or nothing if it is unknown or does not apply. */
	void (*write)(struct buffer *text, const struct attachment *rail);
	/* Optional. Returns true if the recording lacks the value. */
	bool (*is_unknown)(const struct attachment *rail);
	/* Optional. Sets the severity of a difference, or returns false if it is no finding. */
	bool (*assess)(const struct inventory *inventory, const struct subnet *subnet,
		       enum severity *severity);
	enum severity severity; /* used if there is no assess() */
	enum topic topic;	/* 0 unless doctor can find the same fault */
	bool often_unknown;	/* the check does not count as skipped if no host has the value */
	bool whole_hosts; /* leave out the hosts that lack a rail, which are reported anyway */
	bool counted;	  /* also compare how many ports of a host are below its highest value */
};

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

/* Full and limited members are in the same partition, so the membership bit is always set. */
static void write_pkey(struct buffer *text, const struct attachment *rail)
{
	if (rail->transport == RDMAMAP_TRANSPORT_IB && rail->pkey >= 0)
		buffer_printf(text, "0x%04x", (unsigned int)rail->pkey | 0x8000);
}

static void write_pkey_table(struct buffer *text, const struct attachment *rail)
{
	buffer_add_text(text, rail->pkey_table ? rail->pkey_table : "");
}

/* A cable of a ring usually leads from one port of a host to the other port of the next. */
static void write_device(struct buffer *text, const struct attachment *rail)
{
	if (rail->kind != GROUP_CABLE)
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

/* An InfiniBand port's rate is compared in its fabric, and not again in its IPoIB subnet. */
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

/* A software device has no card, so it is not expected to have firmware. */
static bool lacks_firmware(const struct attachment *rail)
{
	return rail->card.pci[0] && (!rail->card.model || !rail->card.firmware[0]);
}

static void write_class(struct buffer *text, const struct attachment *rail)
{
	const int32_t class = rail->class.configured;

	if (class >= 0)
		buffer_printf(text, "%d (DSCP %d)", class, class >> ECN_BITS);
	else if (rail->is_classless)
		buffer_add_text(text, "none");
}

static bool lacks_class(const struct attachment *rail)
{
	return rail->transport == RDMAMAP_TRANSPORT_ROCE && rail->class.configured < 0 &&
	       !rail->is_classless;
}

/* A port without a class is compared only if the source of another port's class has none for it. */
static void mark_classless(const struct subnet *subnet)
{
	uint32_t sources = 0;

	ARRAY_FOR_EACH(host, subnet->hosts)
		for (size_t i = 0; i < host->count; i++)
			sources |= CLASS_BIT(host->items[i].class.source);
	ARRAY_FOR_EACH(host, subnet->hosts)
		for (size_t i = 0; i < host->count; i++)
			host->items[i].is_classless = host->items[i].class.lacking & sources;
}

static void write_lossless(struct buffer *text, const struct attachment *rail)
{
	class_write_lossless(text, &rail->class);
}

static bool lacks_lossless(const struct attachment *rail)
{
	return rail->transport == RDMAMAP_TRANSPORT_ROCE && rail->class.lossless < 0;
}

/* An address, and the subnet that its own prefix length gives. */
struct prefixed {
	struct range own; /* first, for compare_ranges() */
	struct ip_address address;
};

static bool holds(const struct range *range, const struct ip_address *address)
{
	return ip_in_subnet(address, &range->network, range->prefix_len);
}

/*
 * The subnet of the first item holds those of all the others. That is an error if the narrowest
 * subnet leaves out one of the addresses, and no fault if all have the same length.
 */
static enum severity assess_overlap(const struct prefixed *items, size_t count)
{
	const struct range *narrowest = &items->own;

	for (size_t i = 0; i < count; i++)
		if (items[i].own.prefix_len > narrowest->prefix_len)
			narrowest = &items[i].own;
	for (size_t i = 0; i < count; i++)
		if (!holds(narrowest, &items[i].address))
			return SEVERITY_ERROR;
	return narrowest == &items->own ? SEVERITY_NOTE : SEVERITY_WARNING;
}

/* Different prefix lengths are a fault only where the subnets overlap. Racks may differ in size. */
static bool assess_prefixes(const struct inventory *inventory, const struct subnet *subnet,
			    enum severity *severity)
{
	ARRAY(struct prefixed) all = { 0 };

	ARRAY_FOR_EACH(host, subnet->hosts)
		for (const struct attachment *rail = host->items; rail < host->items + host->count;
		     rail++)
			if (ARRAY_APPEND(all, { range_around(&rail->address, rail->prefix_len),
						rail->address }))
				inventory->findings->failed = true;
	SORT(all, compare_ranges);
	*severity = SEVERITY_NOTE;
	for (size_t start = 0, end = 0; start < all.count; start = end) {
		while (end < all.count && holds(&all.items[start].own, &all.items[end].own.network))
			end++;

		const enum severity here = assess_overlap(&all.items[start], end - start);

		*severity = here < *severity ? here : *severity;
	}
	free(all.items);
	return *severity != SEVERITY_NOTE;
}

/* Returns true if @value_of gives different numbers for two rails. It may give NO_VALUE. */
static bool values_differ(const struct subnet *subnet,
			  int64_t (*value_of)(const struct attachment *rail, size_t model),
			  size_t model)
{
	int64_t seen = NO_VALUE;

	ARRAY_FOR_EACH(host, subnet->hosts)
		for (size_t i = 0; i < host->count; i++) {
			const int64_t value = value_of(&host->items[i], model);

			if (value != NO_VALUE && seen != NO_VALUE && value != seen)
				return true;
			seen = value == NO_VALUE ? seen : value;
		}
	return false;
}

static int64_t tags_of(const struct attachment *rail, size_t unused)
{
	(void)unused;
	if (!rail->vlan_count)
		return NO_VALUE;
	return (int64_t)(hash_bytes(rail->vlans, rail->vlan_count * sizeof(*rail->vlans)) >> 1);
}

/* Two different tags are an error. Tagged and untagged may work, since a switch can join them. */
static bool assess_vlans(const struct inventory *inventory, const struct subnet *subnet,
			 enum severity *severity)
{
	(void)inventory;
	*severity = values_differ(subnet, tags_of, 0) ? SEVERITY_ERROR : SEVERITY_WARNING;
	return true;
}

/* A card of an unknown model is compared with the cards of every model. */
static int64_t rate_of(const struct attachment *rail, size_t model)
{
	const bool like = rail->card.model == model || !rail->card.model;

	return like && rail->rate_mbps > 0 ? rail->rate_mbps : NO_VALUE;
}

/* Different rates are only a note if the cards that differ are of different models. */
static bool assess_rates(const struct inventory *inventory, const struct subnet *subnet,
			 enum severity *severity)
{
	*severity = SEVERITY_NOTE;
	for (size_t model = 0; model < inventory->models; model++)
		if (values_differ(subnet, rate_of, model))
			*severity = SEVERITY_WARNING;
	return true;
}

static int64_t dscp_of(const struct attachment *rail, size_t unused)
{
	(void)unused;
	if (rail->class.configured >= 0)
		return rail->class.configured >> ECN_BITS;
	return rail->is_classless ? -1 : NO_VALUE;
}

/* Returns the rail's priority with PFC or else its DSCP, as numbers that cannot be confused. */
static int64_t queue_of(const struct attachment *rail, size_t unused)
{
	const int32_t priority = class_pfc_priority(&rail->class, rail->class.configured);

	return priority < 0 ? dscp_of(rail, unused) : QOS_DSCPS + priority;
}

/* Different classes are only a note if they have one DSCP, or lead to one priority with PFC. */
static bool assess_classes(const struct inventory *inventory, const struct subnet *subnet,
			   enum severity *severity)
{
	(void)inventory;
	*severity = values_differ(subnet, dscp_of, 0) && values_differ(subnet, queue_of, 0)
			    ? SEVERITY_WARNING
			    : SEVERITY_NOTE;
	return true;
}

/* A job that pins no index gets the right one on each host from exec. */
static bool assess_gid_indices(const struct inventory *inventory, const struct subnet *subnet,
			       enum severity *severity)
{
	(void)subnet;
	*severity = inventory->only_rails && !inventory->pins_gid_index ? SEVERITY_NOTE
									: SEVERITY_WARNING;
	return true;
}

/* Returns true if @host has the card and netdev of @rail, but uses another card in their place. */
static bool has_it_elsewhere(const struct presence *host, const struct attachment *rail)
{
	char place[PLACE_SIZE];

	for (size_t i = 0; i < host->count; i++)
		if (strcmp(host->items[i].card.pci, rail->card.pci) == 0)
			return false;
	return host->count && *attachment_write_place(rail, place) &&
	       text_list_has(buffer_text(&host->node->places), place);
}

/* Names do not matter, since exec works them out on each host. Two swapped rails do. */
static bool assess_devices(const struct inventory *inventory, const struct subnet *subnet,
			   enum severity *severity)
{
	const struct attachment *previous = NULL;

	(void)inventory;
	*severity = SEVERITY_NOTE;
	ARRAY_FOR_EACH(host, subnet->hosts) {
		if (host->count < subnet->usual)
			continue;
		if (previous && has_it_elsewhere(host, previous))
			*severity = SEVERITY_WARNING;
		previous = host->items;
	}
	return true;
}

static const struct property properties[] = {
	{ ID_MTU_DIFFERS, IN_ADDRESSES, "The netdev's MTU",
	  "Set the same MTU on all these hosts and their switches: ip link set dev NETDEV mtu "
	  "BYTES",
	  write_mtu, .severity = SEVERITY_WARNING, .topic = TOPIC_MTU },
	{ ID_RDMA_MTU_DIFFERS, IN_ADDRESSES | IN_FABRIC, "The port's active MTU",
	  "Set the same MTU on the ports' netdevs (RoCE) or on the switch ports (InfiniBand). "
	  "Until then, programs lose large packets unless they agree on the smaller MTU.",
	  write_rdma_mtu, .severity = SEVERITY_ERROR, .topic = TOPIC_MTU },
	{ ID_GID_TYPE_DIFFERS, IN_ADDRESSES, "The best GID type",
	  "Ports with different GID types cannot talk to each other. Enable RoCE v2 on every card, "
	  "or use --gid-type to choose a type that all hosts have.",
	  write_gid_type, .severity = SEVERITY_ERROR },
	{ ID_GID_INDEX_DIFFERS, IN_ADDRESSES, "The GID index",
	  "Do not set one GID index for the whole cluster. Start jobs through rdma-mapctl exec on "
	  "each host.",
	  write_gid_index, .assess = assess_gid_indices, .topic = TOPIC_GID_INDEX },
	{ ID_PKEY_DIFFERS, IN_ADDRESSES, "The partition",
	  "Hosts in different partitions cannot talk to each other. Put this subnet's addresses on "
	  "IPoIB netdevs of one partition.",
	  write_pkey, .severity = SEVERITY_ERROR },
	{ ID_PKEY_TABLE_DIFFERS, IN_FABRIC, "The P_Key table",
	  "One P_Key index can mean different partitions on these hosts. Make the tables equal in "
	  "the subnet manager, or start jobs through rdma-mapctl exec and name an IPoIB subnet.",
	  write_pkey_table, .severity = SEVERITY_WARNING },
	{ ID_DEVICE_NAME_DIFFERS, IN_ADDRESSES | IN_FABRIC | IN_BARE_PORTS | IN_SHARED_LINK,
	  "The device or port",
	  "Check that no two rails are swapped. Do not use one device list for the whole cluster. "
	  "Start jobs through rdma-mapctl exec on each host, or rename the devices with: rdma dev "
	  "set DEVICE name NAME",
	  write_device, .assess = assess_devices, .whole_hosts = true },
	{ ID_PREFIX_DIFFERS, IN_ADDRESSES, "The prefix length",
	  "The hosts disagree about which addresses are on the link. Give them all the same prefix "
	  "length.",
	  write_prefix, .assess = assess_prefixes },
	{ ID_VLAN_DIFFERS, IN_LINK, "The VLAN",
	  "Hosts on different VLANs cannot talk to each other, and untagged frames carry no VLAN "
	  "priority. Put this subnet's addresses on one VLAN, and check the switch ports.",
	  write_vlans, .assess = assess_vlans },
	{ ID_RATE_DIFFERS, IN_ADDRESSES | IN_FABRIC | IN_BARE_PORTS, "The link's rate",
	  "A job waits for its slowest link. Check the cables and switch ports of the slower "
	  "hosts.",
	  write_rate, lacks_rate, assess_rates, .topic = TOPIC_RATE, .counted = true },
	{ ID_FIRMWARE_DIFFERS, IN_MODEL, "The firmware of this card model",
	  "Install the same version on all these cards, then reset the cards or reboot.",
	  write_firmware, lacks_firmware, .severity = SEVERITY_WARNING },
	{ ID_TRAFFIC_CLASS_DIFFERS, IN_ADDRESSES, "The traffic class",
	  "Packets in the wrong class may miss the lossless queue. Set the same class on all "
	  "hosts. It comes from /sys/class/infiniband/DEVICE/tc/PORT/traffic_class, or else from "
	  "rdma_cm's default_roce_tos in configfs, or else from the DSCP map: dcb app replace dev "
	  "NETDEV dscp-prio DSCP:PRIORITY",
	  write_class, lacks_class, assess_classes, .topic = TOPIC_CLASS, .often_unknown = true },
	{ ID_LOSSLESS_DIFFERS, IN_ADDRESSES, "The set of lossless priorities",
	  "Give all hosts the flow control that the switches use. For global pause, use ethtool "
	  "-A. For PFC, run: dcb pfc set dev NETDEV prio-pfc all:off PRIORITY:on",
	  write_lossless, lacks_lossless, .severity = SEVERITY_WARNING, .topic = TOPIC_CLASS,
	  .often_unknown = true },
};

/* Adds the value of @host. For several ports in the subnet, that is the set of their values. */
static void add_values(struct grouping *grouping, const struct property *property,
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
	array_sort(texts, host->count, sizeof(*texts), compare_buffers);
	for (size_t start = 0, end; start < host->count; start = end) {
		end = run_end(texts, host->count, sizeof(*texts), start, compare_buffers);
		if (!texts[start].length)
			continue;
		value = value ? value : grouping_add(grouping, host->node->name);
		buffer_add_text(buffer_next_item(value, ","), buffer_text(&texts[start]));
		if (property->counted && end < host->count && end - start > 1)
			buffer_printf(value, " (%zu ports)", end - start);
	}
	for (size_t i = 0; i < host->count; i++) {
		grouping->failed |= texts[i].failed;
		buffer_free(&texts[i]);
	}
	free(texts);
}

static bool lacks_data(const struct subnet *subnet, const struct property *property)
{
	ARRAY_FOR_EACH(host, subnet->hosts)
		for (size_t i = 0; property->is_unknown && i < host->count; i++)
			if (property->is_unknown(&host->items[i]))
				return true;
	return false;
}

static uint32_t bit_of(const struct property *property)
{
	return 1U << (property - properties);
}

static void mark_reported(const struct subnet *subnet, const struct property *property,
			  enum severity severity)
{
	ARRAY_FOR_EACH(host, subnet->hosts) {
		if (severity != SEVERITY_NOTE)
			host->node->reported |= property->topic;
		for (size_t i = 0; i < host->count; i++)
			host->items[i].reported |= bit_of(property);
	}
}

/* A difference on a whole routed rail is not reported again for each of its subnets. */
static bool is_reported(const struct subnet *subnet, const struct property *property)
{
	ARRAY_FOR_EACH(host, subnet->hosts)
		for (size_t i = 0; i < host->count; i++)
			if (!(host->items[i].reported & bit_of(property)))
				return false;
	return true;
}

static void check_property(struct inventory *inventory, const struct subnet *subnet,
			   const struct property *property)
{
	struct finding_words words = { property->id, property->severity, subnet->name,
				       .fix = property->fix };
	struct finding *finding = NULL;
	struct grouping grouping = { 0 };

	ARRAY_FOR_EACH(host, subnet->hosts)
		if (!property->whole_hosts || host->count >= subnet->usual)
			add_values(&grouping, property, host);
	if ((grouping.entries.count || !property->often_unknown) && lacks_data(subnet, property))
		inventory->findings->failed |=
			inventory_mark_skipped(inventory, cluster_ids[property->id]) != 0;
	if (grouping_is_split(&grouping) &&
	    (!property->assess || property->assess(inventory, subnet, &words.severity))) {
		finding = finding_from_words(inventory->findings, words);
		buffer_printf(&finding->evidence, "%s is not the same on all hosts.",
			      property->name);
		mark_reported(subnet, property, words.severity);
	}
	grouping_finish(&grouping, inventory->findings, finding);
}

void subnet_check_properties(struct inventory *inventory, const struct subnet *subnet,
			     uint32_t scopes)
{
	if (subnet->active_hosts < 2)
		return;
	mark_classless(subnet);
	for (size_t i = 0; i < ARRAY_SIZE(properties); i++)
		if (properties[i].scopes & scopes && !is_reported(subnet, &properties[i]))
			check_property(inventory, subnet, &properties[i]);
}
