/* SPDX-License-Identifier: BSD-2-Clause */
/* Publishes the map: locks the runtime directory, and writes the snapshot and the status page. */
#include "mapd/publisher.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "service/control.h"
#include "snapshot/runtime.h"
#include "util/fd.h"
#include "util/text.h"

#define NEW_FILE ".new"

static void close_file(int *fd)
{
	fd_close(*fd);
	*fd = -1;
}

static void make_parents(const char *path)
{
	char partial[PATH_MAX];

	TEXT_COPY(partial, path);
	for (char *slash = partial; *slash && (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		mkdir(partial, 0755);
		*slash = '/';
	}
}

/* Removes the crowds that an earlier daemon, or an earlier map, has left. */
static void remove_crowds(struct publisher *publisher)
{
	DIR *directory = opendir(publisher->path);

	publisher->crowd[0] = '\0';
	if (!directory)
		return;
	for (const struct dirent *entry; (entry = readdir(directory));)
		if (strncmp(entry->d_name, RUNTIME_CROWD, strlen(RUNTIME_CROWD)) == 0)
			unlinkat(publisher->directory, entry->d_name, 0);
	closedir(directory);
}

static int take_directory(struct publisher *publisher, struct error *error)
{
	make_parents(publisher->path);
	publisher->lock = control_lock(publisher->path, "rdma-mapd", error);
	if (publisher->lock < 0)
		return publisher->lock;
	publisher->directory = open(publisher->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (publisher->directory < 0)
		return error_wrap(error, negative_errno(), "cannot open %s", publisher->path);
	remove_crowds(publisher);
	return 0;
}

/*
 * Has the kernel clear page->owner when the daemon dies. This replaces glibc's robust list, which
 * only robust mutexes need.
 */
static int watch_over_owner(struct publisher *publisher)
{
	publisher->robust_entry.next = &publisher->robust_head.list;
	publisher->robust_head = (struct robust_list_head){
		.list.next = &publisher->robust_entry,
		.futex_offset = (long)((uintptr_t)&publisher->page->owner -
				       (uintptr_t)&publisher->robust_entry),
	};
	return syscall(SYS_set_robust_list, &publisher->robust_head,
		       sizeof(publisher->robust_head)) < 0
		       ? negative_errno()
		       : 0;
}

/* The page never moves. It is private memory until the first map, and then becomes the file. */
int publisher_open(struct publisher *publisher, const char *path, struct error *error)
{
	*publisher = (struct publisher){ .path = path, .directory = -1, .lock = -1, .status = -1 };

	struct status_page *page = mmap(NULL, STATUS_FILE_SIZE, PROT_READ | PROT_WRITE,
					MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (page == MAP_FAILED)
		return error_wrap(error, negative_errno(), "cannot make the status page");
	publisher->page = publisher->guard.page = page;
	memcpy(page->magic, STATUS_MAGIC, sizeof(page->magic));
	TEXT_COPY(page->version, RDMAMAP_VERSION);
	page->lease_length = PUBLISHER_LEASE;
	page->started_at = clock_read(CLOCK_REALTIME);
	page->instance = (uint64_t)page->started_at ^ (uint64_t)getpid() << 40;

	int err = netns_identify(&page->netns);

	if (!err)
		err = watch_over_owner(publisher);
	return err ? error_wrap(error, err, "cannot make the status page")
		   : take_directory(publisher, error);
}

/* Touches the status file, which wakes the watchers that wait on it with inotify. */
static void announce(const struct publisher *publisher)
{
	if (publisher->status >= 0)
		futimens(publisher->status, NULL);
}

static void release(struct publisher *publisher)
{
	publisher->page->owner = 0;
	announce(publisher);
	close_file(&publisher->status);
	close_file(&publisher->lock);
	close_file(&publisher->directory);
}

void publisher_close(struct publisher *publisher)
{
	if (publisher->page)
		release(publisher);
}

static bool is_in_place(const struct publisher *publisher, int fd, const char *name)
{
	char path[PATH_MAX];
	struct stat ours;

	snprintf(path, sizeof(path), "%s/%s", publisher->path, name);
	if (fd < 0)
		return access(path, F_OK) == 0;
	return fstat(fd, &ours) == 0 && control_names_file(path, &ours);
}

bool publisher_is_intact(const struct publisher *publisher)
{
	return publisher->directory >= 0 && is_in_place(publisher, publisher->lock, CONTROL_LOCK) &&
	       (publisher->status < 0 ||
		is_in_place(publisher, publisher->status, RUNTIME_STATUS)) &&
	       (!publisher->page->lease_start ||
		(is_in_place(publisher, -1, RUNTIME_SNAPSHOT) &&
		 (!publisher->crowd[0] || is_in_place(publisher, -1, publisher->crowd))));
}

int publisher_reopen(struct publisher *publisher, struct error *error)
{
	publisher_withdraw(publisher);
	release(publisher);
	return take_directory(publisher, error);
}

/* Writes @data to NEW_FILE. Returns its descriptor, or a negative errno. */
static int write_new_file(const struct publisher *publisher, const void *data, size_t size)
{
	unlinkat(publisher->directory, NEW_FILE, 0);

	const int fd =
		openat(publisher->directory, NEW_FILE, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0644);

	if (fd < 0)
		return negative_errno();
	for (size_t done = 0; done < size;) {
		const ssize_t written = write(fd, (const char *)data + done, size - done);

		if (written <= 0) {
			const int err = fd_fail(fd);

			unlinkat(publisher->directory, NEW_FILE, 0);
			return err;
		}
		done += (size_t)written;
	}
	return fd;
}

static int move_into_place(const struct publisher *publisher, const char *name)
{
	return renameat(publisher->directory, NEW_FILE, publisher->directory, name) < 0
		       ? negative_errno()
		       : 0;
}

static int write_image(struct publisher *publisher, const struct snapshot *image, const char *name)
{
	const int fd = write_new_file(publisher, image->header, image->size);

	if (fd < 0)
		return fd;
	close(fd);
	guard_add(&publisher->guard, publisher->directory, NEW_FILE, image->size);
	return move_into_place(publisher, name);
}

void publisher_distrust_files(struct publisher *publisher)
{
	guard_disown_contested(&publisher->guard);
	publisher->crowd_file = (struct stat){ 0 };
}

/* Writes the crowd, unless the file that we wrote for it is in place and untouched. */
static int write_crowd(struct publisher *publisher, const struct snapshot *crowd, const char *name)
{
	struct stat *ours = &publisher->crowd_file;
	struct stat found;

	if (fstatat(publisher->directory, name, &found, 0) == 0 && found.st_ino == ours->st_ino &&
	    found.st_size == ours->st_size && found.st_ctim.tv_sec == ours->st_ctim.tv_sec &&
	    found.st_ctim.tv_nsec == ours->st_ctim.tv_nsec)
		return 0;

	const int err = write_image(publisher, crowd, name);

	return err || fstatat(publisher->directory, name, ours, 0) == 0 ? err : negative_errno();
}

/*
 * A reader that misses the old crowd tries again if the edition has changed, so that crowd is
 * removed last.
 */
static int write_snapshot(struct publisher *publisher, const struct snapshot *snapshot)
{
	char crowd[CROWD_NAME_SIZE] = "";

	if (snapshot->crowd)
		snapshot_name_crowd(snapshot, crowd);

	const bool crowd_differs = strcmp(crowd, publisher->crowd) != 0;
	int err = crowd[0] ? write_crowd(publisher, snapshot_crowd(snapshot), crowd) : 0;

	if (!err)
		err = write_image(publisher, snapshot, RUNTIME_SNAPSHOT);
	if (!err) {
		publisher->page->generation = snapshot->header->generation;
		publisher->page->edition++;
	}

	const char *unused = err ? crowd : publisher->crowd;

	if (crowd_differs && unused[0])
		unlinkat(publisher->directory, unused, 0);
	if (!err)
		TEXT_COPY(publisher->crowd, crowd);
	return err;
}

/* The file is written before it is mapped, so that a full disk gives an error and not SIGBUS. */
static int share_page(struct publisher *publisher)
{
	const int fd = write_new_file(publisher, publisher->page, STATUS_FILE_SIZE);

	if (fd < 0)
		return fd;

	const bool mapped = mmap(publisher->page, STATUS_FILE_SIZE, PROT_READ | PROT_WRITE,
				 MAP_SHARED | MAP_FIXED, fd, 0) != MAP_FAILED;
	const int err = mapped ? move_into_place(publisher, RUNTIME_STATUS) : negative_errno();

	if (err) {
		close(fd);
		return err;
	}
	publisher->status = fd;
	publisher->page->owner = (uint32_t)getpid();
	return 0;
}

int publisher_publish(struct publisher *publisher, const struct snapshot *snapshot,
		      int64_t current_at, struct error *error)
{
	int err = write_snapshot(publisher, snapshot);

	/* The disk may have room for one map but not for two, so remove the old one. */
	if (err == -ENOSPC || err == -EDQUOT) {
		publisher_withdraw(publisher);
		unlinkat(publisher->directory, RUNTIME_SNAPSHOT, 0);
		remove_crowds(publisher);
		guard_collect(&publisher->guard);
		err = write_snapshot(publisher, snapshot);
	}
	if (!err && publisher->status < 0)
		err = share_page(publisher);
	if (err) {
		publisher_withdraw(publisher);
		return error_wrap(error, err, "cannot write the map to %s", publisher->path);
	}
	publisher_renew_lease(publisher, current_at);
	announce(publisher);
	guard_collect(&publisher->guard);
	return 0;
}

void publisher_renew_lease(struct publisher *publisher, int64_t current_at)
{
	atomic_store(&publisher->page->lease_start, current_at);
}

void publisher_beat(struct publisher *publisher)
{
	publisher->page->clock_origin = clock_origin();
	publisher->page->heartbeat = clock_read(CLOCK_REALTIME);
}

void publisher_withdraw(struct publisher *publisher)
{
	if (atomic_exchange(&publisher->page->lease_start, 0))
		announce(publisher);
}
