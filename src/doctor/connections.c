/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Rules about what stops connections on a port that looks healthy: no access to rdma_cm, a listen
 * that its address has left behind, and a soft-RoCE port whose GSI queue pair has failed.
 */
#include "diag/verdict.h"
#include "doctor/context.h"
#include "kernel/ucma.h"
#include "util/text.h"

static bool has_address_on_port(const struct doctor *doctor)
{
	LOOKUP_FOR_EACH(answer, doctor->map, &lookup_everything)
		if (answer_is_routable(answer) && answer->device[0])
			return true;
	return false;
}

enum doctor_data needs_rdma_cm_trial(const struct doctor *doctor)
{
	return doctor->host->rdma_cm_tried || !has_address_on_port(doctor) ? DATA_ENOUGH
									   : DATA_PARTIAL;
}

/* Returns why rdma_cm could not be opened, or NULL. The map knows of a failure only on iWARP. */
static const char *rdma_cm_failure(const struct doctor *doctor)
{
	if (doctor->host->rdma_cm_error[0] && has_address_on_port(doctor))
		return doctor->host->rdma_cm_error;
	LOOKUP_FOR_EACH(answer, doctor->map, &lookup_everything)
		if (answer_is_routable(answer) && answer_reason(answer) == REASON_NO_RDMA_CM)
			return "the process that made the map was refused";
	return NULL;
}

void check_rdma_cm(struct doctor *doctor)
{
	const char *cause = rdma_cm_failure(doctor);

	if (!cause)
		return;

	struct finding *finding = doctor_add(doctor, SEVERITY_WARNING, UCMA_PATH);

	buffer_printf(&finding->evidence,
		      "It cannot be opened: %s. Programs that connect by IP address need it.",
		      cause);
	buffer_add_text(&finding->fix, "Load rdma_ucm, and give the user or the container read and "
				       "write access to the file.");
	buffer_add_text(&finding->commands, strcmp(cause, strerror(EACCES)) == 0
						    ? "chmod a+rw " UCMA_PATH "\n"
						    : "modprobe rdma_ucm\n");
}

static struct bound_id id_of_listen(const struct rail_port *port, const struct host_listen *listen)
{
	return (struct bound_id){ .device = port->device->index,
				  .port = listen->port,
				  .address = listen->address,
				  .scope = listen->scope,
				  .netns = listen->owner.process.netns,
				  .is_listen = true };
}

/*
 * A listen that may be another namespace's is not judged. That matters only if we have its address
 * too.
 */
static bool is_in_doubt(const struct doctor *doctor, const struct bound_id *id)
{
	const struct lookup active = { .address = id->address };

	return verdict_of_id(id, doctor->host, doctor->map).unchecked == UNCHECKED_UNKNOWN_NETNS &&
	       lookup_best(doctor->map, &active);
}

enum doctor_data needs_listens(const struct doctor *doctor, const struct rail_port *port)
{
	if (!port->device->has_listens)
		return DATA_PARTIAL;
	ARRAY_FOR_EACH(listen, port->device->listens) {
		const struct bound_id id = id_of_listen(port, listen);

		if (listen->port == port->port->number && is_in_doubt(doctor, &id))
			return DATA_PARTIAL;
	}
	return DATA_ENOUGH;
}

static void add_listen_fix(struct finding *finding, const struct resource_owner *owner)
{
	if (!owner->is_kernel)
		buffer_add_text(
			&finding->fix,
			"Restart the program, so that it listens again. A listen on the wildcard "
			"address, or through rdma-listend, follows the address by itself; see "
			"rdma-mapctl share.");
	else if (strcmp(owner->process.name, "nvmet_rdma") == 0)
		buffer_add_text(
			&finding->fix,
			"Remove every link in the subsystems directory of that NVMe-oF port, under "
			"/sys/kernel/config/nvmet/ports, and make them again. "
			"nvmet-follow --once does that, and nvmet-follow.service does it "
			"after each failover.");
	else
		buffer_add_text(&finding->fix,
				"Take the module's listener down and set it up again.");
}

static void check_listen(struct doctor *doctor, const struct rail_port *port,
			 const struct host_listen *listen)
{
	const struct bound_id id = id_of_listen(port, listen);
	const struct verdict verdict = verdict_of_id(&id, doctor->host, doctor->map);
	char local[ENDPOINT_TEXT_SIZE];

	if (verdict.problem != PROBLEM_STRANDED)
		return;
	endpoint_format(&listen->address, listen->scope, (uint16_t)listen->service_port,
			doctor->host, local);

	const char *owner = RESOURCE_OWNER_TEXT(&listen->owner);
	struct finding *finding = doctor_add(doctor, SEVERITY_ERROR, "%s", local);

	buffer_printf(&finding->cause, "%s %s %s", owner, port->device->name,
		      verdict.answer->device);
	verdict_explain(&finding->evidence, &verdict, &listen->address);
	buffer_printf(&finding->evidence,
		      " The listen of %s is still on %s:%d, and gets no connect requests.", owner,
		      port->device->name, listen->port);
	add_listen_fix(finding, &listen->owner);
}

void check_listens(struct doctor *doctor, const struct rail_port *port)
{
	ARRAY_FOR_EACH(listen, port->device->listens)
		if (listen->port == port->port->number)
			check_listen(doctor, port, listen);
}

static bool is_active_roce(const struct host_port *port)
{
	return port->transport == RDMAMAP_TRANSPORT_ROCE && host_port_is_active(port);
}

/* If a recording does not say which devices are soft, any without a PCI function may be. */
enum doctor_data needs_gsi_state(const struct doctor *doctor, const struct rail_port *port)
{
	const bool may_be_soft =
		port->device->soft_roce || (!doctor->host->has_qp_states && !port->device->pci[0]);

	return may_be_soft && is_active_roce(port->port) && !port->port->gsi_state ? DATA_MISSING
										   : DATA_ENOUGH;
}

void check_gsi(struct doctor *doctor, const struct rail_port *port)
{
	const struct host_device *device = port->device;
	const int32_t state = port->port->gsi_state;

	if (!is_active_roce(port->port) || (state != HOST_QP_ERR && state != HOST_QP_MISSING))
		return;

	const struct host_link *link = host_find_link(doctor->host, port->port->ifindex);
	struct finding *finding =
		doctor_add(doctor, SEVERITY_ERROR, "%s:%d", device->name, port->port->number);

	/* No command is offered, because a new device always appears in the initial namespace. */
	if (state == HOST_QP_MISSING) {
		buffer_add_text(&finding->evidence,
				"The port is active, but it has no queue pair for rdma_cm's "
				"messages, so no connection can be made. A soft-RoCE device loses "
				"that queue pair when it moves to another network namespace.");
		buffer_add_text(&finding->fix,
				"Delete the device, add it again, and do not move it. To use it in "
				"another namespace, keep the host in the mode that \"rdma system "
				"set netns shared\" sets.");
		return;
	}
	buffer_add_text(&finding->evidence,
			"The port is active, but its queue pair for rdma_cm's messages is in "
			"error, so no connection can be made. Soft-RoCE does not recover from a "
			"packet that it could not send, or from its netdev being set down.");
	buffer_add_text(&finding->fix, "Stop the programs that have the device open, then delete "
				       "the device and add it again.");
	if (!link)
		return;

	const char *rdma = *device->name == '-' || *link->name == '-' ? "rdma --" : "rdma";

	buffer_printf(&finding->commands, "%s link del %s\n%s link add %s type rxe netdev %s\n",
		      rdma, TEXT_WORD(device->name), rdma, TEXT_WORD(device->name),
		      TEXT_WORD(link->name));
}
