/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds the program that holds a port number on which rdma-listend cannot listen. */
#include "listend/holders.h"

#include <infiniband/verbs.h>
#include <sys/param.h>
#include <unistd.h>

#include "kernel/tcp.h"
#include "util/buffer.h"
#include "util/clock.h"
#include "util/text.h"

#define MAX_NAMED 3
/* Requests wait while we ask the kernel, so we spend at most a hundredth of our time on that. */
#define PAUSE_FACTOR 100

enum doubt {
	DOUBT_NONE,
	DOUBT_NAMESPACE,  /* the id may be in another namespace, which has its own ports */
	DOUBT_NO_PROCESS, /* a TCP socket with no known process; siw may have made it for an id */
	DOUBT_CONNECTION, /* an accepted connection shows the port number, but does not hold it */
};

/* rdma_cm reports a taken port as EADDRNOTAVAIL if either listen is on the wildcard address. */
static bool may_be_taken(const struct listen_set *set, int status)
{
	return status == -EADDRINUSE || (status == -EADDRNOTAVAIL && !set->tcp);
}

static bool is_iwarp(const struct nldev_device *device)
{
	return device->node_type == IBV_NODE_RNIC;
}

static bool shares_ports(const void *context, const struct nldev_device *device)
{
	const struct listen_set *set = context;

	return !set->tcp || is_iwarp(device);
}

static int32_t doubt_of_id(const struct resource *id)
{
	if (id->state != CM_LISTEN && id->state != CM_ADDR_BOUND)
		return DOUBT_CONNECTION;
	return id->owner.process.netns == PROCESS_NETNS_OURS ? DOUBT_NONE : DOUBT_NAMESPACE;
}

static int add_ids(holder_list *list, const resource_list *ids, const struct listen_set *set)
{
	ARRAY_FOR_EACH(id, *ids) {
		const struct process *process = &id->owner.process;
		struct holder holder = { .owner = id->owner,
					 .where = { id->local.address, id->local.scope },
					 .doubt = doubt_of_id(id) };

		if (id->local.port != set->port || !id->in_tcp_space ||
		    process->netns == PROCESS_NETNS_OTHER ||
		    (process->pid == getpid() && !set->tcp))
			continue;
		if (resource_end_is_wildcard(&id->local))
			holder.where =
				(struct plan_target){ .address.family = id->local.address.family };
		if (ARRAY_APPEND(*list, holder))
			return -ENOMEM;
	}
	return 0;
}

static void add_sockets(holder_list *list, uint16_t port)
{
	tcp_listener_list listeners = { 0 };

	tcp_list_listeners(port, &listeners);
	ARRAY_FOR_EACH(listener, listeners) {
		const struct holder holder = { .where.address = listener->address,
					       .uid = listener->uid,
					       .inode = listener->inode };

		if (ARRAY_APPEND(*list, holder))
			break;
	}
	free(listeners.items);
}

/*
 * A listen on :: may cover IPv4 too. To rdma_cm, so may an id on any IPv6 address, and such an id
 * then keeps a listen on 0.0.0.0 from getting the port.
 */
static bool is_in_the_way(const struct holder *holder, const struct listen_set *set,
			  const struct kernel_listen *listen)
{
	const struct plan_target *wanted = &listen->item.target;

	if (planner_holds_back(listen) || plan_overlaps(&holder->where, wanted))
		return true;
	return holder->where.address.family == AF_INET6 &&
	       (plan_is_wildcard(&holder->where) ||
		(plan_is_wildcard(wanted) && !holder->inode && !set->tcp));
}

/*
 * siw has a TCP socket for each of our own listens. Those are skipped, since finding a socket's
 * process is slow.
 */
static bool is_our_listen(const struct holder *socket, const struct listen_set *set)
{
	ARRAY_FOR_EACH(listen, set->listens)
		if (!listen->status &&
		    ip_equal(&listen->item.target.address, &socket->where.address))
			return true;
	return false;
}

static void find_processes(holder_list *list, const struct listen_set *set)
{
	size_t kept = 0;

	ARRAY_FOR_EACH(holder, *list) {
		if (holder->inode && is_our_listen(holder, set))
			continue;
		if (holder->inode) {
			holder->owner.process = process_of_socket(holder->inode);
			holder->doubt = holder->owner.process.pid ? DOUBT_NONE : DOUBT_NO_PROCESS;
		}
		list->items[kept++] = *holder;
	}
	list->count = kept;
}

