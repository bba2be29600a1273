/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A program that knows librdmacm and nothing of ours. Each line of input is a call, and gets one
 * line of output: what it gave, or the name of its errno. C and I number channels and ids.
 *
 *	channel C, nonblock C, close C
 *	id I C|sync [udp], afonly I, bind I ADDRESS PORT, listen I [BACKLOG], destroy I
 *	migrate I C|sync, ece I ADDRESS PORT  the second connects, with ECE and no queue pair
 *	get C [reject|keep], request I        the next event; a request is accepted
 *	ack                                   the event that was kept
 *	wait C HOW MILLISECONDS               poll, ppoll, select, pselect, epoll, edge or oneshot
 *	option I tos|timeout VALUE, qp        the second shows those of the last accepted request
 *	handle SIGNAL restart|interrupt|fork, fork, spawn, cancel, join
 *	forks                                 how often a handler has forked
 *	alarm MILLISECONDS C                  get, with SIGALRM after so long
 *	lock guard|take|release               a lock of the program's; guard has fork() take it
 *	become                                fork, and go on in the child
 *	reuse I, copy C HOW                   replace its channel; use it under another number
 *	and those of descriptor_script.h
 *	thread LINE                           prints the thread's id, and later the line's output
 */
#include <netdb.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>

#include "descriptor_script.h"

#define MOST 4
#define MOST_WORDS 5

static struct rdma_event_channel *channels[MOST];
static struct rdma_cm_id *ids[MOST];
static struct rdma_cm_event *kept;
static struct rdma_cm_id *accepted;
static pthread_t last_thread;
static volatile sig_atomic_t forks;

static struct rdma_event_channel *channel_named(const char *word)
{
	return IS(word, "sync") ? NULL : channels[number(word)];
}

static struct sockaddr *address_of(struct sockaddr_storage *storage, char *const *words)
{
	const struct addrinfo hints = { .ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM };
	struct addrinfo *found;

	MUST(!getaddrinfo(words[0], words[1], &hints, &found));
	memcpy(storage, found->ai_addr, found->ai_addrlen);
	freeaddrinfo(found);
	return (struct sockaddr *)storage;
}

static int describe(FILE *out, struct rdma_cm_id *id)
{
	char host[NI_MAXHOST];

	MUST(!getnameinfo(rdma_get_local_addr(id), sizeof(struct sockaddr_storage), host,
			  sizeof(host), NULL, 0, NI_NUMERICHOST));
	fprintf(out, "device=%s address=%s port=%u",
		id->verbs ? ibv_get_device_name(id->verbs->device) : "-", host,
		ntohs(rdma_get_src_port(id)));
	return 0;
}

static int answer_request(FILE *out, const struct rdma_cm_event *event, bool reject)
{
	struct ibv_qp_init_attr attributes = { .cap = { 1, 1, 1, 1, 0 }, .qp_type = IBV_QPT_RC };
	const struct rdma_conn_param *asked = &event->param.conn;
	struct greeting greeting = { 0 };
	struct ibv_ece ece;
	int listen = 0;

	while (ids[listen] != event->listen_id)
		listen++;
	if (asked->private_data_len >= sizeof(greeting))
		memcpy(&greeting, asked->private_data, sizeof(greeting));
	MUST(!rdma_get_remote_ece(event->id, &ece) && event->id->context == &ids[listen]);
	fprintf(out, " listen=%d depths=%u,%u retries=%u,%u flow=%u data=%u,%u ece=%x,%x ", listen,
		asked->responder_resources, asked->initiator_depth, asked->retry_count,
		asked->rnr_retry_count, asked->flow_control, asked->private_data_len,
		greeting.initiator_depth, ece.vendor_id, ece.options);
	describe(out, event->id);
	if (reject)
		return rdma_reject(event->id, "busy", 5);
	accepted = event->id;
	return rdma_create_qp(event->id, NULL, &attributes) || rdma_accept(event->id, NULL);
}

static int describe_queue_pair(FILE *out)
{
	struct ibv_qp_init_attr made_with;
	struct ibv_qp_attr now;

	MUST(!ibv_query_qp(accepted->qp, &now, IBV_QP_AV | IBV_QP_TIMEOUT, &made_with));
	return fprintf(out, "class=%u timeout=%u", now.ah_attr.grh.traffic_class, now.timeout) < 0;
}

static int get_event(FILE *out, struct rdma_event_channel *channel, const char *how)
{
	struct rdma_cm_event *event;
	int err = rdma_get_cm_event(channel, &event);

	if (err)
		return err;
	fputs(rdma_event_str(event->event) + strlen("RDMA_CM_EVENT_"), out);
	if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST)
		err = answer_request(out, event, IS(how, "reject"));
	if (IS(how, "keep"))
		kept = event;
	else
		rdma_ack_cm_event(event);
	return err;
}

