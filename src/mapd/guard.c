/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Guards files with the kernel's file leases, which fcntl(2) describes. If a mapped file were cut
 * short, its readers would get SIGBUS. With a file lease, the kernel makes a writer wait and sends
 * us SIGIO, so the readers can be told to let go first.
 *
 * An idle reader keeps an old file in memory. Such a file keeps its entry on the status page, so
 * the number of entries limits that memory.
 */
#include "mapd/guard.h"

#include <fcntl.h>
#include <stdbool.h>
#include <sys/stat.h>

#include "util/clock.h"
#include "util/fd.h"

/* A smaller file is copied about as quickly as it is mapped. */
#define GUARD_LEAST_SIZE (128 << 10)
/* The time in which the lookups that have already begun will end. */
#define GRACE (250 * MILLISECOND)

void guard_add(struct guard *guard, int directory, const char *name, size_t size)
{
	size_t entry = 0;
	struct stat file;

	while (entry < STATUS_GUARDED_FILES && guard->page->guarded[entry])
		entry++;
	if (size < GUARD_LEAST_SIZE || entry == STATUS_GUARDED_FILES)
		return;

	const int fd = openat(directory, name, O_RDONLY | O_CLOEXEC);

	if (fd < 0 || fcntl(fd, F_SETLEASE, F_RDLCK) < 0 || fstat(fd, &file) < 0 || !file.st_ino) {
		fd_close(fd);
		return;
	}
	guard->files[entry] = fd;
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
		if (!guard->page->guarded[entry] || !is_unused(guard->files[entry]))
			continue;
		guard->page->guarded[entry] = 0;
		close(guard->files[entry]);
	}
}

void guard_give_way(struct guard *guard)
{
	const struct timespec grace = clock_timespec(GRACE);

	for (size_t entry = 0; entry < STATUS_GUARDED_FILES; entry++) {
		if (!guard->page->guarded[entry] ||
		    fcntl(guard->files[entry], F_GETLEASE) == F_RDLCK)
			continue;
		guard->page->guarded[entry] = 0;
		guard->page->edition++;
		nanosleep(&grace, NULL);
		close(guard->files[entry]);
	}
}
