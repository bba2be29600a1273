/* SPDX-License-Identifier: BSD-2-Clause */
/* The consumers' settings in doctor's environment: the checks in turn, and those of switches. */
#include <strings.h>

#include "ctl/commands/doctor/env_review.h"
#include "ctl/common/openmpi.h"
#include "diag/predict.h"

/* The kinds of the host's ports that @consumer could use. */
static uint32_t kinds_for(const struct doctor *doctor, enum consumer_id id)
{
	uint32_t kinds = 0;

	ARRAY_FOR_EACH(port, doctor->ports)
		kinds |= review_kind_of(port);
	return kinds & consumers[id].uses;
}

/* These reach RDMA ports by ways of their own, which env does not set up. */
static bool names_other_provider(void)
{
	static const char *const providers[] = { "psm2", "psm3", "opx", "mlx", "ucx", "cxi" };
	const char *list = variable_text("FI_PROVIDER");

	for (size_t i = 0; list && *list != '^' && i < ARRAY_SIZE(providers); i++)
		if (strcasestr(list, providers[i]))
			return true;
	return false;
}

/* The variable that keeps the consumer off every kind of port that there is, or NULL. */
static const char *find_switch(const struct review *review)
{
	const uint32_t kinds = kinds_for(review->doctor, review->consumer->id);
	const char *variable = NULL;

	if (review->consumer->id == CONSUMER_LIBFABRIC && names_other_provider())
		return NULL;
	for (uint32_t kind = PORT_IB; kind <= PORT_OTHER; kind <<= 1) {
		if (!(kinds & kind))
			continue;
		variable = predict_without_rdma(review->consumer, kind);
		if (!variable)
			break;
	}
	return variable;
}

static void review_switch(struct review *review)
{
	const char *variable = find_switch(review);

	if (!variable)
		return;
	review_fault(review, "So %s uses no RDMA port.", review->consumer->name);

	struct finding *finding = review_report(review, "env-no-rdma", SEVERITY_ERROR, variable);

	buffer_add_text(&finding->fix, "Unset it.");
	review_unset(review->doctor, finding, variable);
}

/* A file here says nothing about a recorded host, or about another namespace's programs. */
static void check_openmpi(struct doctor *doctor)
{
	struct openmpi_setting pml;

	if (!(kinds_for(doctor, CONSUMER_OPENMPI) & (PORT_IB | PORT_ROCE)) ||
	    !openmpi_avoids_ucx(&pml) || (pml.is_from_file && !doctor->is_here))
		return;

	struct finding *finding =
		finding_add(&doctor->findings, "openmpi-without-ucx", SEVERITY_NOTE, "%s",
			    pml.is_from_file ? pml.origin : OPENMPI_PREFIX "pml");

	buffer_printf(
		&finding->evidence,
		"It sets pml to \"%s\", so Open MPI does not use UCX, ignores its settings, and "
		"can fall back to TCP without a word.",
		pml.value);
	if (pml.overrides) {
		buffer_add_text(&finding->fix,
				"Remove that line: this file beats the environment.");
	} else {
		buffer_add_text(&finding->fix, "Select UCX, as rdma-mapctl exec openmpi does.");
		buffer_add_text(&finding->commands, "export " OPENMPI_PREFIX "pml=ucx\n");
	}
}

void check_environment(struct doctor *doctor)
{
	/* RCCL and Open MPI read the variables of the first two, and perftest reads none. */
	static const enum consumer_id reviewed[] = { CONSUMER_NCCL, CONSUMER_UCX, CONSUMER_NVSHMEM,
						     CONSUMER_LIBFABRIC, CONSUMER_MOONCAKE };

	if (nccl_files_load(&doctor->origins, doctor->is_here))
		doctor->findings.failed = true;
	for (size_t i = 0; i < ARRAY_SIZE(reviewed); i++) {
		struct review review = review_start(doctor, reviewed[i]);

		review_switch(&review);
		review_devices(&review);
		review_fabrics(&review);
		review_gids(&review);
		review_partition(&review);
		review_traffic_class(&review);
		review_end(&review);
	}
	review_default_partition(doctor);
	review_socket_interface(doctor);
	check_openmpi(doctor);
}
