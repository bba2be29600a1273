/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds what a job will use on this node, and keeps doctor's verdict to that. */
#include "check/scope.h"

#include <stdio.h>

#include "consumer/job.h"
#include "consumer/table.h"
#include "snapshot/answer.h"
#include "util/text.h"

/* The most netdevs that are followed from one to the next. A recording may have a loop. */
#define MOST_LAYERS 8

/* A device list that selects none of the rails puts a job on other ports, which are not probed. */
static void note_other_ports(struct buffer *lines, const struct job_client *client,
			     const struct rails *rails)
{
	const struct device_list list = client_list_of(client);
	struct buffer others = { 0 };
	bool has_rail = false;

	ARRAY_FOR_EACH(port, rails->ports) {
		if (!*list.items || list_excludes(list, port))
			continue;
		has_rail |= port_is_rail_or_lost(port);
		if (port->usable)
			buffer_add_text(buffer_next_item(&others, ", "), port->name);
	}
	if (!has_rail && others.length)
		buffer_add_line(lines,
				"%s selects %s, which check probes only if a target names it",
				list.variable, buffer_text(&others));
	lines->failed |= others.failed;
	buffer_free(&others);
}

static int read_settings(struct check_scope *scope, const struct doctor_input *input,
			 client_list *clients)
{
	const struct job_start start = { .variables = input->variables,
					 .is_here = input->is_here,
					 .refusal = &(struct error){ "" },
					 .host = input->survey->host };
	const int err = consumers_add_all(clients, &start);

	ARRAY_FOR_EACH(client, *clients) {
		note_other_ports(&scope->other_ports, client, &scope->rails);
		scope->pins_gid_index |=
			environment_number(&client->environment, client->names->index) >= 0;
	}
	return err || scope->other_ports.failed ? -ENOMEM : 0;
}

/* True if the netdev @top is @ifindex, or is stacked on it. */
static bool rests_on(const struct host *host, int32_t top, int32_t ifindex)
{
	for (int32_t layer = 0; top != ifindex; layer++) {
		const struct host_link *link = host_find_link(host, top);

		if (!link || link->parent_foreign || layer == MOST_LAYERS)
			return false;
		top = link->parent;
	}
	return true;
}

/* True if a rail's traffic crosses @link, or a bond or a bridge that @link is a member of. */
static bool carries_rail(const struct rails *rails, const struct host_link *link)
{
	const struct host *host = rails->survey->host;

	for (int32_t layer = 0; link && layer < MOST_LAYERS; layer++) {
		ARRAY_FOR_EACH(port, rails->ports) {
			const struct rdmamap_answer *used =
				port->answer ? port->answer : port->fault;

			if (port_is_rail_or_lost(port) &&
			    rests_on(host, used->ifindex, link->ifindex))
				return true;
		}
		link = host_find_link(host, link->master);
	}
	return false;
}

/* True if @text is @address or its subnet. */
static bool names_address(const char *text, const struct host_address *address)
{
	const struct range own = range_around(&address->address, address->prefix_len);
	char subnet[INET6_ADDRSTRLEN + 16];

	snprintf(subnet, sizeof(subnet), "%s/%d", IP_TEXT(&own.network), own.prefix_len);
	return strcmp(text, subnet) == 0 || strcmp(text, IP_TEXT(&address->address)) == 0;
}

/* True if @subject is a netdev that carries no rail, or an address or a subnet of only those. */
static bool is_aside(const struct rails *rails, const struct buffer *subject)
{
	const struct host *host = rails->survey->host;
	bool is_known = false;

	/* A netdev may have the name of an RDMA device. */
	ARRAY_FOR_EACH(port, rails->ports)
		if (port_is_rail_or_lost(port) &&
		    strcmp(port->device->name, buffer_text(subject)) == 0)
			return false;
	ARRAY_FOR_EACH(link, host->links)
		if (strcmp(link->name, buffer_text(subject)) == 0)
			return !carries_rail(rails, link);
	ARRAY_FOR_EACH(address, host->addresses) {
		if (!names_address(buffer_text(subject), address))
			continue;
		if (carries_rail(rails, host_find_link(host, address->ifindex)))
			return false;
		is_known = true;
	}
	return is_known;
}

