/* SPDX-License-Identifier: BSD-2-Clause */
/* Opens a handle, and keeps its map current from the daemon or, without one, by scanning. */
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

static int load_image(const struct rdmamap *map, struct snapshot *image, const char *name,
		      struct error *error)
{
	char *path = runtime_file(map->state->directory, name);
	const int err =
		path ? snapshot_load(image, path, map->state->page, map->options.with_host, error)
		     : error_set(error, -ENOMEM, "out of memory");

	free(path);
	return err;
}

static int refuse_image(const struct rdmamap *map, const char *name, struct error *error)
{
	return error_set(error, -ESTALE, "%s/%s is not the running daemon's map",
			 map->state->directory, name);
}

static int load_crowd(struct rdmamap *map, struct error *error)
{
	struct snapshot *snapshot = &map->state->snapshot;
	char name[CROWD_NAME_SIZE];

	snapshot->crowd = calloc(1, sizeof(*snapshot->crowd));
	if (!snapshot->crowd)
		return error_set(error, -ENOMEM, "out of memory");
	snapshot_name_crowd(snapshot, name);

	const int err = load_image(map, &snapshot->crowd->part, name, error);

	return err || snapshot->crowd->part.header->header_check == snapshot->header->crowd_check
		       ? err
		       : refuse_image(map, name, error);
}

/* The page is read first, so the file must be at least as new as the page says. */
static int load_images(struct rdmamap *map, struct error *error)
{
	struct handle_state *state = map->state;

	snapshot_free(&state->snapshot);
	state->edition = state->page->edition;

	const uint64_t generation = state->page->generation;
	const int err = load_image(map, &state->snapshot, RUNTIME_SNAPSHOT, error);

	if (err)
		return err;
	if (state->snapshot.header->instance != state->page->instance ||
	    state->snapshot.header->generation < generation)
		return refuse_image(map, RUNTIME_SNAPSHOT, error);
	return state->with_crowd && snapshot_lacks_crowd(&state->snapshot) ? load_crowd(map, error)
									   : 0;
}

/* The crowd's file is gone if the daemon has published another crowd between the two loads. */
static int load_snapshot(struct rdmamap *map, struct error *error)
{
	struct handle_state *state = map->state;
	int err;

	do
		err = load_images(map, error);
	while (err == -ENOENT && state->edition != state->page->edition);
	if (err)
		forget(state);
	return err == -ENOENT ? -ESTALE : err;
}

/*
 * Returns true if the map of the daemon in @directory was loaded. Otherwise @result is the error.
 */
static bool try_daemon(struct rdmamap *map, const char *directory, int *result, struct error *error)
{
	struct handle_state *state = map->state;

	*result = status_open(&state->page, &state->skew, directory, error);
	if (*result)
		return false;

	/* Another namespace's map is used only if the caller named its directory. */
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

/* The result of a scan that was made because the daemon is behind. All handles share it. */
struct shared_scan {
	uint64_t netns;
	int64_t scanned_at;
	struct snapshot snapshot;
	struct error error;
	int err;
};

/*
 * The latest shared scan. A thread takes it out of this variable to use it, and then puts it back.
 */
static struct shared_scan *_Atomic last_shared;

static void keep_shared(struct shared_scan *shared)
{
	struct shared_scan *old = atomic_exchange(&last_shared, shared);

	if (old)
		snapshot_free(&old->snapshot);
	free(old);
}

/*
 * The process scans at most once a second, even if it opens a handle for each call or its scans
 * fail.
 */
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
	/* A shared scan has no recording of the host. */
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

static bool is_ready(const struct handle_state *state, bool with_crowd)
{
	return handle_is_current(state) && !(with_crowd && snapshot_lacks_crowd(&state->snapshot));
}

static int lock_slowly(struct rdmamap *map, bool with_crowd, struct error *error)
{
	CANCEL_DEFER();
	struct handle_state *state = map->state;
	int err = 0;

	readers_begin_turn(&state->lock);
	if (!is_ready(state, with_crowd)) {
		readers_exclude(&state->lock);
		state->with_crowd = with_crowd;
		err = refresh(map, error);
	}
	readers_end_turn(&state->lock);
	if (err)
		handle_unlock(map);
	return err;
}

int handle_lock_for(struct rdmamap *map, bool with_crowd, struct error *error)
{
	struct readers_slot *slot = readers_own_slot(&map->state->lock);

	if (readers_enter(&map->state->lock, slot) && is_ready(map->state, with_crowd))
		return 0;
	readers_leave(slot);
	return lock_slowly(map, with_crowd, error);
}

void handle_unlock(struct rdmamap *map)
{
	readers_leave(readers_own_slot(&map->state->lock));
}
