/* SPDX-License-Identifier: BSD-2-Clause */
/* The table of commands, in the order of --help. */
#include "ctl/common/command.h"

/* clang-format off */
const struct command *const commands[] = {
	&command_show,
	&command_lookup,
	&command_route,
	&command_explain,
	&command_tree,
	&command_doctor,
	&command_watch,
	&command_wait,
	&command_env,
	&command_exec,
	&command_compat,
	&command_compare,
	&command_mcast,
	&command_listeners,
	&command_status,
	&command_metrics,
	&command_record,
	NULL,
};
/* clang-format on */
