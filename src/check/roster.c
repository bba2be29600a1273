/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads the arrivals of a run, chooses each node's peers, and fills the cluster for the report. */
#include "check/roster.h"

#include <stdio.h>
#include <sys/param.h>

#include "host/recording.h"
#include "util/json_reader.h"
#include "util/json_writer.h"
#include "util/text.h"

static int out_of_memory(const struct exchange *exchange)
{
	return error_set(exchange->error, -ENOMEM, "out of memory");
}

/* Returns the file's object, or NULL with a message in @error. */
static struct json_object *read_json(const char *path, struct error *error)
{
	struct json_tokener *reader = json_reader_new();
	struct json_object *root = NULL;
	struct buffer text = { 0 };
	const int err = reader ? buffer_read_file(&text, path, RECORDING_MAX_SIZE) : -ENOMEM;

	if (err)
		error_format_errno(error, err, "cannot read the file");
	else
		root = json_read_object(reader, buffer_text(&text), text.length, error);
	if (reader)
		json_tokener_free(reader);
	buffer_free(&text);
	return root;
}

/* Arrivals. */

void roster_write_arrival(struct buffer *out, const struct member *member, const char *doctor)
{
	struct json_writer json = { .buffer = out };

	json_begin_object(&json, NULL);
	json_add_number(&json, "kind", member->kind);
	json_add_number(&json, "rank", member->rank);
	json_add_text(&json, "node", member->node);
	json_add_text(&json, "hostname", member->hostname);
	json_add_number(&json, "pins_gid_index", member->pins_gid_index);
	if (*doctor)
		buffer_printf(out, ",\"doctor\":%s", doctor);
	json_end_object(&json);
}

static void copy_name(char to[NODE_NAME_SIZE], struct json_object *root, const char *key)
{
	const char *text = json_text_of(json_object_object_get(root, key));

	if (text)
		text_unescape(to, NODE_NAME_SIZE, text);
}

/* A process whose file cannot be read counts as one that failed, under its id. */
static void read_arrival(struct member *member, const struct exchange *exchange)
{
	struct json_object *root = read_json(EXCHANGE_PATH(exchange, TRAY_ARRIVALS, member->id),
					     &(struct error){ "" });

	TEXT_COPY(member->node, member->id);
	member->kind = MEMBER_FAILED;
	member->rank = -1;
	if (!root)
		return;
	member->kind = (enum member_kind)json_object_get_int(json_object_object_get(root, "kind"));
	member->rank = json_object_get_int64(json_object_object_get(root, "rank"));
	member->pins_gid_index =
		json_object_get_int(json_object_object_get(root, "pins_gid_index"));
	member->doctor = json_object_get(json_object_object_get(root, "doctor"));
	copy_name(member->node, root, "node");
	copy_name(member->hostname, root, "hostname");
	json_object_put(root);
}

static int read_arrivals(struct roster *roster, const struct exchange *exchange)
{
	ARRAY_FOR_EACH(id, roster->ids)
		if (ARRAY_APPEND(roster->members, { .id = *id }))
			return out_of_memory(exchange);
	ARRAY_FOR_EACH(member, roster->members) {
		read_arrival(member, exchange);
		if (member->kind == MEMBER_NODE && ARRAY_APPEND(roster->nodes, member))
			return out_of_memory(exchange);
	}
	return 0;
}

/* Plans. */

/*
 * The nodes form a ring in the order of their names. Each probes its two neighbours, so no split of
 * the fabric can hide. Its other peers are spread round the ring, and so tend to be in other racks.
 */
static void add_peers(struct json_writer *json, const struct roster *roster, size_t position)
{
	const size_t others = roster->nodes.count - 1;
	const size_t count = MIN(others, CHECK_PEERS);

	for (size_t i = 0; i < count; i++) {
		const size_t distance = 1 + (i ? i * (others - 1) / (count - 1) : 0);

		json_add_text(json, NULL,
			      roster->nodes.items[(position + distance) % roster->nodes.count]->id);
	}
}

