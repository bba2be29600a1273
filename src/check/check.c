/* SPDX-License-Identifier: BSD-2-Clause */
/* Takes one process through a check: it arrives, serves, probes, and gets or gives the verdict. */
#include "check/check.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/param.h>

#include "check/recording.h"
#include "kernel/sysfs.h"
#include "snapshot/runtime.h"
#include "util/fd.h"
#include "util/hash.h"
#include "util/text.h"

/* A false alarm stops a job, so a path gets more time and more chances than ping gives it. */
#define PROBE_TIMEOUT (5 * SECOND)
#define PROBE_REPEATS 3
/* However short the time-out is, a node with dead paths must have time to finish its probes. */
#define LEAST_RESULT_PATIENCE (60 * SECOND)
/*
 * The time limit of the measurements follows the node with the most paths. A path takes a second,
 * and about as long again in waits for busy peers.
 */
#define MEASURING_BASE_SECONDS 60
#define MEASURING_SECONDS_PER_PATH 4
#define MOST_COUNTED_PATHS 100000
#define COUNT_SIZE 32
#define SERVER_IDLE (86400 * SECOND)
#define MOST_RUNS 5
#define ID_SIZE 80
#define NAME_IN_ID 64

struct probing {
	struct ping_plan plan;
	struct ping_run run;
};

struct participant {
	const struct check_request *request;
	struct exchange exchange;
	struct member self;
	char id[ID_SIZE];
	struct roster roster; /* only in the leader */
	struct selector no_filters;
	int64_t measuring_time; /* the limit, or 0 if nothing is measured */
	bool needs_server;	/* it starts only once an earlier process has freed the port */
	struct ping_server *server;
	pthread_t server_thread;
	int server_stop; /* -1 unless the server is running */
};

/*
 * The id starts with the node's name, so that ids sort as names do. The rest tells apart nodes that
 * share a name. A process that is started again gets the old id, and replaces the earlier one.
 */
static void identify(struct participant *participant)
{
	const struct check_request *request = participant->request;
	const struct check_job *job = request->job;
	struct member *self = &participant->self;
	char boot[64];
	uint64_t netns = 0;

	*self = (struct member){ participant->id, .rank = job->rank };
	self->kind = job->is_extra ? MEMBER_EXTRA : request->survey ? MEMBER_NODE : MEMBER_FAILED;
	self->pins_gid_index = request->scope->pins_gid_index;
	gethostname(self->hostname, sizeof(self->hostname) - 1);
	if (request->survey && request->survey->host->hostname[0])
		TEXT_COPY(self->hostname, request->survey->host->hostname);
	TEXT_COPY(self->node, job->node ? job->node : self->hostname);
	sysfs_read(boot, sizeof(boot), "/proc/sys/kernel/random/boot_id");
	netns_identify(&netns);

	const uint64_t hash =
		hash_step(hash_step(hash_bytes(boot, strlen(boot)), netns), (uint64_t)job->rank);

	snprintf(participant->id, sizeof(participant->id), "%.*s_%08" PRIx32, NAME_IN_ID,
		 self->node, (uint32_t)hash);
	check_clean_name(participant->id);
}

static void *serve(void *server)
{
	ping_server_run(server);
	return NULL;
}

/* If the server cannot start, the check goes on, and the peers find their paths unproved. */
static void start_server(struct participant *participant)
{
	const struct check_request *request = participant->request;
	const struct ping_service service = { .map = request->survey->map,
					      .filters = &participant->no_filters,
					      .job = request->survey,
					      .port = (uint16_t)request->settings.port,
					      .idle = SERVER_IDLE,
					      .stop_fd = eventfd(0, EFD_CLOEXEC),
					      .change_fd = -1,
					      .warn = request->warn };

	if (service.stop_fd >= 0 && ping_server_open(&participant->server, &service) > 0 &&
	    pthread_create(&participant->server_thread, NULL, serve, participant->server) == 0) {
		participant->server_stop = service.stop_fd;
		return;
	}
	ping_server_close(participant->server);
	fd_close(service.stop_fd);
}

static void stop_server(struct participant *participant)
{
	if (participant->server_stop < 0)
		return;
	eventfd_write(participant->server_stop, 1);
	pthread_join(participant->server_thread, NULL);
	ping_server_close(participant->server);
	close(participant->server_stop);
	participant->server_stop = -1;
}

