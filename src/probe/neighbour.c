/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The neighbour step, which tests whether the next hop answers a request for its MAC.
 *
 * Each request takes an entry in the kernel's neighbour table, which every program on the host
 * needs, so most of this file keeps that table from filling up. Only root can remove an entry, so
 * the only way to make room is to wait. The table is read again before each new entry, and the
 * entry is created in the same turn. The entries of other programs and other runs of ping are
 * therefore counted, and each run can exceed the limit by only one entry.
 */
#include <sys/param.h>

#include "kernel/fib.h"
#include "kernel/neighbours.h"
#include "probe/cm.h"
#include "probe/pace.h"
#include "probe/steps.h"

/* The kernel sends three requests, a second apart, and sends more only for a new attempt. */
#define ATTEMPT_LENGTH (3 * SECOND)
/* The kernel reports a failure a little after the time-out that it was given. */
#define KERNELS_DELAY (100 * MILLISECOND)

/*
 * A run leaves a quarter of the table free. Its first entries, 16 in the usual table of 1,024, need
 * to leave only a sixteenth free, so that a busy host can still probe a few peers.
 */
#define FREE_SHARE 4
#define FIRST_ENTRIES_SHARE 64
#define FIRST_ENTRIES_FREE_SHARE 16
#define LOOK_INTERVAL (100 * MILLISECOND)
/*
 * While an eviction is awaited, entries are added at a rate that would fill the table in this time.
 */
#define SLOW_FILLING (80 * SECOND)
#define LONGEST_WAIT (120 * SECOND)

/* This run's use of one neighbour table. IPv4 and IPv6 have one each. */
struct room {
	struct turn turn;
	struct nl_sock *socket;
	int64_t taken;	/* entries that this run has created or reused */
	int64_t waited; /* time spent waiting since the last such entry */
	/* The table as it was before the last trial entry. Its limit is 0 if there was no trial. */
	struct neighbour_table tried;
	atomic_bool is_awaited;
};

enum vacancy {
	VACANCY_NONE,
	VACANCY_ON_TRIAL,    /* see may_try() */
	VACANCY_BY_EVICTION, /* there is room once the kernel evicts idle entries */
	VACANCY_FREE,
};

static struct room rooms[] = { { .turn.lock = PTHREAD_MUTEX_INITIALIZER },
			       { .turn.lock = PTHREAD_MUTEX_INITIALIZER } };

/* Returns the number of entries at which this run stops adding more. */
static int64_t most_entries(const struct room *room, const struct neighbour_table *table)
{
	const bool is_first = room->taken * FIRST_ENTRIES_SHARE < table->limit;

	return table->limit - table->limit / (is_first ? FIRST_ENTRIES_FREE_SHARE : FREE_SHARE);
}

/*
 * Returns true if one entry may be added as a trial, although the table looks too full.
 *
 * The table's size includes the static entries of other namespaces, which take no room and cannot
 * be seen from here. But when a garbage collection is due, a new entry starts one if at least
 * gc_thresh2 entries take room. So trials continue as long as no collection starts. Once one has
 * started, the next trial waits until the table has shrunk. Trials therefore add only one entry to
 * a table that is really crowded.
 */
static bool may_try(const struct room *room, const struct neighbour_table *table,
		    const struct neighbour_census *census)
{
	const struct neighbour_table *tried = &room->tried;
	const int64_t most = most_entries(room, table);

	if (!table->is_collection_due ||
	    census->busy + census->expected >= MIN(table->soft_limit, most))
		return false;
	return !tried->limit || table->entries < tried->entries ||
	       (table->collections == tried->collections && table->soft_limit < most);
}

/* If the kernel does not report on the table, the run goes on as if there were room. */
static enum vacancy find_vacancy(struct room *room, int32_t family, struct neighbour_table *table)
{
	struct neighbour_census census;

	if (neighbours_read_table(&room->socket, family, table))
		return VACANCY_FREE;

	const int64_t most = most_entries(room, table);

	/* Counting is slow, and at most doubles the size, so skip it for a small table. */
	if (2 * table->entries < most || neighbours_count(&room->socket, family, &census))
		return VACANCY_FREE;

	const int64_t size = MAX(table->entries - census.exempt, 0) + census.expected;

	if (size < most)
		return VACANCY_FREE;
	if (may_try(room, table, &census))
		return VACANCY_ON_TRIAL;
	return MAX(size - census.idle, 0) < most ? VACANCY_BY_EVICTION : VACANCY_NONE;
}

/*
 * Returns false if no room came. The kernel evicts idle entries only when an entry is added, and
 * only every five seconds. So while idle entries fill the table, new ones are added slowly. The
 * wait ends once every entry has had time to expire. After that, each path checks only once.
 */
static bool wait_for_room(struct room *room, struct ping_path *path,
			  const struct ip_address *next_hop)
{
	for (bool has_paused = false;; has_paused = true) {
		const enum neighbour_kind kind =
			neighbours_find(&room->socket, path->rail.hop.ifindex, next_hop);
		struct neighbour_table table;

		if (kind >= NEIGHBOUR_BUSY)
			return true;

		const enum vacancy vacancy = find_vacancy(room, next_hop->family, &table);

		if (vacancy == VACANCY_ON_TRIAL)
			room->tried = table;
		if (vacancy == VACANCY_FREE || vacancy == VACANCY_ON_TRIAL ||
		    (vacancy == VACANCY_BY_EVICTION && (has_paused || kind == NEIGHBOUR_IDLE))) {
			room->taken++;
			room->waited = 0;
			return true;
		}
		if (vacancy == VACANCY_NONE &&
		    (!table.limit || room->waited >= MIN(table.lifetime, LONGEST_WAIT)))
			return false;

		const int64_t start = clock_now();

		room->is_awaited |= vacancy == VACANCY_NONE;
		pace_pause(vacancy == VACANCY_NONE ? LOOK_INTERVAL : SLOW_FILLING / table.limit);
		room->waited += clock_now() - start;
	}
}

