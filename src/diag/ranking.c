/* SPDX-License-Identifier: BSD-2-Clause */
#include "diag/ranking.h"

#include "map/match.h"
#include "snapshot/lookup.h"

static const char *address_class(const struct rdmamap_answer *answer)
{
	const struct ip_address address = answer_address(answer);

	if (address.family != AF_INET6)
		return address.family ? "IPv4" : "no address";
	return ip_is_link_local(&address) ? "link-local IPv6" : "routable IPv6";
}

static bool is_alias(const struct match *match)
{
	return match->address && host_address_is_alias(match->address, match->link);
}

static bool is_passed_over(const struct match *match, const struct rdmamap_answer *answer)
{
	return match->address &&
	       host_probe_chose_other(match->address, answer->ibdev_index, answer->port);
}

static int32_t depth_of(const struct match *match)
{
	return match->path ? match->path->depth : 0;
}

/* The configuration says which RoCE version is the lesser, and only the order shows it here. */
static bool type_decided(const struct rdmamap_answer *best, const struct rdmamap_answer *other)
{
	if (best->gid_type == other->gid_type || other->transport != RDMAMAP_TRANSPORT_ROCE)
		return false;
	if (best->transport == RDMAMAP_TRANSPORT_ROCE)
		return best->gid_type > 0 && other->gid_type > 0;
	return best->ibdev_index > other->ibdev_index;
}

static const char *explain_place(struct buffer *text, const struct rdmamap_answer *best,
				 const struct rdmamap_answer *other, bool shallower)
{
	if (best->ibdev_index != other->ibdev_index) {
		buffer_printf(text, "as good, but %s has the lower device index", best->device);
		return "device";
	}
	if (best->port != other->port) {
		buffer_printf(text, "as good, but port %d comes first", best->port);
		return "port";
	}
	if (shallower) {
		buffer_printf(text, "%s is closer to the port", best->netdev);
		return "depth";
	}
	if (best->ifindex != other->ifindex)
		buffer_printf(text, "as good, but %s has the lower ifindex", best->netdev);
	else
		buffer_printf(text, "as good, but the kernel lists %s first", best->address);
	return "order";
}

const char *rank_explain(struct buffer *text, const struct stack *stack,
			 const struct rdmamap_answer *best, const struct rdmamap_answer *other,
			 bool by_address)
{
	const struct match ours = match_of_answer(stack, best);
	const struct match theirs = match_of_answer(stack, other);

	if (best->state != other->state || !other->device[0]) {
		buffer_printf(text, "it is %s (%s)", rdmamap_state_name(other->state),
			      other->reason);
		return "state";
	}
	if (strcmp(address_class(best), address_class(other)) != 0) {
		buffer_printf(text, "%s comes before %s", address_class(best),
			      address_class(other));
		return "address";
	}
	if (!by_address && is_alias(&theirs) && !is_alias(&ours)) {
		buffer_add_text(text, "a primary address comes before an alias");
		return "alias";
	}
	if (is_passed_over(&theirs, other) && !is_passed_over(&ours, best)) {
		buffer_printf(text, "rdma_cm binds %s to another port", other->address);
		return "bind";
	}
	if (type_decided(best, other)) {
		buffer_printf(text, "%s is preferred to %s",
			      best->gid_type > 0 ? rdmamap_gid_type_name(best->gid_type)
						 : rdmamap_transport_name(best->transport),
			      rdmamap_gid_type_name(other->gid_type));
		return "gid-type";
	}
	return explain_place(text, best, other, depth_of(&ours) < depth_of(&theirs));
}
