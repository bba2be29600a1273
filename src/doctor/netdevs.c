/* SPDX-License-Identifier: BSD-2-Clause */
/* Rules about the netdevs above the ports: MTUs that keep RoCE packets small, and bonds. */
#include <linux/if_bonding.h>
#include <sys/param.h>

#include "doctor/context.h"
#include "kernel/link_kind.h"
#include "util/text.h"

/* In a recording, the parents of netdevs may form a loop. */
#define MAX_DEPTH 16
/* The headers of VXLAN over IPv6. MACsec takes less. */
#define TUNNEL_OVERHEAD 70

/* The MTU that the commands so far would give a link. It holds only while @port is checked. */
struct planned_mtu {
	const struct rail_port *port;
	int32_t mtu;
};

struct mtu_check {
	struct doctor *doctor;
	struct sorted ranking; /* the ports, with the largest packets first */
	const struct rail_port *port;
	struct planned_mtu *planned; /* one for each link */
};

static int32_t *planned_for(const struct mtu_check *check, const struct host_link *link)
{
	struct planned_mtu *planned = &check->planned[link - check->doctor->host->links.items];

	if (planned->port != check->port)
		*planned = (struct planned_mtu){ .port = check->port };
	return &planned->mtu;
}

static const struct host_link *link_below(const struct mtu_check *check,
					  const struct host_link *link)
{
	const struct stack *stack = check->doctor->stack;
	const struct stack_path *path = stack_find_path(stack, link, check->port->port);
	const struct stack_path *below = path ? stack_below(stack, path) : NULL;

	return below ? below->link : stack_parent(stack->host, link);
}

/* Returns the netdev of a routable @answer that works, now or after a failover. Otherwise NULL. */
static const struct host_link *link_served(const struct mtu_check *check,
					   const struct rdmamap_answer *answer)
{
	if (answer->state > RDMAMAP_STATE_STANDBY || !answer_is_routable(answer))
		return NULL;
	return host_find_link(check->doctor->host, answer->ifindex);
}

/*
 * Returns the lowest netdev, from @link down, that is too small for RDMA packets of @size, or NULL.
 */
static const struct host_link *bottleneck(const struct mtu_check *check,
					  const struct host_link *link, int32_t size)
{
	const struct host_link *lowest = NULL;

	for (int32_t depth = 0; link && depth < MAX_DEPTH; depth++) {
		if (roce_mtu_within(link->mtu, size) < size)
			lowest = link;
		/* A bond sets its members' MTU. */
		link = host_link_is(link, "bond") ? NULL : link_below(check, link);
	}
	return lowest;
}

/* Raises MTUs from the bottom up, because a netdev's MTU cannot exceed its parent's. */
static void raise_stack(const struct mtu_check *check, struct buffer *commands,
			const struct host_link *link, int32_t mtu, int32_t depth)
{
	if (!link || depth == MAX_DEPTH)
		return;

	int32_t *planned = planned_for(check, link);
	const int32_t overhead = link_traits_of(link->kind) & LINK_TUNNEL ? TUNNEL_OVERHEAD : 0;

	if (!host_link_is(link, "bond"))
		raise_stack(check, commands, link_below(check, link), mtu + overhead, depth + 1);
	if (link->mtu < mtu && *planned < mtu) {
		buffer_printf(commands, "ip link set dev %s mtu %d\n", TEXT_WORD(link->name), mtu);
		*planned = mtu;
	}
}

/* Adds a finding for @link. Its commands fix every address that @link limits to less than @size. */
static struct finding *report_mtu(const struct mtu_check *check, const struct host_link *link,
				  enum severity severity, int32_t size)
{
	struct doctor *doctor = check->doctor;
	struct finding *finding = doctor_add(doctor, severity, "%s", link->name);
	const int32_t lowered = roce_mtu_within(link->mtu, size);

