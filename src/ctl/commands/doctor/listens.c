/* SPDX-License-Identifier: BSD-2-Clause */
/* Listens that their address has left behind. */
#include "ctl/commands/doctor/context.h"
#include "diag/users.h"

#define ID "listener-stranded"

static void add_fix(struct finding *finding, const struct resource_owner *owner)
{
	if (!owner->is_kernel)
		buffer_add_text(
			&finding->fix,
			"Restart the program, so that it listens again. A listen on the wildcard "
			"address, or through rdma-listend, follows the address by itself; see "
			"rdma-mapctl share.");
	else if (strcmp(owner->process.name, "nvmet_rdma") == 0)
		buffer_add_text(&finding->fix,
				"Remove every link in that port's subsystems directory, under "
				"/sys/kernel/config/nvmet/ports, and make them again. "
				"nvmet-follow --once does that, and nvmet-follow.service does it "
				"after each failover.");
	else
		buffer_add_text(&finding->fix,
				"Take the module's listener down and set it up again.");
}

static void report(struct doctor *doctor, const struct user_row *user)
{
	const char *owner = RESOURCE_OWNER_TEXT(user->owner);
	struct finding *finding = finding_add(&doctor->findings, ID, SEVERITY_ERROR, "%s",
					      USER_LOCAL_TEXT(user, doctor->host));

	buffer_printf(&finding->cause, "%s %s %s", owner, user->device->name,
		      user->verdict.answer->device);
	verdict_explain(&finding->evidence, &user->verdict, user->resource);
	buffer_printf(&finding->evidence,
		      " The listen of %s is still on %s:%d, and gets no connect request.", owner,
		      user->device->name, user->resource->port);
	add_fix(finding, user->owner);
}

static bool is_checked(const void *context, const struct nldev_device *device)
{
	const struct doctor *doctor = context;

	ARRAY_FOR_EACH(port, doctor->ports)
		if (port->device->index == device->index)
			return true;
	return false;
}

/* Another namespace's listen is for the doctor of that one, unless its address is ours too. */
static bool is_in_doubt(const struct doctor *doctor, const struct user_row *user)
{
	const struct lookup active = { .address = user->resource->local.address };

	return user->verdict.unchecked == UNCHECKED_UNKNOWN_NETNS &&
	       lookup_best(doctor->map, &active);
}

void check_listens(struct doctor *doctor)
{
	const struct resource_request request = { .accepts = is_checked, .context = doctor };
	resource_devices devices = { 0 };
	user_list users = { 0 };

	if (!doctor->ports.count)
		return;
	if (!doctor->is_here || resources_read(&devices, &request, &(struct error){ "" }))
		doctor_skip(doctor, ID);
	doctor->findings.failed |= users_collect(&users, &devices, doctor->host, doctor->map) != 0;
	ARRAY_FOR_EACH(user, users)
		if (user->verdict.problem == PROBLEM_STRANDED)
			report(doctor, user);
		else if (user->kind == USER_LISTEN && is_in_doubt(doctor, user))
			doctor_skip(doctor, ID);
	free(users.items);
	resources_free(&devices);
}
