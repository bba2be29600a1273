/* SPDX-License-Identifier: BSD-2-Clause */
#include "ctl/commands/ping/probe/neighbour.h"

#include <sys/param.h>

#include "ctl/commands/ping/common/cm.h"
#include "ctl/commands/ping/common/pace.h"
#include "ctl/commands/ping/probe/room.h"
#include "kernel/fib.h"

/* The kernel asks three times, a second apart, and then only for a new attempt. */
#define ATTEMPT_LENGTH (3 * SECOND)
/* Its verdict comes a little after the time that it was given. */
#define KERNELS_DELAY (100 * MILLISECOND)

static struct ip_address next_hop_of(const struct ping_path *path)
{
	struct ip_address gateway;

	return ip_parse(&gateway, path->rail.hop.gateway) ? gateway : path->address;
}

/* As fib_find_neighbour(). */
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
		result = room_attempt(&client, &next_hop, deadline);
	if (result == CM_WAITING)
		result = cm_wait(&client, deadline + KERNELS_DELAY);
	cm_close(&client);
	return result;
}

bool neighbour_probe(struct ping_path *path, int64_t deadline)
{
	const int32_t family = next_hop_of(path).family;
	const uint64_t overflows = room_overflows(family);
	enum cm_result result;

	do
		result = resolve(path, MIN(deadline, pace_now() + ATTEMPT_LENGTH));
	while ((result == CM_WAITING || result == CM_NO_ADDRESS) && pace_now() < deadline);
	path->seen.cannot_probe = result == CM_BROKEN;
	if (result == CM_REACHED || result == CM_BROKEN)
		return result == CM_REACHED;
	if (result != CM_NO_ROOM && read_entry(path) == 0)
		return true;
	/* If others made the table overflow meanwhile, the next hop may never have been asked. */
	path->seen.next_hop = result == CM_NO_ROOM || room_overflows(family) != overflows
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
