/* SPDX-License-Identifier: BSD-2-Clause */
/* rdma-mapctl compat: prints what the scripts show_gids and ibdev2netdev print, byte for byte. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "ctl/common/command.h"
#include "map/stack.h"
#include "scan/vpd.h"
#include "util/text.h"

/* The scripts walk sysfs in the order of its names, where 10 comes before 2. */
struct row {
	const struct host_device *device;
	const struct host_port *port;
	const struct host_gid *gid; /* NULL in a row for a port */
};

typedef ARRAY(struct row) row_list;

static int compare_as_text(int32_t a, int32_t b)
{
	char left[16];
	char right[16];

	snprintf(left, sizeof(left), "%d", a);
	snprintf(right, sizeof(right), "%d", b);
	return strcmp(left, right);
}

static int compare_rows(const void *left, const void *right)
{
	const struct row *a = left;
	const struct row *b = right;

	if (a->device != b->device)
		return strcmp(a->device->name, b->device->name);
	if (a->port != b->port || !a->gid || !b->gid)
		return compare_as_text(a->port->number, b->port->number);
	return compare_as_text(a->gid->index, b->gid->index);
}

static bool is_listed(const struct host_gid *entry)
{
	static const uint8_t zero[GID_BYTES];
	static const uint8_t bare_prefix[GID_BYTES] = { 0xfe, 0x80 };

	return memcmp(entry->gid, zero, GID_BYTES) != 0 &&
	       memcmp(entry->gid, bare_prefix, GID_BYTES) != 0;
}

static row_list list_rows(const struct source *source, const char *only, bool entries,
			  struct buffer *out)
{
	row_list rows = { 0 };

	ARRAY_FOR_EACH(device, source->host.devices) {
		ARRAY_FOR_EACH(port, device->ports) {
			if (only && !list_has_port(only, &source->map, device->name, port->number))
				continue;
			if (!entries)
				out->failed |= ARRAY_APPEND(rows, { device, port, NULL });
			ARRAY_FOR_EACH(gid, port->gids)
				if (entries && is_listed(gid))
					out->failed |= ARRAY_APPEND(rows, { device, port, gid });
		}
	}
	array_sort(rows.items, rows.count, sizeof(*rows.items), compare_rows);
	return rows;
}

/* Only control characters are escaped, since they would break a row or act on a terminal. */
#define NAME(text) text_escape((char[512]){ 0 }, 512, text, TEXT_CONTROL)

static void write_gid(struct buffer *out, const struct row *row)
{
	const uint8_t *gid = row->gid->gid;

	buffer_printf(out, "%s\t%d\t%d\t", NAME(row->device->name), row->port->number,
		      row->gid->index);
	for (size_t i = 0; i < GID_BYTES; i += 2)
		buffer_printf(out, "%s%02x%02x", i ? ":" : "", gid[i], gid[i + 1]);
	if (!gid[0] && !gid[1])
		buffer_printf(out, "\t%u.%u.%u.%u  \t", gid[12], gid[13], gid[14], gid[15]);
	else
		buffer_add_text(out, "\t\t\t");
	buffer_printf(out, "%s\t%s\n", row->gid->type == RDMAMAP_GID_ROCE_V2 ? "v2" : "v1",
		      NAME(row->gid->netdev));
}

static void show_gids(struct buffer *out, const struct source *source, const char *only)
{
	const row_list rows = list_rows(source, only, true, out);

	buffer_add_text(out, "DEV\tPORT\tINDEX\tGID\t\t\t\t\tIPv4  \t\tVER\tDEV\n"
			     "---\t----\t-----\t---\t\t\t\t\t------------  \t---\t---\n");
	ARRAY_FOR_EACH(row, rows)
		write_gid(out, row);
	buffer_printf(out, "n_gids_found=%zu\n", rows.count);
	free(rows.items);
}

struct netdev {
	const char *name; /* NULL if the port has none */
	bool up;
};

/* GID 0 can name a netdev of another namespace. The port's state then stands for its carrier. */
static struct netdev netdev_of(const struct stack *stack, const struct host_port *port)
{
	const struct host_gid *first = ARRAY_FIRST(port->gids);
	const struct stack_path *path = stack_port_path(stack, port);
	const struct host_link *link = path ? path->link : NULL;

