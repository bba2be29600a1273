/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * An rdma_cm client. Each line of input is a command, and gets one line of output.
 *
 *	connect ADDRESS PORT [ACTION [RESPONDER INITIATOR SERVER-RESPONDER SERVER-INITIATOR]]
 *	echo, read, wait, close    on the last connection; wait is for its next event
 *	repeat ADDRESS PORT COUNT  connect and close
 *	stream ADDRESS PORT        connect, echo and close, until the next line of input
 *	knock ADDRESS PORT         the same with no echo
 */
#include <netdb.h>
#include <poll.h>

#include "listen_test.h"

#define MOST_WORDS 8

static struct rdma_event_channel *channel;
static struct rdma_cm_id *id;
static struct endpoint end;
static struct rdma_conn_param offered;
static uint8_t private_data[256];
static uint8_t flow_control;
static struct greeting server;

static enum rdma_cm_event_type next_event(void)
{
	struct rdma_cm_event *event;

	MUST(!rdma_get_cm_event(channel, &event));

	const enum rdma_cm_event_type type = event->event;

	if (event->status)
		fprintf(stderr, "%s, status %d\n", rdma_event_str(type), event->status);
	flow_control = event->param.conn.flow_control;
	memset(private_data, 0, sizeof(private_data));
	if (event->param.conn.private_data)
		memcpy(private_data, event->param.conn.private_data,
		       event->param.conn.private_data_len);
	rdma_ack_cm_event(event);
	return type;
}

static void close_connection(void)
{
	if (id && id->qp) {
		rdma_disconnect(id);
		rdma_destroy_qp(id);
		endpoint_free(&end);
	}
	if (id)
		rdma_destroy_id(id);
	id = NULL;
}

static bool resolve(const char *address, const char *port)
{
	const struct addrinfo hints = { .ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM };
	struct addrinfo *found;

	MUST(!getaddrinfo(address, port, &hints, &found));
	MUST(!rdma_create_id(channel, &id, NULL, RDMA_PS_TCP));

	const bool resolved = !rdma_resolve_addr(id, NULL, found->ai_addr, 5000) &&
			      next_event() == RDMA_CM_EVENT_ADDR_RESOLVED &&
			      !rdma_resolve_route(id, 5000) &&
			      next_event() == RDMA_CM_EVENT_ROUTE_RESOLVED;

	freeaddrinfo(found);
	return resolved;
}

static uint32_t number(const char *word, uint32_t fallback)
{
	return word ? (uint32_t)strtoul(word, NULL, 10) : fallback;
}

/* @words are those after the command, and NULL where there are none. */
static enum rdma_cm_event_type open_connection(char *const *words)
{
	struct rdmamap_wish wish;
	struct rdmamap_why why;

	close_connection();
	if (!resolve(words[0], words[1]))
		return RDMA_CM_EVENT_ADDR_ERROR;

	struct ibv_qp_init_attr attributes = endpoint_prepare(&end, id->pd);
	const struct greeting greeting = { (uintptr_t)end.memory.exposed, end.mr->rkey,
					   number(words[2], ACTION_HOLD), number(words[5], 1),
					   number(words[6], 1) };

	MUST(!rdma_create_qp(id, id->pd, &attributes));
	end.qp = id->qp;
	MUST(endpoint_post_receive(&end));
	rdmamap_wish_init(&wish);
	wish.responder_resources = number(words[3], 1);
	wish.initiator_depth = number(words[4], 1);
	wish.private_data = &greeting;
	wish.private_data_len = sizeof(greeting);
	if (greeting.action == ACTION_FEW_RETRIES) {
		wish.retry_count = 5;
		wish.rnr_retry_count = 3;
		wish.flow_control = 0;
	}
	if (rdmamap_connect(id, &wish, &offered, &why)) {
		fprintf(stderr, "%s\n", why.message);
		return RDMA_CM_EVENT_CONNECT_ERROR;
	}

