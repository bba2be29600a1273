/* SPDX-License-Identifier: BSD-2-Clause */
/* `mcast GROUP`: layer 2 for one group, as text or as JSON. */
#include "ctl/commands/mcast/forms.h"
#include "ctl/commands/mcast/raw.h"
#include "ctl/commands/mcast/ud.h"
#include "query/fields.h"
#include "ulp/eth/group.h"
#include "util/text.h"

/* What the path does not hold as it is shown. A text that does not apply is empty. */
struct facts {
	char group_mac[MAC_TEXT_SIZE];
	char group_gid[INET6_ADDRSTRLEN];
	bool has_frame;
	struct rdmamap_why no_ud;
	struct mcast_raw raw;
};

static void gather(const struct mcast *mcast, struct facts *facts)
{
	static const uint8_t no_gid[GID_BYTES];
	const struct rdmamap_eth_path *path = &mcast->found.path;
	uint8_t mac[RDMAMAP_ETH_MAC_BYTES];

	*facts = (struct facts){ .has_frame = path->max_frame_payload >= 0 };
	eth_group_mac(&mcast->group, mac);
	if (mcast->found.answer.mac_len == RDMAMAP_ETH_MAC_BYTES)
		mac_format(mac, sizeof(mac), facts->group_mac);
	if (memcmp(path->group_gid, no_gid, GID_BYTES) != 0)
		gid_format(path->group_gid, facts->group_gid);
	if (mcast_check_ud(mcast, &facts->no_ud) == 0 && mcast->group.family == AF_INET6 &&
	    mcast->found.answer.gid_type == RDMAMAP_GID_ROCE_V2)
		why_set(&facts->no_ud, REASON_NO_MULTICAST, MCAST_NO_IPV6, IP_TEXT(&mcast->group),
			TEXT_SHOWN(mcast->found.answer.device));
	mcast_raw_probe(&facts->raw, &mcast->found.answer, mcast->recorded);
}

/* Without a frame there are no tags, but the map may still know the ids. */
static struct rdmamap_eth_tag tag_at(const struct mcast *mcast, const struct facts *facts,
				     uint32_t index)
{
	const struct rdmamap_eth_tag *tag = &mcast->found.path.tags[index];

	if (!facts->has_frame)
		return (struct rdmamap_eth_tag){ .id = mcast->found.answer.vlans[index] };
	return mcast->recorded ? (struct rdmamap_eth_tag){ .id = tag->id } : *tag;
}

static uint32_t tag_count(const struct mcast *mcast, const struct facts *facts)
{
	return facts->has_frame ? mcast->found.path.tag_count : mcast->found.answer.vlan_count;
}

static const char *protocol_name(uint16_t protocol)
{
	if (!protocol)
		return "";
	return protocol == RDMAMAP_ETH_8021AD ? "802.1ad" : "802.1Q";
}

static void add_tags(const struct mcast *mcast, const struct facts *facts)
{
	struct json_writer *json = mcast->json;

	json_begin_array(json, "tags");
	for (uint32_t i = 0; i < tag_count(mcast, facts); i++) {
		const struct rdmamap_eth_tag tag = tag_at(mcast, facts, i);

		json_begin_object(json, NULL);
		json_add_number(json, "id", tag.id);
		json_add_optional_text(json, "protocol", protocol_name(tag.protocol));
		json_add_optional_number(json, "priority", tag.protocol ? tag.priority : -1);
		json_end_object(json);
	}
	json_end_array(json);
}

static void add_why(struct json_writer *json, const char *key, const struct rdmamap_why *why)
{
	if (!why->reason[0]) {
		json_add_null(json, key);
		return;
	}
	json_begin_object(json, key);
	why_write_json(json, why);
	json_end_object(json);
}

