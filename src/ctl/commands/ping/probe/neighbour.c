/* SPDX-License-Identifier: BSD-2-Clause */
#include "ctl/commands/ping/probe/neighbour.h"

#include <sys/param.h>

#include "ctl/commands/ping/common/cm.h"
#include "ctl/commands/ping/common/sockets.h"
#include "kernel/fib.h"
#include "util/clock.h"
#include "util/fd.h"

#define DISCARD_PORT 9
/* The kernel asks three times, a second apart, and then only for a new attempt. */
#define ATTEMPT_LENGTH (3 * SECOND)
/* Its verdict comes a little after the time that it was given. */
#define KERNELS_DELAY (100 * MILLISECOND)

/* As fib_find_neighbour(). */
static int read_entry(const struct ping_path *path)
{
	struct ip_address next_hop;
	struct mac_address mac;
	struct rtnl rtnl;
	int err = rtnl_open(&rtnl);

	if (err)
		return err;
	if (!ip_parse(&next_hop, path->rail.hop.gateway))
		next_hop = path->address;
	err = fib_find_neighbour(&rtnl, path->rail.hop.ifindex, &next_hop, &mac);
	rtnl_close(&rtnl);
	return err;
}

static enum cm_result resolve(struct ping_path *path, int64_t deadline)
{
	struct cm_client client = { .path = path, .goal = CM_GOAL_ADDRESS };
	enum cm_result result = cm_open(&client);

	if (result == CM_WAITING)
		result = cm_attempt(&client, deadline);
	if (result == CM_WAITING)
		result = cm_wait(&client, deadline + KERNELS_DELAY);
	cm_close(&client);
	return result;
}

/* Only with a socket that asks for errors does the kernel say that it could make no entry. */
static bool table_is_full(const struct ping_path *path)
{
	const int fd = socket_to_peer(path, SOCK_DGRAM, 0, DISCARD_PORT);
	const bool is_full =
		fd >= 0 && send(fd, "", 0, 0) < 0 && (errno == ENOBUFS || errno == EINVAL);

	fd_close(fd);
	return is_full;
}

bool neighbour_probe(struct ping_path *path, int64_t deadline)
{
	enum cm_result result;

	do
		result = resolve(path, MIN(deadline, clock_now() + ATTEMPT_LENGTH));
	while (result != CM_REACHED && result != CM_BROKEN && clock_now() < deadline);
	path->seen.cannot_probe = result == CM_BROKEN;
	if (result == CM_REACHED || result == CM_BROKEN)
		return result == CM_REACHED;

	const int err = read_entry(path);

	if (err)
		path->seen.next_hop = err == -ENOENT && table_is_full(path) ? NEXT_HOP_TABLE_FULL
									    : NEXT_HOP_SILENT;
	return !err;
}

void neighbour_check_again(struct ping_path *path)
{
	const int err = read_entry(path);

	if (err == -EHOSTDOWN || err == -EINPROGRESS)
		path->seen.next_hop = NEXT_HOP_SILENT;
}
