/* SPDX-License-Identifier: BSD-2-Clause */
#include <unistd.h>

#include "ctl/commands/doctor/jobs.h"
#include "ctl/common/question.h"
#include "ctl/output/findings.h"
#include "util/linkage.h"

/* clang-format off */
static const char *const ids[] = {
	"no-rdma-device", "port-down", "roce-disabled", "no-active-port", "too-few-ports",
	"rail-down", "ambiguous-fabric", "unused-exclusion", "port-without-gids",
	"mtu-lowers-rdma-mtu", "cm-roce-v1", "gsi-failed",
	"zero-guid", "pcie-link-degraded", "rate-differs", "no-peer-memory",
	"no-verbs-access", "no-rdma-cm", "memlock-low",
	"netdev-down", "address-without-gid", "gid-ambiguous", "duplicate-address", "iwarp-stacked",
	"bind-refused", "pkey-missing", "address-on-two-netdevs",
	"link-local-only", "gid-table-full", "gid-table-nearly-full", "gid-index-differs",
	"dead-member-picked", "bond-across-cards", "bond-not-offloaded", "bond-member-down",
	"active-member-excluded",
	"shared-subnet-routing", "shared-subnet-arp", "rail-without-route",
	"listener-stranded",
	"env-no-rdma", "env-device", "env-gid-index", "env-address-range", "env-pkey",
	"env-mixed-fabrics", "env-traffic-class", "env-socket-ifname", "openmpi-without-ucx",
	"env-file-syntax",
	NULL,
};
/* clang-format on */

static bool cannot_judge_providers(const struct doctor *doctor)
{
	return linkage_is_static() && doctor->is_here && doctor->ports.count;
}

static void write_json(struct buffer *out, const struct doctor *doctor)
{
	struct json_writer json = json_begin_document(out);

	findings_write_json(&json, &doctor->findings);
	findings_write_notes_json(&json, &doctor->findings);
	if (doctor->lost.count) {
		json_begin_array(&json, "lost_rails");
		ARRAY_FOR_EACH(lost, doctor->lost)
			json_add_text(&json, NULL, lost->name);
		json_end_array(&json);
	}
	json_begin_array(&json, "skipped");
	ARRAY_FOR_EACH(id, doctor->skipped)
		json_add_text(&json, NULL, *id);
	if (cannot_judge_providers(doctor))
		json_add_text(&json, NULL, "no-verbs-access");
	json_end_array(&json);
	json_end_document(&json);
}

static void write_text(struct buffer *out, const struct doctor *doctor)
{
	findings_write_text(out, &doctor->findings,
			    doctor->map->header->flags & SNAPSHOT_REPLAY ? " on the recorded host"
									 : "");
	if (!doctor->host->has_details)
		buffer_add_text(out, "Routing rules and ARP settings are not in this map, and were "
				     "not checked.\n");
	if (cannot_judge_providers(doctor))
		buffer_add_text(out, "The static rdma-mapctl has its own providers. Whether other "
				     "programs have theirs was\nnot checked: ibv_devinfo tells.\n");
}

static void name_skipped(const struct doctor *doctor)
{
	struct buffer names = { 0 };

	ARRAY_FOR_EACH(id, doctor->skipped)
		buffer_add_text(buffer_next_item(&names, ", "), *id);
	if (doctor->skipped.count)
		complain("not checked, for lack of data: %s. See rdma-mapctl-doctor(8).",
			 buffer_text(&names));
	buffer_free(&names);
}

static void run_checks(struct doctor *doctor, const struct source *source, int32_t expected)
{
	jobs_prepare(doctor, environ);
	check_ports(doctor);
	check_addresses(doctor);
	check_gids(doctor);
	check_jobs(doctor, expected);
	check_access(doctor);
	check_memlock(doctor);
	check_mtus(doctor);
	check_cards(doctor);
	check_bonds(doctor);
	check_subnets(doctor);
	check_routes(doctor);
	check_listens(doctor);
	check_soft_roce(doctor);
	check_exclusions(doctor, buffer_text(&source->unused_exclusions));
	findings_merge(&doctor->findings);
}

static int run(struct invocation *invocation)
{
	struct source *source = &invocation->source;
	struct doctor doctor = { 0 };
	struct buffer out = { 0 };
	int64_t expected = 0;
	int status = findings_start(&doctor.findings, invocation, ids);

	if (!status)
		status = option_number(invocation, "--expect", 1, INT32_MAX, &expected);
	if (!status)
		status = source_survey(source);

	const int err = status ? 0 : doctor_prepare(&doctor, &source->survey);

	if (err)
		status = question_failure(err, &doctor.rails.why);
	doctor.is_here = source->is_here;
	if (!status)
		run_checks(&doctor, source, (int32_t)expected);
	if (doctor.refusal.text[0])
		status = fail(STATUS_BAD_INPUT, "%s", doctor.refusal.text);
	if (status) {
		findings_free(&doctor.findings);
		doctor_free(&doctor);
		return status;
	}
	(invocation->json ? write_json : write_text)(&out, &doctor);
	status = findings_finish(&doctor.findings, &out);
	if (!invocation->json)
		name_skipped(&doctor);
	doctor_free(&doctor);
	return status;
}

const struct command command_doctor = {
	.name = "doctor",
	.arguments = "",
	.summary = "Find what is set up wrongly on this host, and say how to fix it.",
	.options = (const struct command_option[]){ FINDINGS_IGNORE_OPTION,
						    { "--strict", NULL, "fail for a note too", 0 },
						    { 0 } },
	.run = run,
	.takes = TAKES_JSON | TAKES_EXPECT,
};
