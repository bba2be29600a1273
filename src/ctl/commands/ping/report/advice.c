/* SPDX-License-Identifier: BSD-2-Clause */
#include "ctl/commands/ping/report/advice.h"

#include "query/fields.h"
#include "snapshot/answer.h"

/*
 * In the texts: @p is the peer, @a the source, @n its netdev, @l the port's netdev, @d the port,
 * @g the gateway, @f whoever refused, @r the router with the small MTU, @v our VLANs, @V the
 * peer's, @s the full size, @S the passing one, @m the RDMA MTU that fits that, @P the port of
 * --serve, @c the count of answers, and @w the details. @q is the peer as a word of the shell.
 */
struct advice {
	const char *name;
	const char *parts[ADVICE_PARTS];
};

#define EXPLAIN_THERE "rdma-mapctl explain @q"

static const struct advice common[CAUSE_COUNT] = {
	[CAUSE_NONE] = { "", { NULL } },
	[CAUSE_OF_ROUTE] = { "", { "@w", "rdma-mapctl route @q --all, and rdma-mapctl doctor" } },
	[CAUSE_CANNOT_PROBE] = { "cannot-probe",
				 { "The path was not tested. @w",
				   "rdma-mapctl doctor, as this user and in this container" } },
	[CAUSE_NO_NEIGHBOUR] = { "no-neighbour",
				 { "@p does not answer a request for its MAC on @n (@v). It is "
				   "down, unplugged or on another VLAN, or does not have that "
				   "address.",
				   "that the switch port of @l carries this traffic (@v)",
				   "the link, the address, and the VLAN of the netdev and of its "
				   "switch port: " EXPLAIN_THERE } },
	[CAUSE_WRONG_VLAN] = { "wrong-vlan",
			       { "@p does not answer a request for its MAC. Here @n is @v, and in "
				 "the peer's recording the address is @V.",
				 "that @n is meant to be @v",
				 "that @p is meant to be @V, and what the switches make of the "
				 "tags" } },
	[CAUSE_NO_GATEWAY] = { "no-gateway",
			       { "The gateway @g does not answer a request for its MAC on @n (@v).",
				 "the gateway's address, and that the switch port of @l carries "
				 "this traffic (@v)" } },
	[CAUSE_TABLE_FULL] = { "neighbour-table-full",
			       { "@p was not tested, because this host's neighbour table is "
				 "full or nearly so. Filling it would cut off other programs.",
				 "that net.ipv4.neigh.default.gc_thresh3, or that of ipv6, is well "
				 "above the number of neighbours. All namespaces share the table, "
				 "so set that on the host" } },
	[CAUSE_BLACK_HOLE] = { "mtu-black-hole",
			       { "Packets of @S bytes arrive, but those of @s, which a full RDMA "
				 "packet takes, vanish. Small messages will pass and large ones "
				 "hang.",
				 "the MTU of each switch and router on the way. Or lower that of "
				 "@n to @S, for an RDMA MTU of @m",
				 "the netdev's MTU: " EXPLAIN_THERE } },
	[CAUSE_ROUTER_MTU] = { "router-mtu",
			       { "The router @r forwards at most @S bytes, and a full RDMA packet "
				 "takes @s. RoCE does not adapt to that.",
				 "the MTU of that router's next link. Or lower that of @n to @S, "
				 "for an RDMA MTU of @m" } },
	[CAUSE_ROUTE_MTU] = { "route-mtu",
			      { "This host's route to @p has an MTU of @S, and a full RDMA packet "
				"takes @s bytes. Soft-RoCE does not send what is too large for its "
				"route.",
				"whether that MTU was set or learnt from a router: ip route get "
				"@q" } },
	[CAUSE_PEER_MTU] = { "peer-mtu",
			     { "A packet of @s bytes, which a full RDMA packet takes, arrived, but "
			       "the answer came in pieces of @S. The peer's MTU is smaller than "
			       "ours.",
			       "whether @n is meant to have the larger MTU",
			       "the MTU of the netdev and of the route back: " EXPLAIN_THERE } },
	[CAUSE_NO_PATH_RECORD] = { "no-path-record",
				   { "The subnet administrator gave @d no path to @p.",
				     "that the subnet manager runs and has swept the fabric: "
				     "sminfo",
				     "that the port is active and in this "
				     "partition: " EXPLAIN_THERE } },
	[CAUSE_BLOCKED_HERE] = { "blocked-here",
				 { "@p did not answer over RDMA, and this host's firewall does not "
				   "let UDP port 4791, which RoCE v2 uses, out to it.",
				   "the firewall's output rules: nft list ruleset. Then run "
				   "rdma-mapctl doctor, as the device may have to be made "
				   "again" } },
	[CAUSE_GSI_FAILED] = { "gsi-failed",
			       { "@d makes no connections any more: the queue pair for rdma_cm's "
				 "messages is in error. Soft-RoCE does not recover from a packet "
				 "that it could not send, or from its netdev being set down.",
				 "rdma-mapctl doctor has the commands that make the device "
				 "again" } },
	[CAUSE_NO_RDMA_ON_PEER] = { "no-rdma-on-peer",
				    { "@p is up, but says that nothing takes UDP port 4791, which "
				      "RoCE v2 uses. It seems to have no RoCE device on that "
				      "address.",
				      NULL,
				      "that a RoCE device is behind the address (rdma link), and "
				      "that no firewall rejects that port" } },
	[CAUSE_PROHIBITED] = { "prohibited",
			       { "A firewall at @f rejects UDP port 4791, which RoCE v2 uses.",
				 NULL,
				 "the rules of @f. If that is the peer, also that it has a RoCE "
				 "card on the address, which would take the packets before its "
				 "firewall" } },
	[CAUSE_UNREACHABLE] = { "unreachable",
				{ "The router @f says that it cannot reach @p.",
				  "the address, and the routes of @f",
				  "that the host is up and its link too: " EXPLAIN_THERE } },
	[CAUSE_RDMA_BLOCKED] = { "rdma-blocked",
				 { "@p is up, but does not answer over RDMA. UDP port 4791, which "
				   "RoCE v2 uses, is dropped in one direction, or no RDMA device "
				   "there takes it.",
				   "that the switches, and with soft-RoCE the firewall, let UDP "
				   "port 4791 in and out",
				   "the same; rdma-mapctl doctor; that an active RoCE v2 port has "
				   "the address (" EXPLAIN_THERE
				   "); that the module ib_cm is loaded; and that the route to @a "
				   "leaves by that port" } },
	[CAUSE_PEER_SILENT] = { "peer-silent",
				{ "Nothing comes back from @p: not RDMA, ICMP or TCP. It is down "
				  "or unplugged, or has no route back.",
				  "the address. The kernel keeps a MAC for up to a minute, so a "
				  "later run may tell more",
				  "that the host is up, its cable and VLAN, and its route to "
				  "@a" } },
	[CAUSE_LOSSY] = { "lossy",
			  { "@p answered only @c probes.",
			    "the cable and the error counters of @d and of the switches on the way",
			    "the same, and that the host is not overloaded" } },
	[CAUSE_NO_SERVER] = { "no-server",
			      { "No data was tested: ping --serve did not answer on port @P of @p, "
				"or stayed busy.",
				NULL, "rdma-mapctl ping --serve --port @P" } },
	[CAUSE_SERVER_FAILED] = { "server-failed",
				  { "ping --serve at @p could not set up its end: @w.", NULL,
				    "what it printed, and rdma-mapctl doctor" } },
	[CAUSE_DATA_LOST] = { "data-lost",
			      { "@p answers small packets, but data does not get through. @w",
				"the MTU of each switch and router on the way, and their flow "
				"control for this traffic class",
				"the netdev's MTU: " EXPLAIN_THERE } },
	[CAUSE_DATA_CORRUPT] = { "data-corrupt",
				 { "@w", "the firmware of @d, the memory and the IOMMU: dmesg",
				   "the same" } },
};

