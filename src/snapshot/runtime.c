/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Finds the runtime directory, and tells from its status page whether the daemon's map can be
 * trusted.
 */
#include "snapshot/runtime.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "snapshot/format.h"
#include "util/error.h"

#define VERSION_OFFSET (sizeof(STATUS_MAGIC) - sizeof(RUNTIME_VERSION))
#define SKEW_MARGIN (50 * MILLISECOND)

const char *runtime_dir_named(const char *option)
{
	const char *named = option && *option ? option : secure_getenv("RDMAMAP_RUNTIME_DIR");

	return named && *named ? named : NULL;
}

const char *runtime_dir_of(const char *option)
{
	const char *named = runtime_dir_named(option);

	return named ? named : RUNTIME_DEFAULT_DIR;
}

char *runtime_file(const char *directory, const char *name)
{
	char *path = NULL;

	return asprintf(&path, "%s/%s", directory, name) < 0 ? NULL : path;
}

int runtime_dir_pin(char **copy, const char *directory)
{
	char *here = directory[0] == '/' ? NULL : getcwd(NULL, 0);

	if (directory[0] != '/' && !here)
		return negative_errno();
	*copy = here ? runtime_file(here, directory) : strdup(directory);
	free(here);
	if (!*copy)
		return -ENOMEM;
	return strlen(*copy) < RUNTIME_DIR_SIZE ? 0 : -ENAMETOOLONG;
}

/* The status page. */

/*
 * A daemon and its clients must identify a namespace in the same way, even if one of them was built
 * with old kernel headers.
 */
#ifndef SO_NETNS_COOKIE
#define SO_NETNS_COOKIE 71
#endif

static int map_page(const struct status_page **page, int fd)
{
	struct stat file;

	if (fstat(fd, &file) < 0)
		return negative_errno();
	if (!S_ISREG(file.st_mode) || file.st_size < STATUS_FILE_SIZE)
		return -EBADMSG;

	const struct status_page *mapped =
		mmap(NULL, STATUS_FILE_SIZE, PROT_READ, MAP_SHARED, fd, 0);

	if (mapped == MAP_FAILED)
		return negative_errno();
	if (memcmp(mapped->magic, STATUS_MAGIC, VERSION_OFFSET) != 0) {
		status_close(mapped);
		return -EBADMSG;
	}
	*page = mapped;
	return 0;
}

bool status_is_behind(const struct status_page *page, int64_t skew)
{
	const uint64_t silence = (uint64_t)clock_read(CLOCK_REALTIME) - (uint64_t)page->heartbeat;

	return status_has_owner(page) && page->lease_start && page->behind_since &&
	       silence < (uint64_t)page->lease_length && !status_is_live(page, skew);
}

int64_t status_lag(const struct status_page *page)
{
	const int64_t since = page->behind_since;
	const int64_t now = clock_read(CLOCK_REALTIME);

	return since > 0 && since < now ? now - since : 0;
}

int status_check(const struct status_page *page, int64_t skew, const char *directory,
		 struct error *error)
{
	if (status_is_live(page, skew))
		return 0;
	if (!status_has_owner(page))
		return error_set(error, -ESTALE, "the rdma-mapd that served %s has ended",
				 directory);
	if (!page->lease_start)
		return error_set(error, -ESTALE,
				 "the rdma-mapd of %s cannot keep its map current; see its log",
				 directory);
	if (status_is_behind(page, skew))
		return error_set(
			error, -ESTALE,
			"the rdma-mapd of %s runs, but its map is %jd s behind; see its log",
			directory, (intmax_t)(status_lag(page) / SECOND));
	return error_set(error, -ESTALE, "the rdma-mapd of %s is stopped or hangs", directory);
}

/*
 * Finds the offset between our monotonic clock and the daemon's, from the wall clock, which all
 * time namespaces share. The wall clock can be set, so it is used only if the lease is not valid
 * without an offset. The margin keeps a new lease from seeming to start in the future.
 */
static int64_t find_skew(const struct status_page *page)
{
	const int64_t origin = page->clock_origin;

	if (origin <= 0 || status_is_live(page, 0))
		return 0;
	return clock_origin() - origin + SKEW_MARGIN;
}

/* Nothing but the magic can be read from the page of another release. */
static int refuse_other_release(const struct status_page **page, const char *directory,
				struct error *error)
{
	const bool is_older = (*page)->magic[VERSION_OFFSET] < RUNTIME_VERSION[0];

	status_close(*page);
	*page = NULL;
	return error_set(error, -ESTALE,
			 "the rdma-mapd of %s is from %s release than this program; "
			 "upgrade and restart %s",
			 directory, is_older ? "an older" : "a newer",
			 is_older ? "rdma-mapd" : "this program");
}

int status_open(const struct status_page **page, int64_t *skew, const char *directory,
		struct error *error)
{
	char *path = runtime_file(directory, RUNTIME_STATUS);
	const int opened = path ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
	const int fd = opened < 0 ? negative_errno() : opened;

	free(path);
	if (fd == -ENOENT)
		return error_set(error, -ESTALE, "no rdma-mapd serves %s", directory);
	if (fd < 0)
		return error_wrap(error, fd, "cannot open %s/" RUNTIME_STATUS, directory);

	const int err = map_page(page, fd);

	close(fd);
	if (err == -EBADMSG)
		return error_set(error, err, "%s/" RUNTIME_STATUS " is not rdma-mapd's status page",
				 directory);
	if (err)
		return error_wrap(error, err, "cannot map %s/" RUNTIME_STATUS, directory);
	if ((*page)->magic[VERSION_OFFSET] != RUNTIME_VERSION[0])
		return refuse_other_release(page, directory, error);
	*skew = find_skew(*page);
	return 0;
}

void status_close(const struct status_page *page)
{
	if (page)
		munmap((void *)page, STATUS_FILE_SIZE);
}

/* Before Linux 5.14 a namespace has no cookie. Its inode number will do, but can be reused. */
static int identify_by_inode(uint64_t *netns)
{
	struct stat file;

	if (stat("/proc/thread-self/ns/net", &file) < 0)
		return negative_errno();
	*netns = UINT64_C(1) << 63 | file.st_ino;
	return 0;
}

int netns_identify(uint64_t *netns)
{
	const int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	socklen_t size = sizeof(*netns);

	if (fd < 0)
		return negative_errno();

	const bool known = getsockopt(fd, SOL_SOCKET, SO_NETNS_COOKIE, netns, &size) == 0;

	close(fd);
	return known ? 0 : identify_by_inode(netns);
}
