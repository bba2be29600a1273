/* SPDX-License-Identifier: BSD-2-Clause */
/* A wildcard listen would miss siw's VLANs, and could not leave iWARP out of the datagram one. */
#include "ctl/commands/ping/serve/listens.h"

#include "ctl/commands/ping/common/sockets.h"
#include "ctl/common/status.h"
#include "kernel/ucma.h"
#include "snapshot/answer.h"
#include "util/fd.h"

#define BACKLOG 1024

static int open_hello_socket(const struct ping_listens *listens, struct ping_listen *listen)
{
	const int fd = socket_at(&listen->answer, SOCK_DGRAM, 0, listens->port, false);
	const int err = fd < 0 ? fd : fd_poll_for(listens->epoll, fd, (uint32_t)fd);

	if (err)
		fd_close(fd);
	else
		listen->hello_socket = fd;
	return err;
}

/* The hello comes second, so that it never speaks for another's listen. */
static int open_listen(const struct ping_listens *listens, struct ping_listen *listen)
{
	struct sockaddr_storage address;
	const socklen_t length =
		(socklen_t)rdmamap_answer_sockaddr(&listen->answer, listens->port, &address);
	int err = ucma_listen(listens->channel, UCMA_CONNECTED, &address, length, BACKLOG, 0,
			      &listen->id);

	if (err)
		return err;
	if (listen->answer.transport == RDMAMAP_TRANSPORT_IWARP)
		err = open_hello_socket(listens, listen);
	else
		err = ucma_listen(listens->channel, UCMA_DATAGRAM, &address, length, BACKLOG, 0,
				  &listen->hello_id);
	if (err)
		ucma_destroy(listens->channel, listen->id);
	return err;
}

static void close_listen(const struct ping_listens *listens, const struct ping_listen *listen)
{
	if (listen->hello_socket >= 0)
		close(listen->hello_socket);
	else
		ucma_destroy(listens->channel, listen->hello_id);
	ucma_destroy(listens->channel, listen->id);
}

static struct ping_listen *find_listen(const struct ping_listens *listens,
				       const struct rdmamap_answer *answer)
{
	ARRAY_FOR_EACH(listen, listens->list)
		if (listen->answer.ifindex == answer->ifindex &&
		    listen->answer.gid_index == answer->gid_index &&
		    answer_same_port(&listen->answer, answer) &&
		    strcmp(listen->answer.address, answer->address) == 0)
			return listen;
	return NULL;
}

/* The one that a bind leads to. */
static bool is_best_of_its_address(const struct snapshot *map, struct lookup lookup,
				   const struct rdmamap_answer *answer)
{
	lookup.address = answer_address(answer);
	lookup.scope = ip_is_link_local(&lookup.address) ? answer->ifindex : 0;
	return lookup.address.family && answer_is_active(answer) &&
	       lookup_best(map, &lookup) == answer;
}

static int find_wanted(const struct snapshot *map, const struct selector *filters,
		       answer_list *wanted)
{
	struct selection selection;

	if (selector_resolve(filters, map, &selection, &(struct rdmamap_why){ 0 }))
		return 0;
	LOOKUP_FOR_EACH(answer, map, &selection.lookup)
		if (is_best_of_its_address(map, selection.lookup, answer) &&
		    ARRAY_APPEND(*wanted, *answer))
			return -ENOMEM;
	return 0;
}

static void close_unwanted(struct ping_listens *listens, const answer_list *wanted)
{
	size_t kept = 0;

	ARRAY_FOR_EACH(answer, *wanted) {
		struct ping_listen *listen = find_listen(listens, answer);

		if (listen)
			listen->is_wanted = true;
	}
	ARRAY_FOR_EACH(listen, listens->list) {
		if (listen->is_wanted) {
			listen->is_wanted = false;
			listens->list.items[kept++] = *listen;
		} else {
			close_listen(listens, listen);
		}
	}
	listens->list.count = kept;
}

static int open_missing(struct ping_listens *listens, const answer_list *wanted)
{
	int failures = 0;

	ARRAY_FOR_EACH(answer, *wanted) {
		struct ping_listen listen = { .answer = *answer, .hello_socket = -1 };

		if (find_listen(listens, answer))
			continue;

		const int err = open_listen(listens, &listen);

		if (err) {
			failures++;
			complain("cannot listen on port %d of %s: %s%s", listens->port,
				 answer->address, strerror(-err),
				 err == -EADDRINUSE ? ". See rdma-mapctl users, or give both ends "
						      "another --port"
						    : "");
		} else if (ARRAY_APPEND(listens->list, listen)) {
			close_listen(listens, &listen);
			return -ENOMEM;
		}
	}
	return failures;
}

int listens_follow(struct ping_listens *listens, const struct snapshot *map,
		   const struct selector *filters)
{
	answer_list wanted = { 0 };
	int result = find_wanted(map, filters, &wanted);

	if (!result) {
		close_unwanted(listens, &wanted);
		result = open_missing(listens, &wanted);
	}
	free(wanted.items);
	return result;
}

void listens_close(struct ping_listens *listens)
{
	close_unwanted(listens, &(answer_list){ 0 });
	free(listens->list.items);
}
