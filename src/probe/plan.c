/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The route step, which turns peers into the paths to probe. The first part of the file finds the
 * addresses that a peer stands for. The second finds the local rails that reach each address.
 */
#include <unistd.h>

#include "host/recording.h"
#include "kernel/fib.h"
#include "map/map.h"
#include "probe/peer.h"
#include "probe/ping.h"
#include "query/fields.h"
#include "query/run.h"
#include "snapshot/answer.h"
#include "snapshot/reason.h"
#include "util/address.h"
#include "util/text.h"

enum peer_origin {
	PEER_TYPED,
	PEER_RESOLVED,
	PEER_RECORDED,
};

struct peer_address {
	struct ping_peer peer;
	int32_t rail; /* addresses of one rail have the same number, and are adjacent */
};

/* The addresses that one peer stands for. A recorded host may have none. */
struct peer_host {
	enum peer_origin origin;
	char name[sizeof(((struct ping_peer *)0)->name)];
	ARRAY(struct peer_address) addresses; /* best first */
	/* The host's active InfiniBand ports that have no address: "mlx5_0:1 (LID 7), ...". */
	struct buffer bare_ports;
};

struct path_finder {
	const struct ping_request *request;
	const struct snapshot *map;
	struct rtnl rtnl;
	route_list results;
	struct ping_plan *plan;
	ping_path_list *paths;	  /* the plan's */
	struct buffer bare_ports; /* as in struct peer_host, but of this host */
};

/* Records an error in the request, and has the value -EINVAL. */
#define refuse(finder, ...) (buffer_add_line(&(finder)->plan->messages, __VA_ARGS__), -EINVAL)

/* Passes on a failure of the functions in query/, whose -EINVAL comes with a message. */
static int query_failed(struct path_finder *finder, int err, const struct rdmamap_why *why)
{
	return err == -EINVAL ? refuse(finder, "%s", why->message) : -ENOMEM;
}

static struct ping_peer *host_add_address(struct peer_host *host, const char *text, int32_t rail)
{
	struct peer_address *added = ARRAY_ADD(host->addresses);

	if (!added)
		return NULL;
	*added = (struct peer_address){ .peer.port = -1, .rail = rail };
	TEXT_COPY(added->peer.text, text);
	TEXT_COPY(added->peer.name, host->name);
	return &added->peer;
}

static bool host_has_address(const struct peer_host *host, const char *text)
{
	ARRAY_FOR_EACH(known, host->addresses)
		if (strcmp(known->peer.text, text) == 0)
			return true;
	return false;
}

/* Appends the active InfiniBand ports of @map that have no address. */
static void name_bare_ports(struct buffer *out, const struct snapshot *map)
{
	const struct lookup infiniband = { .filter.transport = RDMAMAP_TRANSPORT_IB };

	LOOKUP_FOR_EACH(answer, map, &infiniband) {
		const struct lookup port = { .filter = { .device = answer->device,
							 .port = answer->port } };

		if (lookup_best(map, &port) == answer && !answer_is_routable(answer))
			buffer_printf(buffer_next_item(out, ", "), "%s:%d (LID %d)", answer->device,
				      answer->port, answer->lid);
	}
}

/*
 * Adds the addresses of one recorded netdev as one rail. Its recorded state does not matter,
 * because a rail that has failed is exactly what ping should find.
 */
static int host_add_netdev(struct peer_host *host, const struct snapshot *map, int32_t ifindex,
			   int32_t family)
{
	const struct lookup netdev = {
		.filter = { .flags = RDMAMAP_ANY_STATE, .ifindex = ifindex, .family = family }
	};

	ARRAY_FOR_EACH(known, host->addresses)
		if (known->rail == ifindex)
			return 0;
	LOOKUP_FOR_EACH(answer, map, &netdev) {
		if (!answer_is_routable(answer) || host_has_address(host, answer->address))
			continue;

		struct ping_peer *peer = host_add_address(host, answer->address, ifindex);

		if (!peer)
			return -ENOMEM;
		TEXT_COPY(peer->device, answer->device);
		peer->port = answer->port;
		peer->transport = answer->transport;
		peer->mtu = answer->mtu;
		TEXT_COPY(peer->vlans, FIELD_TEXT_OF(field_find("vlans"), answer));
	}
	return 0;
}