	buffer_printf(&finding->cause, "%d of %d", lowered, size);
	buffer_printf(&finding->evidence, "Its MTU of %d limits RDMA packets to %d bytes",
		      link->mtu, lowered);
	buffer_printf(&finding->fix,
		      "Raise the MTU to %d or more. Do so on the switches and the other hosts "
		      "first, and also in containers that share the port.",
		      size + ROCE_OVERHEAD);
	/* A container cannot raise the MTU of the host's netdev below its own. */
	if (severity == SEVERITY_NOTE && !check->port->own)
		return finding;

	const struct lookup rows = lookup_of_port(check->port);

	LOOKUP_FOR_EACH(answer, doctor->map, &rows)
		if (bottleneck(check, link_served(check, answer), size) == link)
			raise_stack(check, &finding->commands, link_served(check, answer),
				    size + ROCE_OVERHEAD, 0);
	return finding;
}

/* The largest packets that the port and its own netdev allow, or -1. */
static int32_t size_of_port(const struct rail_port *port)
{
	if (!port->own)
		return MIN(port->port->active_mtu, ROCE_LARGEST_MTU);
	return roce_mtu_within(port->own->link->mtu, MIN(port->port->max_mtu, ROCE_LARGEST_MTU));
}

static int compare_sizes(const void *a, const void *b)
{
	const int32_t ours = size_of_port(a);
	const int32_t theirs = size_of_port(b);

	return COMPARE(theirs, ours);
}

/*
 * A fabric with a small MTU throughout works. One rail with a smaller MTU than the rest does not.
 */
static void check_own_mtu(const struct mtu_check *check)
{
	const struct rail_port *port = check->port;
	const struct rail_port *peer = doctor_best_peer(check->ranking, port, compare_sizes);
	const int32_t most = MIN(port->port->max_mtu, ROCE_LARGEST_MTU);
	const int32_t wanted = peer == port ? most : MIN(most, size_of_port(peer));
	const struct host_link *link =
		bottleneck(check, host_find_link(check->doctor->host, port->best->ifindex), wanted);

	if (!link || size_of_port(port) >= wanted)
		return;
	if (peer == port)
		buffer_printf(&report_mtu(check, link, SEVERITY_NOTE, wanted)->evidence,
			      "; %s could carry %d.", port->name, wanted);
	else
		buffer_printf(&report_mtu(check, link, SEVERITY_WARNING, wanted)->evidence,
			      ", where its peer %s carries %d.", peer->name, wanted);
}

/*
 * Finds the netdevs, such as VLANs, whose MTU is too small for the size that the port advertises.
 */
static void check_stacked_mtus(const struct mtu_check *check)
{
	const int32_t size = size_of_port(check->port);
	const struct lookup rows = lookup_of_port(check->port);

	LOOKUP_FOR_EACH(answer, check->doctor->map, &rows) {
		const struct host_link *link = bottleneck(check, link_served(check, answer), size);

		if (!link || *planned_for(check, link))
			continue;
		buffer_printf(&report_mtu(check, link, SEVERITY_WARNING, size)->evidence,
			      ", but %s tells programs %d, so their large messages fail.",
			      check->port->name, size);
	}
}

static bool carries_roce(const struct rail_port *port)
{
	return port->is_ours && port->has_routable && host_port_is_active(port->port) &&
	       port->port->transport == RDMAMAP_TRANSPORT_ROCE;
}

enum doctor_data needs_max_mtu(const struct doctor *doctor)
{
	ARRAY_FOR_EACH(port, doctor->ports)
		if (carries_roce(port) && port->port->max_mtu < 0)
			return DATA_PARTIAL;
	return DATA_ENOUGH;
}

void check_mtu(struct doctor *doctor)
{
	struct mtu_check check = { .doctor = doctor,
				   .ranking = doctor_rank(doctor, compare_sizes),
				   .planned = calloc(doctor->host->links.count + 1,
						     sizeof(struct planned_mtu)) };

	doctor->findings->failed |= !check.planned;
	ARRAY_FOR_EACH(port, doctor->ports) {
		if (!check.planned || !carries_roce(port))
			continue;
		check.port = port;
		check_stacked_mtus(&check);
		check_own_mtu(&check);
	}
	sorted_free(&check.ranking);
	free(check.planned);
}