/* Doctor's rules pass over a hidden port, but still look at every netdev and address. */
static int examine_rails(const struct rails *rails, struct doctor_result *result,
			 struct doctor_input input)
{
	struct survey narrow = *input.survey;
	int err = 0;

	narrow.ports = (port_list){ 0 };
	for (size_t i = 0; !err && i < rails->ports.count; i++) {
		struct rail_port port = input.survey->ports.items[i];

		port.is_hidden |= !port_is_rail_or_lost(&rails->ports.items[i]);
		err = ARRAY_APPEND(narrow.ports, port);
	}
	input.survey = &narrow;
	if (!err)
		err = doctor_run(result, &input);
	free(narrow.ports.items);
	ARRAY_FOR_EACH(finding, result->findings.list) {
		bool matters = !is_aside(rails, &finding->subject);

		ARRAY_FOR_EACH(other, finding->others)
			matters |= !is_aside(rails, other);
		if (!matters)
			finding->severity = SEVERITY_NOTE;
	}
	return err;
}

/*
 * These describe other programs: their traffic, whose faults are often not on the job's nodes, and
 * the storage that a node serves to other hosts.
 */
#define OF_OTHER_PROGRAMS \
	"packet-loss,silent-peer,receiver-not-ready,congested,paused,nvmet-not-listening"

static void excuse_other_programs(struct findings *findings)
{
	ARRAY_FOR_EACH(finding, findings->list)
		if (text_list_has(OF_OTHER_PROGRAMS, finding->id))
			finding->severity = SEVERITY_NOTE;
}

/* True if exec would set @variable, and no consumer has a value of the user's in it. */
static bool exec_would_set(const struct survey *survey, const client_list *clients,
			   const char *variable, bool *failed)
{
	bool is_set = false;

	ARRAY_FOR_EACH(client, *clients)
		if (environment_is_users(&client->environment, variable))
			return false;
	ARRAY_FOR_EACH(client, *clients) {
		struct job_plan plan = { .survey = survey, .clients = { client, 1, 1 } };

		*failed |= !is_set && job_make_plan(&plan) == -ENOMEM;
		ARRAY_FOR_EACH(setting, plan.settings)
			is_set |= strcmp(setting->name, variable) == 0;
		job_free(&plan);
	}
	return is_set;
}

/* check is the step before exec, so a class that exec will set is no reason to stop the job. */
static void excuse_unset_class(struct findings *findings, const struct survey *survey,
			       const client_list *clients)
{
	ARRAY_FOR_EACH(finding, findings->list)
		if (strcmp(finding->id, "env-traffic-class") == 0 &&
		    exec_would_set(survey, clients, buffer_text(&finding->subject),
				   &findings->failed))
			finding->severity = SEVERITY_NOTE;
}

/* If the job would not get its rails, or would use other ports, any port may show why. */
int check_scope_examine(struct check_scope *scope, struct doctor_result *result,
			const struct doctor_input *input)
{
	const struct rails *rails = &scope->rails;
	client_list clients = { 0 };
	int err = rails_choose(&scope->rails, input->survey, &rails_plain_question);

	if (err)
		result->why = rails->why;
	else
		err = read_settings(scope, input, &clients);
	if (!err && (!rails->chosen.count || rails->missing.length || scope->other_ports.length))
		err = doctor_run(result, input);
	else if (!err)
		err = examine_rails(rails, result, *input);
	excuse_other_programs(&result->findings);
	excuse_unset_class(&result->findings, input->survey, &clients);
	clients_free(&clients);
	return err;
}

void check_scope_free(struct check_scope *scope)
{
	rails_free(&scope->rails);
	buffer_free(&scope->other_ports);
}
