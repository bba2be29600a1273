/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * librdmamap-ulp: from an answer to a queue pair that is connected by hand, without rdma_cm.
 *
 *	struct ibv_qp_attr rtr = { .qp_state = IBV_QPS_RTR };
 *	struct rdmamap_peer peer = { .gid = its_gid, .lid = its_lid };
 *
 *	err = rdmamap_open_device(&answer, &verbs, &why);
 *	err = rdmamap_path_mtu(&answer, &rtr.path_mtu, &why);
 *	err = rdmamap_ah_attr(verbs, &answer, &peer, &rtr.ah_attr, &why);
 *
 * Failures are negative errno values. Every @why may be NULL, and is written on failure only.
 * After -ESTALE, look the address up again.
 */
#ifndef RDMAMAP_QP_H
#define RDMAMAP_QP_H

#include <infiniband/verbs.h>
#include <rdmamap.h>

#ifdef __cplusplus
extern "C" {
#endif

int rdmamap_open_device_sized(const struct rdmamap_answer *answer, size_t answer_size,
			      struct ibv_context **verbs, struct rdmamap_why *why, size_t why_size);

/*
 * Opens the device of an answer in any state, by its index, which a rename does not change. Close
 * it with ibv_close_device(). Fails with -ENODEV if the device is gone or has been made again, and
 * with -ESTALE if it does not have the answer's GID at the answer's index. @verbs is NULL then.
 */
static inline int rdmamap_open_device(const struct rdmamap_answer *answer,
				      struct ibv_context **verbs, struct rdmamap_why *why)
{
	return rdmamap_open_device_sized(answer, sizeof(*answer), verbs, why, sizeof(*why));
}

int rdmamap_path_mtu_sized(const struct rdmamap_answer *answer, size_t answer_size,
			   enum ibv_mtu *mtu, struct rdmamap_why *why, size_t why_size);

/*
 * The path_mtu of an active answer, as verbs wants it. It is this end's limit: give both queue
 * pairs the smaller of the two ends'.
 */
static inline int rdmamap_path_mtu(const struct rdmamap_answer *answer, enum ibv_mtu *mtu,
				   struct rdmamap_why *why)
{
	return rdmamap_path_mtu_sized(answer, sizeof(*answer), mtu, why, sizeof(*why));
}

/* The other end, and how to send to it. Start from all zeros; RoCE needs the GID alone. */
struct rdmamap_peer {
	union ibv_gid gid;
	int32_t gid_type;   /* enum rdmamap_gid_type; if it is set, this end's must be the same */
	int32_t lid;	    /* on InfiniBand, for a peer in this subnet */
	int32_t router_lid; /* on InfiniBand, for a peer in another: the DLID of a path record */
	uint32_t sl;	    /* 0 to 15 */
	uint32_t traffic_class; /* 0 to 255 */
	uint32_t flow_label;	/* 20 bits */
	uint32_t hop_limit;	/* up to 255; 0 means 64 where packets can be routed, and else 1 */
	uint32_t reserved;	/* 0 */
};

int rdmamap_ah_attr_sized(struct ibv_context *verbs, const struct rdmamap_answer *answer,
			  size_t answer_size, const struct rdmamap_peer *peer, size_t peer_size,
			  struct ibv_ah_attr *attr, struct rdmamap_why *why, size_t why_size);

/*
 * The address vector from an active answer to @peer, for ibv_modify_qp() or ibv_create_ah().
 * @verbs is any context of the answer's device, which is asked whether the answer still holds.
 * Fails with -EOPNOTSUPP on iWARP, where only rdma_cm can connect a queue pair.
 */
static inline int rdmamap_ah_attr(struct ibv_context *verbs, const struct rdmamap_answer *answer,
				  const struct rdmamap_peer *peer, struct ibv_ah_attr *attr,
				  struct rdmamap_why *why)
{
	return rdmamap_ah_attr_sized(verbs, answer, sizeof(*answer), peer, sizeof(*peer), attr, why,
				     sizeof(*why));
}

#ifdef __cplusplus
}
#endif

#endif