static bool is_registered_before(const struct rdmamap_answer *a, const struct rdmamap_answer *b)
{
	return a->ibdev_index != b->ibdev_index ? a->ibdev_index < b->ibdev_index
						: a->port < b->port;
}

/* rdma_cm binds to the first port that has the address's GID, even if that port is down. */
static const struct rdmamap_answer *bound_by_rdma_cm(const struct doctor *doctor,
						     const struct rdmamap_answer *best)
{
	struct lookup lookup = doctor_same_address(best);

	lookup.filter.ifindex = best->ifindex;

	const struct rdmamap_answer *bound = best;

	LOOKUP_FOR_EACH(answer, doctor->map, &lookup)
		if (answer->transport == RDMAMAP_TRANSPORT_ROCE && answer->gid_index >= 0 &&
		    is_registered_before(answer, bound))
			bound = answer;
	return bound;
}

static void report_dead_member(struct doctor *doctor, const struct rdmamap_answer *live,
			       const struct rdmamap_answer *dead)
{
	struct finding *finding = doctor_add(doctor, SEVERITY_ERROR, "%s", live->netdev);

	buffer_add_text(&finding->cause, dead->lower_netdev);
	buffer_printf(
		&finding->evidence,
		"%s is %s (%s), but %s:%d still has the GID of %s and comes first, so rdma_cm "
		"binds there and not to %s:%d, which works.",
		dead->lower_netdev, rdmamap_state_name(dead->state), dead->reason, dead->device,
		dead->port, live->address, live->device, live->port);
	buffer_printf(
		&finding->fix,
		"Repair %s, or detach it until it is repaired. In an active-backup bond, rdma_cm "
		"follows the active member.",
		dead->lower_netdev);
	buffer_printf(&finding->commands, "ip link set dev %s nomaster\n",
		      TEXT_WORD(dead->lower_netdev));
}

void check_dead_member(struct doctor *doctor, const struct host_link *link)
{
	const struct lookup lookup = { .filter.netdev = link->name };

	LOOKUP_FOR_EACH(live, doctor->map, &lookup) {
		if (!answer_is_routable(live))
			continue;

		const struct rdmamap_answer *bound = bound_by_rdma_cm(doctor, live);

		if (!answer_is_active(bound) && bound->lower_netdev[0]) {
			report_dead_member(doctor, live, bound);
			return;
		}
	}
}

/* An exclusion is deliberate, so this is only a note. Saying nothing would be misleading. */
void check_excluded_member(struct doctor *doctor, const struct host_link *link)
{
	const struct stack_path *path = stack_excluded_active(doctor->stack, link);
	const struct lookup lookup = lookup_of_netdev(link->name);
	const struct rdmamap_answer *best = path ? lookup_anything(doctor->map, &lookup) : NULL;

	if (!best || !answer_is_routable(best) || answer_is_active(best))
		return;

	struct finding *finding = doctor_add(doctor, SEVERITY_NOTE, "%s", link->name);

	buffer_printf(&finding->cause, "%s:%d", path->device->name, path->port->number);
	buffer_printf(
		&finding->evidence,
		"%s has no active answer: the configuration excludes its active path, to %s:%d.",
		best->address, path->device->name, path->port->number);
	buffer_add_text(&finding->fix,
			"See exclude-devices and exclude-netdevs in rdma-mapd.conf(5).");
}

