/* SPDX-License-Identifier: BSD-2-Clause */
/* NCCL starts over TCP, and gives up if it is told netdevs of which none will do. */
#include "ctl/commands/doctor/env_review.h"

#define VARIABLE "NCCL_SOCKET_IFNAME"
#define FAMILY "NCCL_SOCKET_FAMILY"

/* 0 for either. */
static int32_t wanted_family(void)
{
	const char *family = variable_text(FAMILY);

	if (family && strcmp(family, "AF_INET") == 0)
		return AF_INET;
	return family && strcmp(family, "AF_INET6") == 0 ? AF_INET6 : 0;
}

/* It goes through getifaddrs(), which names an IPv4 address by its label. */
static bool is_taken(const struct host *host, const struct host_address *address,
		     const struct device_list *list)
{
	const struct host_link *link = host_find_link(host, address->ifindex);
	const int32_t family = address->address.family;

	return link && link->up && link->carrier &&
	       (!wanted_family() || wanted_family() == family) &&
	       (family == AF_INET || !ip_is_loopback(&address->address)) &&
	       device_list_selects(list, address->label[0] ? address->label : link->name, -1);
}

void review_socket_interface(struct doctor *doctor)
{
	const char *value = variable_text(VARIABLE);
	const struct device_list list = device_list_read(VARIABLE, LIST_PREFIXES);

	/* It ignores a value of one character. */
	if (!value || !value[1])
		return;
	ARRAY_FOR_EACH(address, doctor->host->addresses)
		if (is_taken(doctor->host, address, &list))
			return;

	struct review review = review_start(doctor, CONSUMER_NCCL);

	review_fault(
		&review,
		"That selects no netdev that is up and has an address%s, so nccl cannot start.",
		wanted_family() ? " of " FAMILY : "");

	struct finding *finding =
		review_report(&review, "env-socket-ifname", SEVERITY_ERROR, VARIABLE);

	buffer_add_text(&finding->fix,
			"Name a netdev through which the nodes reach each other, and "
			"not an RDMA device; or let nccl choose.");
	review_unset(doctor, finding, VARIABLE);
	review_end(&review);
}
