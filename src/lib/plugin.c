/* SPDX-License-Identifier: BSD-2-Clause */
/* Loads the scanning plug-in, so that the library itself needs libc alone. */
#include "lib/plugin.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

/* libibverbs cannot be unloaded once it has loaded its providers. */
#define FLAGS (RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE)

/* $ORIGIN is not expanded in a set-id program, and does not follow a link to the library. */
static void *open_beside_real_file(void)
{
	char library[PATH_MAX];
	char path[PATH_MAX + sizeof(PLUGIN_PATH)];
	Dl_info self;

	if (!dladdr((void *)plugin_scan, &self) || self.dli_fname[0] != '/' ||
	    !realpath(self.dli_fname, library))
		return NULL;
	snprintf(path, sizeof(path), "%.*s/" PLUGIN_PATH, (int)(strrchr(library, '/') - library),
		 library);
	return dlopen(path, FLAGS);
}

static plugin_function *load(struct error *error)
{
	static plugin_function *_Atomic loaded;

	if (loaded)
		return loaded;

	void *plugin = dlopen("$ORIGIN/" PLUGIN_PATH, FLAGS);

	if (!plugin)
		plugin = open_beside_real_file();
	if (plugin)
		loaded = (plugin_function *)dlsym(plugin, PLUGIN_SYMBOL);
	if (!loaded) {
		const char *cause = dlerror();

		error_format(error,
			     "no rdma-mapd serves this namespace, and the plug-in that scans "
			     "without it does not load: %s",
			     cause ? cause : PLUGIN_PATH);
	}
	return loaded;
}

int plugin_scan(void *context, struct snapshot *snapshot, struct error *error)
{
	plugin_function *scan = load(error);
	void *image = NULL;
	size_t size = 0;

	(void)context;
	if (!scan)
		return -ELIBACC;

	const int err = scan(&image, &size, error->text, sizeof(error->text));

	return err ? err : snapshot_adopt(snapshot, image, size, error);
}
