/* SPDX-License-Identifier: BSD-2-Clause */
/* Soft-RoCE ports that look active, and can make no connection. */
#include "ctl/commands/doctor/context.h"
#include "kernel/resources.h"
#include "kernel/sysfs.h"
#include "util/text.h"

#define ID "gsi-failed"

static void report(struct doctor *doctor, const struct host_device *device,
		   const struct host_port *port)
{
	const struct host_link *link = host_find_link(doctor->host, port->ifindex);
	struct finding *finding = finding_add(&doctor->findings, ID, SEVERITY_ERROR, "%s:%d",
					      device->name, port->number);

	buffer_add_text(&finding->evidence,
			"The port is active, but its queue pair for rdma_cm's messages is in "
			"error, so no connection can be made. Soft-RoCE does not recover from a "
			"packet that it could not send, or from its netdev being set down.");
	buffer_add_text(&finding->fix,
			"Stop the programs that have the device open, and make it again.");
	if (!link)
		return;

	const char *rdma = *device->name == '-' || *link->name == '-' ? "rdma --" : "rdma";

	buffer_printf(&finding->commands, "%s link del %s\n%s link add %s type rxe netdev %s\n",
		      rdma, TEXT_WORD(device->name), rdma, TEXT_WORD(device->name),
		      TEXT_WORD(link->name));
}

void check_soft_roce(struct doctor *doctor)
{
	ARRAY_FOR_EACH(each, doctor->ports) {
		const struct host_device *device = each->device;

		if (each->port->transport != RDMAMAP_TRANSPORT_ROCE ||
		    !host_port_is_active(each->port))
			continue;
		/* Elsewhere, only its lack of a PCI function hints at the driver. */
		if (!doctor->is_here && !device->pci[0])
			doctor_skip(doctor, ID);
		else if (doctor->is_here && sysfs_is_soft_roce(device->name) &&
			 resources_gsi_has_failed(device->index, each->port->number))
			report(doctor, device, each->port);
	}
}