static void add_members(const struct mcast *mcast, const struct facts *facts)
{
	const struct rdmamap_answer *answer = &mcast->found.answer;
	struct json_writer *json = mcast->json;

	json_add_text(json, "group", IP_TEXT(&mcast->group));
	json_add_text(json, "address", answer->address);
	json_add_text(json, "netdev", answer->netdev);
	json_add_optional_text(json, "mac", answer->mac);
	json_add_optional_text(json, "device", answer->device);
	json_add_optional_number(json, "port", answer->port);
	json_add_optional_text(json, "transport", rdmamap_transport_name(answer->transport));
	json_add_optional_text(json, "gid_type", rdmamap_gid_type_name(answer->gid_type));
	json_add_optional_number(json, "gid_index", answer->gid_index);
	json_add_optional_text(json, "group_mac", facts->group_mac);
	json_add_optional_text(json, "group_gid", facts->group_gid);
	add_tags(mcast, facts);
	json_add_optional_number(json, "max_frame_payload", mcast->found.path.max_frame_payload);
	json_add_optional_number(json, "max_ud_payload", mcast->found.path.max_ud_payload);
	add_why(json, "no_frame", &mcast->found.why);
	add_why(json, "no_ud", &facts->no_ud);
	json_begin_object(json, "raw_qp");
	json_add_optional_bool(json, "device", facts->raw.device);
	json_add_optional_bool(json, "user", facts->raw.user);
	json_add_optional_text(json, "message", facts->raw.message);
	json_end_object(json);
}

#define line(out, label, format, ...) buffer_printf(out, "%-15s" format "\n", label, __VA_ARGS__)

static void print_tags(const struct mcast *mcast, const struct facts *facts)
{
	if (tag_count(mcast, facts) == 0)
		line(mcast->out, "VLAN", "%s", facts->has_frame ? "none" : "-");
	for (uint32_t i = 0; i < tag_count(mcast, facts); i++) {
		const struct rdmamap_eth_tag tag = tag_at(mcast, facts, i);
		const char *label = i ? "inner VLAN" : "VLAN";

		if (tag.protocol)
			line(mcast->out, label, "%u (%s, priority %u)", tag.id,
			     protocol_name(tag.protocol), tag.priority);
		else
			line(mcast->out, label, "%u", tag.id);
	}
}

static void print_limit(struct buffer *out, const char *label, int32_t limit,
			const struct rdmamap_why *why)
{
	if (why->reason[0])
		line(out, label, "none: %s", why->message);
	else
		line(out, label, "%d bytes", limit);
}

static const char *verdict_name(int32_t verdict)
{
	if (verdict < 0)
		return "unknown";
	return verdict ? "yes" : "no";
}

static void print_lines(const struct mcast *mcast, const struct facts *facts)
{
	const struct rdmamap_answer *answer = &mcast->found.answer;
	const struct mcast_raw *raw = &facts->raw;
	struct buffer *out = mcast->out;

	line(out, "group", "%s", IP_TEXT(&mcast->group));
	line(out, "from", "%s on %s (%s)", answer->address, TEXT_SHOWN(answer->netdev),
	     text_or_dash(answer->mac));
	if (answer->device[0])
		line(out, "device", "%s port %d (%s)", TEXT_SHOWN(answer->device), answer->port,
		     answer->gid_type > 0 ? rdmamap_gid_type_name(answer->gid_type)
					  : rdmamap_transport_name(answer->transport));
	else
		line(out, "device", "%s", "-");
	line(out, "group MAC", "%s", text_or_dash(facts->group_mac));
	line(out, "group GID", "%s", text_or_dash(facts->group_gid));
	print_tags(mcast, facts);
	print_limit(out, "frame payload", mcast->found.path.max_frame_payload, &mcast->found.why);
	print_limit(out, "UD payload", mcast->found.path.max_ud_payload, &facts->no_ud);
	line(out, "raw packet QP", "device: %s, this user: %s. %s", verdict_name(raw->device),
	     verdict_name(raw->user), raw->message);
}

void mcast_show(const struct mcast *mcast)
{
	struct facts facts;

	gather(mcast, &facts);
	if (mcast->json)
		add_members(mcast, &facts);
	else
		print_lines(mcast, &facts);
}
