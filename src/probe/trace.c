/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The flows step on RoCE v2, where the peer runs nothing. It sends datagrams that routers take for
 * RoCE, with a TTL that runs out at the last router before the peer. That router's ICMP error shows
 * that the flow has crossed the fabric. Lost flows are then sent with smaller TTLs, until a router
 * answers them.
 *
 * Routers limit their ICMP errors or send none, so silence alone proves nothing. A silent flow is
 * therefore sent again, directly followed by a "control" flow that has been answered before. A rate
 * limit favours the first of the two. The flow counts as lost only if the control alone is
 * answered, several times in a row.
 *
 * A peer answers none of these datagrams, so they cannot test the last router's link to it, nor the
 * way back. TCP flows stand in for them there. With a limited TTL, those also show whether every
 * way has the number of routers that the trace assumes.
 */
#include <sys/param.h>

#include "probe/knock.h"
#include "probe/pace.h"
#include "probe/sockets.h"
#include "probe/steps.h"
#include "util/fd.h"

/*
 * If routers drop answers at random, a healthy flow is missed N times in a row with a chance of at
 * most 1 in 4^N. A path that has failed already needs less proof than one that seems to work.
 */
#define MISSES_TO_FAIL 8
#define MISSES_TO_EXPLAIN 3
/* An explanation needs only this many lost flows. That leaves routers' answers for other paths. */
#define ENOUGH_LOST 3
#define ROUNDS 2
/* A way that few flows take is easily missed, so the search for one sends this many times more. */
#define SHORTCUT_ROUNDS 4
#define SMALL_PAYLOAD 64
/* These are parts of the budget: the wait for one answer, and the time for each earlier router. */
#define PATIENCE_SHARE 32
#define EARLIER_HOP_SHARE 4

struct flow {
	int fd;
	bool is_control; /* it differs from the path's flows, and is never counted as lost */
	bool is_wanted;	 /* it is sent with the current TTL */
	/* What it met with the current TTL. */
	int32_t answers;
	int32_t misses;
	struct ip_address router;
	/* What it met at the last router. */
	bool has_arrived;
	bool was_lost;
};

struct flow_trace {
	struct ping_path *path;
	/* If RDMA got no answer, every flow may be lost. The first one is then an extra control. */
	struct flow flows[1 + PING_MOST_FLOWS];
	struct pollfd fds[1 + PING_MOST_FLOWS];
	size_t first; /* the first flow that is in the path's class */
	size_t count;
	size_t payload;
	bool has_failed; /* the path has failed already, so the trace only explains why */
	int32_t misses_needed;
	int64_t patience;
	/* A router that refuses to forward a flow names itself. */
	struct ping_refusal refusal;
};

#define FLOWS_FOR_EACH(flow, trace)                                                           \
	for (struct flow * (flow) = (trace)->flows; (flow) < (trace)->flows + (trace)->count; \
	     (flow)++)

static void send_on(int fd, size_t payload)
{
	static const uint8_t zeros[UINT16_MAX];

	/* A pending error for an earlier packet makes one call fail without sending, so retry. */
	if (send(fd, zeros, payload, 0) < 0)
		send(fd, zeros, payload, 0);
}

/* Sends a packet of @flow and, with no pause, one of @control unless that is NULL. */
static void send_flows(const struct flow_trace *trace, const struct flow *flow,
		       const struct flow *control)
{
	if (pace_begin_send(trace->path)) {
		send_on(flow->fd, trace->payload);
		if (control)
			send_on(control->fd, trace->payload);
	}
	pace_end_send(trace->path, (int32_t)trace->payload * (control ? 2 : 1));
}

/* Returns true if any of @fds has an error by @deadline. */
static bool await_any(struct pollfd *fds, size_t count, int64_t deadline)
{
	const struct timespec left = clock_timespec(pace_until(deadline));

	return ppoll(fds, count, &left, NULL) > 0;
}

