/* SPDX-License-Identifier: BSD-2-Clause */
/* What a port gives to programs that do not choose: its first P_Key, and rdma_cm's GID type. */
#include "ctl/commands/doctor/context.h"
#include "util/text.h"

static const struct host_pkey *first_full_member(const struct host_port *port)
{
	ARRAY_FOR_EACH(entry, port->pkeys)
		if (entry->pkey & PKEY_FULL_MEMBER)
			return entry;
	return NULL;
}

static void check_first_pkey(struct doctor *doctor, const struct doctor_port *port)
{
	const struct host_pkey *first = ARRAY_FIRST(port->port->pkeys);
	const struct host_pkey *full = first_full_member(port->port);

	if (!first || (full && full->index == 0))
		return;

	struct finding *finding =
		finding_add(&doctor->findings, "pkey-limited", SEVERITY_WARNING, "%s", port->name);

	if (first->index == 0)
		buffer_printf(&finding->evidence,
			      "P_Key index 0, which programs take by default, is 0x%04x: a limited "
			      "membership. Two limited members cannot talk to each other.",
			      (unsigned int)first->pkey);
	else
		buffer_add_text(&finding->evidence,
				"P_Key index 0, which programs take by default, is empty.");
	if (full)
		buffer_printf(
			&finding->fix,
			"Start jobs through rdma-mapctl exec, which picks 0x%04x at index %d; or "
			"have the subnet manager put that first.",
			(unsigned int)full->pkey, full->index);
	else
		buffer_add_text(&finding->fix, "Have the subnet manager make the port a full "
					       "member of its jobs' partition.");
}

static bool has_gid_type(const struct host_port *port, int32_t type)
{
	ARRAY_FOR_EACH(entry, port->gids)
		if (entry->type == type)
			return true;
	return false;
}

static void check_cm_gid_type(struct doctor *doctor, const struct doctor_port *port)
{
	if (port->best->gid_type != RDMAMAP_GID_ROCE_V2 ||
	    !has_gid_type(port->port, RDMAMAP_GID_ROCE_V1))
		return;
	if (port->port->cm_gid_type == RDMAMAP_GID_NONE)
		doctor_skip(doctor, "cm-roce-v1");
	if (port->port->cm_gid_type != RDMAMAP_GID_ROCE_V1)
		return;

	struct finding *finding =
		finding_add(&doctor->findings, "cm-roce-v1", SEVERITY_WARNING, "%s", port->name);

	buffer_add_text(
		&finding->evidence,
		"Its default_roce_mode is RoCE v1. Programs that connect through rdma_cm send "
		"that, which no router forwards, while the others use v2.");
	buffer_add_text(
		&finding->fix,
		"Set it to v2, and find what sets it at boot. For a fabric that is v1 throughout, "
		"see prefer-gid-type in rdma-mapd.conf(5).");
	buffer_printf(&finding->commands,
		      "echo 'RoCE v2' > /sys/kernel/config/rdma_cm/%s/ports/%d/default_roce_mode\n",
		      TEXT_WORD(port->device->name), port->port->number);
}

void check_defaults(struct doctor *doctor)
{
	ARRAY_FOR_EACH(port, doctor->ports) {
		if (doctor_is_roce_rail(port))
			check_cm_gid_type(doctor, port);
		else if (doctor_is_rail(port) && port->port->transport == RDMAMAP_TRANSPORT_IB)
			check_first_pkey(doctor, port);
	}
}
