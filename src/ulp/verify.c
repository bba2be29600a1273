/* SPDX-License-Identifier: BSD-2-Clause */
/* Checks that a caller's answer can be used, and that the device still agrees with it. */
#include "ulp/verify.h"

#include <stdlib.h>
#include <sys/param.h>

#include "host/host.h"
#include "kernel/verbs.h"
#include "util/error.h"

static int refuse_inactive(const struct rdmamap_answer *answer, int err, struct caller_why why)
{
	struct rdmamap_why its;

	why_of_answer(&its, answer);
	sized_write(why.why, why.size, &its, sizeof(its));
	return err;
}

int verify_read_answer(struct rdmamap_answer *answer, const struct rdmamap_answer *given,
		       size_t given_size, struct caller_why why)
{
	if (!given || given_size < ANSWER_LEAST_SIZE)
		return caller_fail(
			why, -EINVAL, REASON_BAD_ARGUMENT,
			"The answer is NULL, or is too short to be a struct rdmamap_answer.");
	answer_clear(answer);
	memcpy(answer, given, MIN(given_size, sizeof(*answer)));
	if (!answer_is_sound(answer) || answer->state < RDMAMAP_STATE_ACTIVE)
		return caller_fail(why, -EINVAL, REASON_BAD_ARGUMENT,
				   "The answer is not filled in. Check that the lookup returned "
				   "more than 0.");
	return answer->device[0] ? 0 : refuse_inactive(answer, -ENODEV, why);
}

int verify_read_active(struct rdmamap_answer *answer, const struct rdmamap_answer *given,
		       size_t given_size, struct caller_why why)
{
	const int err = verify_read_answer(answer, given, given_size, why);

	return err || answer_is_active(answer) ? err : refuse_inactive(answer, -ENETDOWN, why);
}

static int stale(const struct rdmamap_answer *answer, const char *what, struct caller_why why)
{
	return caller_fail(
		why, -ESTALE, REASON_STALE,
		"The %s of %s:%d no longer matches the answer. Look the address up again.", what,
		answer->device, answer->port);
}

static int query_failed(const struct rdmamap_answer *answer, int err, struct caller_why why)
{
	return caller_fail(why, err, REASON_SYSTEM_ERROR, "Cannot query %s:%d: %s.", answer->device,
			   answer->port, strerror(-err));
}

/* A RoCE table can hold one GID many times: for each version, and for each netdev that has it. */
static bool is_entry_of(const struct ibv_gid_entry *entry, const struct rdmamap_answer *answer)
{
	if (memcmp(entry->gid.raw, answer->gid_bytes, GID_BYTES) != 0)
		return false;
	if (answer->transport != RDMAMAP_TRANSPORT_ROCE)
		return true;
	return (entry->gid_type == IBV_GID_TYPE_ROCE_V2) ==
		       (answer->gid_type == RDMAMAP_GID_ROCE_V2) &&
	       (answer->ifindex <= 0 || entry->ndev_ifindex == (uint32_t)answer->ifindex);
}

int verify_gid(struct ibv_context *verbs, const struct rdmamap_answer *answer,
	       struct caller_why why)
{
	struct ibv_gid_entry entry;

	if (answer->gid_index < 0)
		return 0;

	const int err = -abs(ibv_query_gid_ex(verbs, (uint32_t)answer->port,
					      (uint32_t)answer->gid_index, &entry, 0));

	/* ENODATA is a hole in the table, and EINVAL a port or an index that the device lacks. */
	if (err && err != -ENODATA && err != -EINVAL)
		return query_failed(answer, err, why);
	return !err && is_entry_of(&entry, answer) ? 0 : stale(answer, "GID table", why);
}

static int verify_pkey(struct ibv_context *verbs, const struct rdmamap_answer *answer,
		       struct caller_why why)
{
	__be16 pkey;

	if (ibv_query_pkey(verbs, (uint8_t)answer->port, answer->pkey_index, &pkey))
		return query_failed(answer, negative_errno(), why);
	return (ntohs(pkey) ^ answer->pkey) & PKEY_PARTITION ? stale(answer, "P_Key table", why)
							     : 0;
}

int verify_port(struct ibv_context *verbs, const struct rdmamap_answer *answer,
		struct ibv_port_attr *port, struct caller_why why)
{
	const int err = verbs_query_port(verbs, answer->port, port);

	if (err)
		return query_failed(answer, err, why);
	if (port->state < IBV_PORT_ACTIVE)
		return stale(answer, "state", why);
	if (128 << port->active_mtu < answer->rdma_mtu)
		return stale(answer, "MTU", why);
	if (answer->transport != RDMAMAP_TRANSPORT_IB)
		return 0;
	if (port->lid != answer->lid)
		return stale(answer, "LID", why);
	return answer->pkey_index < 0 ? 0 : verify_pkey(verbs, answer, why);
}