static int get_request(FILE *out, struct rdma_cm_id *listen)
{
	struct rdma_cm_id *id;

	if (rdma_get_request(listen, &id))
		return -1;
	fputs("CONNECT_REQUEST", out);
	return answer_request(out, id->event, false);
}

static int connect_with_ece(struct rdma_cm_id *id, char *const *words)
{
	struct sockaddr_storage peer;

	return rdma_resolve_addr(id, NULL, address_of(&peer, words), 5000) ||
	       rdma_resolve_route(id, 5000) ||
	       rdma_set_local_ece(id, &(struct ibv_ece){ 0xabcdef, 0x12345678, 0 }) ||
	       rdma_connect(id, &(struct rdma_conn_param){ .qp_num = 77 });
}

static int wait_on(int fd, const char *how, int timeout)
{
	const struct timespec time = clock_timespec(timeout * MILLISECOND);
	struct timeval value = clock_timeval(timeout * MILLISECOND);
	struct pollfd input = { .fd = fd, .events = POLLIN };
	fd_set set;

	FD_ZERO(&set);
	FD_SET(fd, &set);
	if (IS(how, "poll"))
		return poll(&input, 1, timeout);
	if (IS(how, "ppoll"))
		return ppoll(&input, 1, &time, NULL);
	if (IS(how, "select"))
		return select(fd + 1, &set, NULL, NULL, &value);
	if (IS(how, "pselect"))
		return pselect(fd + 1, &set, NULL, NULL, &time, NULL);
	if (IS(how, "epoll"))
		return wait_by_epoll(fd, 0, timeout);
	return wait_by_epoll(fd, IS(how, "edge") ? EPOLLET : EPOLLONESHOT, timeout);
}

static void on_signal(int signal __attribute__((unused)))
{
	MUST(write(STDOUT_FILENO, "signal\n", 7) == 7);
}

static void fork_on_signal(int signal __attribute__((unused)))
{
	const int before = errno;
	const pid_t child = fork();
	int status = -1;

	if (!child)
		_exit(0);
	MUST(waitpid(child, &status, 0) == child && !status);
	forks++;
	errno = before;
}

static int handle_signal(int signal, const char *how)
{
	const struct sigaction action = { .sa_handler =
						  IS(how, "fork") ? fork_on_signal : on_signal,
					  .sa_flags = IS(how, "interrupt") ? 0 : SA_RESTART };

	return sigaction(signal, &action, NULL);
}

static pthread_mutex_t own_lock = PTHREAD_MUTEX_INITIALIZER;

static void take_own_lock(void)
{
	pthread_mutex_lock(&own_lock);
}

static void release_own_lock(void)
{
	pthread_mutex_unlock(&own_lock);
}

static int call_on_own_lock(const char *what)
{
	if (IS(what, "guard"))
		return pthread_atfork(take_own_lock, release_own_lock, release_own_lock);
	return IS(what, "take") ? pthread_mutex_lock(&own_lock) : pthread_mutex_unlock(&own_lock);
}

static int become_child(void)
{
	const pid_t child = fork();

	if (child > 0)
		_exit(waitpid(child, NULL, 0) != child);
	return child < 0;
}

static int use_copy(struct rdma_event_channel *channel, const char *how)
{
	const int fd = channel->fd;

	if (IS(how, "dup"))
		channel->fd = dup(fd);
	else if (IS(how, "fcntl"))
		channel->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	else
		channel->fd = IS(how, "dup2") ? dup2(fd, 40) : dup3(fd, 41, O_CLOEXEC);
	return channel->fd < 0 || close(fd);
}

/* The child of fork() closes all that it has of librdmacm's, and lives until the input ends. */
static int start_child(void)
{
	const pid_t child = fork();

	if (child)
		return child < 0;
	for (int i = 0; i < MOST; i++)
		if (channels[i])
			rdma_destroy_event_channel(channels[i]);
	poll(&(struct pollfd){ .fd = STDIN_FILENO }, 1, -1);
	_exit(0);
}

/* This starts a child in the way that Python's subprocess does. */
static int spawn_child(void)
{
	const pid_t child = vfork(); // NOLINT

	if (!child) {
		for (int fd = 3; fd < 64; fd++) // NOLINT
			close(fd);
		_exit(0);
	}
	return waitpid(child, NULL, 0) != child;
}

/* With a pipe, which must stay one when it is put into an epoll set. */
static int replace_descriptor(int fd)
{
	int ends[2];

	MUST(!pipe(ends) && dup2(ends[1], fd) == fd);
	wait_by_epoll(fd, 0, 0);
	return write(fd, "x", 1) != 1;
}

