/* SPDX-License-Identifier: BSD-2-Clause */
/* Prepares what the rules look at, and runs them in the order of findings.def. */
#include "doctor/doctor.h"

#include "consumer/job.h"
#include "consumer/review.h"
#include "consumer/table.h"
#include "doctor/context.h"
#include "util/text.h"

/* A row of findings.def. It has one of the three rules, or none if the consumers report its id. */
struct doctor_rule {
	const char *id;
	enum doctor_data (*host_needs)(const struct doctor *doctor);
	void (*check_host)(struct doctor *doctor);
	enum doctor_data (*port_needs)(const struct doctor *doctor, const struct rail_port *port);
	void (*check_port)(struct doctor *doctor, const struct rail_port *port);
	void (*check_link)(struct doctor *doctor, const struct host_link *link);
};

static const struct doctor_rule rules[] = {
#define HOST(name, needs, rule) { .id = (name), .host_needs = (needs), .check_host = (rule) },
#define PORT(name, needs, rule) { .id = (name), .port_needs = (needs), .check_port = (rule) },
#define LINK(name, rule) { .id = (name), .check_link = (rule) },
#define CONSUMER(name) { .id = (name) },
#include "doctor/findings.def"
};

const char *const doctor_ids[] = {
#define HOST(name, ...) (name),
#define PORT(name, ...) (name),
#define LINK(name, ...) (name),
#define CONSUMER(name) (name),
#include "doctor/findings.def"
	NULL,
};

static void add_lost(struct doctor *doctor, const char *name, const char *target,
		     const struct rdmamap_why *why)
{
	struct lost_rail lost = { .why = *why };

	TEXT_COPY(lost.target, target);
	TEXT_COPY(lost.name, name);
	doctor->findings->failed |= ARRAY_APPEND(doctor->lost, lost) != 0;
}

static void collect_lost(struct doctor *doctor, const struct rails *rails)
{
	const char *missing = rails->missing.length ? buffer_text(&rails->missing) : NULL;
	struct rdmamap_why why;

	if (rails->reason != REASON_RAIL_DOWN)
		return;
	why_set(&why, reason_of_name(rails->first_missing.reason),
		"Run rdma-mapctl show. If the card is not listed, it has lost its driver or left "
		"the PCI bus. If it is listed, rdma-mapctl explain says what it lacks.");
	for (char name[LIST_MEMBER_SIZE]; text_list_next_word(&missing, name, sizeof(name));)
		add_lost(doctor, name, "", &why);
	ARRAY_FOR_EACH(port, rails->ports) {
		if (port->role != ROLE_LOST)
			continue;
		why_set(&why, port_fault_reason(port),
			"Run the command below to see what the rail lacks.");
		add_lost(doctor, port->name,
			 port->fault->address[0] ? port->fault->address : port->name, &why);
	}
}

/*
 * A consumer's device list or transports may give it other rails than the host's, and those can be
 * lost too.
 */
static void collect_own_lost(struct doctor *doctor, struct job_client *client)
{
	struct job_plan plan = { .survey = doctor->survey, .clients = { client, 1, 1 } };
	bool goes_elsewhere = false;

	ARRAY_FOR_EACH(rail, doctor->rails.chosen)
		goes_elsewhere |= !(client->consumer->uses & rail->kind) ||
				  client_excluded_by(client, doctor->host, rail, rail->answer);
	if (!goes_elsewhere)
		return;
	doctor->findings->failed |= job_choose_rails(&plan) == -ENOMEM;
	collect_lost(doctor, &plan.rails);
	job_free(&plan);
}

