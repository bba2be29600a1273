/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Implements <rdmamap/qp.h>, which turns an answer into what verbs needs to connect a queue pair:
 * an open device, a path MTU and an address vector.
 */
#include <rdmamap/qp.h>

#include "kernel/verbs.h"
#include "ulp/verify.h"
#include "util/cancel.h"

#define MAX_SL 15
#define MAX_FLOW_LABEL 0xfffff
#define MAX_UNICAST_LID 0xbfff
#define SUBNET_PREFIX_BYTES 8
#define ROUTED_HOP_LIMIT 64

static int open_failed(const struct rdmamap_answer *answer, int err, struct caller_why why)
{
	switch (err) {
	case -ENODEV:
		return caller_fail(
			why, err, REASON_NO_DEVICE,
			"libibverbs does not list %s, whose index is %d. If it was "
			"removed or re-created, look the address up again. Otherwise, this "
			"process lacks its node in /dev/infiniband or its verbs provider.",
			answer->device, answer->ibdev_index);
	case -EACCES:
	case -EPERM:
	case -ENOENT:
		return caller_fail(why, err, REASON_NO_ACCESS,
				   "Cannot open %s: %s. Give this process access to its node in "
				   "/dev/infiniband.",
				   answer->device, strerror(-err));
	default:
		return caller_fail(why, err, REASON_SYSTEM_ERROR, "Cannot open %s: %s.",
				   answer->device, strerror(-err));
	}
}

int rdmamap_open_device_sized(const struct rdmamap_answer *answer, size_t answer_size,
			      struct ibv_context **verbs, struct rdmamap_why *why, size_t why_size)
{
	CANCEL_DEFER();
	const struct caller_why to = { why, why_size };
	struct rdmamap_answer ours;

	if (!verbs)
		return caller_fail(to, -EINVAL, REASON_BAD_ARGUMENT,
				   "The pointer that should receive the context is NULL.");
	*verbs = NULL;

	int err = verify_read_answer(&ours, answer, answer_size, to);

	if (err)
		return err;
	err = verbs_open(ours.ibdev_index, verbs);
	if (err)
		return open_failed(&ours, err, to);
	/* In an answer from a recording or an earlier boot, the index may be another device's. */
	err = verify_gid(*verbs, &ours, to);
	if (err) {
		ibv_close_device(*verbs);
		*verbs = NULL;
	}
	return err;
}

int rdmamap_path_mtu_sized(const struct rdmamap_answer *answer, size_t answer_size,
			   enum ibv_mtu *mtu, struct rdmamap_why *why, size_t why_size)
{
	const struct caller_why to = { why, why_size };
	struct rdmamap_answer ours;

	if (!mtu)
		return caller_fail(to, -EINVAL, REASON_BAD_ARGUMENT,
				   "The pointer that should receive the MTU is NULL.");

	const int err = verify_read_active(&ours, answer, answer_size, to);

	if (err)
		return err;
	for (enum ibv_mtu code = IBV_MTU_4096; code >= IBV_MTU_256; code--) {
		if (128 << code <= ours.path_mtu) {
			*mtu = code;
			return 0;
		}
	}
	return caller_fail(
		to, -ENODATA, REASON_NO_MTU,
		"The MTU of %s:%d is unknown, because the program that made the map could not open "
		"the device. Run rdma-mapctl doctor, or call ibv_query_port().",
		ours.device, ours.port);
}

static int check_source(const struct rdmamap_answer *answer, struct caller_why why)
{
	if (answer->transport == RDMAMAP_TRANSPORT_IWARP)
		return caller_fail(why, -EOPNOTSUPP, REASON_BAD_TRANSPORT,
				   "%s is an iWARP device, where a queue pair runs over a TCP "
				   "connection and has no address vector. Connect it with rdma_cm.",
				   answer->device);
	if (answer->transport != RDMAMAP_TRANSPORT_IB &&
	    answer->transport != RDMAMAP_TRANSPORT_ROCE)
		return caller_fail(why, -EOPNOTSUPP, REASON_BAD_TRANSPORT,
				   "%s is neither InfiniBand nor RoCE, and has its own kind of "
				   "addressing. Use its provider's interface.",
				   answer->device);
	if (answer->gid_index < 0)
		return caller_fail(why, -EADDRNOTAVAIL, REASON_NO_GID,
				   "The answer for %s:%d has no GID. Look up an address on it.",
				   answer->device, answer->port);
	if (answer->gid_index > UINT8_MAX)
		return caller_fail(why, -ERANGE, REASON_GID_INDEX_TOO_HIGH,
				   "%s has index %d on %s:%d, but an address vector cannot use an "
				   "index above 255. "
				   "Remove unused addresses, then add this one again.",
				   answer->gid, answer->gid_index, answer->device, answer->port);
	return 0;
}

