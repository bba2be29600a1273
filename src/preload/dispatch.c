/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Carries out each rdma_cm command of the program: it passes the command to the kernel, or turns it
 * into a worker's step.
 */
#include "preload/dispatch.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <rdma/rdma_user_cm.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/types.h>
#include <unistd.h>

#include "preload/base.h"
#include "preload/ids.h"
#include "preload/tracking.h"
#include "util/cancel.h"
#include "util/clock.h"
#include "util/error.h"
#include "util/fd.h"

/*
 * Finding the signal handlers takes a system call for each signal, so the result is kept for this
 * long.
 */
#define HANDLERS_LAST (20 * MILLISECOND)
#define LAST_SIGNAL 64
#define BIT_OF(signal) (UINT64_C(1) << ((signal)-1))

#define EVENT_CONNECT_REQUEST 4 /* librdmacm's header clashes with the kernel's */
/*
 * The kernel's events normally come first. Every so many turns the offers do, so that they cannot
 * starve.
 */
#define OFFERS_TURN 4

#define QP_TYPE_UD 4

DEFINE_NEXT(write)
DEFINE_NEXT(ppoll)

/* A command of rdma_cm, as librdmacm writes it to a channel. */
struct cm_command {
	struct rdma_ucm_cmd_hdr header;
	union {
		struct rdma_ucm_create_id create;
		struct rdma_ucm_destroy_id destroy;
		struct rdma_ucm_set_option option;
		struct rdma_ucm_bind_ip bind_ip;
		struct rdma_ucm_bind bind;
		struct rdma_ucm_listen listen;
		struct rdma_ucm_query query;
		struct rdma_ucm_resolve_ip resolve_ip;
		struct rdma_ucm_resolve_addr resolve_addr;
		struct rdma_ucm_migrate_id migrate;
		struct rdma_ucm_get_event get_event;
		uint8_t bytes[512]; /* more than the longest command */
	};
};

/* A command holds the address of its response, or of an option's value, as a number. */
static inline void *cm_pointer(uint64_t number)
{
	return (void *)(uintptr_t)number; // NOLINT(performance-no-int-to-ptr)
}

/* Copies @data to @command. Returns false if it does not have the form of a command. */
static bool cm_command_read(struct cm_command *command, const void *data, size_t size)
{
	if (size <= sizeof(command->header) || size > sizeof(*command))
		return false;
	memset(command, 0, sizeof(*command));
	memcpy(command, data, size);
	return command->header.cmd <= UINT8_MAX &&
	       sizeof(command->header) + command->header.in == size;
}

/* Writes @command to the kernel unchanged. Returns 0 or a negative errno. */
static int cm_command_send(int kernel_fd, const struct cm_command *command)
{
	const size_t size = sizeof(command->header) + command->header.in;

	return next_write()(kernel_fd, command, size) < 0 ? negative_errno() : 0;
}

/* Waiting for an event. */

struct signal_handlers {
	uint64_t restarting;
	uint64_t interrupting;
	int64_t expires;
};

static struct signal_handlers find_handlers(void)
{
	struct signal_handlers found = { .expires = clock_coarse() + HANDLERS_LAST };
	struct sigaction action;

	for (int number = 1; number <= LAST_SIGNAL; number++) {
		if (sigaction(number, NULL, &action) || action.sa_handler == SIG_DFL ||
		    action.sa_handler == SIG_IGN)
			continue;
		if (action.sa_flags & SA_RESTART)
			found.restarting |= BIT_OF(number);
		else
			found.interrupting |= BIT_OF(number);
	}
	return found;
}

static pid_t thread_id(void)
{
	return (pid_t)syscall(SYS_gettid);
}

/*
 * Returns a signalfd for those of @signals that the thread has not blocked. @mask gets the thread's
 * mask with those added.
 */
static int divert(uint64_t signals, sigset_t *mask)
{
	sigset_t diverted;

	sigemptyset(&diverted);
	pthread_sigmask(SIG_BLOCK, NULL, mask);
	for (int number = 1; number <= LAST_SIGNAL; number++) {
		if ((signals & BIT_OF(number)) && !sigismember(mask, number)) {
			sigaddset(&diverted, number);
			sigaddset(mask, number);
		}
	}

	const int fd = fd_above_standard_streams(signalfd(-1, &diverted, SFD_CLOEXEC));

	fcntl(fd, F_SETOWN_EX, &(const struct f_owner_ex){ F_OWNER_TID, thread_id() });
	return fd;
}

