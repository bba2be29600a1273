/* SPDX-License-Identifier: BSD-2-Clause */
/* Loads the scanning plug-in on demand, so that librdmamap itself needs only libc. */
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

/*
 * This is the fallback for $ORIGIN, which is not expanded in a set-id program and does not follow a
 * symbolic link to the library.
 */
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

/* Returns NULL, with @error set, unless the plug-in loads and is of this release. */
static const struct plugin *load(struct error *error)
{
	static const struct plugin *_Atomic loaded;

	if (loaded)
		return loaded;

	void *file = dlopen("$ORIGIN/" PLUGIN_PATH, FLAGS);

	if (!file)
		file = open_beside_real_file();
	if (!file) {
		const char *cause = dlerror();

		error_format(error, "the plug-in that scans the host does not load: %s",
			     cause ? cause : PLUGIN_PATH);
		return NULL;
	}

	const struct plugin *plugin = dlsym(file, PLUGIN_SYMBOL);

	if (plugin && plugin->version == PLUGIN_VERSION)
		loaded = plugin;
	else
		error_format(error,
			     PLUGIN_PATH " is from another release than librdmamap; "
					 "restart this program, or install both from one release");
	return loaded;
}

/*
 * fork() waits for a scan that is under way. A child that is made during a scan would inherit the
 * locks of libibverbs and of the loader. It would also inherit open devices, which could not be
 * removed while it lives. The next thread in line holds the gate while it waits, so that a series
 * of scans cannot starve a fork.
 */
static pthread_mutex_t gate = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static pthread_mutex_t scanning = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;

/*
 * The wait has a limit, because the caller may hold a lock that the scan needs. For example, a
 * library's constructor holds the loader's lock. The caller then goes on without our mutexes, and
 * its later attempt to unlock them fails harmlessly.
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
 * Fork handlers run in the reverse order of their registration. Ours must run after the program's,
 * whose locks a caller may hold. It must run before the allocator's, since a scan allocates, and an
 * allocator registers its handlers when it is first used.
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
	const struct plugin *plugin = load(error);

	(void)context;
	if (plugin)
		return plugin->scan(snapshot, error);
	return error_set(error, -ELIBACC,
			 "no rdma-mapd has a current map of this namespace, and %s", error->text);
}

int plugin_rails(struct plugin_rails_call *call)
{
	struct error error;

	plugin_begin_turn();

	const struct plugin *plugin = load(&error);
	const int result = plugin ? plugin->rails(call)
				  : why_fail(&call->why, -ELIBACC, REASON_NO_MAP, "%s", error.text);

	plugin_end_turn();
	return result;
}