static int read_peer(struct rdmamap_peer *peer, const struct rdmamap_peer *given, size_t size,
		     struct caller_why why)
{
	if (!given)
		return caller_fail(why, -EINVAL, REASON_BAD_ARGUMENT, "The peer is NULL.");
	if (sized_read(peer, sizeof(*peer), given, size) || peer->reserved)
		return caller_fail(why, -E2BIG, REASON_BAD_ARGUMENT,
				   "The peer sets a member that this librdmamap-ulp does not know. "
				   "Start from all zeros, or upgrade the library.");
	if (peer->sl > MAX_SL || peer->traffic_class > UINT8_MAX ||
	    peer->flow_label > MAX_FLOW_LABEL || peer->hop_limit > UINT8_MAX)
		return caller_fail(why, -EINVAL, REASON_BAD_ARGUMENT,
				   "The peer's sl is %u, traffic_class %u, hop_limit %u and "
				   "flow_label %#x. Their limits are 15, 255, 255 and 0xfffff.",
				   peer->sl, peer->traffic_class, peer->hop_limit,
				   peer->flow_label);
	return 0;
}

/* For each of these mistakes, verbs gives no error or just an errno, and no packet arrives. */
static int check_gids(const struct rdmamap_answer *answer, const struct rdmamap_peer *peer,
		      struct caller_why why)
{
	const struct ip_address here = ip_from_gid(answer->gid_bytes);
	const struct ip_address there = ip_from_gid(peer->gid.raw);

	if (ip_is_unspecified(&there) || ip_is_multicast(&there) || ip_is_loopback(&there))
		return caller_fail(why, -EINVAL, REASON_BAD_ARGUMENT,
				   "The peer's GID, %s, is not that of a port. Give the GID of the "
				   "peer's own answer.",
				   GID_TEXT(peer->gid.raw));
	if (peer->gid_type && peer->gid_type != answer->gid_type)
		return caller_fail(why, -EPROTOTYPE, REASON_GID_TYPE_MISMATCH,
				   "This end's GID is of type \"%s\", and the peer's of \"%s\". "
				   "Look both up with the same gid_type.",
				   rdmamap_gid_type_name(answer->gid_type),
				   rdmamap_gid_type_name(peer->gid_type));
	if (here.family != there.family)
		return caller_fail(
			why, -EAFNOSUPPORT, REASON_FAMILY_MISMATCH,
			"This end's GID is %s and the peer's is %s, but only one of them is IPv4. "
			"Call rdmamap_route() for the peer, and use its answer.",
			answer->gid, GID_TEXT(peer->gid.raw));
	return 0;
}

static bool leaves_subnet(const struct rdmamap_answer *answer, const struct rdmamap_peer *peer)
{
	return answer->transport == RDMAMAP_TRANSPORT_IB &&
	       memcmp(answer->gid_bytes, peer->gid.raw, SUBNET_PREFIX_BYTES) != 0;
}

/*
 * Returns the destination LID, 0 for RoCE, or a negative errno. A LID is valid only in its own
 * subnet, so the LID of a peer in another subnet would name the wrong port here.
 */
static int find_dlid(const struct rdmamap_answer *answer, const struct rdmamap_peer *peer,
		     struct caller_why why)
{
	const bool routed = leaves_subnet(answer, peer);
	const int32_t lid = routed ? peer->router_lid : peer->lid;

