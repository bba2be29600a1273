/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Guards files with the kernel's file leases, which fcntl(2) describes. If a mapped file were cut
 * short, its readers would get SIGBUS. With a file lease, the kernel makes a writer wait and sends
 * us SIGIO. We never let the writer in, so it waits for the kernel's whole lease-break-time, while
 * the readers move to a new file.
 *
 * An idle reader keeps an old file in memory. Such a file keeps its entry, so the limits on the
 * guarded files also limit that memory.
 */
#include "mapd/guard.h"

#include <fcntl.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "util/fd.h"

/* A smaller file is copied about as quickly as it is mapped. */
#define LEAST_SIZE (128 << 10)
/* No further file is guarded once the guarded files have this many bytes. */
#define MOST_BYTES (32 << 20)
/* Takes the place of the inode number of a file that someone wants to change. */
#define CONTESTED UINT64_MAX

static bool can_afford(const struct guard *guard, int directory, size_t size)
{
	size_t held = 0;
	struct statvfs disk;

	for (size_t entry = 0; entry < STATUS_GUARDED_FILES; entry++)
		held += guard->page->guarded[entry] ? guard->files[entry].size : 0;
	/* Files that cannot be removed must not take the room that later maps need. */
	return held < MOST_BYTES && fstatvfs(directory, &disk) == 0 &&
	       (uint64_t)disk.f_bavail * disk.f_frsize >= (uint64_t)STATUS_GUARDED_FILES * size;
}

void guard_add(struct guard *guard, int directory, const char *name, size_t size)
{
	size_t entry = 0;
	struct stat file;

	while (entry < STATUS_GUARDED_FILES && guard->page->guarded[entry])
		entry++;
	if (size < LEAST_SIZE || entry == STATUS_GUARDED_FILES ||
	    !can_afford(guard, directory, size))
		return;

	const int fd = openat(directory, name, O_RDONLY | O_CLOEXEC);

	if (fd < 0 || fcntl(fd, F_SETLEASE, F_RDLCK) < 0 || fstat(fd, &file) < 0 || !file.st_ino) {
		fd_close(fd);
		return;
	}
	guard->files[entry] = (struct guarded_file){ .fd = fd, .size = size };
	guard->page->guarded[entry] = file.st_ino;
}

/* The kernel grants a write lease only if nobody else has the file open or mapped. */
static bool is_unused(int fd)
{
	struct stat file;

	return fstat(fd, &file) == 0 && !file.st_nlink && fcntl(fd, F_SETLEASE, F_WRLCK) == 0;
}

void guard_collect(struct guard *guard)
{
	for (size_t entry = 0; entry < STATUS_GUARDED_FILES; entry++) {
		if (!guard->page->guarded[entry] || !is_unused(guard->files[entry].fd))
			continue;
		guard->page->guarded[entry] = 0;
		close(guard->files[entry].fd);
	}
}

void guard_disown_contested(struct guard *guard)
{
	for (size_t entry = 0; entry < STATUS_GUARDED_FILES; entry++)
		if (guard->page->guarded[entry] &&
		    fcntl(guard->files[entry].fd, F_GETLEASE) != F_RDLCK)
			guard->page->guarded[entry] = CONTESTED;
}