/*
 * The program may have closed this number and reused it. Our descriptor has this thread as its
 * owner.
 */
static void close_signals(void *number)
{
	const int fd = *(const int *)number;
	struct f_owner_ex owner;

	if (fd >= 0 && !fcntl(fd, F_GETOWN_EX, &owner) && owner.type == F_OWNER_TID &&
	    owner.pid == thread_id())
		close(fd);
}

/*
 * Waits for @fd. Returns -EINTR after a signal, 1 after one of the signals in @diverted, and
 * otherwise 0. The diverted signals are blocked during the wait, and their handlers run when it
 * ends.
 */
static int wait_diverting(int fd, uint64_t diverted)
{
	sigset_t mask;
	struct pollfd fds[] = { { .fd = fd, .events = POLLIN },
				{ .fd = diverted ? divert(diverted, &mask) : -1,
				  .events = POLLIN } };
	int ready;

	pthread_cleanup_push(close_signals, &fds[1].fd);
	ready = next_ppoll()(fds, 2, NULL, fds[1].fd >= 0 ? &mask : NULL);
	pthread_cleanup_pop(1);
	return ready < 0 ? -EINTR : fds[1].revents != 0;
}

/*
 * Waits as the kernel's GET_EVENT does, which honours SA_RESTART where poll() does not. Returns
 * -EINTR after a signal that should end the wait, and otherwise 0, when @fd may be readable. @fd
 * may be -1.
 */
static int blocking_wait(int fd)
{
	static __thread struct signal_handlers known __attribute__((tls_model("initial-exec")));

	if (clock_coarse() >= known.expires)
		known = find_handlers();

	/* Signals need to be told apart only if some handlers have SA_RESTART and others do not. */
	const struct signal_handlers before = known;
	const int outcome = wait_diverting(fd, before.interrupting ? before.restarting : 0);

	if (!outcome)
		return 0;
	known = find_handlers();
	if (outcome > 0)
		return before.restarting & known.interrupting ? -EINTR : 0;
	return before.interrupting | known.interrupting ? -EINTR : 0;
}

/* A channel's events: those of the kernel, and a connect request for each offer. */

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

