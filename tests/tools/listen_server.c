/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A server that does what listen_client's private data asks, and prints what it saw.
 *
 *	listen_server plain|listener|worker PORT [quiet] [refuse] [SELECTOR]...
 *
 * A listener's selector is address=A; a worker's are device=D:PORT, netdev=N and subnet=A/N.
 * plain is rdma_listen() and rdma_accept() alone. With refuse, device_added fails. Devices are
 * released only at the input line "release"; others are "admit", "fork", "joined", "listens",
 * "remove" and "setuid".
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/epoll.h>

#include "listen_test.h"
#include "util/address.h"

#define NOBODY 65534

struct connection {
	struct rdmamap_request request;
	struct greeting client;
	struct endpoint end;
	struct rdma_conn_param agreed;
};

static struct rdma_event_channel *channel;
static struct rdma_cm_id *plain_listen;
static struct rdmamap_listener *listener;
static struct rdmamap_worker *worker;
static struct rdmamap_join join;
static struct sockaddr_storage chosen; /* the address or the subnet */
static struct ibv_pd *leaving;
static bool quiet, refuse;
static int poller;

static void watch(int fd, void *tag)
{
	struct epoll_event event = { .events = EPOLLIN, .data.ptr = tag };

	MUST(!epoll_ctl(poller, EPOLL_CTL_ADD, fd, &event));
}

static int32_t number(const char *word)
{
	return (int32_t)strtol(word, NULL, 10);
}

static void end_connection(struct connection *connection)
{
	struct rdma_cm_id *id = connection->request.id;

	if (connection->end.qp) {
		if (id)
			rdma_destroy_qp(id);
		else
			ibv_destroy_qp(connection->end.qp);
		endpoint_free(&connection->end);
	}
	if (id)
		rdma_destroy_id(id);
	rdmamap_conn_close(connection->request.conn);
	free(connection);
}

static void make_queue_pair(struct connection *connection)
{
	const struct rdmamap_request *request = &connection->request;
	struct ibv_qp_init_attr attributes =
		endpoint_prepare(&connection->end, request->device_data);

	if (request->id) {
		MUST(!rdma_create_qp(request->id, request->device_data, &attributes));
		connection->end.qp = request->id->qp;
		request->id->context = connection;
	} else {
		connection->end.qp = ibv_create_qp(request->device_data, &attributes);
		MUST(connection->end.qp &&
		     !rdmamap_conn_init_qp(request->conn, connection->end.qp));
		watch(rdmamap_conn_fd(request->conn), connection);
	}
	MUST(endpoint_post_receive(&connection->end));
}

static int accept_wish(struct connection *connection, const struct rdmamap_wish *wish,
		       struct rdmamap_why *why)
{
	const struct rdmamap_request *request = &connection->request;

	if (request->conn)
		return rdmamap_conn_accept(request->conn, connection->end.qp, wish,
					   &connection->agreed, why);
	return rdmamap_accept(request->id, request->asked, wish, &connection->agreed, why);
}

static void accept_as_asked(struct connection *connection, const struct rdmamap_answer *answer)
{
	struct greeting greeting = { .address = (uintptr_t)connection->end.memory.exposed,
				     .key = connection->end.mr->rkey };
	struct rdma_conn_param predicted;
	struct rdmamap_wish wish;
	struct rdmamap_why why;
	uint8_t data[256];

	rdmamap_wish_init(&wish);
	wish.responder_resources = connection->client.responder_resources;
	wish.initiator_depth = connection->client.initiator_depth;
	MUST(!rdmamap_negotiate(answer, connection->request.asked, &wish, &predicted, NULL));
	greeting.responder_resources = predicted.responder_resources;
	memset(data, 'x', sizeof(data));
	memcpy(data, &greeting, sizeof(greeting));
	wish.private_data = data;
	wish.private_data_len = sizeof(greeting);
	if (connection->client.action == ACTION_FEW_RETRIES) {
		wish.rnr_retry_count = 2;
		wish.flow_control = 0;
	}
	if (connection->client.action == ACTION_TOO_LONG) {
		wish.private_data_len =
			(size_t)rdmamap_private_data_limit(answer->transport, RDMAMAP_STEP_ACCEPT) +
			1;
		MUST(accept_wish(connection, &wish, &why) == -EMSGSIZE);
		puts(why.message);
		wish.private_data_len--;
	}
	MUST(!accept_wish(connection, &wish, &why));
}

