/* SPDX-License-Identifier: BSD-2-Clause */
/* Loads only the libibverbs providers that this host's devices need. */
#include "kernel/providers.h"

#include <dlfcn.h>
#include <infiniband/verbs.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernel/nldev.h"
#include "util/linkage.h"
#include "util/loader.h"

#define MAX_FILE_SIZE 65536

/* The providers' names, indexed by enum rdma_driver_id. */
static const char *const names[] = {
	[1] = "mlx5",	[2] = "mlx4",	    [4] = "cxgb4",	 [5] = "mthca", [6] = "bnxt_re",
	[7] = "ocrdma", [9] = "irdma",	    [10] = "vmw_pvrdma", [11] = "qedr", [12] = "hns",
	[14] = "rxe",	[15] = "hfi1verbs", [16] = "ipathverbs", [17] = "efa",	[18] = "siw",
	[19] = "erdma", [20] = "mana",	    [21] = "ionic",
};

const char *providers_name(int32_t driver)
{
	return (size_t)driver < ARRAY_SIZE(names) ? names[driver] : NULL;
}

bool providers_are_inside(const char *path)
{
	return strcmp(basename(path), program_invocation_short_name) != 0 &&
	       loader_find_text((char[PATH_MAX]){ 0 }, path, "libibverbs: Warning: RLIMIT_MEMLOCK");
}

const char *providers_from_environment(void)
{
	return getenv("RDMAV_DRIVERS") ? getenv("RDMAV_DRIVERS") : getenv("IBV_DRIVERS");
}

void providers_read_file(struct buffer *list, const char *path)
{
	struct buffer text = { 0 };
	char name[1024];

	buffer_read_file(&text, path, MAX_FILE_SIZE);
	for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));)
		if (sscanf(line, " driver %1023s", name) == 1)
			buffer_add_text(buffer_next_item(list, ":"), name);
	buffer_free(&text);
}

/* True if the provider's usual configuration file tells @library to load it, and nothing else. */
static bool is_configured(const char *library, const char *name)
{
	struct buffer list = { 0 };
	char directory[PATH_MAX];
	char path[2 * PATH_MAX];

	if (!loader_find_text(directory, library, PROVIDER_CONFIGURATION))
		return false;
	snprintf(path, sizeof(path), "%s/%s.driver", directory, name);
	providers_read_file(&list, path);

	const bool is_named = strcmp(buffer_text(&list), name) == 0;

	buffer_free(&list);
	return is_named;
}

/* Tries the file that libibverbs tries first. If this loads nothing, libibverbs does its search. */
static void load(const char *name)
{
	char pattern[PATH_MAX];
	char path[2 * PATH_MAX];
	Dl_info library;

	if (!dladdr((void *)ibv_open_device, &library) || !is_configured(library.dli_fname, name) ||
	    !loader_find_text(pattern, library.dli_fname, "/" PROVIDER_PATTERN))
		return;

	const char *gap = strstr(pattern, "%s");

	snprintf(path, sizeof(path), "%.*s%s%s", (int)(gap - pattern), pattern, name,
		 gap + strlen("%s"));
	dlopen(path, RTLD_NOW);
}

void providers_preload(void)
{
	bool loaded[ARRAY_SIZE(names)] = { 0 };
	struct nl_sock *socket = NULL;
	nldev_list devices = { 0 };

	/* A provider that the environment names may take the place of the usual one. */
	if (linkage_is_static() || providers_from_environment())
		return;
	nldev_list_devices(&socket, &devices, NULL, NULL);
	ARRAY_FOR_EACH(device, devices) {
		const int32_t driver = nldev_verbs_node(&socket, device->index).driver;

		if (!providers_name(driver) || loaded[driver])
			continue;
		load(names[driver]);
		loaded[driver] = true;
	}
	free(devices.items);
	netlink_close(&socket);
}