static int prepare(struct doctor *doctor, const struct doctor_input *input, struct error *bad_file)
{
	const struct job_start start = { .variables = input->variables,
					 .is_here = input->is_here,
					 .refusal = bad_file,
					 .host = doctor->host };
	const int err = rails_choose(&doctor->rails, input->survey, &rails_plain_question);

	if (err)
		return err;
	ARRAY_FOR_EACH(port, doctor->rails.ports)
		if (!port->is_hidden && ARRAY_APPEND(doctor->ports, *port))
			return -ENOMEM;
	ARRAY_FOR_EACH(port, doctor->ports)
		doctor->has_working_port |= port_works(port) ||
					    port->best->state == RDMAMAP_STATE_STANDBY ||
					    (port_is_lent(port) && host_port_is_active(port->port));
	if (input->variables && consumers_add_all(&doctor->clients, &start))
		return -ENOMEM;
	collect_lost(doctor, &doctor->rails);
	ARRAY_FOR_EACH(client, doctor->clients)
		collect_own_lost(doctor, client);
	return doctor_sort_lost(doctor);
}

/* Returns false if the rule lacked some of its data. */
static bool run_rule(struct doctor *doctor, const struct doctor_rule *rule)
{
	bool complete = true;

	doctor->id = rule->id;
	if (rule->check_host) {
		const enum doctor_data data =
			rule->host_needs ? rule->host_needs(doctor) : DATA_ENOUGH;

		if (data != DATA_MISSING)
			rule->check_host(doctor);
		return data == DATA_ENOUGH;
	}
	if (rule->check_link) {
		ARRAY_FOR_EACH(link, doctor->host->links)
			rule->check_link(doctor, link);
		return true;
	}
	ARRAY_FOR_EACH(port, doctor->ports) {
		const enum doctor_data data =
			rule->port_needs ? rule->port_needs(doctor, port) : DATA_ENOUGH;

		if (data != DATA_MISSING)
			rule->check_port(doctor, port);
		complete &= data == DATA_ENOUGH;
	}
	return complete;
}

static void review_consumers(struct doctor *doctor)
{
	const struct review review = { .survey = doctor->survey,
				       .ports = &doctor->ports,
				       .findings = doctor->findings,
				       .is_here = doctor->is_here };

	review_clients(&review, &doctor->clients);
}

static void run_rules(struct doctor *doctor, struct doctor_result *result)
{
	bool reviewed = false;

	for (const struct doctor_rule *rule = rules; rule < rules + ARRAY_SIZE(rules); rule++) {
		if (rule->check_host || rule->check_port || rule->check_link) {
			if (!run_rule(doctor, rule))
				result->findings.failed |=
					ARRAY_APPEND(result->skipped, rule->id) != 0;
		} else if (!reviewed) {
			review_consumers(doctor);
			reviewed = true;
		}
	}
	findings_merge(&result->findings);
}

static int name_lost_rails(const struct doctor *doctor, struct doctor_result *result)
{
	ARRAY_FOR_EACH(lost, doctor->lost) {
		struct buffer *name = ARRAY_ADD(result->lost_rails);

		if (name)
			buffer_add_text(name, lost->name);
		if (!name || name->failed)
			return -ENOMEM;
	}
	return 0;
}

int doctor_run(struct doctor_result *result, const struct doctor_input *input)
{
	struct doctor doctor = { .survey = input->survey,
				 .unused_exclusions = input->unused_exclusions,
				 .expected_rails = input->expected_rails,
				 .is_here = input->is_here,
				 .host = input->survey->host,
				 .map = input->survey->map,
				 .stack = &input->survey->stack,
				 .findings = &result->findings };

	result->findings.ids = doctor_ids;

	int err = prepare(&doctor, input, &result->bad_file);

	if (err) {
		result->why = doctor.rails.why;
	} else {
		run_rules(&doctor, result);
		err = result->findings.failed ? -ENOMEM : name_lost_rails(&doctor, result);
	}
	rails_free(&doctor.rails);
	clients_free(&doctor.clients);
	sorted_free(&doctor.lost_by_name);
	free(doctor.lost.items);
	free(doctor.ports.items);
	return result->bad_file.text[0] ? -EFBIG : err;
}

void doctor_result_free(struct doctor_result *result)
{
	findings_free(&result->findings);
	ARRAY_FOR_EACH(name, result->lost_rails)
		buffer_free(name);
	free(result->lost_rails.items);
	free(result->skipped.items);
	*result = (struct doctor_result){ 0 };
}