static int host_add_rails(struct peer_host *host, const struct snapshot *map, int32_t family)
{
	const struct lookup mapped = { .filter.flags = RDMAMAP_ANY_STATE };
	int err = 0;

	LOOKUP_FOR_EACH(answer, map, &mapped)
		if (!err && answer_is_routable(answer))
			err = host_add_netdev(host, map, answer->ifindex, family);
	name_bare_ports(&host->bare_ports, map);
	return err;
}

static int read_recording(struct path_finder *finder, struct peer_host *host, const char *path)
{
	struct config config = { 0 };
	struct snapshot map = { 0 };
	struct host recorded = { 0 };
	struct error error;
	int err;

	host->origin = PEER_RECORDED;
	if (config_load(&config, NULL, true, &error) || recording_load(&recorded, path, &error) ||
	    map_build(&map, &recorded, &config, MAP_REPLAY, &error)) {
		err = refuse(finder, "%s", error.text);
	} else {
		TEXT_COPY(host->name, recorded.hostname[0] ? recorded.hostname : path);
		err = host_add_rails(host, &map, finder->request->filters->family);
	}
	snapshot_free(&map);
	host_free(&recorded);
	config_free(&config);
	return err;
}

static int resolve_name(struct path_finder *finder, struct peer_host *host, const char *name)
{
	member_list found = { 0 };
	struct error error;
	int err = peer_resolve(name, finder->request->filters->family, &found, &error);

	if (err == -ENOENT && access(name, F_OK) == 0)
		return read_recording(finder, host, name);
	if (err == -ENOENT)
		return refuse(finder, "\"%s\" is not an address, a file or a known host name: %s",
			      name, error.text);
	host->origin = PEER_RESOLVED;
	ip_split_port(host->name, sizeof(host->name), name);
	ARRAY_FOR_EACH(address, found)
		if (!err && !host_add_address(host, address->text, (int32_t)host->addresses.count))
			err = -ENOMEM;
	free(found.items);
	return err;
}

static bool is_file_name(const char *text)
{
	const char *suffix = strrchr(text, '.');

	return strchr(text, '/') || strcmp(text, "-") == 0 ||
	       (suffix && strcmp(suffix, ".json") == 0);
}

/* Fills an empty @host with the addresses that @text stands for. */
static int read_peer(struct path_finder *finder, struct peer_host *host, const char *text)
{
	char address[LIST_MEMBER_SIZE];
	struct range subnet;

	if (range_parse(&subnet, text))
		return refuse(finder, "%s is a subnet; give the address of one peer", text);
	if (is_file_name(text))
		return read_recording(finder, host, text);
	if (ip_split_port(address, sizeof(address), text))
		buffer_add_line(&finder->plan->messages,
				"note: the port of %s is ignored, because ping tests the path and "
				"not a service",
				text);
	if (peer_is_name(text))
		return resolve_name(finder, host, text);
	return host_add_address(host, address, 0) ? 0 : -ENOMEM;
}

/*
 * Returns the inactive answer whose subnet holds @peer, or NULL. A netdev that is down has no
 * routes, so the kernel would report no route, or the default one, and hide the real cause.
 */
static const struct rdmamap_answer *find_dead_rail(const struct path_finder *finder,
						   const struct ip_address *peer)
{
	struct selection selection;

	if (finder->request->from || selector_resolve(finder->request->filters, finder->map,
						      &selection, &(struct rdmamap_why){ 0 }))
		return NULL;
	LOOKUP_FOR_EACH(answer, finder->map, &selection.lookup)
		if (answer_is_routable(answer) && answer_subnet_has(answer, peer))
			return answer_is_active(answer) ? NULL : answer;
	return NULL;
}