static bool is_held_back(const struct listen_set *set)
{
	return set->listens.count && planner_holds_back(set->listens.items);
}

void holders_update(struct holders *holders, const struct listen_set *set, int status)
{
	const struct resource_request request = { .accepts = shares_ports, .context = set };
	const int64_t start = clock_now();
	resource_devices devices = { 0 };
	bool meets_tcp = set->tcp || is_held_back(set);

	if (!may_be_taken(set, status) || start < holders->next_read)
		return;
	holders->list.count = 0;
	resources_read(&devices, &request, &(struct error){ "" });
	ARRAY_FOR_EACH(device, devices) {
		meets_tcp |= is_iwarp(&device->device);
		add_ids(&holders->list, &device->ids, set);
	}
	resources_free(&devices);
	if (meets_tcp)
		add_sockets(&holders->list, set->port);
	find_processes(&holders->list, set);

	const int64_t end = clock_now();

	holders->next_read = end + MAX(SECOND, PAUSE_FACTOR * (end - start));
}

void holders_free(struct holders *holders)
{
	free(holders->list.items);
}

static bool is_named(const struct holder *const *named, size_t count, const struct holder *holder)
{
	for (size_t i = 0; i < count; i++)
		if (resource_owner_compare(&named[i]->owner, &holder->owner) == 0)
			return true;
	return false;
}

/*
 * A holder in the other address family may be limited to that family, so one in the listen's own
 * family is the likelier cause.
 */
static int compare_doubt(const struct holder *a, const struct holder *b,
			 const struct kernel_listen *listen)
{
	const int order = COMPARE(plan_overlaps(&b->where, &listen->item.target),
				  plan_overlaps(&a->where, &listen->item.target));

	return order ? order : COMPARE(a->doubt, b->doubt);
}

/* Picks the likeliest holders, and returns how many it picked. */
static size_t choose(const struct holder *named[MAX_NAMED], const struct holders *holders,
		     const struct listen_set *set, const struct kernel_listen *listen)
{
	size_t count = 0;

	ARRAY_FOR_EACH(holder, holders->list) {
		if (!is_in_the_way(holder, set, listen) ||
		    (holder->inode && listen->status != -EADDRINUSE))
			continue;

		const int order = count ? compare_doubt(holder, named[0], listen) : 0;

		if (order < 0)
			count = 0;
		if (count < MAX_NAMED && order <= 0 && !is_named(named, count, holder))
			named[count++] = holder;
	}
	return count;
}

static void describe(struct buffer *text, const struct holder *holder, uint16_t port)
{
	const char *where = PLAN_TEXT(&holder->where, port);

	if (holder->doubt == DOUBT_NO_PROCESS)
		buffer_printf(text,
			      "a process of user %u, on %s (TCP), which \"ss -tlnp sport = :%u\" "
			      "names to root",
			      holder->uid, where, port);
	else
		buffer_printf(text, "%s%s, on %s (%s)",
			      holder->doubt == DOUBT_CONNECTION ? "perhaps " : "",
			      RESOURCE_OWNER_TEXT(&holder->owner), where,
			      holder->inode ? "TCP" : "rdma_cm");
}

const char *holders_advice(const struct holders *holders, const struct listen_set *set,
			   const struct kernel_listen *listen, char room[PLANNER_ADVICE_SIZE])
{
	const struct holder *named[MAX_NAMED];
	const size_t count =
		may_be_taken(set, listen->status) ? choose(named, holders, set, listen) : 0;
	struct buffer text = { 0 };

	if (!count && listen->status == -EADDRINUSE)
		return "another program has the port; siw shares port numbers with TCP, so ask "
		       "both rdma-mapctl users and ss -tanp";
	if (!count)
		return planner_advice(listen->status);
	buffer_add_text(&text, "another program has the port: ");
	for (size_t i = 0; i < count; i++) {
		buffer_add_text(&text, i ? ", or " : "");
		describe(&text, named[i], set->port);
	}
	if (set->tcp != (named[0]->inode != 0))
		buffer_add_text(&text, "; siw shares port numbers with TCP");
	text_copy(room, PLANNER_ADVICE_SIZE, buffer_text(&text));
	buffer_free(&text);
	return room;
}
