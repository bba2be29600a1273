/* SPDX-License-Identifier: BSD-2-Clause */
#include "listend/entrance.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

#include "listen/wire.h"
#include "util/text.h"

static int make_directory(const char *path, struct error *error)
{
	if (mkdir(path, 0755) && errno != EEXIST)
		return error_wrap(error, negative_errno(), "cannot create %s", TEXT_SHOWN(path));
	return 0;
}

static void unlock(struct entrance *entrance)
{
	if (entrance->lock >= 0)
		close(entrance->lock);
	entrance->lock = -1;
}

/* No other user can open the file, and so none can keep the daemon from starting. */
static int take_lock(struct entrance *entrance, const char *directory, struct error *error)
{
	char path[sizeof(entrance->address.sun_path) + 8];

	snprintf(path, sizeof(path), "%s/lock", directory);
	unlock(entrance);
	entrance->lock = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	if (entrance->lock < 0)
		return error_wrap(error, negative_errno(), "cannot open %s", TEXT_SHOWN(path));
	if (!flock(entrance->lock, LOCK_EX | LOCK_NB))
		return 0;
	unlock(entrance);
	return error_set(error, -EBUSY,
			 "another rdma-listend serves %s; stop it, or use another --runtime-dir",
			 TEXT_SHOWN(directory));
}

/* Anyone may connect: each port decides who may join it. */
static int open_socket(struct entrance *entrance, struct error *error)
{
	const char *path = entrance->address.sun_path;
	const int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (fd < 0)
		return error_wrap(error, negative_errno(), "cannot make a socket");
	unlink(path);

	const mode_t mask = umask(0111);
	const int bound =
		bind(fd, (struct sockaddr *)&entrance->address, sizeof(entrance->address));

	umask(mask);
	if (!bound && !listen(fd, SOMAXCONN) && !stat(path, &entrance->made))
		return fd;

	const int err = negative_errno();

	close(fd);
	return error_wrap(error, err, "cannot listen on %s", TEXT_SHOWN(path));
}

int entrance_open(struct entrance *entrance, const char *runtime_dir, struct error *error)
{
	const char *parent = wire_runtime_dir(runtime_dir);
	char directory[sizeof(entrance->address.sun_path)];
	int err = wire_address(&entrance->address, runtime_dir);

	if (err)
		return error_set(error, err,
				 "%s is too long a path for a socket; use a shorter one",
				 TEXT_SHOWN(parent));
	snprintf(directory, sizeof(directory), "%s/%s", parent, WIRE_DIRECTORY);
	err = make_directory(parent, error);
	if (!err)
		err = make_directory(directory, error);
	if (!err)
		err = take_lock(entrance, directory, error);
	return err ? err : open_socket(entrance, error);
}

bool entrance_is_intact(const struct entrance *entrance)
{
	struct stat now;

	return !stat(entrance->address.sun_path, &now) && now.st_ino == entrance->made.st_ino &&
	       now.st_dev == entrance->made.st_dev;
}

void entrance_close(struct entrance *entrance)
{
	if (entrance->lock >= 0 && entrance_is_intact(entrance))
		unlink(entrance->address.sun_path);
	unlock(entrance);
}