/* The arrival is posted last, so the recording is there when the leader counts this node. */
static int arrive(struct participant *participant)
{
	const struct check_request *request = participant->request;
	const bool is_node = participant->self.kind == MEMBER_NODE;
	struct buffer text = { 0 };
	int err = 0;

	if (is_node) {
		check_record(&text, request->survey);
		err = exchange_post(&participant->exchange, TRAY_HOSTS, participant->id, &text);
		buffer_clear(&text);
	}
	roster_write_arrival(&text, &participant->self, is_node ? request->doctor : "");
	if (!err)
		err = exchange_post(&participant->exchange, TRAY_ARRIVALS, participant->id, &text);
	buffer_free(&text);
	return err;
}

static int probe(struct participant *participant, const hostlist *peers, struct probing *probing)
{
	struct ping_plan *plan = &probing->plan;
	struct ping_run *run = &probing->run;
	const struct check_request *request = participant->request;
	const struct ping_request wanted = { .map = request->survey->map,
					     .peers = (const char *const *)peers->items,
					     .peer_count = peers->count,
					     .classes = request->classes,
					     .filters = &participant->no_filters,
					     .job = request->survey };
	int err = 0;

	*run = (struct ping_run){ .settings = request->settings, .stop_fd = request->stop_fd };
	run->settings.timeout = PROBE_TIMEOUT;
	run->settings.repeats = PROBE_REPEATS;
	run->settings.expects_data = true;
	if (request->is_live)
		err = ping_plan(plan, &wanted);
	else
		buffer_add_line(&plan->left_out, "it replays a recording, so it probed nothing");
	if (request->is_live && plan->paths.count && participant->server_stop < 0)
		buffer_add_line(
			&plan->left_out,
			"its server could not listen on port %jd, so give check another --port",
			(intmax_t)request->settings.port);
	buffer_add_text(&plan->left_out, buffer_text(&request->scope->other_ports));
	if (!err)
		err = ping_probe(run, plan);
	if (err == -EINTR)
		return err;
	/* The node stays in the check, and the report says what it has not tested. */
	if (err)
		buffer_add_line(&plan->left_out, "it could not probe: %s",
				plan->messages.length ? buffer_text(&plan->messages)
						      : strerror(-err));
	return 0;
}

/* Waits for a file from each node, for @extra longer than the usual patience. */
static int gather_from_nodes(struct participant *participant, enum tray tray, int64_t extra)
{
	const size_t count = participant->roster.nodes.count;
	const int64_t patience = MAX(participant->request->timeout, LEAST_RESULT_PATIENCE) + extra;
	hostlist ids = { 0 };
	const int err =
		count > 1 ? exchange_gather(&participant->exchange, tray, count, patience, &ids)
			  : 0;

	hostlist_free(&ids);
	return err;
}

/* Returns the time limit of the measurements, in seconds. */
static int32_t choose_measuring_time(const struct participant *participant)
{
	const struct exchange *exchange = &participant->exchange;
	struct buffer text = { 0 };
	int64_t most = 0, paths;

	ARRAY_FOR_EACH(node, participant->roster.nodes) {
		buffer_clear(&text);
		if (buffer_read_file(&text, EXCHANGE_PATH(exchange, TRAY_PROBED, (*node)->id),
				     COUNT_SIZE) == 0 &&
		    text_to_number(buffer_text(&text), 0, MOST_COUNTED_PATHS, &paths))
			most = MAX(most, paths);
	}
	buffer_free(&text);
	return MEASURING_BASE_SECONDS + MEASURING_SECONDS_PER_PATH * (int32_t)most;
}

/* The load of a measurement could make another node's probes fail, so all probes end first. */
static int await_quiet(struct participant *participant, bool has_probed, size_t paths)
{
	struct exchange *exchange = &participant->exchange;
	struct buffer count = { 0 };

	buffer_printf(&count, "%zu", MIN(paths, MOST_COUNTED_PATHS));

	int err = has_probed ? exchange_post(exchange, TRAY_PROBED, participant->id, &count) : 0;

	buffer_free(&count);
	if (err || !exchange->is_leader)
		return err ? err : exchange_await(exchange, PHASE_MEASURING);
	err = gather_from_nodes(participant, TRAY_PROBED, 0);
	return err ? err
		   : exchange_announce(exchange, PHASE_MEASURING,
				       choose_measuring_time(participant));
}

static void note_progress(void *exchange, const struct ping_progress *progress)
{
	(void)progress;
	exchange_note_progress(exchange);
}

