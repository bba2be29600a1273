/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Without privilege an entry cannot be removed, so the only way to make room is to wait. The table
 * is read anew for each entry, and the entry is made in the same turn. Other programs and other
 * runs of ping are thus counted too, and each run can pass the mark by only one entry.
 */
#include "ctl/commands/ping/probe/room.h"

#include <sys/param.h>

#include "ctl/commands/ping/common/pace.h"
#include "kernel/neighbours.h"

/*
 * A quarter of the table is left free. A run's first entries, 16 of the usual 1,024, need leave
 * only a sixteenth, so that a few peers can still be probed on a busy host.
 */
#define FREE_SHARE 4
#define FIRST_ENTRIES_SHARE 64
#define FIRST_ENTRIES_FREE_SHARE 16
#define LOOK_INTERVAL (100 * MILLISECOND)
/* Entries that wait for an eviction come at a rate that would fill the table in this time. */
#define SLOW_FILLING (80 * SECOND)
#define LONGEST_WAIT (120 * SECOND)

struct room {
	struct turn turn;
	struct nl_sock *socket;
	int64_t taken;	/* the entries that this run has made or put to use again */
	int64_t waited; /* since the last of them */
	/* The table before the last entry that went on trial. Its limit is 0 if none has. */
	struct neighbour_table tried;
	atomic_bool is_awaited;
};

enum vacancy {
	VACANCY_NONE,
	VACANCY_ON_TRIAL,
	VACANCY_BY_EVICTION,
	VACANCY_FREE,
};

static struct room rooms[] = { { .turn.lock = PTHREAD_MUTEX_INITIALIZER },
			       { .turn.lock = PTHREAD_MUTEX_INITIALIZER } };

static int64_t mark_of(const struct room *room, const struct neighbour_table *table)
{
	const bool is_first = room->taken * FIRST_ENTRIES_SHARE < table->limit;

	return table->limit - table->limit / (is_first ? FIRST_ENTRIES_FREE_SHARE : FREE_SHARE);
}

/*
 * The table's size includes the static entries of other namespaces, which take no room and cannot
 * be seen. But when a collection is due, a new entry starts one if gc_thresh2 entries take room. So
 * entries go on trial for as long as none starts. After one has, the next trial waits until the
 * table is smaller than it was, so trials add just one entry to a table that is really crowded.
 */
static bool may_try(const struct room *room, const struct neighbour_table *table,
		    const struct neighbour_census *census)
{
	const struct neighbour_table *tried = &room->tried;
	const int64_t mark = mark_of(room, table);

	if (!table->is_collection_due ||
	    census->busy + census->expected >= MIN(table->soft_limit, mark))
		return false;
	return !tried->limit || table->entries < tried->entries ||
	       (table->collections == tried->collections && table->soft_limit < mark);
}

/* Where the kernel does not tell, the run goes on. */
static enum vacancy find_vacancy(struct room *room, int32_t family, struct neighbour_table *table)
{
	struct neighbour_census census;

	if (neighbours_read_table(&room->socket, family, table))
		return VACANCY_FREE;

	const int64_t mark = mark_of(room, table);

	/* Counting takes time, and could at most double the number. */
	if (2 * table->entries < mark || neighbours_count(&room->socket, family, &census))
		return VACANCY_FREE;

	const int64_t size = MAX(table->entries - census.exempt, 0) + census.expected;

	if (size < mark)
		return VACANCY_FREE;
	if (may_try(room, table, &census))
		return VACANCY_ON_TRIAL;
	return MAX(size - census.idle, 0) < mark ? VACANCY_BY_EVICTION : VACANCY_NONE;
}

/*
 * The kernel evicts idle entries only when one is added, and only every five seconds. So while
 * they are what fills the table, new ones are added slowly. The wait ends once every entry has had
 * the time to expire; after that, each path gets just one look.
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

enum cm_result room_attempt(struct cm_client *client, const struct ip_address *next_hop,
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

bool room_is_awaited(void)
{
	return rooms[0].is_awaited || rooms[1].is_awaited;
}

uint64_t room_overflows(int32_t family)
{
	struct nl_sock *socket = NULL;
	struct neighbour_table table;

	neighbours_read_table(&socket, family, &table);
	netlink_close(&socket);
	return table.overflows;
}