/* Where a transport needs other words. */
static const char *const on_iwarp[CAUSE_COUNT][ADVICE_PARTS] = {
	[CAUSE_BLACK_HOLE] = { "Packets of @S bytes arrive, but those of @s, a full TCP segment, "
			       "vanish. Large messages will hang, unless the peer's own MTU is @S: "
			       "ping --serve there, or its recording as the peer, would tell.",
			       "the MTU of each switch and router on the way. Or lower that of @n "
			       "to @S",
			       "the netdev's MTU: " EXPLAIN_THERE },
	[CAUSE_RDMA_BLOCKED] = { "@p is up, but TCP, which iWARP runs on, gets no answer from its "
				 "port @P.",
				 "the firewall. If it passes only your service's port, name that "
				 "with --port: no connection is made",
				 "the firewall, and the route to @a" },
};

static const char *const on_infiniband[CAUSE_COUNT][ADVICE_PARTS] = {
	[CAUSE_NO_NEIGHBOUR] = { "@p does not answer on @n. It is down, in another partition or "
				 "fabric, or does not have that IPoIB address.",
				 "the partition of @n. ibping tests a port without IPoIB",
				 "the port, the partition and the address: " EXPLAIN_THERE },
	[CAUSE_RDMA_BLOCKED] = { "@p answers over IPoIB, but its connection manager does not.",
				 "that one of the two ports is a full member of the partition",
				 "that the module ib_cm is loaded" },
	[CAUSE_DATA_LOST] = { "@p answers small packets, but data does not get through. @w",
			      "the fabric's error counters: ibqueryerrors", EXPLAIN_THERE },
};

