/* SPDX-License-Identifier: BSD-2-Clause */
/* Whether this user can open the devices. A daemon's map says only that the daemon could. */
#include <unistd.h>

#include "ctl/commands/doctor/context.h"
#include "kernel/ucma.h"

static void report_device(struct doctor *doctor, const struct host_device *device,
			  const char *cause)
{
	struct finding *finding = finding_add(&doctor->findings, "no-verbs-access", SEVERITY_ERROR,
					      "%s", device->name);

	buffer_printf(&finding->evidence, "%s cannot open it: %s.",
		      doctor->is_here ? "This user" : "The user who made the map", cause);
	buffer_add_text(
		&finding->fix,
		"Load ib_uverbs, install the device's libibverbs provider, and give the user "
		"or the container read and write access to /dev/infiniband/uverbs*.");
	buffer_add_text(&finding->commands, "ls -l /dev/infiniband\n");
}

static void check_verbs(struct doctor *doctor)
{
	ARRAY_FOR_EACH(port, doctor->ports)
		if (port->is_ours && port->device->open_error[0])
			report_device(doctor, port->device, port->device->open_error);
}

/* Returns NULL, or why not. */
static const char *try_rdma_cm(const struct doctor *doctor)
{
	const char *cause = NULL;
	bool wanted = false;

	ARRAY_FOR_EACH(each, doctor->routable) {
		wanted |= (*each)->device[0] != '\0';
		if (answer_reason(*each) == REASON_NO_RDMA_CM)
			cause = "whoever made the map was refused";
	}
	if (!wanted || !doctor->is_here)
		return cause;

	const int fd = ucma_open();

	if (fd < 0)
		return strerror(-fd);
	close(fd);
	return cause;
}

void check_access(struct doctor *doctor)
{
	check_verbs(doctor);

	const char *cause = try_rdma_cm(doctor);

	if (!cause)
		return;

	struct finding *finding =
		finding_add(&doctor->findings, "no-rdma-cm", SEVERITY_WARNING, UCMA_PATH);

	buffer_printf(&finding->evidence,
		      "It cannot be opened: %s. Programs that connect by IP address need it.",
		      cause);
	buffer_add_text(&finding->fix, "Load rdma_ucm, and give the user or the container read and "
				       "write access to the file.");
	buffer_add_text(&finding->commands, "modprobe rdma_ucm\n");
}
