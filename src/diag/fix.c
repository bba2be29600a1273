/* SPDX-License-Identifier: BSD-2-Clause */
#include "diag/fix.h"

#include "map/match.h"
#include "snapshot/why.h"
#include "util/text.h"

struct patient {
	const struct stack *stack;
	const struct rdmamap_answer *answer;
	struct match match;
};

/* From the bottom up, as a VLAN cannot come up before its parent. Returns whether one was down. */
static bool raise_way(struct buffer *commands, const struct stack *stack,
		      const struct stack_way *way)
{
	if (!way)
		return false;

	const bool below = raise_way(commands, stack, stack_below(stack, way));

	if (!way->link->up)
		buffer_printf(commands, "ip link set dev %s up\n", TEXT_WORD(way->link->name));
	return below || !way->link->up;
}

static void mend_down(struct buffer *commands, const struct patient *patient)
{
	const struct match *match = &patient->match;
	const struct rdmamap_answer *answer = patient->answer;
	const bool infiniband = answer->transport == RDMAMAP_TRANSPORT_IB;

	if (!(infiniband && answer->port_state != RDMAMAP_PORT_ACTIVE) &&
	    raise_way(commands, patient->stack, match->way))
		return;
	if (!match->way && match->link && !match->link->up)
		buffer_printf(commands, "ip link set dev %s up\n", TEXT_WORD(match->link->name));
	else if (infiniband)
		buffer_printf(commands, "ibstat %s %d\n", TEXT_WORD(answer->device), answer->port);
	else if (answer->lower_netdev[0])
		buffer_printf(commands, "ethtool %s\n", TEXT_WORD(answer->lower_netdev));
}

static void mend_backup(struct buffer *commands, const struct patient *patient)
{
	for (const struct stack_way *way = patient->match.way, *below; way; way = below) {
		below = stack_below(patient->stack, way);
		if (below && way->link->bond_active &&
		    way->link->bond_active != below->link->ifindex)
			buffer_printf(commands, "ip link set dev %s type bond active_slave %s\n",
				      TEXT_WORD(way->link->name), TEXT_WORD(below->link->name));
	}
}

static void change_address(struct buffer *commands, const char *verb,
			   const struct host_address *address, const char *netdev)
{
	const size_t length = strlen(netdev);

	buffer_printf(commands, "ip address %s %s", verb, IP_TEXT(&address->address));
	if (address->peer.family && !ip_equal(&address->peer, &address->address))
		buffer_printf(commands, " peer %s", IP_TEXT(&address->peer));
	buffer_printf(commands, "/%d dev %s", address->prefix_len, TEXT_WORD(netdev));
	if (strncmp(address->label, netdev, length) == 0 && address->label[length] == ':')
		buffer_printf(commands, " label %s", TEXT_WORD(address->label));
	buffer_add(commands, "\n", 1);
}

static void remove_address(struct buffer *commands, const struct patient *patient)
{
	if (patient->match.address)
		change_address(commands, "del", patient->match.address, patient->answer->netdev);
}

static void add_again(struct buffer *commands, const struct patient *patient)
{
	remove_address(commands, patient);
	if (patient->match.address)
		change_address(commands, "add", patient->match.address, patient->answer->netdev);
}

static void make_room(struct buffer *commands, const struct patient *patient)
{
	buffer_add_text(commands, "ip address del UNUSED-ADDRESS/PREFIX dev NETDEV\n");
	add_again(commands, patient);
}

static void move_to_port(struct buffer *commands, const struct patient *patient)
{
	const struct match *match = &patient->match;

	if (!match->way || !match->address)
		return;

	const struct host_link *own = stack_bottom(patient->stack, match->way)->link;

	remove_address(commands, patient);
	if (own->master)
		buffer_printf(commands, "ip link set dev %s nomaster up\n", TEXT_WORD(own->name));
	change_address(commands, "add", match->address, own->name);
}

static void load_rdma_cm(struct buffer *commands, const struct patient *patient)
{
	(void)patient;
	buffer_add_text(commands, "modprobe rdma_ucm\n");
}

static void rename_netdev(struct buffer *commands, const struct patient *patient)
{
	buffer_printf(commands, "ip link set dev %s name NEW-NAME\n",
		      TEXT_WORD(patient->answer->netdev));
}

static void give_address(struct buffer *commands, const struct patient *patient)
{
	const struct host_link *link = patient->match.link;
	const struct host_link *master =
		link ? host_find_link(patient->stack->host, link->master) : NULL;

	if (master && !host_link_is(master, "vrf"))
		link = master;
	if (link)
		buffer_printf(commands, "ip address add ADDRESS/PREFIX dev %s\n",
			      TEXT_WORD(link->name));
	else
		mend_namespace(commands);
}

static void remove_rivals(struct buffer *commands, const struct patient *patient)
{
	const struct host *host = patient->stack->host;
	const struct ip_address ours = answer_address(patient->answer);

	ARRAY_FOR_EACH(address, host->addresses) {
		const struct host_link *link = host_find_link(host, address->ifindex);

		if (link && link->ifindex != patient->answer->ifindex &&
		    ip_equal(&address->address, &ours))
			buffer_printf(commands, "ip address del %s/%d dev %s\n",
				      patient->answer->address, address->prefix_len,
				      TEXT_WORD(link->name));
	}
}

static void wait_for_detection(struct buffer *commands, const struct patient *patient)
{
	buffer_printf(commands, "rdma-mapctl wait %s\n", patient->answer->address);
}

void mend_namespace(struct buffer *commands)
{
	buffer_add_text(commands, "ip link add link RDMA-NETDEV name rdma0 netns PID type macvlan "
				  "mode bridge  # on the host\n");
}

static void give_port(struct buffer *commands, const struct patient *patient)
{
	ARRAY_FOR_EACH(link, patient->stack->host->links)
		if (patient->stack->host->devices.count &&
		    stack_leaves_namespace(patient->stack, link))
			return;
	if (!patient->stack->ways.count)
		mend_namespace(commands);
}

void mend_answer(struct buffer *commands, const struct stack *stack,
		 const struct rdmamap_answer *answer)
{
	static const struct {
		const char *reason;
		void (*mend)(struct buffer *commands, const struct patient *patient);
	} cures[] = {
		{ REASON_BACKUP, mend_backup },		 { REASON_PORT_DOWN, mend_down },
		{ REASON_NETDEV_DOWN, mend_down },	 { REASON_NO_CARRIER, mend_down },
		{ REASON_IWARP_STACKED, move_to_port },	 { REASON_NO_RDMA_CM, load_rdma_cm },
		{ REASON_GID_AMBIGUOUS, rename_netdev }, { REASON_NO_ADDRESS, give_address },
		{ REASON_NO_RDMA_DEVICE, give_port },	 { REASON_NO_GID, add_again },
		{ REASON_GID_TABLE_FULL, make_room },	 { REASON_TENTATIVE, wait_for_detection },
		{ REASON_DUPLICATE, remove_address },	 { REASON_SHADOWED, remove_rivals },
	};
	const struct patient patient = { stack, answer, match_of_answer(stack, answer) };

	for (size_t i = 0; i < ARRAY_SIZE(cures); i++)
		if (strcmp(cures[i].reason, answer->reason) == 0)
			cures[i].mend(commands, &patient);
}