/* Waits until @deadline for answers to any flow, and reads them. Returns false if none came. */
static bool collect(struct flow_trace *trace, int64_t deadline)
{
	struct icmp_error error;

	if (!await_any(trace->fds, trace->count, deadline))
		return false;
	for (size_t i = 0; i < trace->count; i++) {
		struct flow *flow = &trace->flows[i];

		while (trace->fds[i].revents && socket_read_error(flow->fd, &error))
			if (error.is_expiry) {
				flow->answers++;
				flow->router = error.refusal.from;
			} else if (!ip_equal(&error.refusal.from, &trace->path->address)) {
				refusal_keep(&trace->refusal, &error.refusal);
			}
	}
	return true;
}

/* Returns true once @flow has more answers than @before, or false at @deadline. */
static bool await(struct flow_trace *trace, const struct flow *flow, int32_t before,
		  int64_t deadline)
{
	while (flow->answers == before && collect(trace, deadline) && pace_now() < deadline)
		continue;
	return flow->answers > before;
}

static bool is_lost(const struct flow_trace *trace, const struct flow *flow)
{
	return flow->is_wanted && !flow->is_control && !flow->answers &&
	       flow->misses >= trace->misses_needed;
}

static int32_t count_lost(struct flow_trace *trace)
{
	int32_t count = 0;

	FLOWS_FOR_EACH(flow, trace)
		count += is_lost(trace, flow);
	return count;
}

/* From then on, the trace only looks for a flow that arrives. */
static bool has_lost_enough(struct flow_trace *trace)
{
	return trace->has_failed && count_lost(trace) >= ENOUGH_LOST;
}

/* Returns a flow from the position @first on that has been answered, or NULL. */
static const struct flow *find_answered(const struct flow_trace *trace, size_t first)
{
	for (const struct flow *flow = trace->flows + first; flow < trace->flows + trace->count;
	     flow++)
		if (flow->is_wanted && flow->answers)
			return flow;
	return NULL;
}

/* Sends @flow until it is answered or lost, or until silence has stopped meaning anything. */
static void probe_flow(struct flow_trace *trace, struct flow *flow, int64_t deadline)
{
	send_flows(trace, flow, NULL);
	await(trace, flow, 0, MIN(pace_now() + trace->patience, deadline));

	const struct flow *control = has_lost_enough(trace) ? NULL : find_answered(trace, 0);

	for (flow->misses = 0; control && !flow->answers && flow->misses < trace->misses_needed;
	     flow->misses++) {
		const int32_t before = control->answers;

		send_flows(trace, flow, control);
		if (!await(trace, control, before, MIN(pace_now() + 4 * trace->patience, deadline)))
			return;
	}
}

/*
 * Sends the wanted flows with @ttl. A second round is for the flows that were silent before any
 * flow could serve as the control. Answers that are merely slow get a last chance at the end.
 */
static void probe_hop(struct flow_trace *trace, int32_t ttl, int64_t budget)
{
	const int64_t deadline = pace_now() + budget;

	FLOWS_FOR_EACH(flow, trace) {
		flow->answers = flow->misses = 0;
		socket_set(flow->fd, trace->path, IP_TTL, IPV6_UNICAST_HOPS, ttl);
	}
	for (int32_t round = 0; round < ROUNDS && !has_lost_enough(trace); round++)
		FLOWS_FOR_EACH(flow, trace)
			if (flow->is_wanted && !flow->answers && !is_lost(trace, flow) &&
			    !(has_lost_enough(trace) && find_answered(trace, trace->first)) &&
			    pace_now() < deadline)
				probe_flow(trace, flow, deadline);

	const int64_t end = pace_now() + trace->misses_needed * trace->patience;

	FLOWS_FOR_EACH(flow, trace)
		if (is_lost(trace, flow))
			await(trace, flow, 0, end);
}

/*
 * Follows the lost flows back from the router at @ttl, and sets @hop to the first router that
 * answers them. Returns the TTL of that router, or 0. If some lost flows stop sooner than others,
 * those are followed: a dead router can also swallow the answers to flows that went round it.
 */
static int32_t find_last_hop(struct flow_trace *trace, int32_t ttl, int64_t budget,
			     struct ip_address *hop)
{
	const struct flow *answered = NULL;

