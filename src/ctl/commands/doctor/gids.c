/* SPDX-License-Identifier: BSD-2-Clause */
/* The GID tables of RoCE ports. */
#include "ctl/commands/doctor/context.h"
#include "diag/fix.h"
#include "util/text.h"

#define NEARLY_FULL_PERCENT 80

static bool table_has_routable(const struct host_port *port)
{
	ARRAY_FOR_EACH(entry, port->gids)
		if (!gid_is_link_local(entry->gid))
			return true;
	return false;
}

/* An address that got no GID is another finding's, and its fix is not a second address. */
static bool has_unmapped_address(const struct doctor *doctor, const struct doctor_port *port)
{
	ARRAY_FOR_EACH(each, doctor->routable) {
		const struct host_link *link = host_find_link(doctor->host, (*each)->ifindex);

		if (link && stack_find_path(&doctor->stack, link, port->port))
			return true;
	}
	return false;
}

/* A host that has lent its port to containers needs no address of its own there. */
static void check_link_local(struct doctor *doctor, const struct doctor_port *port)
{
	if (port->has_routable || port->best->state == RDMAMAP_STATE_DOWN ||
	    (port->own && table_has_routable(port->port)) || has_unmapped_address(doctor, port))
		return;

	const struct host_link *link = host_find_link(doctor->host, port->best->ifindex);
	struct finding *finding = finding_add(&doctor->findings, "link-local-only",
					      SEVERITY_WARNING, "%s", port->name);

	buffer_printf(&finding->evidence,
		      "%s has only link-local GIDs there, which no router forwards. Programs that "
		      "take every active port will take this one too, and time out.",
		      port->best->netdev);
	buffer_add_text(&finding->fix,
			"Give it an address, or keep jobs off it with rdma-mapctl exec.");
	if (link)
		fix_missing_address(&finding->commands, doctor->host, link);
}

static void check_room(struct doctor *doctor, const struct doctor_port *port)
{
	const int64_t size = port->port->gid_table_size;
	const int64_t used = (int64_t)port->port->gids.count;
	const bool full = used >= size;

	if (size <= 0 || 100 * used < NEARLY_FULL_PERCENT * size)
		return;

	struct finding *finding =
		finding_add(&doctor->findings, full ? "gid-table-full" : "gid-table-nearly-full",
			    full ? SEVERITY_ERROR : SEVERITY_WARNING, "%s", port->name);

	buffer_printf(
		&finding->evidence,
		"%jd of its %jd GID entries are in use. Once all are, a new address gets none, "
		"and no error says so.",
		(intmax_t)used, (intmax_t)size);
	buffer_add_text(&finding->fix,
			"Remove unused addresses, VLANs and macvlans, those of containers too. "
			"Turning IPv6 off on a netdev frees its link-local entries.");
	buffer_printf(&finding->commands, "rdma-mapctl compat show_gids %s\n",
		      TEXT_WORD(port->device->name));
}

static void check_indices(struct doctor *doctor)
{
	const struct doctor_port *first = NULL;
	bool differ = false;

	ARRAY_FOR_EACH(port, doctor->ports)
		if (doctor_is_roce_rail(port)) {
			first = first ? first : port;
			differ |= port->best->gid_index != first->best->gid_index;
		}
	if (!differ)
		return;

	struct finding *finding =
		finding_add(&doctor->findings, "gid-index-differs", SEVERITY_WARNING, "RoCE ports");

	ARRAY_FOR_EACH(port, doctor->ports)
		if (doctor_is_roce_rail(port))
			buffer_printf(buffer_next_item(&finding->evidence, ", "),
				      "%s has %s at index %d", port->name, port->best->address,
				      port->best->gid_index);
	buffer_add_text(&finding->evidence, ". No one pinned index is right for all.");
	buffer_add_text(
		&finding->fix,
		"Pin none: start jobs through rdma-mapctl exec. To line the indices up, stop "
		"the jobs, then give each netdev the same kinds of address in the same order.");
}

void check_gids(struct doctor *doctor)
{
	ARRAY_FOR_EACH(port, doctor->ports)
		if (port->is_ours && port->port->transport == RDMAMAP_TRANSPORT_ROCE) {
			check_link_local(doctor, port);
			check_room(doctor, port);
		}
	check_indices(doctor);
}
