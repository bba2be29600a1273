/* SPDX-License-Identifier: BSD-2-Clause */
/* Loads the scanning plug-in, so that the library itself needs libc alone. */
#include "lib/plugin.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

#include "snapshot/reason.h"
#include "snapshot/runtime.h"
#include "util/clock.h"

/* libibverbs cannot be unloaded once it has loaded its providers. */
#define FLAGS (RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE)
#define PATIENCE (5 * SECOND)

/* $ORIGIN is not expanded in a set-id program, and does not follow a link to the library. */
static void *open_beside_real_file(void)
{
	Dl_info self;
	char *library = dladdr((void *)plugin_scan, &self) && self.dli_fname[0] == '/'
				? realpath(self.dli_fname, NULL)
				: NULL;

	if (!library)
		return NULL;
	*strrchr(library, '/') = '\0';

	char *path = runtime_file(library, PLUGIN_PATH);
	void *plugin = path ? dlopen(path, FLAGS) : NULL;

	free(path);
	free(library);
	return plugin;
}

static void *load(const char *symbol, struct error *error)
{
	void *plugin = dlopen("$ORIGIN/" PLUGIN_PATH, FLAGS);

	if (!plugin)
		plugin = open_beside_real_file();

	void *function = plugin ? dlsym(plugin, symbol) : NULL;
	const char *cause = function ? NULL : dlerror();

	if (!function)
		error_format(error, "the plug-in that scans the host does not load: %s",
			     cause ? cause : PLUGIN_PATH);
	return function;
}

/*
 * fork() waits for the scan that is under way. A child made during one would inherit the locks of
 * libibverbs and of the loader, and open devices, which then could not be removed while it lives.
 * Whoever is next holds the gate while waiting, so that scan after scan cannot starve a fork.
 */
static pthread_mutex_t gate = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static pthread_mutex_t scanning = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;

/*
 * Not for ever: the caller may hold a lock that the scan needs, as a library's constructor holds
 * the loader's. It then goes on without ours, which refuse to be unlocked by it.
 */
static void wait_for_scan(void)
{
#if __GLIBC_PREREQ(2, 30)
	const struct timespec deadline = clock_timespec(clock_now() + PATIENCE);

	pthread_mutex_clocklock(&gate, CLOCK_MONOTONIC, &deadline);
	pthread_mutex_clocklock(&scanning, CLOCK_MONOTONIC, &deadline);
#else
	const struct timespec deadline = clock_timespec(clock_read(CLOCK_REALTIME) + PATIENCE);

	pthread_mutex_timedlock(&gate, &deadline);
	pthread_mutex_timedlock(&scanning, &deadline);
#endif
}

static void resume_parent(void)
{
	pthread_mutex_unlock(&scanning);
	pthread_mutex_unlock(&gate);
}

static void resume_child(void)
{
	gate = (pthread_mutex_t)PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
	scanning = (pthread_mutex_t)PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
}

/*
 * Handlers run last first. Ours must follow the program's, whose locks a caller may hold, and
 * precede those of an allocator, which a scan needs, and which registers them when first used.
 */
__attribute__((constructor)) static void guard_forks(void)
{
	void *volatile first_use = malloc(1);

	free(first_use);
	pthread_atfork(wait_for_scan, resume_parent, resume_child);
}

void plugin_begin_turn(void)
{
	wait_for_scan();
	pthread_mutex_unlock(&gate);
}

void plugin_end_turn(void)
{
	pthread_mutex_unlock(&scanning);
}

int plugin_scan(void *context, struct snapshot *snapshot, struct error *error)
{
	void *image = NULL;
	size_t size = 0;

	(void)context;

	static plugin_function *_Atomic loaded;
	plugin_function *scan = loaded;

	if (!scan)
		loaded = scan = (plugin_function *)load(PLUGIN_SYMBOL, error);
	if (!scan)
		error_format(error, "no rdma-mapd has a current map of this namespace, and %s",
			     error->text);

	const int err = scan ? scan(&image, &size, error->text, sizeof(error->text)) : -ELIBACC;

	return err ? err : snapshot_adopt(snapshot, image, size, error);
}

int plugin_rails(struct plugin_rails_call *call)
{
	struct error error;

	plugin_begin_turn();

	plugin_rails_function *choose = (plugin_rails_function *)load(PLUGIN_RAILS_SYMBOL, &error);
	const int result = choose ? choose(call)
				  : why_fail(&call->why, -ELIBACC, REASON_NO_MAP, "%s", error.text);

	plugin_end_turn();
	return result;
}
