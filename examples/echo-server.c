/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A server that sends back each message it receives, on every RDMA address of this host.
 *
 * Start it as "echo-server --port N", and try it with "rdma_client -s ADDRESS -p N".
 */
#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <rdma/rdma_verbs.h>
#include <rdmamap/listen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/queue.h>
#include <unistd.h>

#define MESSAGE_SIZE 4096

struct connection {
	struct rdma_cm_id *id;
	struct ibv_mr *mr;
	char buffers[2][MESSAGE_SIZE]; /* one receives while the other is sent back */
	LIST_ENTRY(connection) link;
};

static LIST_HEAD(, connection) connections;
static struct rdmamap_listener *listener;
static int poller;

static int watch(int fd, void *tag)
{
	struct epoll_event event = { .events = EPOLLIN, .data.ptr = tag };

	return epoll_ctl(poller, EPOLL_CTL_ADD, fd, &event);
}

static void end_connection(struct connection *connection)
{
	LIST_REMOVE(connection, link);
	if (connection->id->qp)
		rdma_destroy_qp(connection->id);
	if (connection->mr)
		ibv_dereg_mr(connection->mr);
	rdma_destroy_id(connection->id);
	free(connection);
}

static int post_receive(struct connection *connection, char *buffer)
{
	return rdma_post_recv(connection->id, buffer, buffer, MESSAGE_SIZE, connection->mr);
}

static int prepare(struct connection *connection, struct ibv_pd *pd)
{
	struct ibv_qp_init_attr attributes = { .cap = { 4, 4, 1, 1, 0 },
					       .qp_type = IBV_QPT_RC,
					       .sq_sig_all = 1 };
	struct rdma_cm_id *id = connection->id;

	connection->mr = ibv_reg_mr(pd, connection->buffers, sizeof(connection->buffers),
				    IBV_ACCESS_LOCAL_WRITE);
	return !connection->mr || rdma_create_qp(id, pd, &attributes) ||
	       ibv_req_notify_cq(id->recv_cq, 0) || watch(id->recv_cq_channel->fd, connection) ||
	       post_receive(connection, connection->buffers[0]);
}

static void take_request(const struct rdmamap_request *request, const struct rdmamap_answer *answer)
{
	struct rdmamap_why why = { .message = "cannot make a queue pair" };
	struct connection *connection = calloc(1, sizeof(*connection));
	struct rdma_conn_param agreed;
	char peer[NI_MAXHOST] = "";

	if (!connection) {
		rdma_destroy_id(request->id);
		return;
	}
	connection->id = request->id;
	request->id->context = connection;
	LIST_INSERT_HEAD(&connections, connection, link);
	if (prepare(connection, request->device_data) ||
	    rdmamap_accept(request->id, request->asked, NULL, &agreed, &why)) {
		fprintf(stderr, "echo-server: %s\n", why.message);
		end_connection(connection);
		return;
	}
	getnameinfo((const struct sockaddr *)&request->peer, sizeof(request->peer), peer,
		    sizeof(peer), NULL, 0, NI_NUMERICHOST);
	printf("%s %s from %s, depths %u and %u\n", answer->device, answer->address, peer,
	       agreed.responder_resources, agreed.initiator_depth);
}

static void take_event(struct rdma_event_channel *channel)
{
	struct rdmamap_request request;
	struct rdmamap_answer answer;
	struct connection *ended = NULL;
	struct rdma_cm_event *event;

	if (rdma_get_cm_event(channel, &event))
		return;

	const int verdict = rdmamap_listener_event(listener, event, &request, &answer);

	if (verdict == RDMAMAP_EVENT_REQUEST)
		take_request(&request, &answer);
	else if (verdict == RDMAMAP_EVENT_OTHER && event->event != RDMA_CM_EVENT_ESTABLISHED)
		ended = event->id->context;
	rdma_ack_cm_event(event);
	if (ended)
		end_connection(ended);
}

static void echo(struct connection *connection)
{
	struct rdma_cm_id *id = connection->id;
	struct ibv_wc done;
	struct ibv_cq *cq;
	void *context;

	if (ibv_get_cq_event(id->recv_cq_channel, &cq, &context))
		return;
	ibv_ack_cq_events(cq, 1);
	ibv_req_notify_cq(cq, 0);
	while (ibv_poll_cq(cq, 1, &done) > 0 && done.status == IBV_WC_SUCCESS) {
		const int full = done.wr_id == (uintptr_t)connection->buffers[1];
		struct ibv_wc sent[4];

		ibv_poll_cq(id->send_cq, 4, sent);
		if (post_receive(connection, connection->buffers[!full]) ||
		    rdma_post_send(id, NULL, connection->buffers[full], done.byte_len,
				   connection->mr, 0))
			rdma_disconnect(id);
	}
}

static int device_added(void *context __attribute__((unused)), struct ibv_context *verbs, void **pd)
{
	*pd = ibv_alloc_pd(verbs);
	return *pd ? 0 : -errno;
}

static void device_leaving(void *context __attribute__((unused)), struct ibv_context *verbs,
			   void *pd)
{
	for (struct connection *each = LIST_FIRST(&connections), *next; each; each = next) {
		next = LIST_NEXT(each, link);
		if (each->id->verbs == verbs)
			end_connection(each);
	}
	ibv_dealloc_pd(pd);
	rdmamap_listener_release(listener, verbs);
}

static void report(void *context __attribute__((unused)), int status __attribute__((unused)),
		   const char *message)
{
	fprintf(stderr, "echo-server: %s\n", message);
}

/* librdmacm cannot create an event channel until the host has an RDMA device. */
static struct rdma_event_channel *wait_for_channel(void)
{
	struct rdma_event_channel *channel = rdma_create_event_channel();

	if (!channel)
		report(NULL, 0, "Waiting for an RDMA device and /dev/infiniband/rdma_cm.");
	for (; !channel; channel = rdma_create_event_channel())
		sleep(1);
	/* Never block: if an id is destroyed after the poll, its event disappears with it. */
	fcntl(channel->fd, F_SETFL, O_NONBLOCK);
	return channel;
}

static int start(struct rdma_event_channel *channel, uint16_t port)
{
	static const struct rdmamap_callbacks callbacks = { device_added, device_leaving, report };
	struct rdmamap *map;
	int err = rdmamap_open(&map, NULL);

	if (!err)
		err = rdmamap_listener_open(&listener, map, channel, &callbacks, NULL);
	if (err)
		return err;
	poller = epoll_create1(EPOLL_CLOEXEC);
	if (watch(channel->fd, channel) || watch(rdmamap_listener_fd(listener), listener))
		return -errno;
	return rdmamap_listener_add(listener, NULL, port, 0, NULL);
}

int main(int argc, char **argv)
{
	char *end = NULL;
	const long port = argc == 3 && !strcmp(argv[1], "--port") ? strtol(argv[2], &end, 10) : 0;

	if (port < 1 || port > UINT16_MAX || *end) {
		fputs("Usage: echo-server --port N, with N from 1 to 65535\n", stderr);
		return 2;
	}
	setlinebuf(stdout);

	struct rdma_event_channel *channel = wait_for_channel();
	const int err = start(channel, (uint16_t)port);

	if (err < 0) {
		fprintf(stderr, "echo-server: cannot listen: %s\n", strerror(-err));
		return 1;
	}
	for (;;) {
		struct epoll_event ready;

		if (epoll_wait(poller, &ready, 1, -1) < 1)
			continue;
		if (ready.data.ptr == listener)
			rdmamap_listener_process(listener);
		else if (ready.data.ptr == channel)
			take_event(channel);
		else
			echo(ready.data.ptr);
	}
}
