/* SPDX-License-Identifier: BSD-2-Clause */
#include "preload/ids.h"

#include <rdma/rdma_cma.h>
#include <stdatomic.h>
#include <sys/timerfd.h>

#include "util/clock.h"
#include "util/fd.h"

struct tracked_id_list ids_listening = TAILQ_HEAD_INITIALIZER(ids_listening);
static struct tracked_id_list others = TAILQ_HEAD_INITIALIZER(others);
static atomic_bool any_listens;

int ids_add(uint32_t handle, uint64_t uid, struct channel *channel)
{
	struct tracked_id *id = malloc(sizeof(*id));

	if (!id)
		return -ENOMEM;
	*id = (struct tracked_id){
		.handle = handle, .uid = uid, .channel = channel, .one_family = -1, .timer = -1
	};
	TAILQ_INSERT_HEAD(&others, id, link);
	return 0;
}

static struct tracked_id *find_in(const struct tracked_id_list *list, uint32_t handle)
{
	struct tracked_id *id = TAILQ_FIRST(list);

	while (id && id->handle != handle)
		id = TAILQ_NEXT(id, link);
	return id;
}

struct tracked_id *ids_find(uint32_t handle)
{
	struct tracked_id *id = find_in(&ids_listening, handle);

	return id ? id : find_in(&others, handle);
}

static void forget(struct tracked_id_list *list, struct tracked_id *id)
{
	TAILQ_REMOVE(list, id, link);
	any_listens = !TAILQ_EMPTY(&ids_listening);
	free(id);
}

static void stop_watching_timer(const struct tracked_id *id)
{
	epoll_ctl(id->channel->fd, EPOLL_CTL_DEL, id->timer, NULL);
}

void ids_remove(struct tracked_id *id)
{
	/* If the channel was closed behind our back, these numbers may be the program's by now. */
	if (id->timer >= 0 && channel_is_intact(id->channel)) {
		membership_leave(&id->membership);
		stop_watching_timer(id);
		close(id->timer);
		fd_close(id->spare);
	}
	forget(id->timer >= 0 ? &ids_listening : &others, id);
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

void ids_disown(void)
{
	for (struct tracked_id *id = TAILQ_FIRST(&ids_listening), *next; id; id = next) {
		next = TAILQ_NEXT(id, link);
		if (channel_is_intact(id->channel)) {
			fd_close(id->membership.socket);
			close(id->timer);
			fd_close(id->spare);
		}
		forget(&ids_listening, id);
	}
}

int ids_listen(struct tracked_id *id, const struct membership *membership)
{
	int err = channel_wrap(id->channel);

	if (err)
		return err;

	const int timer = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);

	id->membership = *membership;
	err = fd_poll_for(id->channel->fd, timer, 0);
	if (!err)
		err = membership_watch(&id->membership, id->channel->fd, 0);
	if (err) {
		fd_close(timer);
		return err;
	}
	id->timer = timer;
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
	if (id->timer >= 0) {
		stop_watching_timer(id);
		fd_poll_for(channel->fd, id->timer, 0);
		membership_watch(&id->membership, channel->fd, 0);
	}
	id->channel = channel;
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

/* With no PD, as on a wildcard address, rdma_get_request() takes that of the request's device. */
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
	fd_close(id->spare);
	id->spare = -1;
}

bool ids_start_reading(struct tracked_id *id)
{
	if (!membership_is_due(&id->membership))
		return false;
	ids_make_room(id);
	membership_join_if_due(&id->membership);
	return true;
}

/* Setting a timer also takes back its expiry. */
void ids_end_reading(struct tracked_id *id)
{
	const int64_t due = id->membership.join_at;
	const struct itimerspec time = { .it_value = clock_timespec(due == INT64_MAX ? 0 : due) };

	if (due != id->timer_due)
		timerfd_settime(id->timer, TFD_TIMER_ABSTIME, &time, NULL);
	id->timer_due = due;
	if (id->spare < 0)
		id->spare = fd_duplicate(id->timer);
}