	if (port->transport != RDMAMAP_TRANSPORT_IB && first && first->index == 0 &&
	    first->netdev[0]) {
		link = host_find_link_of_gid(stack->host, first);
		link = link ? link : host_find_link_by_name(stack->host, first->netdev);
		if (!link || !stack_find_path(stack, link, port))
			return (struct netdev){ first->netdev, port->state == RDMAMAP_PORT_ACTIVE };
	}
	return (struct netdev){ link ? link->name : NULL, link && link->up && link->carrier };
}

static const char *or_missing(const char *text)
{
	return *text ? text : "NA";
}

static void write_card(struct buffer *out, const struct row *row)
{
	const struct host_device *device = row->device;
	char id[16] = "NA";
	char state[16];

	if (device->pci_device_id >= 0)
		snprintf(id, sizeof(id), "%d", device->pci_device_id);
	TEXT_COPY(state, rdmamap_port_state_name(row->port->state));
	for (char *at = state; *at; at++)
		*at = *at == '-' ? '_' : (char)toupper((unsigned char)*at);
	buffer_printf(out, "%s %s (MT%s - %-11s) %-15s fw %s port %d (%-6s)",
		      NAME(or_missing(device->pci)), NAME(device->name), id,
		      NAME(or_missing(device->part_number)), NAME(or_missing(device->description)),
		      NAME(or_missing(device->firmware)), row->port->number, state);
}

/* Like the script, this lists excluded devices too. */
static void ibdev2netdev(struct buffer *out, const struct source *source, bool verbose)
{
	const row_list rows = list_rows(source, NULL, false, out);
	struct stack stack;

	out->failed |= stack_of_map(&stack, &source->host, &source->map) != 0;
	for (size_t i = 0; !out->failed && i < rows.count; i++) {
		const struct row *row = &rows.items[i];
		const struct netdev netdev = netdev_of(&stack, row->port);

		if (!netdev.name)
			continue;
		if (verbose)
			write_card(out, row);
		else
			buffer_printf(out, "%s port %d", NAME(row->device->name),
				      row->port->number);
		buffer_printf(out, " ==> %s (%s)\n", NAME(netdev.name), netdev.up ? "Up" : "Down");
	}
	stack_free(&stack);
	free(rows.items);
}

static int run(struct invocation *invocation)
{
	const char *script = invocation->arguments.items[0];
	const char *device =
		invocation->arguments.count > 1 ? invocation->arguments.items[1] : NULL;
	const bool verbose =
		option_value(invocation, "-v") || option_value(invocation, "--verbose");
	const bool gids = strcmp(script, "show_gids") == 0;
	struct buffer out = { 0 };

	if (!gids && strcmp(script, "ibdev2netdev") != 0)
		return command_refuse_word(script, " ibdev2netdev show_gids", "script", NULL);
	if (gids ? verbose : device != NULL)
		return fail(STATUS_BAD_INPUT, "usage: rdma-mapctl compat %s",
			    invocation->command->arguments);
	invocation->source.tables_only = true;

	const int status = source_load(&invocation->source, SOURCE_HOST);

	if (status)
		return status;
	if (verbose && invocation->source.is_here)
		scan_vpd(&invocation->source.host);
	if (gids)
		show_gids(&out, &invocation->source, device);
	else
		ibdev2netdev(&out, &invocation->source, verbose);
	return print_buffer(&out, STATUS_OK);
}

static const struct command_option options[] = {
	OPTION("-v", NULL, "with ibdev2netdev: add the card, its firmware and the port's state"),
	OPTION("--verbose", NULL, NULL),
	{ 0 },
};

const struct command command_compat = {
	.name = "compat",
	.arguments = "ibdev2netdev [-v] | show_gids [DEVICE]",
	.summary = "Print what ibdev2netdev or show_gids would, for every vendor.",
	.options = options,
	.first.words = " ibdev2netdev show_gids",
	.others.fields = "device",
	.run = run,
	.min_arguments = 1,
	.max_arguments = 2,
};