static int post_plans(const struct roster *roster, const struct exchange *exchange)
{
	struct buffer plan = { 0 };
	size_t position = 0;
	int err = 0;

	for (size_t i = 0; !err && i < roster->members.count; i++) {
		const struct member *member = &roster->members.items[i];
		struct json_writer json = { .buffer = &plan };

		buffer_clear(&plan);
		json_begin_object(&json, NULL);
		json_begin_array(&json, "peers");
		if (member->kind == MEMBER_NODE)
			add_peers(&json, roster, position++);
		json_end_array(&json);
		json_end_object(&json);
		err = exchange_post(exchange, TRAY_PLANS, member->id, &plan);
	}
	buffer_free(&plan);
	return err;
}

int roster_gather(struct roster *roster, struct exchange *exchange, const struct check_job *job,
		  int64_t patience)
{
	int err = exchange_gather(exchange, TRAY_ARRIVALS, job->size, patience, &roster->ids);

	if (!err)
		err = read_arrivals(roster, exchange);
	return err ? err : post_plans(roster, exchange);
}

/* Returns a copy of the file's path that lives as long as @paths, or NULL. */
static const char *keep_path(hostlist *paths, const struct exchange *exchange, enum tray tray,
			     const char *id)
{
	char **kept = ARRAY_ADD(*paths);

	return kept ? *kept = strdup(EXCHANGE_PATH(exchange, tray, id)) : NULL;
}

int roster_read_plan(const struct exchange *exchange, const char *id, hostlist *peers)
{
	exchange_refresh(exchange, TRAY_PLANS);
	exchange_refresh(exchange, TRAY_HOSTS);

	struct json_object *root =
		read_json(EXCHANGE_PATH(exchange, TRAY_PLANS, id), &(struct error){ "" });
	struct json_object *list = json_object_object_get(root, "peers");
	/* Without a plan, this process has arrived just after the leader stopped waiting. */
	int err = json_object_is_type(list, json_type_array) ? 0 : -ESTALE;

	for (size_t i = 0; !err && i < json_object_array_length(list); i++) {
		const char *peer = json_text_of(json_object_array_get_idx(list, i));

		if (peer && !keep_path(peers, exchange, TRAY_HOSTS, peer))
			err = out_of_memory(exchange);
	}
	json_object_put(root);
	return err;
}

/* Who is missing. */

struct roll_call {
	const struct roster *roster;
	const struct check_job *job;
	struct cluster *cluster;
	char why[128];
};

/*
 * Both lists tend to be in the same order, so each search starts at *@from, where the last ended.
 */
static bool has_node(const struct roster *roster, const char *name, size_t *from)
{
	for (size_t i = 0; i < roster->members.count; i++) {
		const size_t place = (*from + i) % roster->members.count;
		const struct member *member = &roster->members.items[place];

		if (hostlist_same_host(name, member->node) ||
		    hostlist_same_host(name, member->hostname)) {
			*from = place;
			return true;
		}
	}
	return false;
}

/*
 * Returns how many nodes it has named, or -ENOMEM. If no node at all has a name from the list,
 * those are aliases, and it names none.
 */
static int64_t name_by_list(const struct roll_call *call)
{
	ARRAY(const char *) absent = { 0 };
	size_t from = 0;
	int err = 0;

	ARRAY_FOR_EACH(name, call->job->nodes)
		if (!err && !has_node(call->roster, *name, &from))
			err = ARRAY_APPEND(absent, *name);
	if (absent.count == call->job->nodes.count)
		absent.count = 0;
	ARRAY_FOR_EACH(name, absent)
		if (!err)
			err = cluster_add_absent_host(call->cluster, *name, call->why);
	free(absent.items);
	return err ? err : (int64_t)absent.count;
}

/*
 * Returns how many ranks it has named, or -ENOMEM. It names none unless every process has a rank.
 */
