/* SPDX-License-Identifier: BSD-2-Clause */
/* Sends, receives and checks the messages between rdma-listend and its clients. */
#include "listen/wire.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <sys/un.h>

#include "util/fd.h"
#include "util/text.h"

#define CLAIMED SIGURG /* the signal is never sent, since a carrier has no O_ASYNC */
#define ENDS_IN_NUL(text) ((text)[sizeof(text) - 1] == '\0')

union control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(int))];
};

bool wire_selector_is_valid(const struct wire_selector *selector)
{
	const int32_t longest = 8 * (int32_t)ip_length(&selector->subnet);

	return ENDS_IN_NUL(selector->device) && ENDS_IN_NUL(selector->netdev) &&
	       (longest || !selector->subnet.family) && selector->prefix_len >= 0 &&
	       selector->prefix_len <= longest && selector->device_port >= 0 &&
	       (selector->device[0] || !selector->device_port);
}

static bool join_is_sound(const struct wire_join *join)
{
	return wire_selector_is_valid(&join->selector) && join->tos <= UINT8_MAX &&
	       (ip_length(&join->bound) || !join->bound.family);
}

bool wire_check(const union wire_message *message, size_t length)
{
	if (length < sizeof(message->type))
		return false;
	switch (message->type) {
	case WIRE_JOIN:
		return length == sizeof(message->join) && join_is_sound(&message->join);
	case WIRE_STATUS:
		return length == sizeof(message->status);
	case WIRE_VERDICT:
		return length == sizeof(message->verdict) && message->verdict.status <= 0 &&
		       message->verdict.status > -4096 && ENDS_IN_NUL(message->verdict.message);
	case WIRE_OFFER:
		return length == sizeof(message->offer) && answer_is_sound(&message->offer.answer);
	case WIRE_RECEIPT:
		return length == sizeof(message->receipt);
	default:
		return false;
	}
}

static bool is_of_other_version(const union wire_message *message, size_t length)
{
	return length >= sizeof(message->status) &&
	       (message->type == WIRE_JOIN || message->type == WIRE_STATUS) &&
	       message->status.version != WIRE_VERSION;
}

static int connect_to(const char *path)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	const int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	TEXT_COPY(address.sun_path, path);
	if (fd < 0 || connect(fd, (const struct sockaddr *)&address, sizeof(address)))
		return fd_fail(fd);
	return fd;
}

int wire_connect(const char *directory)
{
	char path[PATH_MAX];

	if (snprintf(path, sizeof(path), "%s/" WIRE_DIRECTORY "/" WIRE_SOCKET, directory) <
	    (int)sizeof(((struct sockaddr_un *)0)->sun_path))
		return connect_to(path);

	/*
	 * The path is too long for a socket address. The daemon may have bound it by a relative
	 * name.
	 */
	const int file = open(path, O_PATH | O_CLOEXEC);

	if (file < 0)
		return negative_errno();
	snprintf(path, sizeof(path), "/proc/self/fd/%d", file);

	const int fd = connect_to(path);

	close(file);
	return fd;
}

int wire_send(int socket, const void *message, size_t size, int passed)
{
	union control control = { .bytes = { 0 } };
	struct iovec data = { (void *)message, size };
	struct msghdr packet = { .msg_iov = &data, .msg_iovlen = 1 };

	if (passed >= 0) {
		control.header = (struct cmsghdr){ .cmsg_len = CMSG_LEN(sizeof(passed)),
						   .cmsg_level = SOL_SOCKET,
						   .cmsg_type = SCM_RIGHTS };
		memcpy(CMSG_DATA(&control.header), &passed, sizeof(passed));
		packet.msg_control = &control;
		packet.msg_controllen = sizeof(control);
	}
	return sendmsg(socket, &packet, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? negative_errno() : 0;
}

static ssize_t receive_packet(int socket, struct iovec data, int *passed, int flags)
{
	union control control = { .bytes = { 0 } };
	/* There is room for one descriptor at most. The kernel closes any others. */
	struct msghdr packet = { .msg_iov = &data,
				 .msg_iovlen = 1,
				 .msg_control = passed ? &control : NULL,
				 .msg_controllen = passed ? CMSG_LEN(sizeof(*passed)) : 0 };
	ssize_t length = recvmsg(socket, &packet, flags | MSG_DONTWAIT | MSG_CMSG_CLOEXEC);

	/*
	 * If the peer closed with our packet unread, this error comes before the peer's last
	 * message.
	 */
	if (length < 0 && errno == ECONNRESET)
		length = recvmsg(socket, &packet, flags | MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
	if (passed)
		*passed = -1;
	if (length < 0)
		return negative_errno();
	if (passed && control.header.cmsg_type == SCM_RIGHTS)
		memcpy(passed, CMSG_DATA(&control.header), sizeof(*passed));
	return length;
}

int wire_receive(int socket, union wire_message *message, int *passed)
{
	/*
	 * With MSG_TRUNC the length is the packet's own, even if that is longer than any message.
	 */
	const ssize_t length = receive_packet(socket, (struct iovec){ message, sizeof(*message) },
					      passed, MSG_TRUNC);
	int err = 0;

	if (length <= 0)
		err = length ? (int)length : -EPIPE;
	else if (is_of_other_version(message, (size_t)length))
		err = -EPROTONOSUPPORT;
	else if (!wire_check(message, (size_t)length))
		err = -EBADMSG;
	if (err && passed && *passed >= 0) {
		close(*passed);
		*passed = -1;
	}
	return err;
}

int wire_peek_offer(int socket)
{
	uint32_t type = 0;
	int carrier;

	if (receive_packet(socket, (struct iovec){ &type, sizeof(type) }, &carrier, MSG_PEEK) ==
	    -EAGAIN)
		return -EAGAIN;

	fcntl(carrier, F_SETSIG, CLAIMED);

	const bool taken_back = carrier >= 0 && (fcntl(carrier, F_GETFL) & O_APPEND);

	fd_close(carrier);
	return type == WIRE_OFFER && !taken_back;
}

static bool is_claimed(int carrier)
{
	return fcntl(carrier, F_GETSIG) == CLAIMED;
}

/* Each side sets its own mark before it reads the other's, so at least one side sees both marks. */
bool wire_withdraw_offer(int carrier)
{
	if (is_claimed(carrier))
		return false;
	fcntl(carrier, F_SETFL, O_APPEND);
	return !is_claimed(carrier);
}

void wire_clear_marks(int carrier)
{
	fcntl(carrier, F_SETSIG, 0);
	fcntl(carrier, F_SETFL, O_NONBLOCK);
}

int wire_wrap_socket(int socket)
{
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, pair))
		return negative_errno();

	const int err = wire_send(pair[0], "", 1, socket);

	close(pair[0]);
	if (err)
		close(pair[1]);
	return err ? err : pair[1];
}

int wire_unwrap_socket(int carrier)
{
	/* With no descriptor free, the kernel would close the socket instead of delivering it. */
	const int room = fcntl(carrier, F_DUPFD_CLOEXEC, 0);
	int socket;
	char byte;

	if (room < 0)
		return negative_errno();
	close(room);
	receive_packet(carrier, (struct iovec){ &byte, 1 }, &socket, 0);
	return socket < 0 ? -EAGAIN : socket;
}
