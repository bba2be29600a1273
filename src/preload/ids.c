/* SPDX-License-Identifier: BSD-2-Clause */
/* Joins shared ports for the program's rdma_cm ids, and keeps the descriptors of each listen. */
#include "preload/ids.h"

#include <net/if.h>
#include <rdma/rdma_cma.h>
#include <rdmamap/listen.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/timerfd.h>

#include "preload/base.h"
#include "preload/channel.h"
#include "snapshot/runtime.h"
#include "util/clock.h"
#include "util/fd.h"

/* how long to wait for an rdma-listend that has run here before */
#define RESTART_TIME (2 * SECOND)
#define KERNELS_BACKLOG 1024

/* Asking about a port, and joining it. */

static void prepare(struct membership *membership, const struct binding *binding,
		    const struct reporter *reporter)
{
	membership_init(membership);
	membership->directory = settings_get()->directory;
	membership->reporter = reporter;
	membership->join = (struct wire_join){ .type = WIRE_JOIN,
					       .version = WIRE_VERSION,
					       .protocol = RDMAMAP_PROTOCOL_RDMA,
					       .port = binding->port };
	if (!binding->both_families)
		membership->join.bound = binding->address;
}

static bool has_run_here(void)
{
	char *path = runtime_file(settings_get()->directory, WIRE_DIRECTORY);
	const bool exists = path && !access(path, F_OK);

	free(path);
	return exists;
}

int joining_ask(const struct binding *binding)
{
	static atomic_bool found_none;
	const struct preload_settings *settings = settings_get();
	struct membership question;

	/*
	 * If the settings are bad, the port counts as shared, so that rdma_listen() reports the
	 * error.
	 */
	if (settings->share.port || settings->status)
		return !settings->share.port || settings->share.port == binding->port;
	prepare(&question, binding, &(const struct reporter){ 0 });
	question.join.flags = WIRE_JOIN_ASK;

	const int err = membership_await(
		&question, !found_none && has_run_here() ? clock_now() + RESTART_TIME : 0);

	membership_leave(&question);
	if (err != -ENOTCONN)
		return err != -ENOENT;
	found_none = true;
	return err;
}

static struct wire_selector selector_for(const struct binding *binding)
{
	struct wire_selector selector = settings_get()->share.selector;

	if (selector.subnet.family || binding->both_families)
		return selector;
	selector.subnet.family = binding->address.family;
	if (selector.device[0] || selector.netdev[0] || ip_is_unspecified(&binding->address))
		return selector;
	selector.subnet = binding->address;
	selector.prefix_len = 8 * (int32_t)ip_length(&binding->address);
	if (binding->scope)
		if_indextoname((unsigned int)binding->scope, selector.netdev);
	return selector;
}

/* A success is reported only after a failure was. */
static void report(void *context __attribute__((unused)), int status, const char *message)
{
	static atomic_bool has_complained;

	if (status)
		has_complained = true;
	if (has_complained)
		settings_say("%s", message);
}

int joining_start(struct membership *membership, const struct binding *binding, uint32_t backlog,
		  uint8_t tos)
{
	static const struct reporter reporter = { .report = report };
	const struct preload_settings *settings = settings_get();

	if (settings->status) {
		settings_say("%s.", settings->error.text);
		return settings->status;
	}
	prepare(membership, binding, &reporter);
	membership->join.selector = selector_for(binding);
	membership->join.tos = tos;
	membership->join.backlog =
		backlog ? (int32_t)MIN(backlog, KERNELS_BACKLOG) : KERNELS_BACKLOG;

	const int err = membership_await(membership, 0);

	if (err == -ENOTCONN)
		return 0;
	return err == -ENOENT ? -EADDRNOTAVAIL : err;
}

/* The ids. */

struct tracked_id_list ids_listening = TAILQ_HEAD_INITIALIZER(ids_listening);
static struct tracked_id_list others = TAILQ_HEAD_INITIALIZER(others);
/* Removed ids are kept for reuse, since close() may be called where free() is not safe. */
static struct tracked_id_list unused = TAILQ_HEAD_INITIALIZER(unused);
static atomic_bool any_listens;

int ids_add(uint32_t handle, uint64_t uid, struct channel *channel)
{
	struct tracked_id *id = TAILQ_FIRST(&unused);

	if (id)
		TAILQ_REMOVE(&unused, id, link);
	else
		id = malloc(sizeof(*id));
	if (!id)
		return -ENOMEM;
	*id = (struct tracked_id){ .handle = handle,
				   .uid = uid,
				   .channel = channel,
				   .ack_timeout = -1,
				   .one_family = -1 };
	TAILQ_INSERT_HEAD(&others, id, link);
	return 0;
}

static struct tracked_id *find_in(const struct tracked_id_list *list, const struct channel *channel,
				  uint32_t handle)
{
	struct tracked_id *id = TAILQ_FIRST(list);

	while (id && (id->handle != handle || id->channel != channel))
		id = TAILQ_NEXT(id, link);
	return id;
}

struct tracked_id *ids_find(const struct channel *channel, uint32_t handle)
{
	struct tracked_id *id = find_in(&ids_listening, channel, handle);

	return id ? id : find_in(&others, channel, handle);
}

/*
 * Forgets each descriptor that the program has closed or replaced, since its number may be another
 * file's by now.
 */
static void forget_lost_descriptors(struct tracked_id *id)
{
	struct membership *membership = &id->membership;

	membership->poller = id->channel->fd;
	if (membership->socket >= 0 && !channel_holds(id->channel, membership->socket)) {
		membership->socket = -1;
		membership->joined = false;
		membership->join_at = clock_now();
	}
	if (!channel_holds(id->channel, id->timer))
		id->timer = -1;
	if (!channel_holds(id->channel, id->spare))
		id->spare = -1;
}

