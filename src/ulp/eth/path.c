/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Finds the Ethernet path to a destination. The map names the netdev and the port, and the kernel
 * supplies the route and the next hop's MAC.
 */
#include "ulp/eth/path.h"

#include <poll.h>
#include <unistd.h>

#include "kernel/fib.h"
#include "ulp/eth/frame.h"
#include "ulp/eth/group.h"
#include "ulp/eth/link.h"
#include "util/cancel.h"
#include "util/clock.h"
#include "util/error.h"
#include "util/text.h"

#define DISCARD_PORT 9
#define PROMPT_INTERVAL SECOND

#define KNOWN_FLAGS (RDMAMAP_ETH_FRAME_OPTIONAL | RDMAMAP_ETH_NO_HIDDEN_TAGS | RDMAMAP_ETH_PS_IPOIB)

struct eth_neighbour_query {
	struct rtnl *rtnl;
	const struct eth_link *link;
	struct ip_address source;
	struct ip_address next_hop;
	uint32_t resolve_ms; /* with 0, nothing is sent */
	int cancel_state;    /* applies during the wait; a thread cancelled there closes rtnl */
};

/* The next hop's MAC. */

/* Fails with -ENOENT if the table has no usable entry. */
static int read_entry(const struct eth_neighbour_query *query, uint8_t *mac)
{
	struct mac_address found;
	const int err =
		fib_find_neighbour(query->rtnl, query->link->ifindex, &query->next_hop, &found);

	if (err == -EHOSTDOWN || err == -EINPROGRESS)
		return -ENOENT;
	if (err || found.length != RDMAMAP_ETH_MAC_BYTES)
		return err ? err : -ENOENT;
	memcpy(mac, found.bytes, found.length);
	return 0;
}

static int send_empty_datagram(const struct eth_neighbour_query *query, int fd)
{
	const int32_t ifindex = query->link->ifindex;
	struct sockaddr_storage from, to;
	const socklen_t from_size = ip_to_sockaddr(&query->source, ifindex, 0, &from);
	const socklen_t to_size = ip_to_sockaddr(&query->next_hop, ifindex, DISCARD_PORT, &to);

	if (setsockopt(fd, SOL_SOCKET, SO_BINDTOIFINDEX, &ifindex, sizeof(ifindex)))
		return negative_errno();
	if (from.ss_family == to.ss_family && bind(fd, (struct sockaddr *)&from, from_size))
		return negative_errno();
	if (sendto(fd, "", 0, MSG_DONTROUTE | MSG_DONTWAIT, (struct sockaddr *)&to, to_size) < 0)
		return negative_errno();
	return 0;
}

/*
 * Asking for ARP or neighbour discovery through netlink needs CAP_NET_ADMIN. Any user can trigger
 * it with a datagram.
 */