static int measure(struct participant *participant, struct probing *probing, bool has_probed)
{
	struct exchange *exchange = &participant->exchange;
	int err = await_quiet(participant, has_probed, probing->run.results.count);

	if (err || exchange->state.phase != PHASE_MEASURING)
		return err;
	participant->measuring_time = exchange->state.value * SECOND;
	if (!probing->run.results.count)
		return 0;
	probing->run.on_progress = exchange->is_leader ? note_progress : NULL;
	probing->run.context = exchange;
	err = ping_measure(&probing->run, &probing->plan,
			   clock_now() + participant->measuring_time);
	return err == -ENOMEM ? error_set(exchange->error, err, "out of memory") : err;
}

static int post_result(struct participant *participant, const struct probing *probing)
{
	const struct check_request *request = participant->request;
	struct buffer result = { 0 };

	request->write_result(request->context, &result, &probing->run,
			      buffer_text(&probing->plan.left_out));
	result.failed |= probing->plan.left_out.failed;

	const int err = exchange_post(&participant->exchange, TRAY_PINGS, participant->id, &result);

	buffer_free(&result);
	return err;
}

static int follow_plan(struct participant *participant)
{
	/* After an interruption, the threads go on using this. */
	static struct probing probing;
	hostlist peers = { 0 };
	int err = roster_read_plan(&participant->exchange, participant->id, &peers);
	const bool has_peers = peers.count > 0;

	probing = (struct probing){ 0 };
	if (!err && has_peers)
		err = probe(participant, &peers, &probing);
	hostlist_free(&peers);
	if (!err && participant->request->settings.measures_bandwidth)
		err = measure(participant, &probing, has_peers);
	if (err == -EINTR)
		return err;
	if (!err && has_peers)
		err = post_result(participant, &probing);
	ping_run_free(&probing.run);
	ping_plan_free(&probing.plan);
	return err;
}

/*
 * The report is printed before the verdict goes out, as a launcher may end the job at the first
 * failure.
 */
static int lead(struct participant *participant)
{
	const struct check_request *request = participant->request;
	struct exchange *exchange = &participant->exchange;
	struct roster *roster = &participant->roster;
	int err = roster_gather(roster, exchange, request->job, request->timeout);

	if (!err)
		err = exchange_announce(exchange, PHASE_PROBING, 0);
	if (!err)
		err = follow_plan(participant);
	if (!err)
		err = gather_from_nodes(participant, TRAY_PINGS, participant->measuring_time);
	if (!err)
		err = roster_fill_cluster(roster, exchange, request->job, request->cluster);
	return err ? err
		   : exchange_announce(exchange, PHASE_DONE, request->report(request->context));
}

static int follow(struct participant *participant)
{
	int err = exchange_await(&participant->exchange, PHASE_PROBING);

	if (!err)
		err = follow_plan(participant);
	return err ? err : exchange_await(&participant->exchange, PHASE_DONE);
}

static int take_part(struct participant *participant)
{
	struct exchange *exchange = &participant->exchange;
	int err = exchange_join(exchange);

	if (err)
		return err;
	err = exchange_claim(exchange);
	if (!err && participant->needs_server) {
		participant->needs_server = false;
		start_server(participant);
	}
	if (!err)
		err = arrive(participant);
	if (!err)
		err = exchange->is_leader ? lead(participant) : follow(participant);
	/* A process that leaves early must not be counted, and one that has the verdict says so. */
	if (err != -ECANCELED)
		unlink(EXCHANGE_PATH(exchange, err ? TRAY_ARRIVALS : TRAY_PLANS, participant->id));
	exchange_leave(exchange);
	roster_free(&participant->roster);
	return err;
}

int check_run(const struct check_request *request, struct check_outcome *outcome,
	      struct error *error)
{
	struct participant participant = { .request = request, .server_stop = -1 };
	struct exchange *exchange = &participant.exchange;
	int err = -ESTALE;

	identify(&participant);
	*exchange =
		(struct exchange){ request->directory, request->job->name, participant.self.node,
				   participant.id,     request->stop_fd,   .error = error };
	participant.needs_server = participant.self.kind == MEMBER_NODE && request->is_live;
	for (int32_t run = 0; err == -ESTALE && run < MOST_RUNS; run++)
		err = take_part(&participant);
	stop_server(&participant);
	if (err == -ESTALE)
		error_format(error, "%d runs in %s were abandoned, so there is no verdict",
			     MOST_RUNS, request->directory);
	if (err)
		return err;
	*outcome = (struct check_outcome){ exchange->state.value,
					   .has_reported = exchange->is_leader };
	TEXT_COPY(outcome->leader, exchange->state.leader);
	if (exchange->is_leader && outcome->verdict)
		TEXT_COPY(outcome->kept, exchange->path);
	else if (exchange->is_leader)
		exchange_remove(exchange);
	return 0;
}
