/* SPDX-License-Identifier: BSD-2-Clause */
/* Follows an answer from its address down to its port, and describes each step for explain. */
#include "diag/trace.h"

#include <stdio.h>
#include <stdlib.h>

#include "diag/fix.h"
#include "map/stack.h"
#include "util/text.h"

/* A damaged recording can make the parents of netdevs form a loop. */
#define MAX_PARENTS 16

struct buffer *trace_add(struct trace *trace, const char *kind, const char *name, bool ok)
{
	struct trace_step *step = ARRAY_ADD(trace->steps);

	if (!step) {
		trace->failed = true;
		step = &trace->spare;
	}
	step->kind = kind;
	step->ok = ok;
	TEXT_COPY(step->name, name);
	return &step->text;
}

void trace_add_excluded(struct trace *trace)
{
	buffer_add_text(trace_add(trace, "configuration", "", false),
			"exclude-devices or exclude-netdevs leaves it out");
}

bool trace_failed(const struct trace *trace)
{
	ARRAY_FOR_EACH(step, trace->steps)
		if (step->text.failed)
			return true;
	return trace->failed || trace->commands.failed;
}

void trace_free(struct trace *trace)
{
	ARRAY_FOR_EACH(step, trace->steps)
		buffer_free(&step->text);
	free(trace->steps.items);
	buffer_free(&trace->spare.text);
	buffer_free(&trace->commands);
	*trace = (struct trace){ 0 };
}

static void add_address(struct trace *trace, const struct rdmamap_answer *answer)
{
	static const char *const faults[REASONS] = {
		[REASON_TENTATIVE] = ", and is still tentative",
		[REASON_DUPLICATE] = ", and another host has it too",
		[REASON_LOOPBACK] = ", for loopback",
	};
	const char *fault = faults[answer_reason(answer)];

	buffer_printf(trace_add(trace, "address", answer->address, !fault), "%s/%d is on %s%s%s",
		      answer->address, answer->prefix_len, answer->netdev,
		      answer->ambiguous ? " and on another netdev" : "", fault ? fault : "");
	if (answer->label[0] && strcmp(answer->label, answer->netdev) != 0)
		buffer_printf(trace_add(trace, "alias", answer->label, true),
			      "%s is a label of that address, not a netdev", answer->label);
}

static const char *step_kind(const struct host_link *link)
{
	if (host_link_is(link, "vlan"))
		return "vlan";
	return host_link_is(link, "bond") ? "bond" : "netdev";
}

static void add_link(struct trace *trace, const struct host *host, const struct host_link *link)
{
	struct buffer *text =
		trace_add(trace, step_kind(link), link->name, link->up && link->carrier);
	const struct host_link *parent = stack_parent(host, link);

	buffer_add_text(text, link->name);
	if (link->vlan_id >= 0)
		buffer_printf(text, " (VLAN %d", link->vlan_id);
	else if (*host_bond_mode_name(link))
		buffer_printf(text, " (%s bond", host_bond_mode_name(link));
	else if (link->kind[0])
		buffer_printf(text, " (%s", link->kind);
	if (link->vlan_id >= 0 || *host_bond_mode_name(link) || link->kind[0])
		buffer_printf(text, "%s%s)", parent ? " on " : "", parent ? parent->name : "");
	if (link->up)
		buffer_add_text(text, link->carrier ? " is up" : " has no carrier");
	else
		buffer_add_text(text, " is set down");
}

static void add_membership(struct trace *trace, const struct host *host,
			   const struct host_link *master, const struct host_link *member)
{
	const struct host_link *active = host_find_link(host, master->bond_active);
	const bool backup = member->member_backup || (active && active != member);
	const char *role = active ? "the active" : "a";
	struct buffer *text =
		trace_add(trace, "member", member->name, !backup && !member->member_failed);

	if (member->member_failed)
		role = "a failed";
	else if (backup)
		role = "a backup";
	buffer_printf(text, "%s is %s member of %s", member->name, role, master->name);
	if (active && active != member)
		buffer_printf(text, "; the active one is %s", active->name);
}