	while (!answered && ttl > 1) {
		if (count_lost(trace))
			FLOWS_FOR_EACH(flow, trace)
				flow->is_wanted = is_lost(trace, flow);
		probe_hop(trace, --ttl, budget);
		answered = count_lost(trace) ? NULL : find_answered(trace, 0);
	}
	if (answered)
		*hop = answered->router;
	return answered ? ttl : 0;
}

/* True if the router @hop, at @ttl, answers every lost flow and no flow that arrived. */
static bool parts_the_flows(struct flow_trace *trace, const struct ip_address *hop, int32_t ttl,
			    int64_t budget)
{
	FLOWS_FOR_EACH(flow, trace)
		flow->is_wanted = flow->has_arrived || flow->was_lost;
	probe_hop(trace, ttl, budget);
	FLOWS_FOR_EACH(flow, trace)
		if (flow->is_wanted &&
		    flow->was_lost != (flow->answers && ip_equal(&flow->router, hop)))
			return false;
	return true;
}

/*
 * Learns the number of routers from the peer's ICMP error, if the mtu step got no reply. That step
 * uses one flow, which may be a lost one.
 */
static void count_routers(struct ping_path *path, size_t flows, int64_t budget)
{
	struct pollfd fds[PING_DEFAULT_FLOWS];
	const size_t count = MIN(flows, ARRAY_SIZE(fds));
	struct icmp_error error;

	for (size_t i = 0; i < count; i++) {
		fds[i] = (struct pollfd){ socket_to_peer(path, SOCK_DGRAM, 0, TRACEROUTE_PORT), 0,
					  0 };
		if (pace_begin_send(path))
			send_on(fds[i].fd, SMALL_PAYLOAD);
		pace_end_send(path, SMALL_PAYLOAD);
	}

	for (const int64_t deadline = pace_now() + budget;
	     !path->seen.routers && await_any(fds, count, deadline);)
		for (size_t i = 0; i < count; i++)
			if (socket_read_error(fds[i].fd, &error) &&
			    ip_equal(&error.refusal.from, &path->address))
				path->seen.routers = error.routers;
	for (size_t i = 0; i < count; i++)
		fd_close(fds[i].fd);
}

/* The extra control is in class 0 if the path's class is blocked, and otherwise is not RoCE. */
static int open_flow(const struct ping_path *path, bool is_control)
{
	if (is_control && !path->seen.is_class_blocked)
		return socket_to_peer(path, SOCK_DGRAM, 0, TRACEROUTE_PORT);
	return socket_like_roce(path, is_control ? 0 : path->tclass);
}

static void open_flows(struct flow_trace *trace, size_t flows)
{
	while (trace->count < trace->first + flows) {
		const bool is_control = trace->count < trace->first;
		const int fd = open_flow(trace->path, is_control);

		if (fd < 0)
			return;
		trace->fds[trace->count].fd = fd;
		trace->flows[trace->count++] = (struct flow){ fd, is_control, .is_wanted = true };
	}
}

static struct ping_flows follow_flows(struct flow_trace *trace, int64_t budget)
{
	const int32_t routers = trace->path->seen.routers;
	struct ping_flows flows = { .is_one_way = true };

	probe_hop(trace, routers,
		  budget * (int64_t)howmany(trace->count - trace->first, PING_DEFAULT_FLOWS));
	for (struct flow *flow = trace->flows + trace->first; flow < trace->flows + trace->count;
	     flow++) {
		flow->has_arrived = flow->answers;
		flow->was_lost = is_lost(trace, flow);
		flows.arrived += flow->has_arrived;
		/* A blocked class that gets this far is lost in the last router, or after it. */
		if (flow->has_arrived && trace->path->seen.is_class_blocked && !count_lost(trace))
			flows.last_hop = flow->router;
	}
	flows.lost = count_lost(trace);
	if (flows.lost)
		flows.last_hop = trace->refusal.from;
	if (!flows.lost || flows.last_hop.family)
		return flows;

	const int32_t ttl =
		find_last_hop(trace, routers, budget / EARLIER_HOP_SHARE, &flows.last_hop);

