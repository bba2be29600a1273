/* SPDX-License-Identifier: BSD-2-Clause */
#include "ulp/eth/limits.h"

#include "ulp/eth/refuse.h"

/* What the kernel keeps free of a netdev's MTU for RoCE's longest headers and its CRC. */
#define ROCE_OVERHEAD 96
#define SMALLEST_RDMA_MTU 256

int32_t eth_max_ud_payload(const struct rdmamap_answer *answer)
{
	int32_t limit = answer->rdma_mtu;

	if (answer->state != RDMAMAP_STATE_ACTIVE)
		return -1;
	if (answer->transport == RDMAMAP_TRANSPORT_IB)
		return limit;
	if (answer->transport != RDMAMAP_TRANSPORT_ROCE)
		return -1;
	/* The port's MTU follows its own netdev, and a VLAN above may have a smaller one. */
	while (limit >= SMALLEST_RDMA_MTU && limit + ROCE_OVERHEAD > answer->mtu)
		limit /= 2;
	return limit >= SMALLEST_RDMA_MTU ? limit : -1;
}

static int check_frame(int32_t limit, size_t length, struct rdmamap_why *why)
{
	if (limit < 0)
		return eth_refuse(why, -EMEDIUMTYPE, "no-frame",
				  "This path has no Ethernet frame. "
				  "Find it without RDMAMAP_ETH_FRAME_OPTIONAL to learn why.");
	if (length > (size_t)limit)
		return eth_refuse(why, -EMSGSIZE, "too-large",
				  "A payload of %zu bytes is over the %d that one frame carries "
				  "on this path. Send less, or raise the MTU.",
				  length, limit);
	return 0;
}

static int check_ud(int32_t limit, size_t length, struct rdmamap_why *why)
{
	if (limit < 0)
		return eth_refuse(why, -EMEDIUMTYPE, "no-ud",
				  "This path has no UD messages. They need an active RoCE or "
				  "InfiniBand port, and on RoCE an MTU of %d or more.",
				  SMALLEST_RDMA_MTU + ROCE_OVERHEAD);
	if (length > (size_t)limit)
		return eth_refuse(why, -EMSGSIZE, "too-large",
				  "A payload of %zu bytes is over the %d that one UD message "
				  "carries on this path. Send less%s.",
				  length, limit, limit < 4096 ? ", or raise the MTU" : "");
	return 0;
}

static int check(const struct rdmamap_eth_path *path, int32_t carrier, size_t length,
		 struct rdmamap_why *why)
{
	if (carrier == RDMAMAP_ETH_RAW_FRAME)
		return check_frame(path->max_frame_payload, length, why);
	if (carrier == RDMAMAP_ETH_UD_MESSAGE)
		return check_ud(path->max_ud_payload, length, why);
	return eth_invalid(why, "%d is not an enum rdmamap_eth_carrier.", carrier);
}

int rdmamap_eth_check_payload_sized(const struct rdmamap_eth_path *path, size_t path_size,
				    int32_t carrier, size_t length, struct rdmamap_why *why,
				    size_t why_size)
{
	struct rdmamap_why cause = { 0 };
	struct rdmamap_eth_path own;
	int err = eth_read_settings(&own, sizeof(own), path, path_size, &cause);

	if (!err)
		err = check(&own, carrier, length, &cause);
	caller_write(why, why_size, &cause, sizeof(cause));
	return err;
}
