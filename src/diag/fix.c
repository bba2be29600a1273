/* SPDX-License-Identifier: BSD-2-Clause */
/* The functions that snapshot/reasons.def names, which write the commands that fix each reason. */
#include "diag/fix.h"

#include "map/stack.h"
#include "util/text.h"

struct fix_context {
	const struct stack *stack;
	const struct rdmamap_answer *answer;
	struct match match;
};

/*
 * Brings netdevs up from the bottom, since a VLAN needs its parent up. Returns true if one was
 * down.
 */
static bool raise_path(struct buffer *commands, const struct stack *stack,
		       const struct stack_path *path)
{
	if (!path)
		return false;

	const bool below = raise_path(commands, stack, stack_below(stack, path));

	if (!path->link->up)
		buffer_printf(commands, "ip link set dev %s up\n", TEXT_WORD(path->link->name));
	return below || !path->link->up;
}

static void fix_down(struct buffer *commands, const struct fix_context *context)
{
	const struct match *match = &context->match;
	const struct rdmamap_answer *answer = context->answer;
	const bool infiniband = answer->transport == RDMAMAP_TRANSPORT_IB;

	if (!(infiniband && answer->port_state != RDMAMAP_PORT_ACTIVE) &&
	    raise_path(commands, context->stack, match->path))
		return;
	if (!match->path && match->link && !match->link->up)
		buffer_printf(commands, "ip link set dev %s up\n", TEXT_WORD(match->link->name));
	else if (infiniband)
		buffer_printf(commands, "ibstat %s%s %d\n", *answer->device == '-' ? "-- " : "",
			      TEXT_WORD(answer->device), answer->port);
	else if (answer->lower_netdev[0] == '-') /* ethtool would take it for an option */
		buffer_printf(commands, "ip link show dev %s\n", TEXT_WORD(answer->lower_netdev));
	else if (answer->lower_netdev[0])
		buffer_printf(commands, "ethtool %s\n", TEXT_WORD(answer->lower_netdev));
}

/* If the configuration excludes the bond's active member, the bond itself needs no fix. */
static void fix_backup(struct buffer *commands, const struct fix_context *context)
{
	if (context->match.link && stack_excluded_active(context->stack, context->match.link))
		return;
	for (const struct stack_path *path = context->match.path, *below; path; path = below) {
		below = stack_below(context->stack, path);
		if (below && path->link->bond_active &&
		    path->link->bond_active != below->link->ifindex)
			buffer_printf(commands, "ip link set dev %s type bond active_slave %s\n",
				      TEXT_WORD(path->link->name), TEXT_WORD(below->link->name));
	}
}

static bool has_peer(const struct host_address *address)
{
	return address->peer.family && !ip_equal(&address->peer, &address->address);
}

static void change_address(struct buffer *commands, const char *verb,
			   const struct host_address *address, const char *netdev)
{
	const size_t length = strlen(netdev);

	buffer_printf(commands, "ip address %s %s", verb, IP_TEXT(&address->address));
	if (has_peer(address))
		buffer_printf(commands, " peer %s", IP_TEXT(&address->peer));
	buffer_printf(commands, "/%d dev %s", address->prefix_len, TEXT_WORD(netdev));
	if (strncmp(address->label, netdev, length) == 0 && address->label[length] == ':')
		buffer_printf(commands, " label %s", TEXT_WORD(address->label));
	buffer_add(commands, "\n", 1);
}

static void remove_address(struct buffer *commands, const struct fix_context *context)
{
	if (context->match.address)
		change_address(commands, "del", context->match.address, context->answer->netdev);
}

/*
 * The kernel makes the GID of a point-to-point address from the peer's address. So such an address
 * is added again as a plain one, with a route to the peer.
 */
static void add_again(struct buffer *commands, const struct fix_context *context)
{
	const struct host_address *address = context->match.address;
	const char *netdev = context->answer->netdev;

	if (!address)
		return;

	struct host_address plain = *address;
	const struct ip_address far = ip_network(&address->peer, address->prefix_len);

	plain.peer = (struct ip_address){ 0 };
	if (has_peer(address))
		plain.prefix_len = 8 * (int32_t)ip_length(&address->address);
	remove_address(commands, context);
	change_address(commands, "add", &plain, netdev);
	if (has_peer(address))
		buffer_printf(commands, "ip route add %s/%d dev %s src %s\n", IP_TEXT(&far),
			      address->prefix_len, TEXT_WORD(netdev), IP_TEXT(&address->address));
}

static void make_room(struct buffer *commands, const struct fix_context *context)
{
	buffer_add_text(commands, "ip address del UNUSED-ADDRESS/PREFIX dev NETDEV\n");
	add_again(commands, context);
}