static const char *const on_roce_v1[ADVICE_PARTS] = {
	"@p is up, but does not answer over RDMA. @d speaks RoCE v1, which crosses no router.",
	"that the two are on one link",
	"that an active port with RoCE v1 has the address (" EXPLAIN_THERE
	"), and that the module ib_cm is loaded",
};

static const char *const of_unknown_size[ADVICE_PARTS] = {
	"Packets of @s bytes, which a full RDMA packet takes, vanish. Those of @S arrive, and the "
	"search for a larger size did not end: try one peer alone, or a longer --timeout.",
	"the MTU of each switch and router on the way", "the netdev's MTU: " EXPLAIN_THERE
};

static const char *const for_soft_roce_peer =
	"If the peer uses soft-RoCE and its own firewall has dropped an answer, its device stays "
	"broken after the firewall is corrected. Run rdma-mapctl doctor there. If that finds "
	"gsi-failed, stop the programs that use the device, and run as root: rdma link del DEVICE "
	"&& rdma link add DEVICE type rxe netdev NETDEV";

static const char *const at_both_ends[ADVICE_PARTS] = { "@w", "rdma-mapctl explain @a",
							EXPLAIN_THERE };
static const char *const without_ipoib[ADVICE_PARTS] = {
	"@w", "ibping -L LID, with the peer's LID, tests a port without IPoIB",
	"ibping -S must run, as root"
};
static const char *const without_address[ADVICE_PARTS] = { "@w", NULL, "rdma-mapctl doctor" };
static const char *const with_dead_rail[ADVICE_PARTS] = { "@w", "rdma-mapctl explain @a" };

static const char *const *parts_of_route(const struct ping_path *path)
{
	if (strcmp(path->why.reason, PING_NO_IPOIB) == 0)
		return without_ipoib;
	if (strcmp(path->why.reason, PING_NO_ADDRESS) == 0)
		return without_address;
	if (answer_is_active(&path->rail.answer))
		return at_both_ends;
	return path->rail.answer.address[0] ? with_dead_rail : common[CAUSE_OF_ROUTE].parts;
}

static const char *const *parts_of(const struct ping_path *path, enum cause cause)
{
	if (cause == CAUSE_OF_ROUTE)
		return parts_of_route(path);
	if (cause == CAUSE_BLACK_HOLE && !path->seen.sizes.passing_is_exact)
		return of_unknown_size;
	if (path_is_iwarp(path) && on_iwarp[cause][ADVICE_MESSAGE])
		return on_iwarp[cause];
	if (path_is_infiniband(path) && on_infiniband[cause][ADVICE_MESSAGE])
		return on_infiniband[cause];
	if (cause == CAUSE_RDMA_BLOCKED && path->rail.answer.gid_type == RDMAMAP_GID_ROCE_V1)
		return on_roce_v1;
	return common[cause].parts;
}

