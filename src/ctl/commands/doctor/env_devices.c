/* SPDX-License-Identifier: BSD-2-Clause */
/* Lists of devices that contradict the map, or select ports that do not go together. */
#include "ctl/commands/doctor/env_review.h"
#include "util/text.h"

static bool names_any_port(const struct list_item *item, enum list_dialect dialect,
			   const struct host *host)
{
	ARRAY_FOR_EACH(device, host->devices)
		ARRAY_FOR_EACH(port, device->ports)
			if (list_item_names(item, dialect, device->name, port->number))
				return true;
	return false;
}

static void check_existence(struct review *review, const struct list_item *item)
{
	const struct host *host = review->doctor->host;

	if (names_any_port(item, review->list.dialect, host))
		return;
	if (item->port[0])
		review_fault(review, "There is no RDMA port %s:%s.", item->name, item->port);
	else if (review->list.dialect != LIST_UCX)
		review_fault(review, "There is no RDMA device %s.", item->name);
	else if (!host_find_link_by_name(host, item->name) && !strchr(item->name, '['))
		review_fault(review, "%s is no netdev, and an RDMA device needs its port number.",
			     item->name);
}

static bool is_named(const struct review *review, const struct doctor_port *port)
{
	return device_list_names(&review->list, port->device->name, port->port->number);
}

/* A whole name that is also the start of another: mlx5_1 and mlx5_10. */
static void check_prefix(struct review *review, const struct list_item *item)
{
	if (!names_any_port(item, LIST_EXACT, review->doctor->host))
		return;
	ARRAY_FOR_EACH(port, review->doctor->ports)
		if (list_item_names(item, LIST_PREFIXES, port->device->name, port->port->number) &&
		    !is_named(review, port))
			review_fault(review, "Without a leading \"=\", %s also matches %s.",
				     item->name, port->name);
}

/* With none, the fault is the host's and not the list's. */
static bool has_usable_port(const struct doctor *doctor)
{
	ARRAY_FOR_EACH(port, doctor->ports)
		if (answer_is_active(port->best) && !port->device->open_error[0])
			return true;
	return false;
}

/* Returns NULL if a job can use the port. */
static const char *why_useless(const struct doctor_port *port)
{
	if (port->best->state == RDMAMAP_STATE_DOWN)
		return "is down";
	if (!port->is_ours)
		return "has no netdev in this namespace";
	if (port->best->state == RDMAMAP_STATE_STANDBY)
		return "is under a bond's backup member";
	if (port->device->open_error[0])
		return "this process cannot open";
	if (port->port->transport == RDMAMAP_TRANSPORT_ROCE && !doctor_is_roce_rail(port))
		return "has no routable GID";
	return NULL;
}

/* Consumers pass over a port that is down or closed; only one asked for by name is missed. */
static bool is_passed_over(const struct review *review, const struct doctor_port *port)
{
	return (port->best->port_state != RDMAMAP_PORT_ACTIVE || port->device->open_error[0]) &&
	       (review->list.negated || !is_named(review, port));
}

static void check_selected(struct review *review)
{
	bool any = false;

	ARRAY_FOR_EACH(port, review->doctor->ports) {
		if (!review_selects(review, port) || is_passed_over(review, port))
			continue;
		any = true;
		if (why_useless(port))
			review_fault(review, "It selects %s, which %s.", port->name,
				     why_useless(port));
	}
	if (!any && !review->fault_count)
		review_fault(review, "It selects no active RDMA port%s.",
			     review->list.dialect == LIST_UCX ? "; a netdev's name means TCP" : "");
}

/* NVSHMEM skips a device whose name lacks this text, although its list names it. */
static void check_nvshmem_prefix(struct review *review)
{
	const char *given = getenv("NVSHMEM_HCA_PREFIX");
	const char *prefix = given ? given : "mlx5";

	ARRAY_FOR_EACH(port, review->doctor->ports)
		if (*prefix != '^' && review_selects(review, port) &&
		    !strstr(port->best->device, prefix))
			review_fault(review,
				     "%s is skipped, since NVSHMEM_HCA_PREFIX asks for \"%s\".",
				     port->name, prefix);
}

static void check_list(struct review *review)
{
	const struct device_list *list = &review->list;
	struct list_item item;

	if (!*list->items)
		return;
	for (const char *at = list->items; device_list_next(list, &at, &item);) {
		if (!list->negated)
			check_existence(review, &item);
		if (list->dialect == LIST_PREFIXES)
			check_prefix(review, &item);
	}
	if (has_usable_port(review->doctor))
		check_selected(review);
	if (review->consumer->id == CONSUMER_NVSHMEM)
		check_nvshmem_prefix(review);
	review_report_error(review, "env-device", list->variable);
}

/* These return whether they found a fault, which then is the cause of any in the list. */
static bool check_interfaces(struct review *review)
{
	const char *list = variable_text("FI_VERBS_IFACE");

	for (char name[64]; text_list_next(&list, name, sizeof(name));) {
		bool found = false;

		ARRAY_FOR_EACH(port, review->doctor->ports)
			found |= review_has_interface(review->doctor, port, name);
		if (!found)
			review_fault(review, "%s has no active address on an RDMA port.", name);
	}

	const bool faulty = review->fault_count;

	review_report_error(review, "env-device", "FI_VERBS_IFACE");
	return faulty;
}

static bool check_port_number(struct review *review)
{
	const int32_t number = variable_number("MC_IB_PORT");
	bool listed = false;

	ARRAY_FOR_EACH(port, review->doctor->ports) {
		if (!device_list_selects(&review->list, port->device->name, -1))
			continue;
		if (port->port->number == number)
			return false;
		listed = true;
	}
	if (!listed || number <= 0)
		return false;
	review_fault(review, "No device that mooncake takes has a port %d.", number);
	review_report_error(review, "env-device", "MC_IB_PORT");
	return true;
}

static void check_efa_list(struct doctor *doctor)
{
	struct review review = review_start(doctor, CONSUMER_LIBFABRIC);

	review.list = device_list_read("FI_EFA_IFACE", LIST_DEVICES);
	if (strcmp(review.list.items, "all") != 0)
		check_list(&review);
	review_end(&review);
}

void review_devices(struct review *review)
{
	if (review->consumer->id == CONSUMER_LIBFABRIC) {
		check_efa_list(review->doctor);
		if (check_interfaces(review))
			return;
	}
	if (review->consumer->id != CONSUMER_MOONCAKE || !check_port_number(review))
		check_list(review);
}

static const struct doctor_port *find_used(const struct review *review, enum port_kind kind)
{
	ARRAY_FOR_EACH(port, review->doctor->ports)
		if (review_kind_of(port) == kind && review_uses(review, port) && !why_useless(port))
			return port;
	return NULL;
}

/* With no list it may not be run here, or have one in a file: that is a note, and for NCCL alone.
 */
void review_fabrics(struct review *review)
{
	const struct doctor_port *infiniband = find_used(review, PORT_IB);
	const struct doctor_port *roce = find_used(review, PORT_ROCE);
	const bool listed = *review->list.items;

	if (review->consumer->mixes || !infiniband || !roce ||
	    (!listed && review->consumer->id != CONSUMER_NCCL))
		return;
	review_fault(
		review,
		"So %s takes both InfiniBand (%s) and RoCE (%s), and cannot connect the one to "
		"the other.",
		review->consumer->name, infiniband->name, roce->name);
	review_suggest_exec(review,
			    review_report(review, "env-mixed-fabrics",
					  listed ? SEVERITY_ERROR : SEVERITY_NOTE,
					  review->list.variable),
			    review->list.variable);
}