/* A device that stands for a whole bond stays active while one member is left. */
static void report_members_down(struct doctor *doctor, const struct host_link *bond)
{
	const struct stack_path *path = stack_best_path(doctor->stack, bond);

	if (!path || path->depth || path->excluded || path->state != RDMAMAP_STATE_ACTIVE ||
	    host_port_lacks_roce(path->port))
		return;
	for (const struct host_link *member = stack_first_member(doctor->stack, bond); member;
	     member = stack_next_member(doctor->stack, member)) {
		if (member->up && member->carrier)
			continue;

		struct finding *finding = doctor_add(doctor, SEVERITY_WARNING, "%s", member->name);

		buffer_printf(&finding->evidence,
			      "It %s, so %s and %s:%d work on fewer links than they have.",
			      member->up ? "has no carrier" : "is set down", bond->name,
			      path->device->name, path->port->number);
		buffer_add_text(&finding->fix,
				member->up ? "Check the cable and the switch." : "Bring it up.");
		if (!member->up)
			buffer_printf(&finding->commands, "ip link set dev %s up\n",
				      TEXT_WORD(member->name));
	}
}

/*
 * True if two members have separate devices, on one card if @same_card is set and otherwise on two.
 */
static bool has_two_devices(const struct doctor *doctor, const struct host_link *bond,
			    bool same_card)
{
	const struct host_device *first = NULL;

	STACK_FOR_EACH_PATH(path, doctor->stack, bond) {
		if (path->excluded || !path->depth || host_port_lacks_roce(path->port))
			continue;
		first = first ? first : path->device;
		if (path->device != first &&
		    host_same_card(first->pci, path->device->pci) == same_card)
			return !same_card || path->port->transport == RDMAMAP_TRANSPORT_ROCE;
	}
	return false;
}

static void name_members(struct buffer *evidence, const struct doctor *doctor,
			 const struct host_link *bond)
{
	STACK_FOR_EACH_PATH(path, doctor->stack, bond)
		if (!path->excluded)
			buffer_printf(buffer_next_item(evidence, ", "), "%s is on %s%s%s",
				      stack_bottom(doctor->stack, path)->link->name,
				      path->device->name, path->device->pci[0] ? " at " : "",
				      path->device->pci);
}

static void report_cards(struct doctor *doctor, const struct host_link *bond)
{
	struct finding *finding = doctor_add(doctor, SEVERITY_WARNING, "%s", bond->name);

	name_members(&finding->evidence, doctor, bond);
	buffer_add_text(&finding->evidence,
			". A queue pair cannot move between cards, so a failover breaks every RDMA "
			"connection and changes the device's name.");
	buffer_add_text(
		&finding->fix,
		"Bond two ports of one card, which a driver can join into one RDMA device; or "
		"use the cards as separate rails; or have programs look up the device and "
		"reconnect after a failover.");
}

/* In active-backup mode, two devices work until there is a failover, so that is only a note. */
static void report_not_offloaded(struct doctor *doctor, const struct host_link *bond)
{
	const bool balances = bond->bond_mode != BOND_MODE_ACTIVEBACKUP;
	struct finding *finding =
		doctor_add(doctor, balances ? SEVERITY_WARNING : SEVERITY_NOTE, "%s", bond->name);

	name_members(&finding->evidence, doctor, bond);
	buffer_printf(
		&finding->evidence,
		". They are ports of one card, which has not joined them into one RDMA device. %s",
		balances ? "A packet that the switch sends to the other port never reaches its "
			   "queue pair."
			 : "A failover breaks every RDMA connection.");
	buffer_add_text(&finding->fix, "For mlx5, the bond must have just these two members, be in "
				       "active-backup, balance-xor or "
				       "802.3ad mode, and be made while neither has VFs. The "
				       "kernel's log says why it refused.");
}

void check_bond_members(struct doctor *doctor, const struct host_link *link)
{
	if (host_link_is_bond(link))
		report_members_down(doctor, link);
}

void check_bond_cards(struct doctor *doctor, const struct host_link *link)
{
	if (host_link_is_bond(link) && has_two_devices(doctor, link, false))
		report_cards(doctor, link);
}

void check_bond_offload(struct doctor *doctor, const struct host_link *link)
{
	if (host_link_is(link, "bond") && !has_two_devices(doctor, link, false) &&
	    has_two_devices(doctor, link, true))
		report_not_offloaded(doctor, link);
}
