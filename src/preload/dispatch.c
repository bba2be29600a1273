/* SPDX-License-Identifier: BSD-2-Clause */
#include "preload/dispatch.h"

#include <fcntl.h>

#include "preload/events.h"
#include "preload/ids.h"
#include "preload/lock.h"
#include "preload/settings.h"
#include "preload/tracking.h"
#include "util/cancel.h"
#include "util/fd.h"

#define QP_TYPE_UD 4

static int kernel_fd_of(int fd)
{
	const struct channel *channel = channel_find(fd);

	return channel ? channel_kernel_fd(channel) : fd;
}

/* The kernel may block, so the lock is not held meanwhile. */
static int pass_on(int fd, const struct cm_command *command)
{
	lock_take();

	const int kernel_fd = kernel_fd_of(fd);

	lock_release();
	return cm_command_send(kernel_fd, command);
}

/* Copies what is known of an id, if anything is. */
static bool look_up(int fd, uint32_t handle, struct tracked_id *copy)
{
	lock_take();

	const struct tracked_id *id = ids_find(channel_find(fd), handle);

	if (id)
		*copy = *id;
	lock_release();
	return id != NULL;
}

/* Returns the number of requests that it has delivered. */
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

/* The port has the same place in an IPv4 address. */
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

/* Shows the port that the program asked for. @offset is that of the response's source address. */
static int query(int fd, const struct cm_command *command, size_t offset)
{
	const int err = pass_on(fd, command);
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

/* From here on it is a client's, which cannot have the port of rdma-listend. */
static int resolve(int fd, const struct cm_command *command, uint32_t handle)
{
	struct tracked_id known;

	if (look_up(fd, handle, &known) && known.binding.port)
		return known.listens ? -EINVAL : -EADDRINUSE;
	stop_tracking(fd, handle);
	return pass_on(fd, command);
}

static int carry_out(int fd, struct cm_command *command)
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
		return query(fd, command, offsetof(struct rdma_ucm_query_route_resp, src_addr));
	case RDMA_USER_CM_CMD_QUERY:
		if (command->query.option != RDMA_USER_CM_QUERY_ADDR)
			return pass_on(fd, command);
		return query(fd, command, offsetof(struct rdma_ucm_query_addr_resp, src_addr));
	case RDMA_USER_CM_CMD_MIGRATE_ID:
		return migrate_id(fd, command);
	case RDMA_USER_CM_CMD_RESOLVE_IP:
		return resolve(fd, command, command->resolve_ip.id);
	case RDMA_USER_CM_CMD_RESOLVE_ADDR:
		return resolve(fd, command, command->resolve_addr.id);
	default:
		return pass_on(fd, command);
	}
}

/*
 * As in write(), a thread can be cancelled at the start, and while it waits for an event. Later it
 * would leave a command half done, or a port joined for which nothing listens.
 */
int dispatch_command(int fd, struct cm_command *command)
{
	pthread_testcancel();
	if (command->header.cmd == RDMA_USER_CM_CMD_GET_EVENT)
		return events_get(fd, command);
	CANCEL_DEFER();
	return carry_out(fd, command);
}