static void tell(const struct connection *connection, const struct rdmamap_answer *answer)
{
	const struct rdmamap_request *request = &connection->request;
	const struct ibv_pd *pd = request->device_data;
	struct ip_address peer;
	int32_t scope;

	MUST(!ip_from_sockaddr(&peer, &scope, (const struct sockaddr *)&request->peer));
	MUST(pd->context == request->verbs);
	printf("request device=%s verbs=%s port=%d netdev=%s transport=%s mapped=%d peer=%s "
	       "limits=%d,%d agreed=%u,%u flow=%u",
	       answer->device, request->verbs->device->name, answer->port, answer->netdev,
	       rdmamap_transport_name(answer->transport), request->mapped, IP_TEXT(&peer),
	       answer->max_qp_rd_atom, answer->max_qp_init_rd_atom,
	       connection->agreed.responder_resources, connection->agreed.initiator_depth,
	       request->asked->flow_control);
	endpoint_print(&connection->end);
	putchar('\n');
}

/* @answer is NULL in the plain server. */
static void take_request(const struct rdmamap_request *request, const struct rdmamap_answer *answer)
{
	struct connection *connection = calloc(1, sizeof(*connection));

	MUST(connection && request->asked->private_data_len >= sizeof(connection->client));
	connection->request = *request;
	memcpy(&connection->client, request->asked->private_data, sizeof(connection->client));
	if (connection->client.action == ACTION_REJECT) {
		MUST(!(request->id ? rdma_reject(request->id, "busy", 5)
				   : rdmamap_conn_reject(request->conn, "busy", 5, NULL)));
		end_connection(connection);
		return;
	}
	make_queue_pair(connection);
	if (!answer) {
		MUST(!rdma_accept(request->id, &(struct rdma_conn_param){ .responder_resources = 1,
									  .initiator_depth = 1 }));
		return;
	}
	accept_as_asked(connection, answer);
	if (!quiet)
		tell(connection, answer);
}

static void take_event(struct connection *connection, enum rdma_cm_event_type type)
{
	const struct rdmamap_request *request = &connection->request;
	struct endpoint *end = &connection->end;

	if (type != RDMA_CM_EVENT_ESTABLISHED) {
		end_connection(connection);
	} else if (connection->client.action == ACTION_DISCONNECT) {
		if (request->conn)
			fprintf(stderr, "notify %d\n",
				rdmamap_conn_notify(request->conn, IBV_EVENT_COMM_EST));
		MUST(!(request->id ? rdma_disconnect(request->id)
				   : rdmamap_conn_disconnect(request->conn, end->qp)));
	} else if (connection->client.action == ACTION_READ) {
		MUST(endpoint_await(end, IBV_WC_RECV));
		if (connection->agreed.initiator_depth)
			end->memory.sent[0] = (uint8_t)endpoint_read(end, &connection->client);
		MUST(endpoint_send(end));
	}
}

static void read_channel(void)
{
	struct rdmamap_request request;
	struct rdmamap_answer answer;
	struct rdma_cm_event *event;
	int verdict = RDMAMAP_EVENT_OTHER;

	if (rdma_get_cm_event(channel, &event))
		return;

	const enum rdma_cm_event_type type = event->event;

	if (listener) {
		verdict = rdmamap_listener_event(listener, event, &request, &answer);
	} else if (type == RDMA_CM_EVENT_CONNECT_REQUEST) {
		request = (struct rdmamap_request){ .id = event->id,
						    .device_data = event->id->pd,
						    .asked = &event->param.conn };
		verdict = RDMAMAP_EVENT_REQUEST;
	}
	if (verdict == RDMAMAP_EVENT_REQUEST) {
		MUST(request.id->context == &chosen);
		take_request(&request, listener ? &answer : NULL);
	}

	struct connection *connection = verdict == RDMAMAP_EVENT_OTHER ? event->id->context : NULL;

	rdma_ack_cm_event(event);
	if (connection)
		take_event(connection, type);
}

static int device_added(void *context __attribute__((unused)), struct ibv_context *verbs, void **pd)
{
	if (refuse)
		return -ENOSPC;
	*pd = ibv_alloc_pd(verbs);
	MUST(*pd);
	fprintf(stderr, "added %s\n", verbs->device->name);
	return 0;
}

static void device_leaving(void *context __attribute__((unused)), struct ibv_context *verbs,
			   void *pd)
{
	leaving = pd;
	fprintf(stderr, "leaving %s\n", verbs->device->name);
}

static void report(void *context __attribute__((unused)), int status __attribute__((unused)),
		   const char *message)
{
	fprintf(stderr, "%s\n", message);
}

static const struct sockaddr *chosen_address(void)
{
	return chosen.ss_family ? (const struct sockaddr *)&chosen : NULL;
}

static int release(void)
{
	MUST(leaving);

	struct ibv_context *verbs = leaving->context;

	MUST(!ibv_dealloc_pd(leaving));
	leaving = NULL;
	return worker ? rdmamap_worker_release(worker, verbs)
		      : rdmamap_listener_release(listener, verbs);
}