static void move_to_port(struct buffer *commands, const struct fix_context *context)
{
	const struct match *match = &context->match;

	if (!match->path || !match->address)
		return;

	const struct host_link *own = stack_bottom(context->stack, match->path)->link;

	remove_address(commands, context);
	if (own->master)
		buffer_printf(commands, "ip link set dev %s nomaster up\n", TEXT_WORD(own->name));
	change_address(commands, "add", match->address, own->name);
}

static void rejoin_master(struct buffer *commands, const struct fix_context *context)
{
	const struct stack_path *path = context->match.path;
	const struct stack_path *member = path ? stack_below(context->stack, path) : NULL;

	if (!member)
		return;
	buffer_printf(commands, "ip link set dev %s nomaster down\n",
		      TEXT_WORD(member->link->name));
	buffer_printf(commands, "ip link set dev %s master %s\n", TEXT_WORD(member->link->name),
		      TEXT_WORD(path->link->name));
}

static void load_rdma_cm(struct buffer *commands, const struct fix_context *context)
{
	(void)context;
	buffer_add_text(commands, "modprobe rdma_ucm\n");
}

/* In switchdev mode the device has a port for each representor, and the parameter does not help. */
static void enable_roce(struct buffer *commands, const struct fix_context *context)
{
	const struct host_device *device = context->match.device;

	if (!device || device->ports.count > 1 || !device->pci[0] ||
	    device->function == RDMAMAP_FUNCTION_SF)
		return;
	buffer_printf(commands,
		      "devlink dev param set pci/%s name enable_roce value true cmode driverinit\n",
		      TEXT_WORD(device->pci));
	buffer_printf(commands, "devlink dev reload pci/%s\n", TEXT_WORD(device->pci));
}

static void rename_netdev(struct buffer *commands, const struct fix_context *context)
{
	buffer_printf(commands, "ip link set dev %s name NEW-NAME\n",
		      TEXT_WORD(context->answer->netdev));
}

void fix_missing_address(struct buffer *commands, const struct host *host,
			 const struct host_link *link)
{
	const struct host_link *master = host_find_link(host, link->master);

	buffer_printf(
		commands, "ip address add ADDRESS/PREFIX dev %s\n",
		TEXT_WORD(master && !host_link_is(master, "vrf") ? master->name : link->name));
}

static void replace_address(struct buffer *commands, const struct fix_context *context)
{
	remove_address(commands, context);
	if (context->match.link)
		fix_missing_address(commands, context->stack->host, context->match.link);
}

static void give_address(struct buffer *commands, const struct fix_context *context)
{
	if (!context->match.link)
		fix_namespace(commands);
	else if (!match_excluded_master(context->stack, &context->match))
		fix_missing_address(commands, context->stack->host, context->match.link);
}

static void remove_rivals(struct buffer *commands, const struct fix_context *context)
{
	const struct host *host = context->stack->host;
	const struct ip_address ours = answer_address(context->answer);

	ARRAY_FOR_EACH(address, host->addresses) {
		const struct host_link *link = host_find_link(host, address->ifindex);

		if (link && link->ifindex != context->answer->ifindex &&
		    ip_equal(&address->address, &ours))
			buffer_printf(commands, "ip address del %s/%d dev %s\n",
				      context->answer->address, address->prefix_len,
				      TEXT_WORD(link->name));
	}
}

static void wait_for_detection(struct buffer *commands, const struct fix_context *context)
{
	buffer_printf(commands, "rdma-mapctl wait %s\n", context->answer->address);
}

void fix_namespace(struct buffer *commands)
{
	buffer_add_text(commands, "ip link add link RDMA-NETDEV name rdma0 netns PID type macvlan "
				  "mode bridge  # on the host\n");
}

static void give_port(struct buffer *commands, const struct fix_context *context)
{
	ARRAY_FOR_EACH(link, context->stack->host->links)
		if (context->stack->host->devices.count &&
		    stack_leaves_namespace(context->stack, link))
			return;
	if (!context->stack->paths.count)
		fix_namespace(commands);
}

void fix_answer(struct buffer *commands, const struct stack *stack,
		const struct rdmamap_answer *answer)
{
	static void (*const fixes[REASONS])(struct buffer *, const struct fix_context *) = {
#define ANSWER_REASON(symbol, name, finding, commands, ...) [symbol] = (commands),
#define REASON(symbol, name)
#include "snapshot/reasons.def"
	};
	const struct fix_context context = { stack, answer, match_of_answer(stack, answer) };

	if (fixes[answer_reason(answer)])
		fixes[answer_reason(answer)](commands, &context);
}
