/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * An echo server that shares its port with other processes through rdma-listend.
 *
 *	echo-worker --port N [--tcp] [--device DEV]
 *	rdma_client -s ADDRESS -p N
 *
 * It sends back each message or, with --tcp, each byte. On SIGTERM it stops taking connections,
 * and exits when its open connections have ended, or after 10 s.
 */
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <netdb.h>
#include <rdmamap/listen.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/queue.h>
#include <sys/signalfd.h>
#include <time.h>
#include <unistd.h>

#define MESSAGE_SIZE 4096
#define GRACE_SECONDS 10

struct connection {
	struct rdmamap_request request;
	struct ibv_comp_channel *completions;
	struct ibv_cq *cq;
	struct ibv_qp *qp;
	struct ibv_mr *mr;
	char buffers[2][MESSAGE_SIZE]; /* one receives while the other is sent back */
	ssize_t unsent; /* on TCP, the bytes in buffers[0] that are still to be sent */
	LIST_ENTRY(connection) link;
};

static LIST_HEAD(, connection) connections;
static struct rdmamap_worker *worker;
static int poller;

static int watch(int operation, int fd, uint32_t events, void *tag)
{
	struct epoll_event event = { .events = events, .data.ptr = tag };

	return epoll_ctl(poller, operation, fd, &event);
}

static void end_connection(struct connection *connection)
{
	LIST_REMOVE(connection, link);
	if (connection->request.socket >= 0) {
		/* rdma-listend may still hold a copy, so close() would leave it in the poller. */
		watch(EPOLL_CTL_DEL, connection->request.socket, 0, NULL);
		close(connection->request.socket);
	}
	if (connection->qp)
		ibv_destroy_qp(connection->qp);
	rdmamap_conn_close(connection->request.conn);
	if (connection->cq)
		ibv_destroy_cq(connection->cq);
	if (connection->completions)
		ibv_destroy_comp_channel(connection->completions);
	if (connection->mr)
		ibv_dereg_mr(connection->mr);
	free(connection);
}

static int post_receive(struct connection *connection, uint64_t slot)
{
	struct ibv_sge part = { (uintptr_t)connection->buffers[slot], MESSAGE_SIZE,
				connection->mr->lkey };
	struct ibv_recv_wr work = { .wr_id = slot, .sg_list = &part, .num_sge = 1 }, *bad;

	return ibv_post_recv(connection->qp, &work, &bad);
}

static int post_send(struct connection *connection, uint64_t slot, uint32_t length)
{
	struct ibv_sge part = { (uintptr_t)connection->buffers[slot], length,
				connection->mr->lkey };
	struct ibv_send_wr work = { .sg_list = &part, .num_sge = 1, .opcode = IBV_WR_SEND }, *bad;

	return ibv_post_send(connection->qp, &work, &bad);
}

static int make_queue_pair(struct connection *connection, struct ibv_pd *pd)
{
	struct ibv_qp_init_attr attributes = { .cap = { 4, 4, 1, 1, 0 },
					       .qp_type = IBV_QPT_RC,
					       .sq_sig_all = 1 };

	connection->mr = ibv_reg_mr(pd, connection->buffers, sizeof(connection->buffers),
				    IBV_ACCESS_LOCAL_WRITE);
	connection->completions = ibv_create_comp_channel(pd->context);
	if (!connection->mr || !connection->completions)
		return -1;
	connection->cq = ibv_create_cq(pd->context, 8, NULL, connection->completions, 0);
	if (!connection->cq || fcntl(connection->completions->fd, F_SETFL, O_NONBLOCK))
		return -1;
	attributes.send_cq = attributes.recv_cq = connection->cq;
	connection->qp = ibv_create_qp(pd, &attributes);
	return !connection->qp || ibv_req_notify_cq(connection->cq, 0);
}

static int accept_request(struct connection *connection)
{
	struct rdmamap_why why = { .message = "cannot make a queue pair" };
	struct rdmamap_conn *conn = connection->request.conn;

	if (!conn)
		return watch(EPOLL_CTL_ADD, connection->request.socket, EPOLLIN, connection);
	if (make_queue_pair(connection, connection->request.device_data) ||
	    rdmamap_conn_init_qp(conn, connection->qp) || post_receive(connection, 0) ||
	    watch(EPOLL_CTL_ADD, connection->completions->fd, EPOLLIN, connection) ||
	    watch(EPOLL_CTL_ADD, rdmamap_conn_fd(conn), EPOLLIN, connection) ||
	    rdmamap_conn_accept(conn, connection->qp, NULL, NULL, &why)) {
		fprintf(stderr, "echo-worker: %s\n", why.message);
		return -1;
	}
	return 0;
}

/* Returns a negative errno if rdma-listend refuses this worker. */
static int take_request(void)
{
	struct connection *connection = calloc(1, sizeof(*connection));
	struct rdmamap_answer answer;
	char peer[NI_MAXHOST] = "";
	const int result =
		connection ? rdmamap_worker_next(worker, &connection->request, &answer) : -ENOMEM;

	if (result <= 0) {
		free(connection);
		return result;
	}
	LIST_INSERT_HEAD(&connections, connection, link);
	getnameinfo((const struct sockaddr *)&connection->request.peer,
		    sizeof(struct sockaddr_storage), peer, sizeof(peer), NULL, 0, NI_NUMERICHOST);
	if (accept_request(connection))
		end_connection(connection);
	else
		printf("%s %s from %s\n", *answer.device ? answer.device : "-", answer.address,
		       peer);
	return 0;
}

