/* SPDX-License-Identifier: BSD-2-Clause */
#include "ctl/commands/doctor/jobs.h"

#include "consumer/job.h"
#include "consumer/review.h"
#include "consumer/table.h"
#include "rails/words.h"
#include "util/text.h"

static void add_lost(struct doctor *doctor, const char *name, const char *target,
		     const struct rdmamap_why *why)
{
	struct lost_rail lost = { .why = *why };

	TEXT_COPY(lost.target, target);
	TEXT_COPY(lost.name, name);
	if (!doctor_find_lost(doctor, name))
		doctor->findings.failed |= ARRAY_APPEND(doctor->lost, lost) != 0;
}

static void collect_lost(struct doctor *doctor, const struct rails *rails)
{
	const char *missing = rails->missing.length ? buffer_text(&rails->missing) : NULL;
	struct rdmamap_why why;

	if (rails->reason != REASON_RAIL_DOWN)
		return;
	why_set(&why, reason_of_name(rails->first_missing.reason),
		"A card that rdma-mapctl show does not list has lost its driver or left the PCI "
		"bus. If it is listed, rdma-mapctl explain says what it lacks.");
	for (char name[LIST_MEMBER_SIZE]; text_list_next_word(&missing, name, sizeof(name));)
		add_lost(doctor, name, "", &why);
	ARRAY_FOR_EACH(port, rails->ports) {
		if (port->role != ROLE_LOST)
			continue;
		why_set(&why, port_fault_reason(port),
			"See the other findings, and ask what the rail lacks.");
		add_lost(doctor, port->name,
			 port->fault->address[0] ? port->fault->address : port->name, &why);
	}
}

/* A consumer gets other rails than the host's if its list or its transports lead it elsewhere. */
static void collect_own_lost(struct doctor *doctor, struct job_client *client)
{
	struct job_plan plan = { .survey = doctor->survey, .clients = { client, 1, 1 } };
	bool goes_elsewhere = false;

	ARRAY_FOR_EACH(rail, doctor->rails.chosen)
		goes_elsewhere |= !(client->consumer->uses & rail->kind) ||
				  client_excluded_by(client, doctor->host, rail, rail->answer);
	if (!goes_elsewhere)
		return;
	doctor->findings.failed |= job_choose_rails(&plan) == -ENOMEM;
	collect_lost(doctor, &plan.rails);
	job_free(&plan);
}

void jobs_prepare(struct doctor *doctor, char *const *variables)
{
	const struct job_start start = { variables, NULL, doctor->is_here, &doctor->refusal };

	for (size_t i = 0; consumers[i]; i++)
		doctor->findings.failed |= clients_add(&doctor->clients, consumers[i], &start) != 0;
	collect_lost(doctor, &doctor->rails);
	ARRAY_FOR_EACH(client, doctor->clients)
		collect_own_lost(doctor, client);
}

static void check_untold(struct doctor *doctor, const struct lost_rail *lost)
{
	if (lost->is_told)
		return;

	struct finding *finding =
		finding_add(&doctor->findings, "rail-down", SEVERITY_ERROR, "%s", lost->name);

	buffer_add_text(&finding->cause, lost->why.reason);
	buffer_printf(&finding->evidence, "It does not work (%s).", lost->why.reason);
	buffer_add_text(&finding->fix, lost->why.message);
	if (lost->target[0]) {
		buffer_add_text(&finding->commands, "rdma-mapctl explain");
		rails_add_target(&finding->commands, lost->target);
		buffer_add_text(&finding->commands, "\n");
	}
	doctor_tell_if_lost(doctor, finding, lost->name);
}

static void check_count(struct doctor *doctor, int32_t expected)
{
	const struct rails *rails = &doctor->rails;

	if (expected ? rails->chosen.count >= (size_t)expected : rails->reason != REASON_TOO_FEW)
		return;

	struct finding *finding =
		finding_add(&doctor->findings, "too-few-ports", SEVERITY_ERROR, "this namespace");

	buffer_printf(&finding->evidence, "%d working rails were expected, and it has %zu%s",
		      expected ? expected : doctor->host->rails.expect, rails->chosen.count,
		      rails->chosen.count ? ": " : "");
	ports_name_role(&finding->evidence, &rails->ports, ROLE_RAIL);
	buffer_add_text(&finding->evidence, ".");
	buffer_add_text(&finding->fix,
			"rdma-mapctl --brief shows the role of each port. A card that is missing "
			"there has lost its driver or left the PCI bus.");
}

static void check_ambiguity(struct doctor *doctor)
{
	if (doctor->rails.reason != REASON_AMBIGUOUS_FABRIC)
		return;

	struct finding *finding =
		finding_add(&doctor->findings, "ambiguous-fabric", SEVERITY_NOTE, "this namespace");

	buffer_add_text(&finding->evidence, doctor->rails.why.message);
	buffer_add_text(&finding->fix,
			"Until it is told, exec refuses to start a job. This prints a "
			"command for each choice:");
	buffer_add_text(&finding->commands, "rdma-mapctl env CONSUMER\n");
}

void check_jobs(struct doctor *doctor, int32_t expected)
{
	const struct review review = { .survey = doctor->survey,
				       .ports = &doctor->ports,
				       .findings = &doctor->findings,
				       .is_here = doctor->is_here };

	ARRAY_FOR_EACH(lost, doctor->lost)
		check_untold(doctor, lost);
	check_any_port_works(doctor);
	check_count(doctor, expected);
	check_ambiguity(doctor);
	review_clients(&review, &doctor->clients);
}

void check_exclusions(struct doctor *doctor, const char *unused)
{
	if (!*unused)
		return;

	struct finding *finding =
		finding_add(&doctor->findings, "unused-exclusion", SEVERITY_NOTE, "rdma-mapd.conf");

	buffer_printf(&finding->evidence, "This matches nothing here: %s.", unused);
	buffer_add_text(&finding->fix,
			"If a port is meant to stay out, compare its name with those "
			"that rdma-mapctl show lists.");
}
