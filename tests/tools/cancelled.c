/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * cancelled: calls both libraries from a thread that has a request to cancel pending.
 *
 * Each line of input names a series of calls. The reply is the call in which the thread ended, or
 * "end" if it got through them all, and then the number of descriptors that it left open.
 */
#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <rdmamap/eth.h>
#include <rdmamap/listen.h>
#include <rdmamap/qp.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "words.h"

#define PATIENCE_MS 30000
#define MOST_DESCRIPTORS 256

static struct rdmamap *map;
static char *const *arguments;
static const char *last_call;

static void allow(const char *call)
{
	last_call = call;
	pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, NULL);
}

static int forbid(int result)
{
	int state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	if (result < 0 || state != PTHREAD_CANCEL_ENABLE)
		errx(1, "%s gave %d, and left the state %d", last_call, result, state);
	return result;
}

/* The thread can be cancelled only inside these macros. A call in the first one must succeed. */
#define CALL(function, ...) (allow(#function), forbid(function(__VA_ARGS__)))
#define CALL_ANYHOW(function, ...) (allow(#function), function(__VA_ARGS__), forbid(0))

static void wait_for_input(int fd)
{
	struct pollfd input = { .fd = fd, .events = POLLIN };

	if (poll(&input, 1, PATIENCE_MS) <= 0)
		errx(1, "no input after %s", last_call);
}

/* lookups ADDRESS */
static void lookups(void)
{
	const struct sockaddr *address = SOCKADDR(arguments[0]);
	const char *const terms[] = { "target", arguments[0], NULL };
	struct rdmamap_status status;
	struct rdmamap_answer answer;
	struct rdmamap_list *list;
	struct rdmamap_why why;
	struct rdmamap *own;

	CALL(rdmamap_open, &own, NULL);
	CALL(rdmamap_lookup, own, address, NULL, &answer, 1);
	CALL(rdmamap_is_local, own, address, NULL);
	CALL(rdmamap_why, own, address, NULL, &why);
	CALL(rdmamap_status, own, &status);
	CALL(rdmamap_list_open, own, address, NULL, &list);
	CALL_ANYHOW(rdmamap_list_close, list);
	CALL(rdmamap_select, own, terms, 0, &list, &why);
	CALL_ANYHOW(rdmamap_list_close, list);
	CALL(rdmamap_rails, own, NULL, &answer, 1, &why);
	CALL_ANYHOW(rdmamap_close, own);
}

static void routers(void)
{
	struct rdmamap_router *router;

	CALL(rdmamap_router_open, map, &router);
	CALL_ANYHOW(rdmamap_router_close, router);
}

static void watches(void)
{
	struct rdmamap_watch *watch;

	CALL(rdmamap_watch_open, map, &watch);
	CALL(rdmamap_watch_read, watch);
	CALL_ANYHOW(rdmamap_watch_close, watch);
}

/* paths SOURCE DESTINATION: it waits for the neighbour, and joins a group. */
static void paths(void)
{
	const struct rdmamap_eth_request request = { .source = SOCKADDR(arguments[0]),
						     .destination = SOCKADDR(arguments[1]),
						     .resolve_ms = 10 * PATIENCE_MS };
	const struct sockaddr *group = SOCKADDR("239.1.2.3");
	struct rdmamap_eth_membership *membership;
	struct rdmamap_eth_path path;

	CALL(rdmamap_eth_path_find, map, &request, &path, NULL, NULL);
	CALL(rdmamap_eth_join, &path, group, NULL, &membership, NULL);
	CALL_ANYHOW(rdmamap_eth_leave, membership);
}

/* devices ADDRESS */
static void devices(void)
{
	struct rdmamap_peer peer = { 0 };
	struct rdmamap_answer answer;
	struct ibv_context *verbs;
	struct ibv_ah_attr vector;

	if (rdmamap_lookup(map, SOCKADDR(arguments[0]), NULL, &answer, 1) <= 0)
		errx(1, "no answer");
	memcpy(peer.gid.raw, answer.gid_bytes, sizeof(peer.gid.raw));
	CALL(rdmamap_open_device, &answer, &verbs, NULL);
	CALL(rdmamap_ah_attr, verbs, &answer, &peer, &vector, NULL);
	ibv_close_device(verbs);
}

/* listens PORT: it rejects one request. */
static void listens(void)
{
	const uint16_t port = (uint16_t)parse_int(arguments[0]);
	struct rdma_event_channel *channel = rdma_create_event_channel();
	struct rdmamap_listener *listener;
	struct rdmamap_request request;
	struct rdma_cm_event *event;

	CALL(rdmamap_listener_open, &listener, map, channel, NULL, NULL);
	CALL(rdmamap_listener_add, listener, NULL, port, 0, NULL);
	CALL_ANYHOW(rdmamap_listener_process, listener);
	warnx("listening");
	wait_for_input(channel->fd);
	if (rdma_get_cm_event(channel, &event) ||
	    CALL(rdmamap_listener_event, listener, event, &request, NULL) != RDMAMAP_EVENT_REQUEST)
		errx(1, "no request");
	rdma_reject(request.id, NULL, 0);
	rdma_ack_cm_event(event);
	rdma_destroy_id(request.id);
	CALL(rdmamap_listener_remove, listener, NULL, port);
	CALL_ANYHOW(rdmamap_listener_close, listener);
	rdma_destroy_event_channel(channel);
}

static struct rdmamap_request next_request(struct rdmamap_worker *worker)
{
	struct rdmamap_request request;