/* The next two functions return false if the connection has ended. */

static bool echo_messages(struct connection *connection)
{
	enum rdma_cm_event_type event;
	struct ibv_wc done;
	struct ibv_cq *cq;
	void *context;

	while (rdmamap_conn_event(connection->request.conn, &event, NULL) > 0)
		if (event != RDMA_CM_EVENT_ESTABLISHED)
			return false;
	if (ibv_get_cq_event(connection->completions, &cq, &context))
		return true;
	ibv_ack_cq_events(cq, 1);
	ibv_req_notify_cq(cq, 0);
	while (ibv_poll_cq(cq, 1, &done) > 0)
		if (done.status == IBV_WC_SUCCESS && done.opcode == IBV_WC_RECV &&
		    (post_receive(connection, !done.wr_id) ||
		     post_send(connection, done.wr_id, done.byte_len)))
			return false;
	return true;
}

static bool echo_bytes(struct connection *connection)
{
	const int socket = connection->request.socket;
	char *bytes = connection->buffers[0];

	if (!connection->unsent)
		connection->unsent = recv(socket, bytes, MESSAGE_SIZE, MSG_DONTWAIT);
	if (connection->unsent <= 0)
		return false;

	const ssize_t sent = send(socket, bytes, connection->unsent, MSG_DONTWAIT | MSG_NOSIGNAL);

	if (sent < 0 && errno != EAGAIN)
		return false;
	if (sent > 0) {
		connection->unsent -= sent;
		memmove(bytes, bytes + sent, connection->unsent);
	}
	return !watch(EPOLL_CTL_MOD, socket, connection->unsent ? EPOLLOUT : EPOLLIN, connection);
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
		if (each->request.conn && each->request.verbs == verbs)
			end_connection(each);
	}
	ibv_dealloc_pd(pd);
	rdmamap_worker_release(worker, verbs);
}

static void report(void *context __attribute__((unused)), int status __attribute__((unused)),
		   const char *message)
{
	fprintf(stderr, "echo-worker: %s\n", message);
}

static bool read_options(struct rdmamap_join *join, int argc, char **argv)
{
	static const struct option options[] = { { "port", required_argument, NULL, 'p' },
						 { "tcp", no_argument, NULL, 't' },
						 { "device", required_argument, NULL, 'd' },
						 { 0 } };
	char *end = NULL;
	long port = 0;

	for (int option; (option = getopt_long(argc, argv, "", options, NULL)) >= 0;) {
		if (option == 'p')
			port = strtol(optarg, &end, 10);
		else if (option == 't')
			join->protocol = RDMAMAP_PROTOCOL_TCP;
		else if (option == 'd')
			join->device = optarg;
		else
			return false;
	}
	join->port = (int32_t)port;
	return optind == argc && port >= 1 && port <= UINT16_MAX && !*end;
}

static int start(const struct rdmamap_join *join)
{
	static const struct rdmamap_callbacks callbacks = { device_added, device_leaving, report };
	const int err = rdmamap_worker_open(&worker, NULL, join, &callbacks, NULL);
	sigset_t signals;

	if (err)
		return err;
	sigemptyset(&signals);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGINT);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	poller = epoll_create1(EPOLL_CLOEXEC);
	if (watch(EPOLL_CTL_ADD, signalfd(-1, &signals, SFD_CLOEXEC), EPOLLIN | EPOLLET, NULL) ||
	    watch(EPOLL_CTL_ADD, rdmamap_worker_fd(worker), EPOLLIN, worker))
		return -errno;
	return 0;
}

static int serve(void)
{
	time_t give_up = 0;

	while (!give_up || (!LIST_EMPTY(&connections) && time(NULL) < give_up)) {
		struct epoll_event ready;

		if (epoll_wait(poller, &ready, 1, give_up ? 1000 : -1) < 1)
			continue;

		struct connection *connection = ready.data.ptr;

		if (!ready.data.ptr) {
			rdmamap_worker_leave(worker);
			give_up = time(NULL) + GRACE_SECONDS;
		} else if (ready.data.ptr == worker) {
			if (take_request() < 0)
				return 1;
		} else if (!(connection->qp ? echo_messages(connection) : echo_bytes(connection))) {
			end_connection(connection);
		}
	}
	return 0;
}

int main(int argc, char **argv)
{
	struct rdmamap_join join = { 0 };

	if (!read_options(&join, argc, argv)) {
		fputs("Usage: echo-worker --port N [--tcp] [--device DEV], with N from 1 to "
		      "65535\n",
		      stderr);
		return 2;
	}
	setlinebuf(stdout);

	const int err = start(&join);

	if (err)
		fprintf(stderr, "echo-worker: cannot start: %s\n", strerror(-err));

	const int status = err ? 1 : serve();

	rdmamap_worker_close(worker);
	return status;
}