static bool has_ipoib(const struct snapshot *map)
{
	const struct lookup infiniband = { .filter.transport = RDMAMAP_TRANSPORT_IB };
	const struct rdmamap_answer *best = lookup_best(map, &infiniband);

	return best && answer_is_routable(best);
}

static void explain_no_rail(const struct path_finder *finder, struct ping_path *path)
{
	const struct rdmamap_answer *dead = find_dead_rail(finder, &path->address);

	if (dead) {
		path->rail.answer = *dead;
		why_of_answer(&path->why, dead);
	} else if (finder->bare_ports.length && !has_ipoib(finder->map)) {
		const struct rdmamap_why route = path->why;

		why_set(&path->why, REASON_NONE,
			"No rail reaches %s (%s). On InfiniBand, ping needs an IPoIB address, and "
			"this host has none on %s.",
			path->peer.text, route.reason, buffer_text(&finder->bare_ports));
		TEXT_COPY(path->why.reason, PING_NO_IPOIB);
	}
}

/* An address on a bond has several ports. Only the best is probed, as rdma_cm uses that one. */
static bool is_first_of_its_address(const route_list *results, const struct route_result *result)
{
	for (const struct route_result *earlier = results->items; earlier < result; earlier++)
		if (earlier->answer.ifindex == result->answer.ifindex &&
		    strcmp(earlier->answer.address, result->answer.address) == 0)
			return false;
	return true;
}

/*
 * Probes bind their source address. If a route has several next hops, that can change the kernel's
 * choice, so ask again with the source.
 */
static void take_hop_of_source(struct path_finder *finder, struct ping_path *path)
{
	const struct route_request request = { .peer = path->peer.text,
					       .from = path->rail.answer.address,
					       .filters = finder->request->filters,
					       .all = true };
	route_list results = { 0 };

	selector_route(&finder->rtnl, finder->map, &request, &results, &(struct rdmamap_why){ 0 });
	ARRAY_FOR_EACH(result, results)
		if (result->answer.ifindex == path->rail.answer.ifindex)
			path->rail.hop = result->hop;
	free(results.items);
}

static void check_rail(struct path_finder *finder, struct ping_path *path)
{
	const struct rdmamap_answer *rail = &path->rail.answer;

	if (!answer_is_active(rail)) {
		why_of_answer(&path->why, rail);
	} else if (path->peer.transport && path->peer.transport != rail->transport) {
		why_set(&path->why, REASON_NONE,
			"%s:%d uses %s, but in the peer's recording %s is on a port that uses %s.",
			rail->device, rail->port, rdmamap_transport_name(rail->transport),
			path->peer.text, rdmamap_transport_name(path->peer.transport));
		TEXT_COPY(path->why.reason, PING_OTHER_TRANSPORT);
	} else if (path->rail.hop.gateway[0]) {
		take_hop_of_source(finder, path);
	}
}

static int add_results(struct path_finder *finder, const struct ping_path *start)
{
	int err = 0;

	ARRAY_FOR_EACH(result, finder->results) {
		struct ping_path path = { .peer = start->peer,
					  .address = start->address,
					  .rail = *result };

		check_rail(finder, &path);
		if (!err && is_first_of_its_address(&finder->results, result))
			err = ARRAY_APPEND(*finder->paths, path);
	}
	return err;
}

static bool is_broadcast(struct path_finder *finder, const struct ip_address *address)
{
	struct fib_route route;

	return fib_ask(&finder->rtnl, &(struct fib_flow){ .peer = *address }, &route) == 0 &&
	       route.type == RTN_BROADCAST;
}

static int check_address(struct path_finder *finder, struct ping_path *path)
{
	int32_t scope;
	const int err = target_resolve_address(path->peer.text, finder->map, &path->address, &scope,
					       &path->why);

	if (err == -EINVAL)
		return query_failed(finder, err, &path->why);
	if (ip_is_multicast(&path->address) || ip_is_unspecified(&path->address) ||
	    is_broadcast(finder, &path->address))
		return refuse(finder, "%s is not the address of one host", path->peer.text);
	if (!strchr(path->peer.text, '%'))
		ip_format(&path->address, path->peer.text);
	return 0;
}

