/* SPDX-License-Identifier: BSD-2-Clause */
/* rdma-mapctl share: runs an unmodified rdma_cm server as a worker of rdma-listend. */
#include <limits.h>
#include <net/if.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "ctl/common/command.h"
#include "ctl/common/status.h"
#include "listen/selector.h"
#include "util/linkage.h"
#include "util/loader.h"

#define LIBRARY "librdmamap-preload.so"

static int check_options(const struct invocation *invocation)
{
	const int selectors = !!option_value(invocation, "--device") +
			      !!option_value(invocation, "--netdev") +
			      !!option_value(invocation, "--subnet");

	if (!invocation->rest || !*invocation->rest)
		return fail(EXEC_OWN_FAILURE,
			    "share needs a command after \"--\". Usage: rdma-mapctl share %s",
			    invocation->command->arguments);
	if (selectors > 1)
		return fail(EXEC_OWN_FAILURE, "give only one of --device, --netdev and --subnet");
	/* The options are marked as repeating, so that a second value is refused here and not
	 * noted. */
	ARRAY_FOR_EACH(given, invocation->options)
		if (strcmp(given->value, option_value(invocation, given->name)) != 0)
			return fail(EXEC_OWN_FAILURE, "%s is given twice, with different values",
				    given->name);
	return STATUS_OK;
}

static int export_variable(const char *name, const char *value)
{
	if (value ? setenv(name, value, 1) : unsetenv(name))
		return fail(EXEC_OWN_FAILURE, "out of memory");
	return STATUS_OK;
}

static int export_settings(const struct invocation *invocation, struct share_settings *settings)
{
	for (const struct share_key *key = share_keys; key->option; key++) {
		const char *value = option_value(invocation, key->option);
		struct error error;

		if (value && key->parse(settings, value, &error))
			return fail(EXEC_OWN_FAILURE, "%s: %s", key->option, error.text);
		if (export_variable(key->variable, value))
			return EXEC_OWN_FAILURE;
	}
	return STATUS_OK;
}

/*
 * The path is made absolute, since the command may change its directory before it runs the server.
 */
static int export_directory(const char *named)
{
	char *directory = NULL;
	const int err = named ? runtime_dir_pin(&directory, named) : 0;
	const int status = err ? fail(EXEC_OWN_FAILURE, "cannot use %s: %s", named, strerror(-err))
			       : export_variable("RDMAMAP_RUNTIME_DIR", directory);

	free(directory);
	return status;
}

static int export_library(const char *command)
{
	struct buffer list = { 0 };
	struct error error;
	char path[PATH_MAX];
	const char *program = loader_find_program(path, command) ? path : NULL;
	const int status = loader_preload(&list, LIBRARY, program, &error)
				   ? fail(EXEC_OWN_FAILURE, "cannot share the ports of %s: %s",
					  command, error.text)
				   : export_variable("LD_PRELOAD", buffer_text(&list));

	buffer_free(&list);
	return status;
}

/*
 * A device or netdev that is absent may appear later, or exist only in rdma-listend's namespace.
 * More often its name is mistyped, so it gets a note. A name with a comma is meant as a list, and
 * is refused because the server would get no connection at all.
 */
static int check_absent(const char *kind, const char *name)
{
	if (strchr(name, ','))
		return fail(EXEC_OWN_FAILURE,
			    "a server takes one %s, not a list. Start one for each", kind);
	complain("note: there is no %s %s here now", kind, name);
	return STATUS_OK;
}

static int check_names(const struct wire_selector *selector)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "/sys/class/infiniband/%s", selector->device);
	if (selector->device[0] && access(path, F_OK))
		return check_absent("RDMA device", selector->device);
	if (selector->netdev[0] && !if_nametoindex(selector->netdev))
		return check_absent("netdev", selector->netdev);
	return STATUS_OK;
}

static int run_share(struct invocation *invocation)
{
	struct share_settings settings = { 0 };

	if (linkage_is_static())
		return fail(EXEC_OWN_FAILURE,
			    "the static rdma-mapctl cannot share, which needs " LIBRARY
			    " and rdma-listend. Install rdma-mapd whole");
	if (check_options(invocation) || export_settings(invocation, &settings) ||
	    export_directory(runtime_dir_named(invocation->source.directory)) ||
	    export_library(invocation->rest[0]) || check_names(&settings.selector))
		return EXEC_OWN_FAILURE;
	return command_become(invocation->rest[0], invocation->rest);
}

const struct command command_share = {
	.name = "share",
	.arguments = "-- COMMAND...",
	.summary = "Run an unmodified rdma_cm server as a worker of rdma-listend.",
	.options =
		(const struct command_option[]){
			OPTION("--port", "N", "share only this port, and wait for rdma-listend",
			       .repeats = true),
			OPTION("--device", "DEVICE[:PORT]", "take this RDMA device's connections",
			       .offer.fields = "device", .repeats = true),
			OPTION("--netdev", "NAME", "take this netdev's connections",
			       .offer.fields = "netdev", .repeats = true),
			OPTION("--subnet", "SUBNET", "take the connections to this subnet",
			       .repeats = true),
			{ 0 },
		},
	.run = run_share,
	.takes = TAKES_COMMAND,
	.refuses = "--direct,--replay",
	.because = "it needs a running rdma-listend",
	.usage_status = EXEC_OWN_FAILURE,
};
