/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/handle.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "lib/plugin.h"
#include "util/text.h"

static int set_up(struct rdmamap *map, const char *directory)
{
	void *page = mmap(NULL, sizeof(*map->state), PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (page == MAP_FAILED)
		return -ENOMEM;
	map->state = page;
	madvise(page, sizeof(*map->state), MADV_WIPEONFORK);

	const int err = directory ? runtime_dir_pin(&map->directory, directory) : 0;

	return err ? err : netns_identify(&map->netns);
}

int handle_open(struct rdmamap **map, const struct handle_options *options)
{
	struct rdmamap *fresh = calloc(1, sizeof(*fresh));

	*map = NULL;
	if (!fresh)
		return -ENOMEM;
	fresh->options = *options;

	const int err = set_up(fresh, runtime_dir_named(options->directory));

	if (err)
		rdmamap_close(fresh);
	else
		*map = fresh;
	return err;
}

int rdmamap_open(struct rdmamap **map, const char *runtime_dir)
{
	const struct handle_options options = { .directory = runtime_dir, .scan = plugin_scan };

	return map ? handle_open(map, &options) : -EINVAL;
}

static void forget(struct handle_state *state)
{
	snapshot_free(&state->snapshot);
	status_close(state->page);
	state->page = NULL;
}

void rdmamap_close(struct rdmamap *map)
{
	if (!map)
		return;
	if (map->state) {
		forget(map->state);
		munmap(map->state, sizeof(*map->state));
	}
	free(map->directory);
	free(map);
}

/* The file is at least as new as the generation that was read before it. */
static int load_snapshot(struct rdmamap *map, struct error *error)
{
	struct handle_state *state = map->state;
	char path[PATH_MAX];

	snapshot_free(&state->snapshot);
	state->generation = atomic_load_explicit(&state->page->generation, memory_order_acquire);
	snprintf(path, sizeof(path), "%s/" RUNTIME_SNAPSHOT, state->directory);

	int err = snapshot_read(&state->snapshot, path, map->options.with_host, error);

	if (!err && (state->snapshot.header->instance != state->page->instance ||
		     state->snapshot.header->generation < state->generation))
		err = error_set(error, -ESTALE, "%s is not the running daemon's map", path);
	if (err)
		forget(state);
	return err == -ENOENT ? -ESTALE : err;
}

static int use_daemon(struct rdmamap *map, const char *directory, struct error *error)
{
	struct handle_state *state = map->state;
	const int err = status_open(&state->page, directory, error);

	if (err)
		return err;
	/* Only who names a directory is answered from another namespace's map. */
	if (!map->directory && state->page->netns != map->netns) {
		forget(state);
		return -EXDEV;
	}
	TEXT_COPY(state->directory, directory);
	return load_snapshot(map, error);
}

static bool find_daemon(struct rdmamap *map, struct error *error)
{
	static const char parent[] = RUNTIME_DEFAULT_DIR "/" RUNTIME_NAMESPACES;
	bool found = use_daemon(map, RUNTIME_DEFAULT_DIR, error) == 0;
	DIR *directories = found ? NULL : opendir(parent);

	if (!directories)
		return found;
	for (const struct dirent *entry; !found && (entry = readdir(directories));) {
		char directory[sizeof(parent) + sizeof(entry->d_name)];

		snprintf(directory, sizeof(directory), "%s/%s", parent, entry->d_name);
		found = entry->d_name[0] != '.' && use_daemon(map, directory, error) == 0;
	}
	closedir(directories);
	return found;
}

static int scan(struct rdmamap *map, struct error *error)
{
	uint64_t netns = 0;
	int err = netns_identify(&netns);

	if (err)
		return error_wrap(error, err, "cannot tell this thread's network namespace");
	if (netns != map->netns)
		return error_set(error, -EXDEV,
				 "the handle was opened in another network namespace");
	err = map->options.scan(map->options.context, &map->state->snapshot, error);
	map->state->scanned_at = clock_coarse();
	return err;
}

static int refresh(struct rdmamap *map, struct error *error)
{
	struct handle_state *state = map->state;

	if (state->page && status_is_live(state->page) && load_snapshot(map, error) == 0)
		return 0;
	forget(state);
	if (map->options.direct)
		return scan(map, error);
	if (map->directory)
		return use_daemon(map, map->directory, error);
	return find_daemon(map, error) ? 0 : scan(map, error);
}

int handle_refresh(struct rdmamap *map, struct error *error)
{
	int cancel_state;

	/* A thread cancelled in one of the reads would leave the lock held for good. */
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	pthread_rwlock_wrlock(&map->state->lock);

	const int err = handle_is_current(map->state) ? 0 : refresh(map, error);

	if (err)
		handle_unlock(map);
	pthread_setcancelstate(cancel_state, NULL);
	return err;
}