/* Adds at least one path to the address. If no rail reaches it, the path's why says so. */
static int add_address(struct path_finder *finder, const struct ping_peer *peer)
{
	const struct route_request request = { .peer = peer->text,
					       .from = finder->request->from,
					       .filters = finder->request->filters,
					       .all = finder->request->all };
	struct ping_path path = { .peer = *peer };
	const int err = check_address(finder, &path);

	if (err)
		return err;
	finder->results.count = 0;

	const int count =
		selector_route(&finder->rtnl, finder->map, &request, &finder->results, &path.why);

	if (count < 0)
		return query_failed(finder, count, &path.why);
	if (count > 0)
		return add_results(finder, &path);
	answer_clear(&path.rail.answer);
	explain_no_rail(finder, &path);
	return ARRAY_APPEND(*finder->paths, path);
}

static bool has_rail(const struct ping_path *path)
{
	return path->rail.answer.device[0] != '\0';
}

/*
 * Adds the paths to one rail of the peer, and advances *@at to its next rail. It uses the first of
 * the rail's addresses that a local port reaches, or the very first if none is reached.
 */
static int add_rail(struct path_finder *finder, const struct peer_host *host, size_t *at)
{
	const struct peer_address *addresses = host->addresses.items;
	const size_t first = *at, start = finder->paths->count;
	bool found = false;
	int err = 0;

	for (; *at < host->addresses.count && addresses[*at].rail == addresses[first].rail; ++*at) {
		if (found || err)
			continue;
		err = add_address(finder, &addresses[*at].peer);
		found = !err && has_rail(&finder->paths->items[start]);
		if (!found)
			finder->paths->count = start;
	}
	return found || err ? err : add_address(finder, &addresses[first].peer);
}

/*
 * Removes the paths from @start on for which @is_spare is true, unless that would remove them all.
 */
static void drop_spare(ping_path_list *paths, size_t start,
		       bool (*is_spare)(const struct ping_path *path))
{
	size_t kept = start;

	for (size_t i = start; i < paths->count; i++)
		if (!is_spare(&paths->items[i]))
			memmove(&paths->items[kept++], &paths->items[i], sizeof(*paths->items));
	if (kept > start)
		paths->count = kept;
}

static bool lacks_rail(const struct ping_path *path)
{
	return !has_rail(path);
}

/* Adds a failed path for a recorded host that has no address to probe. */
static int add_unaddressed(struct path_finder *finder, const struct peer_host *host)
{
	struct ping_path path = { .peer.port = -1 };
	const bool is_infiniband = host->bare_ports.length > 0;

	TEXT_COPY(path.peer.text, host->name);
	TEXT_COPY(path.peer.name, host->name);
	answer_clear(&path.rail.answer);
	if (is_infiniband)
		why_set(&path.why, REASON_NONE,
			"On InfiniBand, ping needs an IPoIB address, and %s has none on %s.",
			host->name, buffer_text(&host->bare_ports));
	else
		why_set(&path.why, REASON_NONE,
			"The recording of %s has no %s%saddress on an RDMA port. Link-local "
			"addresses do not count.",
			host->name, ip_family_name(finder->request->filters->family),
			finder->request->filters->family ? " " : "");
	TEXT_COPY(path.why.reason, is_infiniband ? PING_NO_IPOIB : PING_NO_ADDRESS);
	return ARRAY_APPEND(*finder->paths, path);
}

/* True if the request chooses local rails, so that some of a peer's are out of reach on purpose. */
static bool picks_rails(const struct ping_request *request)
{
	const struct selector *filters = request->filters;

	return request->from || filters->netdev[0] || filters->label[0] || filters->device[0] ||
	       filters->has_gid || filters->gid_type || filters->transport || filters->function ||
	       filters->pkey || filters->min_rate || filters->exclude[0];
}

/*
 * True if @host is a recording of this host. The name alone does not tell, because a container has
 * its own host name and cloned hosts can share one. So the addresses must agree too.
 */
