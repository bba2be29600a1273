/* SPDX-License-Identifier: BSD-2-Clause */
#include "snapshot/status.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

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
	if (memcmp(mapped->magic, STATUS_MAGIC, sizeof(mapped->magic)) != 0) {
		status_close(mapped);
		return -EBADMSG;
	}
	*page = mapped;
	return 0;
}

static int check_live(const struct status_page *page, const char *directory, struct error *error)
{
	if (status_is_live(page))
		return 0;
	if (!status_has_owner(page))
		return error_set(error, -ESTALE, "the rdma-mapd that served %s has ended",
				 directory);
	if (!page->lease_start)
		return error_set(error, -ESTALE,
				 "the rdma-mapd of %s cannot keep its map current; see its log",
				 directory);
	return error_set(error, -ESTALE, "the rdma-mapd of %s is stopped or hangs", directory);
}

int status_open(const struct status_page **page, const char *directory, struct error *error)
{
	const struct status_page *mapped = NULL;
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/" RUNTIME_STATUS, directory);

	const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	if (fd < 0 && errno == ENOENT)
		return error_set(error, -ESTALE, "no rdma-mapd serves %s", directory);
	if (fd < 0)
		return error_wrap(error, negative_errno(), "cannot open %s", path);

	int err = map_page(&mapped, fd);

	close(fd);
	if (err == -EBADMSG)
		return error_set(error, err, "%s is not rdma-mapd's status page", path);
	if (err)
		return error_wrap(error, err, "cannot map %s", path);
	err = check_live(mapped, directory, error);
	if (err)
		status_close(mapped);
	else
		*page = mapped;
	return err;
}

void status_close(const struct status_page *page)
{
	if (page)
		munmap((void *)page, STATUS_FILE_SIZE);
}

/* Before Linux 5.14 there is no cookie. An inode number serves, but can be reused. */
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