static bool adopt(struct tracked_id *listen, const struct wire_offer *offer, int carrier)
{
	const bool adopted =
		carrier >= 0 && !ucma_migrate(listen->channel->kernel_fd, offer->id, carrier);

	membership_answer(&listen->membership, offer, carrier, adopted);
	if (carrier < 0)
		settings_say("Cannot take a request: %s.", strerror(EMFILE));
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

/* The listen that had an offer moves to the end of the list, so that the listens take turns. */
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

/*
 * Carries out GET_EVENT, which gives an event of the kernel's or a connect request for an offer.
 * Returns 0 or a negative errno. Do not hold the lock.
 */
static int events_get(int fd, const struct cm_command *command)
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
		/*
		 * As in the kernel, a thread goes on waiting when another thread closes its
		 * channel.
		 */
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

/* The other commands. */

static int kernel_fd_of(int fd)
{
	const struct channel *channel = channel_find(fd);

	return channel ? channel_kernel_fd(channel) : fd;
}

/*
 * Sends a command after other work on its channel, which may have changed the kernel's descriptor.
 * The kernel may block, so the lock is not held meanwhile.
 */
static int pass_on(int fd, const struct cm_command *command)
{
	lock_take();

	const int kernel_fd = kernel_fd_of(fd);

	lock_release();
	return cm_command_send(kernel_fd, command);
}

/* Copies our record of an id. Returns false if the id is not tracked. */
static bool look_up(int fd, uint32_t handle, struct tracked_id *copy)
{
	lock_take();

	const struct tracked_id *id = ids_find(channel_find(fd), handle);

	if (id)
		*copy = *id;
	lock_release();
	return id != NULL;
}

/* Forgets an id, and returns the number of requests that we have delivered for it. */
static uint32_t stop_tracking(int fd, uint32_t handle)
{
	lock_take();

	struct tracked_id *id = ids_find(channel_find(fd), handle);
	const uint32_t delivered = id ? id->delivered : 0;

	if (id)
		ids_remove(id);
	lock_release();
	return delivered;
}

static int create_id(int fd, const struct cm_command *command)
{
	const struct rdma_ucm_create_id_resp *response = cm_pointer(command->create.response);
	int err = pass_on(fd, command);

	if (err || command->create.ps != RDMA_PS_TCP || command->create.qp_type == QP_TYPE_UD)
		return err;
	lock_take();

	struct channel *channel = channel_find(fd);

	if (channel)
		err = ids_add(response->id, command->create.uid, channel);
	lock_release();
	return err;
}

static int destroy_id(int fd, const struct cm_command *command)
{
	struct rdma_ucm_destroy_id_resp *response = cm_pointer(command->destroy.response);
	const uint32_t delivered = stop_tracking(fd, command->destroy.id);
	const int err = pass_on(fd, command);

	if (!err)
		response->events_reported += delivered;
	return err;
}

static int set_option(int fd, const struct cm_command *command)
{
	const struct rdma_ucm_set_option *option = &command->option;
	const int err = pass_on(fd, command);

	if (err || option->level != RDMA_OPTION_ID)
		return err;
	lock_take();

	struct tracked_id *id = ids_find(channel_find(fd), option->id);

	if (id && option->optname == RDMA_OPTION_ID_AFONLY)
		id->one_family = *(const int *)cm_pointer(option->optval) != 0;
	if (id && option->optname == RDMA_OPTION_ID_TOS)
		id->tos = *(const uint8_t *)cm_pointer(option->optval);
	if (id && option->optname == RDMA_OPTION_ID_ACK_TIMEOUT)
		id->ack_timeout = *(const uint8_t *)cm_pointer(option->optval);
	lock_release();
	return 0;
}

static bool keeps_to_ipv6(const struct tracked_id *id)
{
	if (id->one_family >= 0)
		return id->one_family;

	const int file = open("/proc/sys/net/ipv6/bindv6only", O_RDONLY | O_CLOEXEC);
	char setting = '0';
	const bool is_set = read(file, &setting, 1) == 1 && setting != '0';

	fd_close(file);
	return is_set;
}

/* @address may also be an IPv4 address, which has its port at the same offset. */
static int bind_id(int fd, const struct cm_command *command, uint32_t handle,
		   struct sockaddr_in6 *address)
{
	struct binding binding = { .port = ntohs(address->sin6_port) };
	struct tracked_id known;

	if (!binding.port || !look_up(fd, handle, &known) ||
	    ip_from_sockaddr(&binding.address, &binding.scope, (const struct sockaddr *)address))
		return pass_on(fd, command);
	/* To rdma_cm, a loopback address is a wildcard. */
	if (ip_is_loopback(&binding.address))
		binding.address = (struct ip_address){ .family = binding.address.family };
	binding.both_families = binding.address.family == AF_INET6 &&
				ip_is_unspecified(&binding.address) && !keeps_to_ipv6(&known);

	const int shared = joining_ask(&binding);

	if (shared > 0)
		address->sin6_port = 0;

	const int err = pass_on(fd, command);

	lock_take();

	struct tracked_id *id = err ? NULL : ids_find(channel_find(fd), handle);

	if (id && shared > 0)
		id->binding = binding;
	if (id && shared < 0)
		id->unshared_port = binding.port;
	lock_release();
	return err;
}

static int listen_on(int fd, const struct cm_command *command)
{
	struct membership membership;
	struct tracked_id known = { 0 };

	if (!look_up(fd, command->listen.id, &known) || !known.binding.port) {
		if (known.unshared_port)
			settings_say(
				"No rdma-listend answers in %s, so port %u is not shared. To wait "
				"for it, give --port.",
				settings_get()->directory, known.unshared_port);
		stop_tracking(fd, command->listen.id);
		return pass_on(fd, command);
	}
	if (known.listens)
		return -EINVAL;

	int err = joining_start(&membership, &known.binding, command->listen.backlog, known.tos);

	if (err)
		return err;
	lock_take();

	struct tracked_id *id = ids_find(channel_find(fd), command->listen.id);

	err = id && !id->listens ? ids_listen(id, &membership) : -EINVAL;
	if (err)
		membership_leave(&membership);
	lock_release();
	return err;
}

/*
 * Puts the port that the program asked for into a query's response. @offset is that of the source
 * address in the response.
 */
static int query(int fd, int kernel_fd, const struct cm_command *command, size_t offset)
{
	const int err = cm_command_send(kernel_fd, command);
	struct tracked_id known;

	if (!err && look_up(fd, command->query.id, &known) && known.binding.port) {
		struct sockaddr_in6 *source = cm_pointer(command->query.response + offset);

		source->sin6_port = htons(known.binding.port);
	}
	return err;
}

static int migrate_id(int fd, struct cm_command *command)
{
	struct rdma_ucm_migrate_resp *response = cm_pointer(command->migrate.response);

	lock_take();

	const struct channel *from = tracking_find((int)command->migrate.fd);
	struct channel *channel = channel_find(fd);
	struct tracked_id *id = channel ? ids_find(from, command->migrate.id) : NULL;
	int err = id && id->listens ? channel_wrap(channel) : 0;

	command->migrate.fd = (uint32_t)kernel_fd_of((int)command->migrate.fd);
	if (!err)
		err = cm_command_send(kernel_fd_of(fd), command);
	if (!err && id) {
		ids_move(id, channel);
		response->events_reported += id->delivered;
	}
	lock_release();
	return err;
}

/*
 * An id that resolves an address becomes a client's, and a client cannot have rdma-listend's port.
 */
static int resolve(int fd, const struct cm_command *command, uint32_t handle)
{
	struct tracked_id known;

	if (look_up(fd, handle, &known) && known.binding.port)
		return known.listens ? -EINVAL : -EADDRINUSE;
	stop_tracking(fd, handle);
	return pass_on(fd, command);
}

static int carry_out(int fd, int kernel_fd, struct cm_command *command)
{
	switch (command->header.cmd) {
	case RDMA_USER_CM_CMD_CREATE_ID:
		return create_id(fd, command);
	case RDMA_USER_CM_CMD_DESTROY_ID:
		return destroy_id(fd, command);
	case RDMA_USER_CM_CMD_SET_OPTION:
		return set_option(fd, command);
	case RDMA_USER_CM_CMD_BIND_IP:
		return bind_id(fd, command, command->bind_ip.id, &command->bind_ip.addr);
	case RDMA_USER_CM_CMD_BIND:
		return bind_id(fd, command, command->bind.id,
			       (struct sockaddr_in6 *)&command->bind.addr);
	case RDMA_USER_CM_CMD_LISTEN:
		return listen_on(fd, command);
	case RDMA_USER_CM_CMD_QUERY_ROUTE:
		return query(fd, kernel_fd, command,
			     offsetof(struct rdma_ucm_query_route_resp, src_addr));
	case RDMA_USER_CM_CMD_QUERY:
		if (command->query.option != RDMA_USER_CM_QUERY_ADDR)
			return cm_command_send(kernel_fd, command);
		return query(fd, kernel_fd, command,
			     offsetof(struct rdma_ucm_query_addr_resp, src_addr));
	case RDMA_USER_CM_CMD_MIGRATE_ID:
		return migrate_id(fd, command);
	case RDMA_USER_CM_CMD_RESOLVE_IP:
		return resolve(fd, command, command->resolve_ip.id);
	case RDMA_USER_CM_CMD_RESOLVE_ADDR:
		return resolve(fd, command, command->resolve_addr.id);
	default:
		return cm_command_send(kernel_fd, command);
	}
}

/*
 * As in a real write(), a thread can be cancelled at the start, and while it waits for an event. At
 * any later point, that would leave a command half done, or a port joined with nothing listening.
 */
static int dispatch_command(int fd, int kernel_fd, struct cm_command *command)
{
	pthread_testcancel();
	if (command->header.cmd == RDMA_USER_CM_CMD_GET_EVENT)
		return events_get(fd, command);
	CANCEL_DEFER();
	return carry_out(fd, kernel_fd, command);
}

/* This is not inlined, so that a write() to any other descriptor needs no extra stack. */
__attribute__((noinline)) ssize_t dispatch_write(int fd, int kernel_fd, const void *data,
						 size_t size)
{
	struct cm_command command;

	if (!cm_command_read(&command, data, size))
		return next_write()(fd, data, size);

	const int before = errno;
	const int err = dispatch_command(fd, kernel_fd, &command);

	errno = err ? -err : before;
	return err ? -1 : (ssize_t)size;
}