static bool needs_room(const struct ping_path *path, const struct ip_address *next_hop)
{
	struct nl_sock *socket = NULL;
	const bool is_needed =
		!path->rail.hop.local &&
		neighbours_find(&socket, path->rail.hop.ifindex, next_hop) < NEIGHBOUR_BUSY;

	netlink_close(&socket);
	return is_needed;
}

/* IPoIB asks the subnet administrator for the path to each new neighbour that it sends to. */
static enum cm_result start_attempt(struct cm_client *client, int64_t deadline)
{
	static struct turn ipoib = { .lock = PTHREAD_MUTEX_INITIALIZER };

	if (!path_is_infiniband(client->path))
		return cm_attempt(client, deadline);
	turn_begin(&ipoib);

	const enum cm_result result = cm_attempt(client, deadline);

	turn_end(&ipoib, CM_PATH_QUERY_GAP);
	return result;
}

static enum cm_result attempt_in_turn(struct cm_client *client, int64_t deadline)
{
	const enum cm_result result =
		pace_begin_send(client->path) ? start_attempt(client, deadline) : CM_NOT_SENT;

	pace_end_send(client->path, 0);
	return result;
}

/*
 * Waits for room in the table, and then starts an attempt, which creates the entry for @next_hop.
 * Returns CM_NO_ROOM if no room came, and CM_NOT_SENT if the egress queue is stuck.
 */
static enum cm_result attempt_with_room(struct cm_client *client, const struct ip_address *next_hop,
					int64_t deadline)
{
	struct room *room = &rooms[next_hop->family == AF_INET6];

	if (!needs_room(client->path, next_hop))
		return start_attempt(client, deadline);
	turn_begin(&room->turn);

	const enum cm_result result = wait_for_room(room, client->path, next_hop)
					      ? attempt_in_turn(client, deadline)
					      : CM_NO_ROOM;

	room->is_awaited = false;
	turn_end(&room->turn, 0);
	return result;
}

bool neighbour_is_waiting(void)
{
	return rooms[0].is_awaited || rooms[1].is_awaited;
}

/*
 * Returns how often the kernel has refused an entry, for any program, because the table was full.
 */
static uint64_t count_overflows(int32_t family)
{
	struct nl_sock *socket = NULL;
	struct neighbour_table table;

	neighbours_read_table(&socket, family, &table);
	netlink_close(&socket);
	return table.overflows;
}

static struct ip_address next_hop_of(const struct ping_path *path)
{
	struct ip_address gateway;

	return ip_parse(&gateway, path->rail.hop.gateway) ? gateway : path->address;
}

/* Looks up the next hop's entry, and returns what fib_find_neighbour() does. */
static int read_entry(const struct ping_path *path)
{
	const struct ip_address next_hop = next_hop_of(path);
	struct mac_address mac;
	struct rtnl rtnl;
	int err = rtnl_open(&rtnl);

	if (err)
		return err;
	err = fib_find_neighbour(&rtnl, path->rail.hop.ifindex, &next_hop, &mac);
	rtnl_close(&rtnl);
	return err;
}

static enum cm_result resolve(struct ping_path *path, int64_t deadline)
{
	const struct ip_address next_hop = next_hop_of(path);
	struct cm_client client = { .path = path, .goal = CM_GOAL_ADDRESS };
	enum cm_result result = cm_open(&client);

	if (result == CM_WAITING)
		result = attempt_with_room(&client, &next_hop, deadline);
	if (result == CM_WAITING)
		result = cm_wait(&client, deadline + KERNELS_DELAY);
	cm_close(&client);
	return result;
}

bool neighbour_probe(struct ping_path *path, int64_t deadline)
{
	const int32_t family = next_hop_of(path).family;
	const uint64_t overflows = count_overflows(family);
	enum cm_result result;

	do
		result = resolve(path, MIN(deadline, pace_now() + ATTEMPT_LENGTH));
	while ((result == CM_WAITING || result == CM_NO_ADDRESS) && pace_now() < deadline);
	path->seen.cannot_probe = result == CM_BROKEN;
	if (result == CM_REACHED || result == CM_BROKEN)
		return result == CM_REACHED;
	if (result != CM_NO_ROOM && read_entry(path) == 0)
		return true;
	/* If other programs overflowed the table, the kernel may never have asked the next hop. */
	path->seen.next_hop = result == CM_NO_ROOM || count_overflows(family) != overflows
				      ? NEXT_HOP_TABLE_FULL
				      : NEXT_HOP_SILENT;
	return false;
}

void neighbour_check_again(struct ping_path *path)
{
	const int err = read_entry(path);

	if (err == -EHOSTDOWN || err == -EINPROGRESS)
		path->seen.next_hop = NEXT_HOP_SILENT;
}