static void print_listens(void)
{
	struct rdmamap_listen listens[32];
	const int count = rdmamap_listener_listens(listener, listens, 32);
	struct ip_address address;
	int32_t scope;

	for (int i = 0; i < count && i < 32; i++) {
		ip_from_sockaddr(&address, &scope, (const struct sockaddr *)&listens[i].address);
		printf("%s=%d ", IP_TEXT(&address), listens[i].status);
	}
	putchar('\n');
}

/* The child keeps every descriptor open until the server's input ends. */
static int fork_idle_child(void)
{
	const pid_t child = fork();

	if (child)
		return child < 0 ? -errno : 0;
	poll(&(struct pollfd){ .fd = STDIN_FILENO }, 1, -1);
	_exit(0);
}

static void read_command(void)
{
	char line[64];

	if (!fgets(line, sizeof(line), stdin))
		exit(0);
	if (!strcmp(line, "release\n"))
		printf("%d\n", release());
	else if (!strcmp(line, "remove\n") && plain_listen)
		printf("%d\n", rdma_destroy_id(plain_listen));
	else if (!strcmp(line, "remove\n"))
		printf("%d\n", rdmamap_listener_remove(listener, chosen_address(), join.port));
	else if (!strcmp(line, "admit\n"))
		printf("%d\n", refuse = false);
	else if (!strcmp(line, "fork\n"))
		printf("%d\n", fork_idle_child());
	else if (!strcmp(line, "setuid\n"))
		printf("%d\n", setuid(NOBODY));
	else if (!strcmp(line, "joined\n"))
		printf("%d\n", rdmamap_worker_joined(worker));
	else
		print_listens();
}

static void read_option(char *word)
{
	const char *key = strsep(&word, "=");
	struct ip_address address;

	quiet |= !strcmp(key, "quiet");
	refuse |= !strcmp(key, "refuse");
	if (!word)
		return;
	if (!strcmp(key, "netdev")) {
		join.netdev = word;
	} else if (!strcmp(key, "device")) {
		join.device = strsep(&word, ":");
		join.device_port = word ? number(word) : 0;
	} else {
		MUST(ip_parse(&address, strsep(&word, "/")));
		ip_to_sockaddr(&address, 0, 0, &chosen);
		join.subnet = chosen_address();
		join.prefix_len = word ? number(word) : 0;
	}
}

static void start(const char *mode)
{
	static const struct rdmamap_callbacks callbacks = { device_added, device_leaving, report };
	struct sockaddr_in any = { .sin_family = AF_INET, .sin_port = htons(join.port) };
	struct rdmamap *map;

	if (!strcmp(mode, "worker")) {
		MUST(!rdmamap_worker_open(&worker, NULL, &join, &callbacks, NULL));
		watch(rdmamap_worker_fd(worker), worker);
		return;
	}
	channel = rdma_create_event_channel();
	MUST(channel && !fcntl(channel->fd, F_SETFL, O_NONBLOCK));
	watch(channel->fd, channel);
	if (!strcmp(mode, "plain")) {
		MUST(!rdma_create_id(channel, &plain_listen, &chosen, RDMA_PS_TCP));
		MUST(!rdma_bind_addr(plain_listen, (struct sockaddr *)&any) &&
		     !rdma_listen(plain_listen, 256));
		return;
	}
	MUST(!rdmamap_open(&map, NULL));
	MUST(!rdmamap_listener_open(&listener, map, channel, &callbacks, NULL));
	MUST(rdmamap_listener_add(listener, chosen_address(), join.port, 0, &chosen) >= 0);
	MUST(rdmamap_listener_add(listener, NULL, join.port, 0, NULL) == -EEXIST);
	watch(rdmamap_listener_fd(listener), listener);
}

static void serve(void *tag)
{
	struct rdmamap_request request;
	struct rdmamap_answer answer;
	enum rdma_cm_event_type type;
	struct connection *connection = tag;

	if (!tag) {
		read_command();
	} else if (tag == channel) {
		read_channel();
	} else if (tag == listener) {
		rdmamap_listener_process(listener);
	} else if (tag == worker) {
		if (rdmamap_worker_next(worker, &request, &answer) > 0)
			take_request(&request, &answer);
	} else if (rdmamap_conn_event(connection->request.conn, &type, NULL) > 0) {
		take_event(connection, type);
	}
}

int main(int argc, char **argv)
{
	MUST(argc >= 3);
	join.port = number(argv[2]);
	for (int i = 3; i < argc; i++)
		read_option(argv[i]);
	setlinebuf(stdout);
	poller = epoll_create1(0);
	watch(STDIN_FILENO, NULL);
	start(argv[1]);
	puts("started");
	for (;;) {
		struct epoll_event ready;

		if (epoll_wait(poller, &ready, 1, -1) == 1)
			serve(ready.data.ptr);
	}
}
