/* SPDX-License-Identifier: BSD-2-Clause */
#include "ctl/commands/doctor/device_list.h"

#include <stdio.h>
#include <stdlib.h>

struct item {
	char name[2 * RDMAMAP_DEVICE_SIZE];
	long port; /* -1 for any */
};

struct device_list device_list_read(const char *variable, enum list_dialect dialect)
{
	const char *value = getenv(variable);
	struct device_list list = { variable, dialect, value ? value : "", false };

	list.negated = *list.items == '^';
	list.items += list.negated;
	if (dialect == LIST_PREFIXES && *list.items == '=') {
		list.dialect = LIST_EXACT;
		list.items++;
	}
	/* Recent UCX has ranges such as mlx5_[0-3]:1, which are not judged. */
	if (dialect == LIST_UCX && (strcmp(list.items, "all") == 0 || strchr(list.items, '[')))
		list.items = "";
	return list;
}

static bool next_item(const char **at, struct item *item)
{
	*at += strspn(*at, ",");
	if (!**at)
		return false;

	const size_t length = strcspn(*at, ":,");
	const char *port = *at + length;

	snprintf(item->name, sizeof(item->name), "%.*s", (int)length, *at);
	item->port = *port == ':' && !strchr(":,", port[1]) ? strtol(port + 1, NULL, 10) : -1;
	*at += strcspn(*at, ",");
	return true;
}

static bool names_device(enum list_dialect dialect, const struct item *item,
			 const struct host_device *device)
{
	if (dialect == LIST_PREFIXES)
		return strncmp(device->name, item->name, strlen(item->name)) == 0;
	return strcmp(device->name, item->name) == 0 && (dialect != LIST_UCX || item->port >= 0);
}

static bool names_port(enum list_dialect dialect, const struct item *item,
		       const struct host_device *device, const struct host_port *port)
{
	return names_device(dialect, item, device) &&
	       (item->port < 0 || item->port == port->number);
}

static bool any_names(const struct device_list *list, enum list_dialect dialect,
		      const struct doctor_port *port)
{
	struct item item;

	for (const char *at = list->items; next_item(&at, &item);)
		if (names_port(dialect, &item, port->device, port->port))
			return true;
	return false;
}

bool device_list_selects(const struct device_list *list, const struct doctor_port *port)
{
	return !*list->items || any_names(list, list->dialect, port) != list->negated;
}

static bool names_any_port(enum list_dialect dialect, const struct item *item,
			   const struct host *host)
{
	ARRAY_FOR_EACH(device, host->devices)
		ARRAY_FOR_EACH(port, device->ports)
			if (names_port(dialect, item, device, port))
				return true;
	return false;
}

static void check_existence(const struct device_list *list, const struct item *item,
			    const struct doctor *doctor, struct buffer *faults)
{
	if (names_any_port(list->dialect, item, doctor->host))
		return;
	if (list->dialect == LIST_UCX && item->port < 0) {
		if (!host_find_link_by_name(doctor->host, item->name))
			buffer_printf(buffer_next_item(faults, " "),
				      "%s is no netdev, and an RDMA device needs its port number.",
				      item->name);
	} else if (item->port < 0) {
		buffer_printf(buffer_next_item(faults, " "), "There is no RDMA device %s.",
			      item->name);
	} else {
		buffer_printf(buffer_next_item(faults, " "), "There is no RDMA port %s:%ld.",
			      item->name, item->port);
	}
}

/* A whole name that is also the start of another: mlx5_1 and mlx5_10. */
static void check_prefix(const struct device_list *list, const struct item *item,
			 const struct doctor *doctor, struct buffer *faults)
{
	if (!names_any_port(LIST_EXACT, item, doctor->host))
		return;
	ARRAY_FOR_EACH(port, doctor->ports)
		if (names_port(LIST_PREFIXES, item, port->device, port->port) &&
		    !any_names(list, LIST_EXACT, port))
			buffer_printf(buffer_next_item(faults, " "),
				      "Without a leading \"=\", %s also matches %s.", item->name,
				      port->name);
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
	if (port->port->transport == RDMAMAP_TRANSPORT_ROCE && !doctor_is_roce_rail(port))
		return "has no routable GID";
	return NULL;
}

static void check_selected(const struct device_list *list, const struct doctor *doctor,
			   struct buffer *faults)
{
	bool any = false;

	ARRAY_FOR_EACH(port, doctor->ports) {
		if (!device_list_selects(list, port))
			continue;

		/* Consumers skip a port that is down; only one asked for by name is missed. */
		const bool skipped = port->best->port_state != RDMAMAP_PORT_ACTIVE &&
				     (list->negated || !any_names(list, LIST_EXACT, port));
		const char *fault = why_useless(port);

		any |= !skipped;
		if (fault && !skipped)
			buffer_printf(buffer_next_item(faults, " "), "It selects %s, which %s.",
				      port->name, fault);
	}
	if (!any && !faults->length && doctor->ports.count)
		buffer_printf(faults, "It selects no active RDMA port%s.",
			      list->dialect == LIST_UCX ? "; a netdev's name means TCP" : "");
}

void device_list_check(const struct device_list *list, const struct doctor *doctor,
		       struct buffer *faults)
{
	struct item item;

	for (const char *at = list->items; next_item(&at, &item);) {
		if (!list->negated)
			check_existence(list, &item, doctor, faults);
		if (list->dialect == LIST_PREFIXES)
			check_prefix(list, &item, doctor, faults);
	}
	if (*list->items)
		check_selected(list, doctor, faults);
}
