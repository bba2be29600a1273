/* SPDX-License-Identifier: BSD-2-Clause */
/* Says in words why one answer comes before another. */
#include "diag/ranking.h"

#include "map/rank.h"
#include "query/fields.h"

static struct rank_key key_of(const struct stack *stack, const struct rdmamap_answer *answer,
			      bool prefer_roce_v1, bool by_address)
{
	const struct match match = match_of_answer(stack, answer);
	struct rank_key key = rank_key_of(answer, &match, prefer_roce_v1, 0);

	key.by[RANK_ALIAS] &= !by_address;
	return key;
}

const char *rank_explain(struct buffer *text, const struct stack *stack,
			 const struct rdmamap_answer *best, const struct rdmamap_answer *other,
			 bool by_address)
{
	const bool v1 = stack->map->header->flags & SNAPSHOT_PREFER_ROCE_V1;
	const struct rank_key ours = key_of(stack, best, v1, by_address);
	const struct rank_key theirs = key_of(stack, other, v1, by_address);
	enum rank_rule rule;

	rank_compare(&ours, &theirs, &rule);
	switch (rule) {
	case RANK_STATE:
		buffer_printf(text, "it is %s (%s)", rdmamap_state_name(other->state),
			      other->reason);
		return "state";
	case RANK_ADDRESS:
		buffer_printf(text, "%s comes before %s", rank_address_name(ours.by[rule]),
			      rank_address_name(theirs.by[rule]));
		return "address";
	case RANK_ALIAS:
		buffer_add_text(text, "a primary address comes before an alias");
		return "alias";
	case RANK_BIND:
		buffer_printf(text, "rdma_cm binds %s to another port", other->address);
		return "bind";
	case RANK_GID_TYPE:
		buffer_printf(text, "%s is preferred to %s", answer_type_name(best),
			      rdmamap_gid_type_name(other->gid_type));
		return "gid-type";
	case RANK_DEVICE:
		buffer_printf(text, "as good, but %s has the lower device index", best->device);
		return "device";
	case RANK_PORT:
		buffer_printf(text, "as good, but port %d comes first", best->port);
		return "port";
	case RANK_DEPTH:
		buffer_printf(text, "%s is closer to the port", best->netdev);
		return "depth";
	case RANK_IFINDEX:
		buffer_printf(text, "as good, but %s has the lower ifindex", best->netdev);
		break;
	case RANK_POSITION:
		buffer_printf(text, "as good, but the kernel lists %s first", best->address);
	}
	return "order";
}
