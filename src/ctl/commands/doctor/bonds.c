/* SPDX-License-Identifier: BSD-2-Clause */
/* Netdevs that are stacked on more than one port. */
#include "ctl/commands/doctor/context.h"
#include "util/text.h"

static bool is_registered_before(const struct rdmamap_answer *a, const struct rdmamap_answer *b)
{
	return a->ibdev_index != b->ibdev_index ? a->ibdev_index < b->ibdev_index
						: a->port < b->port;
}

/* rdma_cm binds to the first port that has the address's GID, whatever state that is in. */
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
	struct finding *finding = finding_add(&doctor->findings, "dead-member-picked",
					      SEVERITY_ERROR, "%s", live->netdev);

	buffer_printf(
		&finding->evidence,
		"%s is %s (%s), but %s:%d still has the GID of %s and comes first, so rdma_cm "
		"binds there and not to %s:%d, which works.",
		dead->lower_netdev, rdmamap_state_name(dead->state), dead->reason, dead->device,
		dead->port, live->address, live->device, live->port);
	buffer_printf(&finding->fix,
		      "Repair %s, or take it out until then. In an active-backup bond, rdma_cm "
		      "follows the active member.",
		      dead->lower_netdev);
	buffer_printf(&finding->commands, "ip link set dev %s nomaster\n",
		      TEXT_WORD(dead->lower_netdev));
}

static void check_dead_member(struct doctor *doctor, const struct host_link *link)
{
	const struct lookup lookup = { .filter.netdev = link->name };

	LOOKUP_FOR_EACH(live, doctor->map, &lookup) {
		const struct rdmamap_answer *bound = bound_by_rdma_cm(doctor, live);

		if (answer_is_routable(live) && !answer_is_active(bound) &&
		    bound->lower_netdev[0]) {
			report_dead_member(doctor, live, bound);
			return;
		}
	}
}

static bool spans_cards(const struct doctor *doctor, const struct host_link *bond)
{
	const struct host_device *first = NULL;

	STACK_FOR_EACH_PATH(path, &doctor->stack, bond) {
		if (path->excluded || !path->depth)
			continue;
		first = first ? first : path->device;
		if (path->device != first && !host_same_card(first->pci, path->device->pci))
			return true;
	}
	return false;
}

static void report_cards(struct doctor *doctor, const struct host_link *bond)
{
	struct finding *finding = finding_add(&doctor->findings, "bond-across-cards",
					      SEVERITY_WARNING, "%s", bond->name);

	STACK_FOR_EACH_PATH(path, &doctor->stack, bond)
		if (!path->excluded)
			buffer_printf(buffer_next_item(&finding->evidence, ", "), "%s is on %s%s%s",
				      stack_bottom(&doctor->stack, path)->link->name,
				      path->device->name, path->device->pci[0] ? " at " : "",
				      path->device->pci);
	buffer_add_text(&finding->evidence,
			". A queue pair cannot move between cards, so a failover breaks every RDMA "
			"connection and changes the device's name.");
	buffer_add_text(
		&finding->fix,
		"Bond two ports of one card, which a driver can join into one RDMA device; or "
		"use the cards as separate rails; or have programs look up and connect again.");
}

void check_bonds(struct doctor *doctor)
{
	ARRAY_FOR_EACH(link, doctor->host->links) {
		check_dead_member(doctor, link);
		if ((host_link_is(link, "bond") || host_link_is(link, "team")) &&
		    spans_cards(doctor, link))
			report_cards(doctor, link);
	}
}