static int prompt_kernel(const struct eth_neighbour_query *query)
{
	const int fd = socket(query->next_hop.family, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return negative_errno();

	const int err = send_empty_datagram(query, fd);

	close(fd);
	return err;
}

/* The sockets that a search holds while it waits. They are closed if the thread is cancelled. */
struct held_sockets {
	struct rtnl *rtnl;
	int events;
};

static void close_sockets(void *context)
{
	const struct held_sockets *held = context;

	close(held->events);
	rtnl_close(held->rtnl);
}

/*
 * Returns when the neighbour table changes, on a signal, or at @until. The thread may be cancelled
 * here.
 */
static void wait_for_change(const struct eth_neighbour_query *query, int events, int64_t until)
{
	const struct timespec left = clock_timespec(clock_until(until));
	struct pollfd poller = { .fd = events, .events = POLLIN };
	struct held_sockets held = { query->rtnl, events };
	uint8_t ignored;

	pthread_cleanup_push(close_sockets, &held);
	cancel_restore(&query->cancel_state);
	ppoll(&poller, 1, &left, NULL);
	cancel_disable();
	pthread_cleanup_pop(0);
	while (recv(events, &ignored, 1, MSG_DONTWAIT) >= 0 && clock_now() < until)
		continue;
}

static int prompt_and_wait(const struct eth_neighbour_query *query, int events, uint8_t *mac)
{
	int64_t now = clock_now(), next_prompt = now;
	const int64_t deadline = now + query->resolve_ms * MILLISECOND;
	int err;

	while ((err = read_entry(query, mac)) == -ENOENT && (now = clock_now()) < deadline) {
		/* The kernel gives up after a few tries, and starts again for a new datagram. */
		if (now >= next_prompt) {
			next_prompt = now + PROMPT_INTERVAL;
			err = prompt_kernel(query);
			if (err)
				return err;
		}
		wait_for_change(query, events, next_prompt < deadline ? next_prompt : deadline);
	}
	return err;
}

static int resolve(const struct eth_neighbour_query *query, uint8_t *mac)
{
	const int events = rtnl_subscribe(NETLINK_ROUTE, RTMGRP_NEIGH);

	if (events < 0)
		return events;

	const int err = prompt_and_wait(query, events, mac);

	close(events);
	return err;
}

/*
 * Finds the next hop's MAC in the kernel's neighbour table. Fails with -EHOSTUNREACH if it is not
 * known in time.
 */
static int eth_neighbour_find(const struct eth_neighbour_query *query,
			      uint8_t mac[RDMAMAP_ETH_MAC_BYTES], struct rdmamap_why *why)
{
	const char *next_hop = IP_TEXT(&query->next_hop);
	const char *netdev = TEXT_SHOWN(query->link->name);
	int err = read_entry(query, mac);

	if (err == -ENOENT && query->resolve_ms == 0)
		return why_fail(why, -EHOSTUNREACH, REASON_NO_NEIGHBOUR,
				"The neighbour table of %s has no MAC for %s. "
				"Set resolve_ms to ask for it.",
				netdev, next_hop);
	if (err == -ENOENT)
		err = resolve(query, mac);
	if (err == -ENOENT)
		return why_fail(why, -EHOSTUNREACH, REASON_NO_NEIGHBOUR,
				"%s did not answer on %s within %u ms. "
				"Check that it is up and on this link, or wait longer.",
				next_hop, netdev, query->resolve_ms);
	return err ? eth_failed(why, err, "Cannot resolve %s on %s", next_hop, netdev) : 0;
}

/* The search. */

struct path_search {
	const struct eth_map *map;
	struct eth_links links;
	struct rtnl rtnl;
	int cancel_state; /* the caller's cancellation state */
	struct rdmamap_eth_request request;
	struct ip_address source;
	struct ip_address destination;
	int32_t ifindex;	/* 0 until the netdev is known */
	struct fib_route route; /* all zeros until the kernel has been asked */
	struct eth_link link;
	struct rdmamap_answer answer;
	struct rdmamap_eth_path path;
	struct rdmamap_why why;
};

/* True for an IPv6 group with link-local or interface-local scope. */
static bool is_link_group(const struct ip_address *address)
{
	return address->family == AF_INET6 && ip_is_multicast(address) &&
	       (address->bytes[1] & 15) <= ETH_SCOPE_LINK_LOCAL;
}

static int read_address(struct path_search *search, const char *role, const struct sockaddr *from,
			struct ip_address *address)
{
	int32_t scope;

	if (!from)
		return 0;
	if (ip_from_sockaddr(address, &scope, from))
		return why_fail(&search->why, -EAFNOSUPPORT, REASON_INVALID,
				"The %s has the address family %d. Use AF_INET or AF_INET6.", role,
				from->sa_family);
	if (ip_is_unspecified(address))
		return eth_invalid(&search->why, "The %s is %s. Name one address, or pass NULL.",
				   role, IP_TEXT(address));
	if (is_link_group(address))
		scope = (int32_t)((const struct sockaddr_in6 *)from)->sin6_scope_id;
	if (scope && search->ifindex && scope != search->ifindex)
		return eth_invalid(&search->why,
				   "The %s is scoped to ifindex %d, but the path is on %d.", role,
				   scope, search->ifindex);
	search->ifindex = scope ? scope : search->ifindex;
	return 0;
}

static int read_request(struct path_search *search)
{
	const struct rdmamap_eth_request *request = &search->request;
	const struct ip_address *source = &search->source, *destination = &search->destination;

	if (request->flags & ~(uint32_t)KNOWN_FLAGS)
		return eth_invalid(&search->why, "The flags 0x%x are not all known.",
				   request->flags);
	if (request->ifindex < 0)
		return eth_invalid(&search->why, "The ifindex is %d. Use a netdev's, or 0.",
				   request->ifindex);
	if (!request->source && !request->destination)
		return eth_invalid(&search->why, "A path needs a source, a destination or both.");
	search->ifindex = request->ifindex;

	int err = read_address(search, "source", request->source, &search->source);

	if (!err)
		err = read_address(search, "destination", request->destination,
				   &search->destination);
	if (!err && source->family && destination->family && source->family != destination->family)
		return eth_invalid(&search->why, "%s cannot send to %s. Use one address family.",
				   IP_TEXT(source), IP_TEXT(destination));
	return err;
}

/* The route to a local address has the type RTN_LOCAL, and its netdev may be lo. */
static int refuse_local(struct path_search *search)
{
	return why_fail(&search->why, -EMEDIUMTYPE, REASON_LOCAL,
			"%s is an address of this host, so no frame goes on the wire to it. "
			"Use a UDP socket.",
			IP_TEXT(&search->destination));
}

static int ask_route(struct path_search *search)
{
	const struct fib_flow flow = { search->destination, search->source, search->ifindex,
				       .as_udp = true };
	const int err = fib_ask(&search->rtnl, &flow, &search->route);

	if (!err)
		return 0;
	/* Unreachable, prohibit and blackhole routes give these errors too. */
	if (err != -ENETUNREACH && err != -EHOSTUNREACH && err != -EACCES && err != -EINVAL)
		return eth_failed(&search->why, err, "Cannot ask for the route to %s",
				  IP_TEXT(&flow.peer));
	if (flow.source.family)
		return why_fail(&search->why, -ENETUNREACH, REASON_NO_ROUTE,
				"There is no route from %s to %s. Add one.", IP_TEXT(&flow.source),
				IP_TEXT(&flow.peer));
	return why_fail(&search->why, -ENETUNREACH, REASON_NO_ROUTE,
			"There is no route to %s. Add one, or name the source address.",
			IP_TEXT(&flow.peer));
}

static int choose_source(struct path_search *search)
{
	const char *destination = IP_TEXT(&search->destination);

	if (!search->ifindex &&
	    (ip_is_link_local(&search->destination) || is_link_group(&search->destination)))
		return why_fail(&search->why, -ENOTUNIQ, REASON_AMBIGUOUS,
				"%s is link-local, and could be on any link. Give its scope.",
				destination);

	const int err = ask_route(search);

	if (err)
		return err;
	if (!search->route.source.family)
		return why_fail(&search->why, -EADDRNOTAVAIL, REASON_NO_SOURCE,
				"The route to %s has no source address. Give its netdev one.",
				destination);
	search->source = search->route.source;
	if (search->route.type != RTN_LOCAL)
		search->ifindex = search->route.ifindex;
	return 0;
}

static int explain_no_answer(struct path_search *search, const struct sockaddr *source, int count)
{
	const struct rdmamap_filter anywhere = { .flags = RDMAMAP_ANY_STATE | RDMAMAP_UNMAPPED };
	struct rdmamap_answer *answer = &search->answer;

	if (count == 0 && search->map->lookup(search->map->context, source, &anywhere, answer) > 0)
		return why_fail(&search->why, -EADDRNOTAVAIL, REASON_OTHER_NETDEV,
				"%s is on %s, but the path leaves by ifindex %d. "
				"Name a source address on that netdev.",
				answer->address, TEXT_SHOWN(answer->netdev), search->ifindex);
	search->map->why(search->map->context, source, &search->why);
	return count < 0 ? count : -EADDRNOTAVAIL;
}

static int look_up_source(struct path_search *search)
{
	const struct rdmamap_filter filter = { .flags = RDMAMAP_ANY_STATE | RDMAMAP_UNMAPPED,
					       .ifindex = search->ifindex };
	struct sockaddr_storage storage;
	const struct sockaddr *source = (const struct sockaddr *)&storage;

	ip_to_sockaddr(&search->source, 0, 0, &storage);

	const int count =
		search->map->lookup(search->map->context, source, &filter, &search->answer);

	if (count <= 0)
		return explain_no_answer(search, source, count);
	if (search->answer.ambiguous && !search->ifindex)
		return why_fail(&search->why, -ENOTUNIQ, REASON_AMBIGUOUS,
				"%s is on more than one netdev. Say which is meant.",
				search->answer.address);
	search->ifindex = search->answer.ifindex;
	return 0;
}

/*
 * An ifindex can be reused, and means another netdev in another namespace. So the name and the MAC
 * are compared too.
 */
static int read_link(struct path_search *search)
{
	const struct rdmamap_answer *answer = &search->answer;
	struct eth_link *link = &search->link;
	const int err = search->links.read(search->links.context, search->ifindex,
					   search->request.priority, link);

	if (err && err != -ENODEV)
		return eth_failed(&search->why, err, "Cannot read %s", TEXT_SHOWN(answer->netdev));
	if (err || strcmp(link->name, answer->netdev) != 0 ||
	    memcmp(link->mac.bytes, answer->mac_bytes, answer->mac_len) != 0)
		return why_fail(&search->why, -EAGAIN, REASON_STALE,
				"%s is not as the map describes it. It has just changed, so try "
				"again; or the map is that of another network namespace.",
				TEXT_SHOWN(answer->netdev));
	return 0;
}

static void set_group_gid(struct path_search *search)
{
	struct eth_partition partition = { .pkey = search->answer.pkey,
					   .scope = ETH_SCOPE_LINK_LOCAL };

	if (search->link.broadcast.length == MAC_MAX_BYTES)
		partition = eth_partition_of(search->link.broadcast.bytes);
	partition.ipoib = search->request.flags & RDMAMAP_ETH_PS_IPOIB;
	/* Without a GID type there is no such GID, and it stays zero. */
	if (search->answer.transport != RDMAMAP_TRANSPORT_IWARP)
		eth_group_gid(&search->destination, search->answer.gid_type, &partition,
			      search->path.group_gid);
}

static int set_destination(struct path_search *search)
{
	struct rdmamap_eth_path *path = &search->path;

	memcpy(path->destination_bytes, search->destination.bytes, 16);
	if (ip_is_multicast(&search->destination)) {
		path->cast = RDMAMAP_ETH_MULTICAST;
		set_group_gid(search);
		return 0;
	}

	/* A netdev that is down has no routes. It is more useful to report that it is down. */
	const int err = search->route.type || !search->link.up ? 0 : ask_route(search);

	path->cast =
		search->route.type == RTN_BROADCAST ? RDMAMAP_ETH_BROADCAST : RDMAMAP_ETH_UNICAST;
	return err;
}

/* Finds the parts of the path that do not depend on there being an Ethernet frame. */
static int find_ends(struct path_search *search)
{
	struct rdmamap_eth_path *path = &search->path;
	int err = search->source.family ? 0 : choose_source(search);

	if (!err)
		err = look_up_source(search);
	if (!err)
		err = read_link(search);
	if (err)
		return err;
	path->family = search->source.family;
	path->ifindex = search->ifindex;
	path->max_ud_payload = eth_max_ud_payload(&search->answer);
	memcpy(path->source_bytes, search->source.bytes, 16);
	return search->destination.family ? set_destination(search) : 0;
}

static int check_can_send(struct path_search *search)
{
	const char *netdev = TEXT_SHOWN(search->link.name);

	if (!search->link.up)
		return why_fail(&search->why, -ENETDOWN, REASON_DOWN,
				"%s is down. Run: ip link set dev %s up", netdev,
				TEXT_WORD(search->link.name));
	if (!search->link.carrier)
		return why_fail(&search->why, -ENETDOWN, REASON_DOWN,
				"%s has no carrier. Check its cable and its peer.", netdev);
	if (search->route.type == RTN_LOCAL || search->route.type == RTN_ANYCAST)
		return refuse_local(search);
	/* Once there is a source address, IPv6 takes the netdev only as a hint. */
	if (search->route.type && search->route.ifindex != search->ifindex)
		return why_fail(&search->why, -ENETUNREACH, REASON_OTHER_NETDEV,
				"%s is on %s, but the route to %s leaves by ifindex %d. "
				"Name a source address on that netdev.",
				search->answer.address, netdev, IP_TEXT(&search->destination),
				search->route.ifindex);
	return 0;
}

static int find_destination_mac(struct path_search *search)
{
	const struct ip_address *gateway = &search->route.gateway;
	const struct eth_neighbour_query query = { .rtnl = &search->rtnl,
						   .link = &search->link,
						   .source = search->source,
						   .next_hop = gateway->family
								       ? *gateway
								       : search->destination,
						   .resolve_ms = search->request.resolve_ms,
						   .cancel_state = search->cancel_state };
	uint8_t *mac = search->path.destination_mac;

	if (search->path.cast == RDMAMAP_ETH_UNICAST)
		return eth_neighbour_find(&query, mac, &search->why);
	if (search->path.cast == RDMAMAP_ETH_MULTICAST)
		eth_group_mac(&search->destination, mac);
	if (search->path.cast == RDMAMAP_ETH_BROADCAST)
		memcpy(mac, search->link.broadcast.bytes, RDMAMAP_ETH_MAC_BYTES);
	return 0;
}

/* Returns the lower of two MTUs. If @other is 0, it sets no limit. */
static int32_t lower_mtu(int32_t mtu, int32_t other)
{
	return other > 0 && other < mtu ? other : mtu;
}

static void set_frame(struct path_search *search, const struct eth_stack *stack)
{
	struct rdmamap_eth_path *path = &search->path;
	int32_t mtu = lower_mtu(stack->mtu, search->route.mtu);

	if (path->family == AF_INET6)
		mtu = lower_mtu(mtu, search->link.ipv6_mtu);
	path->frame_ifindex = stack->frame_ifindex;
	path->max_frame_payload = wire_max_payload(path->family, mtu);
	path->tag_count = stack->tag_count;
	memcpy(path->tags, stack->tags, sizeof(path->tags));
	memcpy(path->source_mac, search->link.mac.bytes, RDMAMAP_ETH_MAC_BYTES);
}

static int find_frame(struct path_search *search)
{
	const struct eth_stack_query query = {
		.links = search->links,
		.port_netdev = search->answer.lower_netdev,
		.priority = search->request.priority,
		.no_hidden_tags = search->request.flags & RDMAMAP_ETH_NO_HIDDEN_TAGS,
	};
	struct eth_stack stack;
	int err = eth_stack_walk(&query, &search->link, &stack, &search->why);

	if (!err)
		err = check_can_send(search);
	if (!err)
		err = find_destination_mac(search);
	if (!err)
		set_frame(search, &stack);
	return err;
}

static int find(struct path_search *search)
{
	int err = read_request(search);

	if (err)
		return err;
	err = search->map->recorded ? 0 : rtnl_open(&search->rtnl);
	if (err)
		return eth_failed(&search->why, err, "Cannot open a netlink socket");
	err = find_ends(search);
	if (err)
		return err;
	err = find_frame(search);
	if (err == -EMEDIUMTYPE || err == -ENETDOWN || err == -EHOSTUNREACH)
		return search->request.flags & RDMAMAP_ETH_FRAME_OPTIONAL ? 0 : err;
	return err;
}

int eth_path_find(const struct eth_map *map, const struct rdmamap_eth_request *request,
		  struct eth_found *found)
{
	CANCEL_DEFER();
	struct path_search search = { .map = map,
				      .request = *request,
				      .rtnl.fd = -1,
				      .cancel_state = caller_cancel_state,
				      .path = { .frame_ifindex = -1, .max_frame_payload = -1 } };

	search.links = map->recorded ? *map->recorded : eth_links_of_kernel(&search.rtnl);

	const int err = find(&search);

	rtnl_close(&search.rtnl);
	*found = (struct eth_found){ search.path, search.answer, search.why };
	return err;
}

/* The public function, which searches with a handle of librdmamap. */

static int look_up(void *map, const struct sockaddr *address, const struct rdmamap_filter *filter,
		   struct rdmamap_answer *best)
{
	return rdmamap_lookup(map, address, filter, best, 1);
}

static void ask_why(void *map, const struct sockaddr *address, struct rdmamap_why *why)
{
	rdmamap_why(map, address, NULL, why);
}

static int check_map_is_live(struct rdmamap *map, struct rdmamap_why *why)
{
	struct rdmamap_status status;

	/* If there is no map, the lookup says why. */
	if (rdmamap_status(map, &status) < 0 || !status.replay)
		return 0;
	return why_fail(why, -EOPNOTSUPP, REASON_REPLAY,
			"The daemon serves a recorded host, and a path needs the live kernel. "
			"Open the map of this host.");
}

int rdmamap_eth_path_find_sized(struct rdmamap *map, const struct rdmamap_eth_request *request,
				size_t request_size, struct rdmamap_eth_path *path,
				size_t path_size, struct rdmamap_answer *answer, size_t answer_size,
				struct rdmamap_why *why, size_t why_size)
{
	const struct eth_map live = { .context = map, .lookup = look_up, .why = ask_why };
	const struct rdmamap_eth_path none = { .frame_ifindex = -1,
					       .max_frame_payload = -1,
					       .max_ud_payload = -1 };
	struct rdmamap_eth_request own;
	struct eth_found found = { 0 };
	int err = eth_read_settings(&own, sizeof(own), request, request_size, &found.why);

	if (!err)
		err = check_map_is_live(map, &found.why);
	if (!err)
		err = eth_path_find(&live, &own, &found);
	sized_write(path, path_size, err ? &none : &found.path, sizeof(none));
	sized_write(answer, answer_size, &found.answer, err ? 0 : sizeof(found.answer));
	sized_write(why, why_size, &found.why, sizeof(found.why));
	return err;
}