const char *advice_cause_name(const struct ping_path *path, enum cause cause)
{
	return cause == CAUSE_OF_ROUTE ? path->why.reason : common[cause].name;
}

int32_t advice_passing_size(const struct ping_path *path, enum cause cause)
{
	switch (cause) {
	case CAUSE_BLACK_HOLE:
		return path->seen.sizes.passing_is_exact ? path->seen.sizes.passing : 0;
	case CAUSE_ROUTE_MTU:
		return path->seen.sizes.route_mtu;
	case CAUSE_ROUTER_MTU:
		return path->seen.sizes.router_mtu;
	case CAUSE_PEER_MTU:
		return path->seen.sizes.fragment;
	default:
		return 0;
	}
}

static void add_vlans(struct buffer *out, const char *vlans)
{
	buffer_printf(out, "%s%s", *vlans ? "on VLAN " : "untagged", vlans);
}

static void expand(struct buffer *out, char code, const struct ping_path *path,
		   const struct ping_settings *settings, int32_t passing)
{
	const struct rdmamap_answer *rail = &path->rail.answer;
	const struct ping_evidence *seen = &path->seen;
	const char *const texts[128] = {
		['p'] = path->peer.text,
		['a'] = rail->address,
		['n'] = rail->netdev,
		['l'] = path_port_netdev(path),
		['g'] = path->rail.hop.gateway,
		['f'] = IP_TEXT(&seen->refusal.from),
		['r'] = IP_TEXT(&seen->sizes.router),
		['w'] = path->why.message,
	};
	const int64_t numbers[128] = {
		['s'] = seen->sizes.full,
		['S'] = passing ? passing : seen->sizes.passing,
		['m'] = roce_mtu_within(passing, rail->rdma_mtu > 0 ? rail->rdma_mtu : 4096),
		['P'] = settings->port,
	};

	if (texts[(int)code])
		buffer_add_text(out, texts[(int)code]);
	else if (code == 'q')
		buffer_add_word(out, path->peer.text);
	else if (code == 'd')
		buffer_printf(out, "%s:%d", rail->device, rail->port);
	else if (code == 'c')
		buffer_printf(out, "%d of %d", seen->received, seen->sent);
	else if (code == 'v')
		add_vlans(out, FIELD_TEXT_OF(field_find("vlans"), rail));
	else if (code == 'V')
		add_vlans(out, path->peer.vlans);
	else
		buffer_printf(out, "%jd", (intmax_t)numbers[(int)code]);
}

/* True if a request went out over RoCE v2, and nothing explains why no answer came back. */
static bool may_have_broken_peer(const struct ping_path *path)
{
	const struct ping_evidence *seen = &path->seen;

	return path->rail.answer.gid_type == RDMAMAP_GID_ROCE_V2 && !path->rail.hop.local &&
	       (seen->received < seen->sent || seen->data == DATA_NO_GREETING) &&
	       seen->next_hop == NEXT_HOP_RESOLVED && !seen->refusal.kind && !seen->cannot_probe &&
	       !seen->gsi_has_failed;
}

void advice_add(struct buffer *out, const struct ping_path *path,
		const struct ping_settings *settings, enum cause cause, enum advice_part part)
{
	const size_t start = out->length;

	for (const char *text = parts_of(path, cause)[part]; text && *text; text++) {
		if (*text == '@')
			expand(out, *++text, path, settings, advice_passing_size(path, cause));
		else
			buffer_add(out, text, 1);
	}
	if (part == ADVICE_THERE && cause != CAUSE_NONE && may_have_broken_peer(path))
		buffer_printf(out, "%s%s", out->length > start ? ". " : "", for_soft_roce_peer);
}
