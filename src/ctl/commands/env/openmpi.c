/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Open MPI 4 and 5. It falls back to TCP in silence unless it is left only components that have no
 * such way: UCX with a list of RDMA ports, or on EFA libfabric with its efa provider.
 */
#include "ctl/common/openmpi.h"

#include "ctl/commands/env/plan.h"

/* Leaves a framework @wanted and @others. An administrator's override can forbid that. */
static void select_component(struct env_plan *plan, const char *variable, const char *wanted,
			     const char *others)
{
	const char *framework = variable + strlen(OPENMPI_PREFIX);
	struct openmpi_setting setting;

	if (openmpi_read(&setting, framework) && setting.overrides &&
	    !openmpi_allows(setting.value, wanted))
		env_refuse(plan, REASON_CONFLICT,
			   "%.200s has \"%s = %.80s\", which beats the environment and keeps Open "
			   "MPI off RDMA. Remove that line.",
			   setting.origin, framework, setting.value);
	env_set(plan, variable, "%s%s", wanted, others);
}

void env_openmpi(struct env_plan *plan)
{
	if (env_has(plan, rail_is_efa)) {
		env_set_efa(plan);
		select_component(plan, OPENMPI_PREFIX "pml", "cm", "");
		select_component(plan, OPENMPI_PREFIX "mtl", "ofi", "");
		env_set(plan, OPENMPI_PREFIX "mtl_ofi_provider_include", "efa");
		/* One-sided communication goes through these, and not through the above. */
		env_set(plan, OPENMPI_PREFIX "btl", "^tcp");
		return;
	}
	env_set_ucx(plan);
	select_component(plan, OPENMPI_PREFIX "pml", "ucx", "");
	/* Only sm has windows in shared memory. */
	select_component(plan, OPENMPI_PREFIX "osc", "ucx", ",sm");
}