static void add_path(struct trace *trace, const struct stack *stack, const struct stack_path *path)
{
	const struct host_link *bottom = stack_bottom(stack, path)->link;
	const struct host_link *active = host_find_link(stack->host, bottom->bond_active);

	for (const struct stack_path *below; path; path = below) {
		below = stack_below(stack, path);
		add_link(trace, stack->host, path->link);
		if (below && below->link->master == path->link->ifindex)
			add_membership(trace, stack->host, path->link, below->link);
	}
	/* The port may belong to the bond itself, as with hardware bonding. */
	if (active)
		add_membership(trace, stack->host, bottom, active);
}

/* Returns the lowest netdev in this namespace. */
static const struct host_link *add_parents(struct trace *trace, const struct host *host,
					   const struct host_link *link)
{
	add_link(trace, host, link);
	for (int32_t i = 0; i < MAX_PARENTS && stack_parent(host, link); i++) {
		link = stack_parent(host, link);
		add_link(trace, host, link);
	}
	return link;
}

/* Appends what the card reports about its link. */
static void describe_link(struct buffer *text, const struct host_device *device,
			  const struct host_port *port)
{
	if (port->rate_mbps > 0)
		buffer_printf(text, " at %g Gb/s", port->rate_mbps / 1000.0);
	if (port->phys_state > 0 && port->phys_state != HOST_PHYS_LINK_UP)
		buffer_printf(text, "; physically %s", host_phys_state_name(port->phys_state));
	if (port->transport == RDMAMAP_TRANSPORT_IB && port->sm_lid > 0 &&
	    host_port_is_active(port))
		buffer_printf(text, "; subnet prefix %#jx, manager at LID %d",
			      (uintmax_t)host_port_subnet_prefix(port), port->sm_lid);
	if (device->physfn[0])
		buffer_printf(text, "; a %s of %s",
			      device->function == RDMAMAP_FUNCTION_SF ? "subfunction" : "VF",
			      device->physfn);
}

static void add_port(struct trace *trace, const struct host_device *device,
		     const struct host_port *port, const char *netdev)
{
	char name[sizeof(trace->spare.name)];

	snprintf(name, sizeof(name), "%s:%d", device->name, port->number);

	struct buffer *text = trace_add(trace, "port", name, host_port_is_active(port));

	buffer_printf(text, "%s (%s)", name, rdmamap_transport_name(port->transport));
	if (*netdev)
		buffer_printf(text, ", the port of %s,", netdev);
	buffer_printf(text, " is %s%s", port->state == RDMAMAP_PORT_INIT ? "in state " : "",
		      rdmamap_port_state_name(port->state));
	describe_link(text, device, port);
}

static void add_missing_gid(struct trace *trace, const struct rdmamap_answer *answer,
			    const struct host_port *port)
{
	struct buffer *text = trace_add(trace, "gid", "", false);

	if (answer_reason(answer) == REASON_GID_AMBIGUOUS) {
		buffer_printf(text, "two entries hold %s for a netdev named %s", answer->address,
			      answer->netdev);
		return;
	}
	buffer_printf(text, "no entry holds %s for %s", answer->address, answer->netdev);
	if (port && port->gid_table_size > 0)
		buffer_printf(text, "; %zu of %d are in use", port->gids.count,
			      port->gid_table_size);
}