/* close() alone is not enough: a forked child's copy would keep the entry in the epoll set. */
static void drop_timer(const struct channel *channel, int *timer)
{
	if (*timer < 0)
		return;
	epoll_ctl(channel->fd, EPOLL_CTL_DEL, *timer, NULL);
	close(*timer);
	*timer = -1;
}

void ids_remove(struct tracked_id *id)
{
	struct tracked_id_list *list = id->listens ? &ids_listening : &others;

	if (id->listens && channel_is_intact(id->channel)) {
		forget_lost_descriptors(id);
		membership_leave(&id->membership);
		drop_timer(id->channel, &id->timer);
		drop_timer(id->channel, &id->spare);
	}
	TAILQ_REMOVE(list, id, link);
	TAILQ_INSERT_HEAD(&unused, id, link);
	any_listens = !TAILQ_EMPTY(&ids_listening);
}

static void remove_from(const struct tracked_id_list *list, const struct channel *channel)
{
	for (struct tracked_id *id = TAILQ_FIRST(list), *next; id; id = next) {
		next = TAILQ_NEXT(id, link);
		if (id->channel == channel)
			ids_remove(id);
	}
}

void ids_remove_of(const struct channel *channel)
{
	remove_from(&ids_listening, channel);
	remove_from(&others, channel);
}

void ids_reset(void)
{
	TAILQ_INIT(&ids_listening);
	TAILQ_INIT(&others);
	TAILQ_INIT(&unused);
	any_listens = false;
}

void ids_give_up(const struct channel *channel, int fd)
{
	struct tracked_id *id;

	TAILQ_FOREACH(id, &ids_listening, link) {
		if (id->channel != channel)
			continue;
		forget_lost_descriptors(id);
		if (id->timer == fd)
			drop_timer(channel, &id->timer);
		if (id->spare == fd)
			drop_timer(channel, &id->spare);
		if (id->membership.socket == fd) {
			membership_leave(&id->membership);
			id->membership.join_at = clock_now();
		}
	}
}

void ids_mend_of(const struct channel *channel)
{
	struct tracked_id *id;

	TAILQ_FOREACH(id, &ids_listening, link) {
		if (id->channel != channel)
			continue;
		ids_start_reading(id);
		ids_end_reading(id);
	}
}

/* Returns a descriptor or a negative errno. */
static int make_timer(struct channel *channel)
{
	const int made = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
	const int timer = fd_above_standard_streams(made < 0 ? negative_errno() : made);
	const int err = timer < 0 ? timer : channel_hold(channel, timer);

	if (err)
		fd_close(timer);
	return err ? err : timer;
}

int ids_listen(struct tracked_id *id, const struct membership *membership)
{
	int err = channel_wrap(id->channel);

	if (err)
		return err;
	id->timer = make_timer(id->channel);
	if (id->timer < 0)
		return id->timer;
	id->membership = *membership;
	err = membership_watch(&id->membership, id->channel->fd, 0);
	if (err) {
		drop_timer(id->channel, &id->timer);
		return err;
	}
	id->listens = true;
	id->timer_due = INT64_MAX;
	id->spare = -1;
	ids_end_reading(id);
	TAILQ_REMOVE(&others, id, link);
	TAILQ_INSERT_TAIL(&ids_listening, id, link);
	any_listens = true;
	return 0;
}

void ids_move(struct tracked_id *id, struct channel *channel)
{
	if (id->listens) {
		forget_lost_descriptors(id);
		drop_timer(id->channel, &id->timer);
		drop_timer(id->channel, &id->spare);
		membership_watch(&id->membership, channel->fd, 0);
	}
	id->channel = channel;
	if (id->listens)
		ids_end_reading(id);
}

bool ids_any_listens(void)
{
	return any_listens;
}

void ids_note_endpoint(struct rdma_cm_id *endpoint)
{
	struct tracked_id *id;

	TAILQ_FOREACH(id, &others, link)
		if (id->uid == (uintptr_t)endpoint && id->binding.port)
			id->endpoint = endpoint;
}

/*
 * If the id has no PD, as on a wildcard address, rdma_get_request() uses the PD of the request's
 * device.
 */
void ids_follow_device(struct tracked_id *id, int32_t ibdev_index)
{
	struct ucma_ends own;

	if (!id->endpoint || (!ucma_query(id->channel->kernel_fd, id->handle, &own) &&
			      own.ibdev_index == ibdev_index))
		return;
	id->endpoint->pd = NULL;
	id->endpoint = NULL;
}

void ids_make_room(struct tracked_id *id)
{
	const int room = fd_duplicate(id->channel->kernel_fd);

	if (room < 0)
		drop_timer(id->channel, &id->spare);
	fd_close(room);
}

bool ids_start_reading(struct tracked_id *id)
{
	forget_lost_descriptors(id);
	if (!membership_is_due(&id->membership))
		return false;
	drop_timer(id->channel, &id->spare);
	membership_join_if_due(&id->membership);
	return true;
}

/* Setting a timer also clears its expiry. The spare descriptor is a timer that is never set. */
void ids_end_reading(struct tracked_id *id)
{
	const int64_t due = id->membership.join_at;
	const struct itimerspec time = { .it_value = clock_timespec(due == INT64_MAX ? 0 : due) };

	if (id->timer < 0) {
		id->timer = make_timer(id->channel);
		id->timer_due = INT64_MAX;
	}
	if (due != id->timer_due)
		timerfd_settime(id->timer, TFD_TIMER_ABSTIME, &time, NULL);
	id->timer_due = due;
	if (id->spare < 0)
		id->spare = make_timer(id->channel);
	if (id->membership.socket >= 0)
		number_note(id->membership.socket, NUMBER_OURS, id->channel);
}