	/*
	 * If flows go silent only at the last step, the peer may be cabled to two routers, of which
	 * one sends no ICMP. So a path that seems to work fails only if one router accounts for the
	 * loss.
	 */
	if (!trace->has_failed && ttl == routers - 1 &&
	    (!ttl || !parts_the_flows(trace, &flows.last_hop, ttl, budget)))
		flows.lost = 0;
	return flows;
}

static struct knocking knocking_of(const struct ping_settings *settings, int32_t ttl, int32_t tries,
				   int64_t budget)
{
	return (struct knocking){ .port = (uint16_t)settings->port,
				  .flows = (int32_t)settings->flows,
				  .ttl = ttl,
				  .tries = tries,
				  .needs_control = true,
				  .budget = budget };
}

/*
 * True if some flows reach the peer with the TTL that should end at the last router. The peer takes
 * a traced flow in silence, so one that goes such a way looks lost.
 */
static bool has_shortcut(const struct flow_trace *trace, const struct ping_settings *settings)
{
	const struct knocking how =
		knocking_of(settings, trace->path->seen.routers, 1, trace->patience);

	for (int32_t round = 0; round < (trace->has_failed ? 1 : SHORTCUT_ROUNDS); round++)
		if (knock_count(trace->path, &how).arrived)
			return true;
	return false;
}

void trace_probe(struct ping_path *path, const struct ping_settings *settings, int64_t budget)
{
	struct ping_evidence *seen = &path->seen;
	const bool has_failed =
		!seen->received || seen->data == DATA_LOST || seen->sizes.full_is_lost;
	const int32_t headers = path_ip_header(path) + UDP_HEADER;
	/* One way may have too small an MTU, so packets are full unless small ones fail too. */
	const bool is_full = seen->received && seen->sizes.full > headers;
	struct flow_trace trace = {
		.path = path,
		.first = seen->is_class_blocked || !seen->received,
		.payload = is_full ? (size_t)(seen->sizes.full - headers) : SMALL_PAYLOAD,
		.has_failed = has_failed,
		.misses_needed = has_failed ? MISSES_TO_EXPLAIN : MISSES_TO_FAIL,
		.patience = budget / PATIENCE_SHARE,
	};

	/* The earlier steps may have used up that router's ICMP errors. */
	if (!ip_equal(&seen->refusal.from, &path->address))
		trace.refusal = seen->refusal;
	if (!seen->routers)
		count_routers(path, (size_t)settings->flows, budget / EARLIER_HOP_SHARE);
	if (!seen->routers)
		return;
	open_flows(&trace, (size_t)settings->flows);

	/* The search for a shortcut takes its time out of the budget. */
	struct ping_flows traced = follow_flows(&trace, budget - trace.patience);

	FLOWS_FOR_EACH(flow, &trace)
		close(flow->fd);
	if (traced.arrived && traced.lost && !trace.refusal.kind && has_shortcut(&trace, settings))
		traced = (struct ping_flows){ .doubt = DOUBT_LENGTHS };
	/* Queue pairs test both directions, so their count stands if they showed a broken way. */
	if (!seen->flows.arrived || !seen->flows.lost)
		seen->flows = traced;
	seen->flows.last_hop = traced.last_hop;
}

void trace_confirm(struct ping_path *path, const struct ping_settings *settings, int64_t budget)
{
	struct ping_flows *flows = &path->seen.flows;
	struct knocking how = knocking_of(settings, 0, MISSES_TO_FAIL, budget);
	const struct ping_flows knocked = knock_count(path, &how);

	if (knocked.arrived && knocked.lost) {
		*flows = knocked;
		flows->are_tcp = true;
	} else if (flows->arrived == how.flows) {
		/* On a longer way, the router that answered a traced flow was not the last one. */
		how.ttl = path->seen.routers + 1;
		if (knocked.arrived < how.flows)
			flows->doubt = DOUBT_NO_TCP;
		else if (knock_count(path, &how).arrived < how.flows)
			flows->doubt = DOUBT_LENGTHS;
	}
}
