/* SPDX-License-Identifier: BSD-2-Clause */
/* The entry point of rdma-mapctl. */
#include <stdio.h>
#include <stdlib.h>

#include "ctl/arguments.h"
#include "ctl/complete.h"

static int run(struct invocation *invocation, char **argv)
{
	const int status = arguments_parse(invocation, argv);

	return !status && invocation->command ? invocation->command->run(invocation) : status;
}

int main(int argc, char **argv)
{
	struct invocation invocation = { 0 };
	const bool completes = argc > 2 && strcmp(argv[1], "--complete") == 0;
	int status = completes ? complete_words(&invocation, argv + 2, (size_t)argc - 2)
			       : run(&invocation, argv);

	if (fflush(stdout) != 0 || ferror(stdout))
		status = fail(STATUS_BAD_INPUT, "cannot write the output: %s", strerror(errno));
	source_close(&invocation.source);
	buffer_free(&invocation.fields);
	free(invocation.arguments.items);
	free(invocation.options.items);
	return status;
}
