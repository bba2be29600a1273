/* SPDX-License-Identifier: BSD-2-Clause */
/* Lists the listening TCP sockets on a port, through sock_diag. */
#include "kernel/tcp.h"

#include <linux/inet_diag.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>

#include "kernel/netlink.h"

static int add_listener(struct nlmsghdr *message, void *context)
{
	const struct inet_diag_msg *socket = nlmsg_data(message);
	tcp_listener_list *list = context;

	if (nlmsg_datalen(message) < (int)sizeof(*socket))
		return -EPROTO;

	struct tcp_listener listener = { ip_from_bytes(socket->idiag_family, socket->id.idiag_src),
					 socket->idiag_uid, socket->idiag_inode };

	ip_unmap(&listener.address);
	return ARRAY_APPEND(*list, listener);
}

int tcp_list_listeners(uint16_t port, tcp_listener_list *list)
{
	static const uint8_t families[] = { AF_INET, AF_INET6 };
	struct nl_sock *socket = NULL;
	int err = 0;

	for (size_t i = 0; !err && i < ARRAY_SIZE(families); i++) {
		const struct inet_diag_req_v2 body = { .sdiag_family = families[i],
						       .sdiag_protocol = IPPROTO_TCP,
						       .idiag_states = 1U << TCP_LISTEN,
						       .id.idiag_sport = htons(port) };
		const struct netlink_request request = { .type = SOCK_DIAG_BY_FAMILY,
							 .body = &body,
							 .body_size = sizeof(body) };

		err = netlink_dump(&socket, NETLINK_SOCK_DIAG, &request, add_listener, list);
	}
	netlink_close(&socket);
	return err;
}