static int call_on_id(FILE *out, char *const *words, struct rdma_cm_id **id)
{
	struct sockaddr_storage address;
	int on = 1;

	if (IS(words[0], "id"))
		return rdma_create_id(channel_named(words[2]), id, id,
				      IS(words[3], "udp") ? RDMA_PS_UDP : RDMA_PS_TCP);
	if (IS(words[0], "afonly"))
		return rdma_set_option(*id, RDMA_OPTION_ID, RDMA_OPTION_ID_AFONLY, &on, sizeof(on));
	if (IS(words[0], "bind"))
		return rdma_bind_addr(*id, address_of(&address, words + 2)) || describe(out, *id);
	if (IS(words[0], "listen"))
		return rdma_listen(*id, number(words[2])) || describe(out, *id);
	if (IS(words[0], "migrate"))
		return rdma_migrate_id(*id, channel_named(words[2]));
	if (IS(words[0], "request"))
		return get_request(out, *id);
	if (IS(words[0], "reuse"))
		return replace_descriptor((*id)->channel->fd);
	if (IS(words[0], "ece"))
		return connect_with_ece(*id, words + 2);
	if (IS(words[0], "option"))
		return rdma_set_option(*id, RDMA_OPTION_ID,
				       IS(words[2], "tos") ? RDMA_OPTION_ID_TOS
							   : RDMA_OPTION_ID_ACK_TIMEOUT,
				       &(uint8_t){ (uint8_t)number(words[3]) }, 1);
	if (!IS(words[0], "destroy"))
		return call_on_descriptors(out, words);

	const int err = rdma_destroy_id(*id);

	*id = NULL;
	return err;
}

static int call(FILE *out, char *const *words)
{
	const int first = number(words[1]);

	if (IS(words[0], "handle"))
		return handle_signal(first, words[2]);
	if (IS(words[0], "fork") || IS(words[0], "spawn"))
		return IS(words[0], "fork") ? start_child() : spawn_child();
	if (IS(words[0], "cancel"))
		return pthread_cancel(last_thread) || pthread_join(last_thread, NULL);
	if (IS(words[0], "join"))
		return pthread_join(last_thread, NULL);
	if (IS(words[0], "lock"))
		return call_on_own_lock(words[1]);
	if (IS(words[0], "become"))
		return become_child();
	if (IS(words[0], "forks"))
		return fprintf(out, "%d", (int)forks) < 0;
	if (IS(words[0], "qp"))
		return describe_queue_pair(out);
	if (IS(words[0], "copy"))
		return use_copy(channels[first], words[2]);
	if (IS(words[0], "alarm"))
		return setitimer(ITIMER_REAL,
				 &(struct itimerval){ .it_value =
							      clock_timeval(first * MILLISECOND) },
				 NULL) ||
		       get_event(out, channel_named(words[2]), NULL);
	if (IS(words[0], "ack"))
		return rdma_ack_cm_event(kept);
	if (IS(words[0], "channel"))
		return !(channels[first] = rdma_create_event_channel());
	if (IS(words[0], "nonblock"))
		return fcntl(channels[first]->fd, F_SETFL, O_NONBLOCK);
	if (IS(words[0], "get"))
		return get_event(out, channels[first], words[2]);
	if (IS(words[0], "wait"))
		return fprintf(out, "ready=%d",
			       wait_on(channels[first]->fd, words[2], number(words[3]))) < 0;
	if (!IS(words[0], "close"))
		return call_on_id(out, words, &ids[first % MOST]);
	rdma_destroy_event_channel(channels[first]);
	channels[first] = NULL;
	return 0;
}

static void obey(char *line)
{
	char *rest = NULL;
	char *words[MOST_WORDS + 1] = { strtok_r(line, " \n", &rest) };
	char text[512] = "";
	FILE *out = fmemopen(text, sizeof(text), "w");

	for (int i = 1; i < MOST_WORDS; i++)
		words[i] = strtok_r(NULL, " \n", &rest);
	MUST(out);

	const int failure = call(out, words) ? errno : 0;

	fclose(out);
	if (failure)
		printf("errno=%d\n", failure);
	else
		puts(*text ? text : "ok");
}

static void *obey_in_thread(void *line)
{
	printf("%ld\n", syscall(SYS_gettid));
	obey(line);
	free(line);
	return NULL;
}

int main(void)
{
	char line[256];

	setlinebuf(stdout);
	while (fgets(line, sizeof(line), stdin)) {
		if (strncmp(line, "thread ", 7) != 0)
			obey(line);
		else
			MUST(!pthread_create(&last_thread, NULL, obey_in_thread, strdup(line + 7)));
	}
	return 0;
}