	const enum rdma_cm_event_type outcome = next_event();

	memcpy(&server, private_data, sizeof(server));
	return outcome;
}

static const char *event_name(enum rdma_cm_event_type type)
{
	return rdma_event_str(type) + strlen("RDMA_CM_EVENT_");
}

static void connect_and_tell(char *const *words)
{
	const enum rdma_cm_event_type outcome = open_connection(words);
	size_t filler = 0;

	printf("%s", event_name(outcome));
	if (outcome == RDMA_CM_EVENT_REJECTED)
		printf(" data=%.16s", (const char *)private_data);
	if (outcome != RDMA_CM_EVENT_ESTABLISHED)
		return;
	while (private_data[sizeof(server) + filler] == 'x')
		filler++;
	printf(" offered=%u,%u data=%zu flow=%u", offered.responder_resources,
	       offered.initiator_depth, sizeof(server) + filler, flow_control);
	endpoint_print(&end);
}

static bool exchange(void)
{
	static uint32_t serial;

	snprintf((char *)end.memory.sent, MESSAGE_SIZE, "hello %u", ++serial);
	return endpoint_send(&end) && endpoint_await(&end, IBV_WC_RECV) &&
	       endpoint_post_receive(&end);
}

static bool echo(void)
{
	return exchange() && !memcmp(end.memory.sent, end.memory.received, MESSAGE_SIZE);
}

/* A READ at depth 0 would hang. */
static void read_both_ways(void)
{
	const int ours = server.responder_resources ? endpoint_read(&end, &server) : 0;

	printf("reads=%d,%d", ours, exchange() ? end.memory.received[0] : -1);
}

static bool input_waits(void)
{
	return poll(&(struct pollfd){ STDIN_FILENO, POLLIN, 0 }, 1, 0) > 0;
}

/* If @count is 0, this goes on connecting until the next line of input. */
static void repeat(char *address, char *port, uint32_t count, bool with_echo)
{
	char *const words[MOST_WORDS] = { address, port };
	const int64_t start = clock_now();
	uint32_t served = 0, rejected = 0, tried = 0;

	for (; count ? tried < count : !input_waits(); tried++) {
		const enum rdma_cm_event_type outcome = open_connection(words);

		served += outcome == RDMA_CM_EVENT_ESTABLISHED && (!with_echo || echo());
		rejected += outcome == RDMA_CM_EVENT_REJECTED;
	}
	close_connection();
	printf("served=%u rejected=%u failed=%u microseconds=%lld", served, rejected,
	       tried - served - rejected, (long long)((clock_now() - start) / MICROSECOND));
}

static void obey(char *const *words)
{
	if (!strcmp(words[0], "connect"))
		connect_and_tell(words + 1);
	else if (!strcmp(words[0], "repeat") || !strcmp(words[0], "knock"))
		repeat(words[1], words[2], number(words[3], 0), false);
	else if (!strcmp(words[0], "stream"))
		repeat(words[1], words[2], 0, true);
	else if (!strcmp(words[0], "echo"))
		fputs(echo() ? "echoed" : "broken", stdout);
	else if (!strcmp(words[0], "read"))
		read_both_ways();
	else if (!strcmp(words[0], "wait"))
		fputs(event_name(next_event()), stdout);
	else if (!strcmp(words[0], "close"))
		close_connection();
	putchar('\n');
}

int main(void)
{
	char line[256];

	channel = rdma_create_event_channel();
	MUST(channel);
	setlinebuf(stdout);
	setvbuf(stdin, NULL, _IONBF, 0);
	while (fgets(line, sizeof(line), stdin)) {
		char *words[MOST_WORDS + 1] = { strtok(line, " \n") };

		for (int i = 1; i < MOST_WORDS && words[i - 1]; i++)
			words[i] = strtok(NULL, " \n");
		if (words[0])
			obey(words);
	}
	close_connection();
	return 0;
}
