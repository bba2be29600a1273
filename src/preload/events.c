/* SPDX-License-Identifier: BSD-2-Clause */
#include "preload/events.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/param.h>

#include "preload/blocking.h"
#include "preload/ids.h"
#include "preload/lock.h"
#include "preload/settings.h"
#include "util/fd.h"

#define EVENT_CONNECT_REQUEST 4 /* librdmacm's header clashes with the kernel's */
/* The kernel's events come first, but for every so many, lest they starve the requests. */
#define OFFERS_TURN 4

static void write_request(const struct cm_command *command, const struct tracked_id *listen,
			  const struct wire_offer *offer)
{
	const struct ucma_params *asked = &offer->asked;
	struct rdma_ucm_event_resp response = { .uid = listen->uid,
						.id = offer->id,
						.event = EVENT_CONNECT_REQUEST,
						.param.conn = { UCMA_PARAMS_OF(asked) } };

	memcpy(response.param.conn.private_data, asked->private_data, asked->private_data_len);
	if (asked->private_data_len <= UCMA_ECE_OFFSET)
		memcpy(&response.ece, asked->private_data + UCMA_ECE_OFFSET, sizeof(response.ece));
	memcpy(cm_pointer(command->get_event.response), &response,
	       MIN(command->header.out, sizeof(response)));
}

static bool adopt(const struct tracked_id *listen, const struct wire_offer *offer, int carrier)
{
	const bool adopted =
		carrier >= 0 && !ucma_migrate(listen->channel->kernel_fd, offer->id, carrier);

	membership_receipt(&listen->membership, offer, adopted);
	if (carrier < 0)
		settings_say("Cannot take a request: %s.", strerror(EMFILE));
	fd_close(carrier);
	return adopted;
}

static bool take_offer(struct tracked_id *listen, const struct cm_command *command)
{
	union wire_message message;
	bool adopted = false;
	int carrier;

	ids_start_reading(listen);
	ids_make_room(listen);
	while (!adopted && membership_next(&listen->membership, &message, &carrier) > 0)
		adopted = adopt(listen, &message.offer, carrier);
	ids_end_reading(listen);
	if (adopted) {
		if (listen->ack_timeout >= 0)
			ucma_set_ack_timeout(listen->channel->kernel_fd, message.offer.id,
					     (uint8_t)listen->ack_timeout);
		ids_follow_device(listen, message.offer.ends.ibdev_index);
		write_request(command, listen, &message.offer);
		listen->delivered++;
	}
	return adopted;
}

/* The listen that had one goes to the back. */
static bool take_any_offer(const struct channel *channel, const struct cm_command *command)
{
	struct tracked_id *listen;

	TAILQ_FOREACH(listen, &ids_listening, link)
		if (listen->channel == channel && take_offer(listen, command))
			break;
	if (!listen)
		return false;
	TAILQ_REMOVE(&ids_listening, listen, link);
	TAILQ_INSERT_TAIL(&ids_listening, listen, link);
	return true;
}

static int take_event(struct channel *channel, const struct cm_command *command)
{
	const bool offers_first = channel->turn % OFFERS_TURN == OFFERS_TURN - 1;
	int err = 0;

	if (!offers_first || !take_any_offer(channel, command))
		err = cm_command_send(channel->kernel_fd, command);
	if (err == -EAGAIN && !offers_first && take_any_offer(channel, command))
		err = 0;
	channel->turn += !err;
	return err;
}

int events_get(int fd, const struct cm_command *command)
{
	lock_take();

	struct channel *channel = channel_find(fd);

	if (!channel || !channel_is_wrapped(channel)) {
		lock_release();
		return cm_command_send(fd, command);
	}

	const uint64_t serial = channel->serial;
	int err = take_event(channel, command);

	lock_release();
	if (err != -EAGAIN || (fcntl(fd, F_GETFL) & O_NONBLOCK))
		return err;
	while (err == -EAGAIN && !blocking_wait(fd)) {
		lock_take();
		/* The kernel lets a thread wait on when another closes its channel. */
		fd = channel->serial == serial && channel_is_intact(channel) ? channel->fd : -1;
		if (fd >= 0)
			err = take_event(channel, command);
		lock_release();
	}
	return err == -EAGAIN ? -EINTR : err;
}

bool events_is_false_alarm(const struct channel *channel)
{
	struct tracked_id *listen;
	bool busy = false;
	bool offered = false;

	TAILQ_FOREACH(listen, &ids_listening, link) {
		if (listen->channel != channel)
			continue;
		busy |= ids_start_reading(listen);
		offered |= membership_peek(&listen->membership, &busy) > 0;
		ids_end_reading(listen);
	}
	return busy && !offered &&
	       !poll(&(struct pollfd){ .fd = channel->kernel_fd, .events = POLLIN }, 1, 0);
}
