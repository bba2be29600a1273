/* SPDX-License-Identifier: BSD-2-Clause */
#include "listend/port_report.h"

#include "listend/selector.h"
#include "util/json_writer.h"

static const struct rdmamap_answer *answer_behind(const struct shared_port *port,
						  const struct kernel_listen *listen)
{
	struct map_span span = map_copy_find(&port->planner->copy, &listen->item.target.address);
	const int32_t scope = listen->item.target.scope;

	ARRAY_FOR_EACH(entry, span)
		if (listen->ibdev_index >= 0 && entry->answer.ibdev_index == listen->ibdev_index &&
		    (!scope || entry->answer.ifindex == scope))
			return &entry->answer;
	return NULL;
}

static void write_listen(struct json_writer *json, const struct listen_set *set,
			 const struct kernel_listen *listen)
{
	const struct rdmamap_answer *answer = answer_behind(set->owner, listen);
	char room[PLANNER_ADVICE_SIZE];

	json_begin_object(json, NULL);
	json_add_text(json, "address", IP_TEXT(&listen->item.target.address));
	json_add_optional_text(json, "netdev", answer ? answer->netdev : "");
	json_add_optional_text(json, "device", answer ? answer->device : "");
	if (listen->status)
		json_add_text(json, "state", listen->item.usable ? "failed" : "waiting");
	else
		json_add_text(json, "state", "listening");
	json_add_optional_text(json, "message",
			       listen->status ? port_advise(set, listen, room) : "");
	json_end_object(json);
}

static void write_worker(struct json_writer *json, const struct worker *worker)
{
	const struct wire_selector *selector = &worker->selector;
	char subnet[SELECTOR_SUBNET_SIZE];

	json_begin_object(json, NULL);
	json_add_number(json, "pid", worker->who.pid);
	json_add_number(json, "uid", worker->who.uid);
	json_add_optional_text(json, "device", selector->device);
	json_add_optional_number(json, "device_port",
				 selector->device_port ? selector->device_port : -1);
	json_add_optional_text(json, "netdev", selector->netdev);
	json_add_optional_text(json, "subnet", selector_subnet(selector, subnet));
	json_add_text(json, "state", worker->stalled ? "stalled" : "ready");
	json_add_number(json, "handed_over", (int64_t)worker->handed_over);
	json_end_object(json);
}

static void write_counts(struct json_writer *json, const struct shared_port *port)
{
	static const char *const names[REJECTIONS] = {
		[REJECTED_NO_WORKER] = "no-worker",
		[REJECTED_QUEUE_FULL] = "queue-full",
		[REJECTED_FAILED] = "failed",
	};
	uint64_t rejected = 0;

	for (size_t i = 0; i < REJECTIONS; i++)
		rejected += port->rejected[i];
	json_add_number(json, "handed_over", (int64_t)port->handed_over);
	json_add_number(json, "queued", (int64_t)port->queued);
	json_add_number(json, "waiting", port->queue_length);
	json_add_number(json, "reassigned", (int64_t)port->reassigned);
	json_add_number(json, "rejected", (int64_t)rejected);
	json_begin_object(json, "rejections");
	for (size_t i = 0; i < REJECTIONS; i++)
		json_add_number(json, names[i], (int64_t)port->rejected[i]);
	json_end_object(json);
}

static void write_port(struct json_writer *json, const struct shared_port *port)
{
	const struct worker *worker;

	json_begin_object(json, NULL);
	json_add_text(json, "name", port->declared->name);
	json_add_text(json, "protocol", declaration_protocol_name(port->declared->protocol));
	json_add_number(json, "port", port->declared->port);
	json_add_number(json, "backlog", port->declared->backlog);
	json_add_number(json, "wait", port->declared->wait);
	write_counts(json, port);
	json_begin_array(json, "listens");
	for (size_t i = 0; i < port->set_count; i++)
		ARRAY_FOR_EACH(listen, port->sets[i].listens)
			write_listen(json, &port->sets[i], listen);
	json_end_array(json);
	json_begin_array(json, "workers");
	TAILQ_FOREACH(worker, &port->workers, link)
		write_worker(json, worker);
	json_end_array(json);
	json_end_object(json);
}

void port_report_write(struct buffer *out, const struct shared_port *ports, size_t count)
{
	struct json_writer json = { .buffer = out, .indent_depth = 4 };

	json_begin_object(&json, NULL);
	json_begin_array(&json, "ports");
	for (size_t i = 0; i < count; i++)
		write_port(&json, &ports[i]);
	json_end_array(&json);
	json_end_object(&json);
}