static bool is_this_host(const struct path_finder *finder, const struct peer_host *host,
			 size_t start)
{
	const size_t count = finder->paths->count - start;
	char name[sizeof(host->name)] = "";
	size_t local = 0;

	gethostname(name, sizeof(name));
	for (size_t i = start; i < finder->paths->count; i++)
		local += finder->paths->items[i].rail.hop.local;
	return strcmp(name, host->name) == 0 ? 2 * local > count : local == count && count > 1;
}

/*
 * Fails the paths to addresses that this host has too, because their probes would never leave it.
 */
static void fail_duplicates(ping_path_list *paths, size_t start)
{
	for (struct ping_path *path = paths->items + start; path < paths->items + paths->count;
	     path++)
		if (path->rail.hop.local) {
			path->rail.hop.local = false;
			why_set(&path->why, REASON_DUPLICATE,
				"%s is an address of this host, but the recording of %s has it "
				"too.",
				path->peer.text, path->peer.name);
		}
}

static int add_host(struct path_finder *finder, const struct peer_host *host)
{
	const size_t start = finder->paths->count;
	int err = 0;

	if (!host->addresses.count)
		return add_unaddressed(finder, host);
	for (size_t at = 0; !err && at < host->addresses.count;)
		err = add_rail(finder, host, &at);
	if (host->origin == PEER_RECORDED && !is_this_host(finder, host, start))
		fail_duplicates(finder->paths, start);
	if (host->origin == PEER_RESOLVED || picks_rails(finder->request))
		drop_spare(finder->paths, start, lacks_rail);
	if (host->bare_ports.length)
		buffer_printf(&finder->plan->left_out, "%s has no IPoIB address on %s\n",
			      host->name, buffer_text(&host->bare_ports));
	return err;
}

static bool is_own_recording(const struct ping_path *path)
{
	return path->rail.hop.local && path->peer.device[0];
}

static int add_peer(struct path_finder *finder, const char *text)
{
	struct peer_host host = { 0 };
	int err = read_peer(finder, &host, text);

	if (!err)
		err = add_host(finder, &host);
	free(host.addresses.items);
	buffer_free(&host.bare_ports);
	return err;
}

/* Adds each member of a list. The name of an existing file is not split, even if it has a comma. */
static int add_argument(struct path_finder *finder, const char *text)
{
	member_list peers = { 0 };

	if (access(text, F_OK) == 0)
		return add_peer(finder, text);

	struct rdmamap_why why;
	const int refusal = list_split(text, finder->map, &peers, &why);
	int err = refusal ? query_failed(finder, refusal, &why) : 0;

	for (size_t i = 0; !refusal && i < peers.count; i++) {
		const int result = add_peer(finder, peers.items[i].text);

		err = err ? err : result;
	}
	free(peers.items);
	return err;
}

/* Carries on after a wrong argument, so that one run reports all of them. */
static int add_arguments(struct path_finder *finder)
{
	int err = 0;

	for (size_t i = 0; i < finder->request->peer_count; i++) {
		const int result = add_argument(finder, finder->request->peers[i]);

		err = err ? err : result;
	}
	drop_spare(finder->paths, 0, is_own_recording);
	return err;
}

int ping_plan(struct ping_plan *plan, const struct ping_request *request)
{
	struct path_finder finder = {
		.request = request, .map = request->map, .plan = plan, .paths = &plan->paths
	};
	int err = rtnl_open(&finder.rtnl);

	if (err) {
		buffer_add_line(&plan->messages, "cannot open rtnetlink: %s", strerror(-err));
		return err;
	}
	name_bare_ports(&finder.bare_ports, finder.map);
	err = add_arguments(&finder);
	buffer_free(&finder.bare_ports);
	free(finder.results.items);
	rtnl_close(&finder.rtnl);
	return plan->messages.failed || plan->left_out.failed ? -ENOMEM : err;
}

void ping_plan_free(struct ping_plan *plan)
{
	free(plan->paths.items);
	buffer_free(&plan->left_out);
	buffer_free(&plan->messages);
}