static void add_gid(struct trace *trace, const struct rdmamap_answer *answer,
		    const struct match *match)
{
	if (host_port_lacks_roce(match->port)) {
		buffer_add_text(trace_add(trace, "gid", "", false),
				"the port has no GID table, so RoCE is off");
		return;
	}
	if (answer->gid_index < 0) {
		if (match->address)
			add_missing_gid(trace, answer, match->port);
		return;
	}

	struct buffer *text = trace_add(trace, "gid", answer->gid, true);

	buffer_printf(text, "entry %d holds %s", answer->gid_index, answer->gid);
	if (answer->transport == RDMAMAP_TRANSPORT_ROCE)
		buffer_printf(text, " as %s, for %s", rdmamap_gid_type_name(answer->gid_type),
			      answer->netdev);
	else if (answer->transport == RDMAMAP_TRANSPORT_IB && match->path)
		buffer_printf(text, ", as does the hardware address of %s", answer->lower_netdev);
}

/* rdma_cm uses the GID type that configfs names, whatever the type of this answer is. */
static void add_cm_choice(struct trace *trace, const struct rdmamap_answer *answer,
			  const struct host_port *port)
{
	ARRAY_FOR_EACH(entry, port->gids)
		if (entry->type == port->cm_gid_type &&
		    strcmp(entry->netdev, answer->netdev) == 0 &&
		    memcmp(entry->gid, answer->gid_bytes, GID_BYTES) == 0) {
			buffer_printf(trace_add(trace, "rdma_cm",
						rdmamap_gid_type_name(entry->type), true),
				      "rdma_cm takes entry %d, since its default_roce_mode is %s",
				      entry->index, rdmamap_gid_type_name(entry->type));
			return;
		}
}

static void add_path_mtu(struct trace *trace, const struct rdmamap_answer *answer)
{
	if (answer->path_mtu > 0 && answer->path_mtu < answer->rdma_mtu)
		buffer_printf(trace_add(trace, "mtu", answer->netdev, true),
			      "%s passes RDMA packets of %d bytes, and not the port's %d",
			      answer->netdev, answer->path_mtu, answer->rdma_mtu);
}

static void add_partition(struct trace *trace, const struct rdmamap_answer *answer)
{
	char name[16];

	snprintf(name, sizeof(name), "0x%04x", (unsigned int)answer->pkey);

	struct buffer *text = trace_add(trace, "pkey", name, answer->pkey_index >= 0);

	if (answer->pkey_index >= 0)
		buffer_printf(text, "partition %s is entry %d of the P_Key table", name,
			      answer->pkey_index);
	else
		buffer_printf(text, "partition %s is not in the P_Key table", name);
}

static void add_binding(struct trace *trace, const struct rdmamap_answer *answer)
{
	static const char *const faults[REASONS] = {
		[REASON_SHADOWED] = "goes by another netdev, and so does not bind",
		[REASON_IWARP_STACKED] = "does not bind",
		[REASON_BIND_REFUSED] = "does not bind",
		[REASON_STALE_GID] = "looks for an old GID, and so does not bind",
		[REASON_NO_RDMA_CM] = "could not be asked whether it binds",
	};
	const char *fault = faults[answer_reason(answer)];

	buffer_printf(trace_add(trace, "bind", answer->address, !fault),
		      "rdma_cm %s %s to this port", fault ? fault : "binds", answer->address);
}

static void add_exclusion(struct trace *trace, const struct stack *stack, const struct match *match)
{
	const struct stack_path *path = stack_excluded_active(stack, match->link);
	const char *netdev = path ? stack_bottom(stack, path)->link->name : NULL;
	const struct host_link *master =
		match->address ? NULL : match_excluded_master(stack, match);

	if (path)
		buffer_printf(trace_add(trace, "configuration", netdev, false),
			      "the active path, through %s to %s:%d, is excluded by "
			      "exclude-devices or exclude-netdevs",
			      netdev, path->device->name, path->port->number);
	else if (master)
		buffer_printf(trace_add(trace, "configuration", master->name, false),
			      "its master, %s, is excluded by exclude-netdevs", master->name);
}

