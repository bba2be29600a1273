/* SPDX-License-Identifier: BSD-2-Clause */
/* Locks a daemon's directory, listens on its socket, and accepts connections in the event loop. */
#include "service/control.h"

#include <errno.h>
#include <event2/listener.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "util/clock.h"
#include "util/fd.h"
#include "util/log.h"

/*
 * libevent accepts until the queue is empty, so without this limit a flood would starve other
 * events.
 */
#define ACCEPTS_AT_ONCE 32
#define SHORTAGE (100 * MILLISECOND)

#define BACKLOG 4096 /* not SOMAXCONN, which is 128 before glibc 2.31 */

/* Accepting connections. */

struct acceptor {
	struct evconnlistener *listener;
	struct event *resume;
	acceptor_handler handler;
	void *context;
	uint32_t accepted;
	int64_t next_warning;
};

static void pause_for(const struct acceptor *acceptor, int64_t delay)
{
	const struct timeval timeout = clock_timeval(delay);

	evconnlistener_disable(acceptor->listener);
	evtimer_add(acceptor->resume, &timeout);
}

static void on_resume(evutil_socket_t fd, short what, void *context)
{
	const struct acceptor *acceptor = context;

	(void)fd, (void)what;
	evconnlistener_enable(acceptor->listener);
}

/* The socket stays readable when accept() lacks a resource, so retrying at once would spin. */
static void on_error(struct evconnlistener *listener, void *context)
{
	struct acceptor *acceptor = context;
	const int cause = errno;

	(void)listener;
	if (cause != EMFILE && cause != ENFILE && cause != ENOMEM && cause != ENOBUFS)
		return;
	if (log_is_due(&acceptor->next_warning))
		log_print(LOG_WARNING, "Connections wait in the kernel's queue for now: %s.",
			  strerror(cause));
	pause_for(acceptor, SHORTAGE);
}

static void on_accept(struct evconnlistener *listener, evutil_socket_t socket,
		      struct sockaddr *address, int length, void *context)
{
	struct acceptor *acceptor = context;
	struct sockaddr_storage peer = { 0 };

	(void)listener;
	memcpy(&peer, address, (size_t)length);
	if (++acceptor->accepted % ACCEPTS_AT_ONCE == 0)
		pause_for(acceptor, 0);
	acceptor->handler(acceptor->context, socket, &peer);
}

struct acceptor *acceptor_open(struct event_base *base, int socket, acceptor_handler handler,
			       void *context)
{
	const unsigned int flags =
		LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_LEAVE_SOCKETS_BLOCKING;
	struct acceptor *acceptor = calloc(1, sizeof(*acceptor));

	if (acceptor)
		*acceptor = (struct acceptor){ .resume = evtimer_new(base, on_resume, acceptor),
					       .handler = handler,
					       .context = context };
	if (acceptor && acceptor->resume)
		acceptor->listener =
			evconnlistener_new(base, on_accept, acceptor, flags, 0, socket);
	if (acceptor && acceptor->listener) {
		evconnlistener_set_error_cb(acceptor->listener, on_error);
		return acceptor;
	}
	acceptor_close(acceptor);
	close(socket);
	return NULL;
}

void acceptor_close(struct acceptor *acceptor)
{
	if (acceptor && acceptor->listener)
		evconnlistener_free(acceptor->listener);
	if (acceptor && acceptor->resume)
		event_free(acceptor->resume);
	free(acceptor);
}

size_t acceptor_raise_limit(void)
{
	struct rlimit limit = { 0 };

	getrlimit(RLIMIT_NOFILE, &limit);
	if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max }) == 0)
		return limit.rlim_max;
	return limit.rlim_cur;
}

/* The directory, its lock and its socket. */

int control_make_directory(const char *path, struct error *error)
{
	if (mkdir(path, 0755) && errno != EEXIST)
		return error_wrap(error, negative_errno(), "cannot create %s", path);
	return 0;
}

/*
 * The lock is on a private file. Any user could lock the directory, and keep the daemon from
 * starting.
 */
int control_lock(const char *directory, const char *program, struct error *error)
{
	char path[PATH_MAX];
	int err = control_make_directory(directory, error);

	if (err)
		return err;
	snprintf(path, sizeof(path), "%s/" CONTROL_LOCK, directory);

	const int lock = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);

	if (lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) == 0)
		return lock;
	err = fd_fail(lock);
	if (err != -EWOULDBLOCK)
		return error_wrap(error, err, "cannot lock %s", path);
	return error_set(error, -EBUSY,
			 "another %s serves %s; stop it, or use another --runtime-dir", program,
			 directory);
}

bool control_names_file(const char *path, const struct stat *file)
{
	struct stat now;

	return stat(path, &now) == 0 && now.st_ino == file->st_ino && now.st_dev == file->st_dev;
}

int control_set_path(struct control_socket *control, const char *directory, const char *name,
		     struct error *error)
{
	const size_t size = sizeof(control->address.sun_path);

	control->address.sun_family = AF_UNIX;
	if ((size_t)snprintf(control->address.sun_path, size, "%s/%s", directory, name) < size)
		return 0;
	return error_set(error, -ENAMETOOLONG,
			 "%s is too long a path for a socket; use at most %zu bytes", directory,
			 size - strlen(name) - 2);
}

/* The caller has the directory's lock, so any socket that is there was left by a dead daemon. */
int control_listen(struct control_socket *control, int type, struct error *error)
{
	const struct sockaddr *address = (const struct sockaddr *)&control->address;
	const char *path = control->address.sun_path;

	control_close(control);
	unlink(path);
	control->fd = socket(AF_UNIX, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (control->fd < 0 || bind(control->fd, address, sizeof(control->address)) ||
	    chmod(path, 0666) || listen(control->fd, BACKLOG) || stat(path, &control->file))
		return error_wrap(error, negative_errno(), "cannot listen on %s", path);
	return 0;
}

bool control_inherit(struct control_socket *control)
{
	if (sd_listen_fds(1) != 1 ||
	    sd_is_socket_unix(SD_LISTEN_FDS_START, SOCK_STREAM, 1, NULL, 0) <= 0)
		return false;
	control->fd = SD_LISTEN_FDS_START;
	control->inherited = true;
	fcntl(control->fd, F_SETFL, O_NONBLOCK);
	stat(control->address.sun_path, &control->file);
	return true;
}

int control_accept(struct control_socket *control, struct event_base *base,
		   acceptor_handler handler, void *context, struct error *error)
{
	if (!control->acceptor)
		control->acceptor = acceptor_open(base, control->fd, handler, context);
	if (control->acceptor)
		return 0;
	control->fd = -1;
	return error_set(error, -ENOMEM, "out of memory");
}

bool control_is_intact(const struct control_socket *control)
{
	return control->fd >= 0 && control_names_file(control->address.sun_path, &control->file);
}

void control_close(struct control_socket *control)
{
	if (!control->inherited && control_is_intact(control))
		unlink(control->address.sun_path);
	if (control->acceptor)
		acceptor_close(control->acceptor);
	else
		fd_close(control->fd);
	*control = (struct control_socket){ .address = control->address, .fd = -1 };
}
