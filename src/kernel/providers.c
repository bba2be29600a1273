/* SPDX-License-Identifier: BSD-2-Clause */
/* Loads only the libibverbs providers that this host's devices need. */
#include "kernel/providers.h"

#include <dlfcn.h>
#include <glob.h>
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

/* Reads a file as strictly as libibverbs does, for which a carriage return is part of a name. */
static void read_configuration(struct buffer *list, const char *path)
{
	struct buffer text = { 0 };
	char name[1024];

	buffer_read_file(&text, path, MAX_FILE_SIZE);
	for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));)
		if (sscanf(line + strspn(line, " \t"), "driver%*[ \t]%1023[^ \t]", name) == 1)
			buffer_add_text(buffer_next_item(list, ":"), name);
	buffer_free(&text);
}

void providers_list_configured(struct buffer *list, const char *directory)
{
	const char *variable = getenv(getenv("RDMAV_DRIVERS") ? "RDMAV_DRIVERS" : "IBV_DRIVERS");
	char pattern[PATH_MAX + 8];
	glob_t files = { 0 };

	buffer_add_text(list, variable ? variable : "");
	snprintf(pattern, sizeof(pattern), "%s/*", directory);
	glob(pattern, 0, NULL, &files);
	for (size_t i = 0; i < files.gl_pathc; i++)
		read_configuration(list, files.gl_pathv[i]);
	globfree(&files);
}

/* Returns the enum rdma_driver_id that has the provider @name, or 0 if there is none. */
static size_t driver_of(const char *name)
{
	size_t driver = ARRAY_SIZE(names) - 1;

	while (driver && !(names[driver] && strcmp(names[driver], name) == 0))
		driver--;
	return driver;
}

/*
 * Marks the drivers whose providers @library is told to load. Returns false if it is also told to
 * load an unknown provider, which could take the place of a usual one.
 */
static bool mark_configured(bool drivers[ARRAY_SIZE(names)], const char *library)
{
	struct buffer list = { 0 };
	char directory[PATH_MAX];

	if (!loader_find_text(directory, library, PROVIDER_CONFIGURATION))
		return false;
	providers_list_configured(&list, directory);
	for (char *rest = list.data, *name; (name = strsep(&rest, ":;"));)
		drivers[driver_of(name)] = true;
	buffer_free(&list);
	return !drivers[0];
}

/* Tries the file that libibverbs tries first. If this loads nothing, libibverbs does its search. */
static void load(const char *pattern, const char *name)
{
	const char *gap = strstr(pattern, "%s");
	char path[2 * PATH_MAX];

	snprintf(path, sizeof(path), "%.*s%s%s", (int)(gap - pattern), pattern, name,
		 gap + strlen("%s"));
	dlopen(path, RTLD_NOW);
}

void providers_preload(void)
{
	bool can_load[ARRAY_SIZE(names)] = { 0 };
	struct nl_sock *socket = NULL;
	nldev_list devices = { 0 };
	char pattern[PATH_MAX];
	Dl_info library;

	if (linkage_is_static() || !dladdr((void *)ibv_open_device, &library) ||
	    !mark_configured(can_load, library.dli_fname) ||
	    !loader_find_text(pattern, library.dli_fname, "/" PROVIDER_PATTERN))
		return;
	nldev_list_devices(&socket, &devices, NULL, NULL);
	ARRAY_FOR_EACH(device, devices) {
		const int32_t driver = nldev_verbs_node(&socket, device->index).driver;

		if (!providers_name(driver) || !can_load[driver])
			continue;
		load(pattern, names[driver]);
		can_load[driver] = false;
	}
	free(devices.items);
	netlink_close(&socket);
}
