/* SPDX-License-Identifier: BSD-2-Clause */
#include "lib/handle.h"

#include <dirent.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "lib/plugin.h"
#include "util/cancel.h"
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
	CANCEL_DEFER();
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
	char *path = runtime_file(state->directory, RUNTIME_SNAPSHOT);

	snapshot_free(&state->snapshot);
	state->generation = atomic_load_explicit(&state->page->generation, memory_order_acquire);

	int err = path ? snapshot_read(&state->snapshot, path, map->options.with_host, error)
		       : error_set(error, -ENOMEM, "out of memory");

	if (!err && (state->snapshot.header->instance != state->page->instance ||
		     state->snapshot.header->generation < state->generation))
		err = error_set(error, -ESTALE, "%s is not the running daemon's map", path);
	free(path);
	if (err)
		forget(state);
	return err == -ENOENT ? -ESTALE : err;
}

/* Returns whether the search is over, with @result as its result. */
static bool try_daemon(struct rdmamap *map, const char *directory, int *result, struct error *error)
{
	struct handle_state *state = map->state;

	*result = status_open(&state->page, &state->skew, directory, error);
	if (*result)
		return false;

	/* Only who names a directory is answered from another namespace's map. */
	const bool ours = map->directory || state->page->netns == map->netns;
	const bool behind = ours && status_is_behind(state->page, state->skew);

	state->behind |= behind;
	if (!behind || !map->options.about_daemon)
		*result = ours ? status_check(state->page, state->skew, directory, error) : -EXDEV;
	if (*result) {
		forget(state);
		return false;
	}
	TEXT_COPY(state->directory, directory);
	*result = load_snapshot(map, error);
	return *result == 0;
}

static bool find_daemon(struct rdmamap *map, int *result, struct error *error)
{
	static const char parent[] = RUNTIME_DEFAULT_DIR "/" RUNTIME_NAMESPACES;
	bool found = try_daemon(map, RUNTIME_DEFAULT_DIR, result, error);
	DIR *directories = found ? NULL : opendir(parent);

	if (!directories)
		return found;
	for (const struct dirent *entry; !found && (entry = readdir(directories));) {
		char *directory =
			entry->d_name[0] == '.' ? NULL : runtime_file(parent, entry->d_name);

		found = directory && try_daemon(map, directory, result, error);
		free(directory);
	}
	closedir(directories);
	return found;
}

static int scan_anew(struct rdmamap *map, struct error *error)
{
	const int err = map->options.scan(map->options.context, &map->state->snapshot, error);

	map->state->scanned_at = clock_coarse();
	return err;
}

/* The outcome of a scan that stood in for a daemon that is behind. */
struct shared_scan {
	uint64_t netns;
	int64_t scanned_at;
	struct snapshot snapshot;
	struct error error;
	int err;
};

/* Whoever uses the process's last one takes it out, and puts it back afterwards. */
static struct shared_scan *_Atomic last_shared;

static void keep_shared(struct shared_scan *shared)
{
	struct shared_scan *old = atomic_exchange(&last_shared, shared);

	if (old)
		snapshot_free(&old->snapshot);
	free(old);
}

/* The process scans once a second, even if it opens a handle for each call or its scans fail. */
static int scan_shared(struct rdmamap *map, struct error *error)
{
	struct shared_scan *shared = atomic_exchange(&last_shared, NULL);

	if (!shared && !(shared = calloc(1, sizeof(*shared))))
		return error_set(error, -ENOMEM, "out of memory");
	if (shared->netns != map->netns ||
	    (uint64_t)(clock_coarse() - shared->scanned_at) >= HANDLE_BEHIND_SCAN_MAX_AGE) {
		snapshot_free(&shared->snapshot);
		shared->err =
			map->options.scan(map->options.context, &shared->snapshot, &shared->error);
		shared->netns = map->netns;
		shared->scanned_at = clock_coarse();
	}

	const int err = shared->err
				? error_set(error, shared->err, "%s", shared->error.text)
				: snapshot_copy(&map->state->snapshot, &shared->snapshot, error);

	map->state->scanned_at = shared->scanned_at;
	keep_shared(shared);
	return err;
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
	plugin_begin_turn();
	/* A shared scan has no host behind its map. */
	err = map->state->behind && !map->options.with_host ? scan_shared(map, error)
							    : scan_anew(map, error);
	plugin_end_turn();
	return err;
}

static int refresh(struct rdmamap *map, struct error *error)
{
	struct handle_state *state = map->state;
	int result = 0;

	if (state->page && status_is_live(state->page, state->skew) &&
	    load_snapshot(map, error) == 0)
		return 0;
	forget(state);
	state->behind = false;
	if (map->options.direct)
		return scan(map, error);
	if (map->directory)
		try_daemon(map, map->directory, &result, error);
	else if (find_daemon(map, &result, error))
		keep_shared(NULL);
	else
		result = scan(map, error);
	return result;
}

int handle_refresh(struct rdmamap *map, struct error *error)
{
	CANCEL_DEFER();
	readers_exclude(&map->state->lock);

	const int err = handle_is_current(map->state) ? 0 : refresh(map, error);

	readers_admit_others(&map->state->lock);
	if (err)
		handle_unlock(map);
	return err;
}