	if (answer->transport != RDMAMAP_TRANSPORT_IB)
		return 0;
	if (routed && !lid)
		return caller_fail(why, -ENETUNREACH, REASON_OTHER_SUBNET,
				   "The peer %s is in another InfiniBand subnet than %s. Give the "
				   "DLID of a path record as router_lid, or connect with rdma_cm.",
				   GID_TEXT(peer->gid.raw), answer->gid);
	if (lid < 1 || lid > MAX_UNICAST_LID)
		return caller_fail(why, -EDESTADDRREQ, REASON_NO_LID,
				   "InfiniBand needs a LID to reach %s. It must be from 1 to %d, "
				   "but the peer's %s "
				   "is %d. Exchange LIDs along with the GIDs.",
				   GID_TEXT(peer->gid.raw), MAX_UNICAST_LID,
				   routed ? "router_lid" : "lid", lid);
	return lid;
}

static uint8_t hop_limit(const struct rdmamap_answer *answer, const struct rdmamap_peer *peer)
{
	if (peer->hop_limit)
		return (uint8_t)peer->hop_limit;
	if (answer->gid_type == RDMAMAP_GID_ROCE_V2 || leaves_subnet(answer, peer))
		return ROUTED_HOP_LIMIT;
	return 1;
}

/*
 * An InfiniBand VF shares its LID, so its port needs a global route header even within the subnet.
 */
static bool needs_grh(const struct rdmamap_answer *answer, const struct rdmamap_peer *peer,
		      const struct ibv_port_attr *port)
{
	return answer->transport == RDMAMAP_TRANSPORT_ROCE || leaves_subnet(answer, peer) ||
	       (port->flags & IBV_QPF_GRH_REQUIRED);
}

static int check_device(struct ibv_context *verbs, const struct rdmamap_answer *answer,
			struct ibv_port_attr *port, struct caller_why why)
{
	if (!verbs || ibv_get_device_index(verbs->device) != answer->ibdev_index)
		return caller_fail(why, -EINVAL, REASON_BAD_ARGUMENT,
				   "The context is NULL, or not of %s, whose index is %d. Open the "
				   "answer's device with rdmamap_open_device().",
				   answer->device, answer->ibdev_index);

	const int err = verify_gid(verbs, answer, why);

	return err ? err : verify_port(verbs, answer, port, why);
}

static int fill_ah_attr(struct ibv_context *verbs, const struct rdmamap_answer *answer,
			const struct rdmamap_peer *peer, struct ibv_ah_attr *attr,
			struct caller_why why)
{
	struct ibv_port_attr port;
	const int dlid = find_dlid(answer, peer, why);
	const int err = dlid < 0 ? dlid : check_device(verbs, answer, &port, why);

	if (err)
		return err;
	*attr = (struct ibv_ah_attr){ .grh = { .dgid = peer->gid,
					       .flow_label = peer->flow_label,
					       .sgid_index = (uint8_t)answer->gid_index,
					       .hop_limit = hop_limit(answer, peer),
					       .traffic_class = (uint8_t)peer->traffic_class },
				      .dlid = (uint16_t)dlid,
				      .sl = (uint8_t)peer->sl,
				      .is_global = needs_grh(answer, peer, &port),
				      .port_num = (uint8_t)answer->port };
	return 0;
}

int rdmamap_ah_attr_sized(struct ibv_context *verbs, const struct rdmamap_answer *answer,
			  size_t answer_size, const struct rdmamap_peer *peer, size_t peer_size,
			  struct ibv_ah_attr *attr, struct rdmamap_why *why, size_t why_size)
{
	CANCEL_DEFER();
	const struct caller_why to = { why, why_size };
	struct rdmamap_answer source;
	struct rdmamap_peer other;

	if (!attr)
		return caller_fail(to, -EINVAL, REASON_BAD_ARGUMENT,
				   "The pointer that should receive the address vector is NULL.");

	int err = verify_read_active(&source, answer, answer_size, to);

	if (!err)
		err = check_source(&source, to);
	if (!err)
		err = read_peer(&other, peer, peer_size, to);
	if (!err)
		err = check_gids(&source, &other, to);
	return err ? err : fill_ah_attr(verbs, &source, &other, attr, to);
}