static int64_t name_by_rank(const struct roll_call *call)
{
	const size_t size = call->job->size;
	bool *has_arrived = calloc(size, sizeof(*has_arrived));
	bool all_have_ranks = true;
	int64_t named = 0;
	int err = 0;

	if (!has_arrived)
		return -ENOMEM;
	ARRAY_FOR_EACH(member, call->roster->members) {
		all_have_ranks &= member->rank >= 0 && (size_t)member->rank < size;
		if (all_have_ranks)
			has_arrived[member->rank] = true;
	}
	for (size_t rank = 0; !err && all_have_ranks && rank < size; rank++) {
		char name[32];

		if (has_arrived[rank])
			continue;
		snprintf(name, sizeof(name), "rank %zu", rank);
		err = cluster_add_absent_host(call->cluster, name, call->why);
		named++;
	}
	free(has_arrived);
	return err ? err : named;
}

/* The names and ranks are checked even if enough processes came, as some may be of another job. */
static int add_missing(const struct roster *roster, const struct check_job *job,
		       struct cluster *cluster)
{
	struct roll_call call = { roster, job, cluster, "" };
	const size_t missing = job->size - MIN(roster->members.count, job->size);
	char name[96];

	snprintf(call.why, sizeof(call.why), "did not arrive (%s expects %zu, and %zu came%s)",
		 job->origin, job->size, roster->members.count,
		 missing ? "" : ", but not the right ones");

	int64_t named = name_by_list(&call);

	if (!named)
		named = name_by_rank(&call);
	if (named || !missing)
		return (int)MIN(named, 0);
	snprintf(name, sizeof(name), "%zu %s not known", missing,
		 missing == 1 ? "node whose name is" : "nodes whose names are");
	return cluster_add_absent_host(cluster, name, call.why);
}

/* The cluster. */

static int add_recording(struct cluster *cluster, const struct member *member, const char *path,
			 struct error *error)
{
	struct host host = { 0 };
	const int err =
		recording_load(&host, path, error)
			? -EINVAL
			: cluster_add_host(cluster, &(struct cluster_source){ .path = path }, &host,
					   member->doctor, error);

	host_free(&host);
	return err;
}

static int add_result(struct cluster *cluster, const struct member *member, const char *path,
		      struct error *error)
{
	struct json_object *root = read_json(path, error);

	if (!root)
		return cluster_add_lost_result(cluster, member->hostname,
					       "arrived, but did not finish its probes");

	const int err =
		cluster_add_result(cluster, &(struct cluster_source){ .path = path }, root, error);

	json_object_put(root);
	return err;
}

static int add_node(struct roster *roster, const struct exchange *exchange,
		    const struct member *member, struct cluster *cluster)
{
	const char *recording = keep_path(&roster->paths, exchange, TRAY_HOSTS, member->id);
	const char *result = keep_path(&roster->paths, exchange, TRAY_PINGS, member->id);
	struct error cause = { "out of memory" };
	int err = recording && result ? add_recording(cluster, member, recording, &cause) : -ENOMEM;

	if (!err && roster->nodes.count > 1)
		err = add_result(cluster, member, result, &cause);
	return err ? error_set(exchange->error, err, "cannot use the files of %.100s: %.300s",
			       member->node, cause.text)
		   : 0;
}

int roster_fill_cluster(struct roster *roster, const struct exchange *exchange,
			const struct check_job *job, struct cluster *cluster)
{
	int err = 0;

	exchange_refresh(exchange, TRAY_HOSTS);
	ARRAY_FOR_EACH(member, roster->members) {
		if (member->pins_gid_index)
			cluster_pin_gid_index(cluster);
		if (member->kind == MEMBER_NODE)
			err = add_node(roster, exchange, member, cluster);
		else if (member->kind != MEMBER_EXTRA &&
			 cluster_add_absent_host(cluster, member->node,
						 "could not examine itself, and printed why"))
			err = out_of_memory(exchange);
		if (err)
			return err;
	}
	return add_missing(roster, job, cluster) ? out_of_memory(exchange) : 0;
}

void roster_free(struct roster *roster)
{
	ARRAY_FOR_EACH(member, roster->members)
		json_object_put(member->doctor);
	free(roster->members.items);
	free(roster->nodes.items);
	hostlist_free(&roster->ids);
	hostlist_free(&roster->paths);
	*roster = (struct roster){ 0 };
}