	while (!CALL(rdmamap_worker_next, worker, &request, NULL))
		wait_for_input(rdmamap_worker_fd(worker));
	return request;
}

static void accept_and_end(const struct rdmamap_request request)
{
	struct ibv_pd *pd = ibv_alloc_pd(request.verbs);
	struct ibv_cq *cq = ibv_create_cq(request.verbs, 2, NULL, NULL, 0);
	struct ibv_qp_init_attr wanted = {
		.send_cq = cq, .recv_cq = cq, .cap = { 1, 1, 1, 1, 0 }, .qp_type = IBV_QPT_RC
	};
	struct ibv_qp *qp = ibv_create_qp(pd, &wanted);
	enum rdma_cm_event_type event;
	struct rdmamap_wish wish;

	rdmamap_wish_init(&wish);
	CALL(rdmamap_conn_init_qp, request.conn, qp);
	CALL(rdmamap_conn_accept, request.conn, qp, &wish, NULL, NULL);
	while (!CALL(rdmamap_conn_event, request.conn, &event, NULL))
		wait_for_input(rdmamap_conn_fd(request.conn));
	CALL_ANYHOW(rdmamap_conn_notify, request.conn, IBV_EVENT_COMM_EST);
	CALL_ANYHOW(rdmamap_conn_disconnect, request.conn, qp);
	CALL_ANYHOW(rdmamap_conn_close, request.conn);
	ibv_destroy_qp(qp);
	ibv_destroy_cq(cq);
	ibv_dealloc_pd(pd);
}

/* works PORT: it rejects one request, and accepts the next. */
static void works(void)
{
	const struct rdmamap_join join = { .port = parse_int(arguments[0]) };
	struct rdmamap_worker *worker;

	CALL(rdmamap_worker_open, &worker, NULL, &join, NULL, NULL);

	struct rdmamap_conn *refused = next_request(worker).conn;

	CALL(rdmamap_conn_reject, refused, NULL, 0, NULL);
	CALL_ANYHOW(rdmamap_conn_close, refused);
	accept_and_end(next_request(worker));
	CALL_ANYHOW(rdmamap_worker_leave, worker);
	CALL_ANYHOW(rdmamap_worker_close, worker);
}

static const struct series {
	const char *name;
	void (*run)(void);
} all_series[] = {
	{ "lookups", lookups }, { "routers", routers }, { "watches", watches }, { "paths", paths },
	{ "devices", devices }, { "listens", listens }, { "works", works },
};

static void *run_cancelled(void *series)
{
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
	pthread_cancel(pthread_self());
	((const struct series *)series)->run();
	allow("end");
	pthread_testcancel();
	errx(1, "the request to cancel was lost");
}

static int32_t count_descriptors(void)
{
	int32_t count = 0;

	for (int fd = 0; fd < MOST_DESCRIPTORS; fd++)
		count += fcntl(fd, F_GETFD) >= 0;
	return count;
}

/* run SERIES ARGUMENT... */
static void run(char *const words[MAX_WORDS])
{
	const int32_t before = count_descriptors();
	pthread_t thread;

	arguments = words + 1;
	for (size_t i = 0; i < sizeof(all_series) / sizeof(*all_series); i++)
		if (strcmp(all_series[i].name, words[0]) == 0 &&
		    (pthread_create(&thread, NULL, run_cancelled, (void *)&all_series[i]) ||
		     pthread_join(thread, NULL)))
			errx(1, "no thread");
	printf("%s %d", last_call, count_descriptors() - before);
}

struct asker {
	struct rdmamap_router *router;
	const char *peer;
	bool as_text;
	atomic_uint calls;
};

static void *ask_for_ever(void *context)
{
	struct asker *asker = context;
	const struct sockaddr *peer = SOCKADDR(asker->peer);
	struct rdmamap_answer answer;

	for (;; asker->calls++) {
		if (asker->as_text)
			rdmamap_route_select(asker->router, asker->peer, NULL, NULL, 0, &answer,
					     NULL, 1);
		else
			rdmamap_route(asker->router, peer, NULL, NULL, &answer, NULL, 1);
	}
	return NULL;
}

/* routes PEER COUNT: cancels COUNT threads in turn, each of which only asks for routes. */
static void routes(char *const words[MAX_WORDS])
{
	struct asker asker = { .peer = words[0] };
	int32_t ended = 0;
	pthread_t thread;

	if (rdmamap_router_open(map, &asker.router))
		errx(1, "no router");
	while (ended < parse_int(words[1])) {
		asker.as_text = ended % 2;
		asker.calls = 0;
		if (pthread_create(&thread, NULL, ask_for_ever, &asker))
			errx(1, "no thread");
		while (!asker.calls)
			sched_yield();
		ended += !pthread_cancel(thread) && !pthread_join(thread, NULL);
	}
	rdmamap_router_close(asker.router);
	printf("%d", ended);
}

/* local ADDRESS: from the main thread, on the handle that the series share. */
static void local(char *const words[MAX_WORDS])
{
	printf("%d", rdmamap_is_local(map, SOCKADDR(words[0]), NULL));
}

int main(void)
{
	static const struct request requests[] = {
		{ "run", run }, { "routes", routes }, { "local", local }, { 0 }
	};

	/* librdmacm keeps its devices open from its first use on. */
	rdma_get_devices(NULL);
	if (rdmamap_open(&map, NULL))
		errx(1, "no map");
	return serve_requests(requests);
}