static void add_mapped(struct trace *trace, const struct stack *stack,
		       const struct rdmamap_answer *answer, const struct match *match)
{
	/* Verbs on InfiniBand work without IPoIB, so a netdev that is down may not matter. */
	const bool bypassed = match->path && match->path->state != RDMAMAP_STATE_ACTIVE &&
			      answer_is_active(answer);

	if (match->path && !bypassed)
		add_path(trace, stack, match->path);
	else if (match->link && !bypassed)
		buffer_printf(trace_add(trace, "namespace", "", true),
			      "what %s is stacked on is in another namespace",
			      add_parents(trace, stack->host, match->link)->name);
	add_port(trace, match->device, match->port, answer->lower_netdev);
	add_gid(trace, answer, match);
	if (match->address)
		add_cm_choice(trace, answer, match->port);
	add_path_mtu(trace, answer);
	if (answer->transport == RDMAMAP_TRANSPORT_IB && answer->pkey >= 0)
		add_partition(trace, answer);
	if (answer_reason(answer) == REASON_SHADOWED || answer_reason(answer) == REASON_STALE_GID ||
	    (answer->transport == RDMAMAP_TRANSPORT_IWARP && match->address &&
	     (!match->path || match->path->depth > 0 || match->address->probe)))
		add_binding(trace, answer);
	if (answer_reason(answer) == REASON_NO_ADDRESS)
		buffer_printf(trace_add(trace, "address", "", false), "%s has no IP address%s",
			      answer->netdev[0] ? answer->netdev : answer->device,
			      answer->netdev[0] ? "" : " and no netdev in this namespace");
}

static void add_no_port(struct trace *trace, const struct stack *stack,
			const struct host_link *lowest)
{
	struct buffer *text = trace_add(trace, "port", "", false);
	size_t named = 0;

	buffer_printf(text, "no RDMA port is below %s; ", lowest->name);
	ARRAY_FOR_EACH(device, stack->host->devices)
		ARRAY_FOR_EACH(port, device->ports) {
			const struct stack_path *path = stack_port_path(stack, port);

			if (path)
				buffer_printf(text, "%s%s%s",
					      named++ ? ", " : "the RDMA netdevs here are ",
					      path->link->name,
					      path->excluded ? " (excluded)" : "");
		}
	ARRAY_FOR_EACH(link, stack->host->links)
		if (stack->host->devices.count && stack_leaves_namespace(stack, link))
			buffer_printf(text, "%s%s is stacked on a netdev of another namespace",
				      named++ ? "; " : "", link->name);
	if (!named)
		buffer_add_text(text, stack->host->devices.count
					      ? "RDMA devices are listed, but none has its netdev "
						"in this namespace"
					      : "this namespace sees no RDMA device");
}

static void add_unmapped(struct trace *trace, const struct stack *stack,
			 const struct rdmamap_answer *answer, const struct host_link *link)
{
	const struct stack_path *path = stack_best_path(stack, link);

	if (answer_reason(answer) == REASON_LOOPBACK)
		return;
	if (path) {
		add_path(trace, stack, path);
		add_port(trace, path->device, path->port, stack_bottom(stack, path)->link->name);
	} else {
		link = add_parents(trace, stack->host, link);
	}
	if (answer_reason(answer) == REASON_NO_RDMA_DEVICE)
		add_no_port(trace, stack, link);
	else if (answer_reason(answer) == REASON_NO_GID ||
		 answer_reason(answer) == REASON_GID_TABLE_FULL)
		add_missing_gid(trace, answer, path ? path->port : NULL);
	else if (answer_reason(answer) == REASON_EXCLUDED)
		trace_add_excluded(trace);
}

void trace_answer(struct trace *trace, const struct stack *stack,
		  const struct rdmamap_answer *answer)
{
	const struct match match = match_of_answer(stack, answer);

	if (match.address)
		add_address(trace, answer);
	if (match.port)
		add_mapped(trace, stack, answer, &match);
	else if (match.link)
		add_unmapped(trace, stack, answer, match.link);
	if (match.path && !answer_is_active(answer))
		add_exclusion(trace, stack, &match);
	fix_answer(&trace->commands, stack, answer);
}
