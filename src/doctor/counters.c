/* SPDX-License-Identifier: BSD-2-Clause */
/* The rule that reports what a rail's counters showed while they were watched. */
#include "diag/sampler.h"
#include "diag/symptoms.h"
#include "doctor/context.h"
#include "util/text.h"

#define FIX_OF_OWN_DROPS                                                                      \
	"Begin with this host, because it drops packets itself. Check its card's PCIe link, " \
	"receive buffers, flow control and MTU. The command below shows whether the loss goes on."

static const char *const fixes[SYMPTOMS] = {
	[SYMPTOM_LINK_ERRORS] = "Clean or replace the cable and its transceivers. If the errors go "
				"on, try another port of the switch.",
	[SYMPTOM_PACKET_LOSS] = "Run the command below here and on the peers, to see which paths "
				"lose packets. Then look for drops and link errors on the switches "
				"between them.",
	[SYMPTOM_SILENT_PEER] = "Check that the job still runs on its other hosts. If it does, the "
				"path loses packets or their acknowledgements: test it with "
				"rdma-mapctl ping.",
	[SYMPTOM_NOT_READY] = "The network is not at fault. Make the receiving program post more "
			      "receives, and check that it gets enough processor time.",
	[SYMPTOM_CONGESTED] = "If the job is slow, look for a link that too many flows share, and "
			      "check the switches' ECN thresholds.",
	[SYMPTOM_PAUSED] = "If the job is slow, follow the switches' flow control counters to the "
			   "port that cannot keep up. On that host, check the card's PCIe link.",
};

static enum symptom running_symptom(const struct doctor *doctor)
{
	enum symptom symptom = 0;

	while (symptom + 1 < SYMPTOMS && strcmp(symptom_id(symptom), doctor->id) != 0)
		symptom++;
	return symptom;
}

static bool is_judged(const struct doctor *doctor, const struct rail_port *port)
{
	return host_port_is_active(port->port) && sampler_watches(&doctor->rails, port);
}

enum doctor_data needs_counters(const struct doctor *doctor, const struct rail_port *port)
{
	if (!is_judged(doctor, port))
		return DATA_ENOUGH;

	const struct tally tally = tally_of(port);

	return symptom_is_known(&tally, running_symptom(doctor)) ? DATA_ENOUGH : DATA_PARTIAL;
}

void check_counters(struct doctor *doctor, const struct rail_port *port)
{
	if (!is_judged(doctor, port))
		return;

	const enum symptom symptom = running_symptom(doctor);
	const struct tally tally = tally_of(port);
	const enum grade grade = symptom_grade(&tally, symptom);

	if (!grade)
		return;

	struct finding *finding =
		doctor_add(doctor, grade == GRADE_WARNING ? SEVERITY_WARNING : SEVERITY_NOTE, "%s",
			   port->name);

	symptom_list_causes(&finding->cause, &tally, symptom);
	symptom_describe(&finding->evidence, &tally, symptom);
	buffer_add_text(&finding->fix, text_list_has(buffer_text(&finding->cause), "dropped-in")
					       ? FIX_OF_OWN_DROPS
					       : fixes[symptom]);
	if (symptom != SYMPTOM_PACKET_LOSS)
		return;
	if (port->kind == PORT_ROCE)
		buffer_add_text(&finding->fix,
				" If the fabric has a lossless traffic class, check that the job "
				"uses it; rdma-mapctl exec sets it.");
	buffer_add_text(&finding->commands, "rdma-mapctl counters --interval 10\n");
}
