/* SPDX-License-Identifier: BSD-2-Clause */
/* An answer's device and MTU, as verbs has them. */
#include <rdmamap/qp.h>

#include "kernel/verbs.h"
#include "ulp/verify.h"
#include "util/cancel.h"

static int open_failed(const struct rdmamap_answer *answer, int err, struct caller_why why)
{
	switch (err) {
	case -ENODEV:
		return caller_fail(
			why, err, REASON_NO_DEVICE,
			"libibverbs does not list %s, whose index is %d. If it was "
			"removed or made again, look the address up again. If not, this "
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
				   "The place for the context is NULL.");
	*verbs = NULL;

	int err = verify_read_answer(&ours, answer, answer_size, to);

	if (err)
		return err;
	err = verbs_open(ours.ibdev_index, verbs);
	if (err)
		return open_failed(&ours, err, to);
	/* The index of a recorded host's answer, or of an earlier boot's, is some other device's.
	 */
	err = verify_gid(*verbs, &ours, to);
	if (err) {
		ibv_close_device(*verbs);
		*verbs = NULL;
	}
	return err;
}

/* The first release has no path_mtu. rdma_cm too goes by the MTU of the address's netdev. */
static int32_t path_mtu_bytes(const struct rdmamap_answer *answer)
{
	if (answer->path_mtu > 0)
		return answer->path_mtu;
	if (answer->transport == RDMAMAP_TRANSPORT_ROCE && answer->mtu > 0)
		return roce_mtu_within(answer->mtu, answer->rdma_mtu);
	return answer->rdma_mtu;
}

int rdmamap_path_mtu_sized(const struct rdmamap_answer *answer, size_t answer_size,
			   enum ibv_mtu *mtu, struct rdmamap_why *why, size_t why_size)
{
	const struct caller_why to = { why, why_size };
	struct rdmamap_answer ours;

	if (!mtu)
		return caller_fail(to, -EINVAL, REASON_BAD_ARGUMENT,
				   "The place for the MTU is NULL.");

	const int err = verify_read_active(&ours, answer, answer_size, to);

	if (err)
		return err;
	for (enum ibv_mtu code = IBV_MTU_4096; code >= IBV_MTU_256; code--) {
		if (128 << code <= path_mtu_bytes(&ours)) {
			*mtu = code;
			return 0;
		}
	}
	return caller_fail(to, -ENODATA, REASON_NO_MTU,
			   "The MTU of %s:%d is unknown, since the device was not opened for the "
			   "map. See rdma-mapctl doctor, or ask ibv_query_port().",
			   ours.device, ours.port);
}
