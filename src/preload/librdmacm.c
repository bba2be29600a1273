/* SPDX-License-Identifier: BSD-2-Clause */
/* Stand-ins for two functions of librdmacm, whose commands do not tell all that we need. */
#include <dlfcn.h>
#include <link.h>
#include <rdma/rdma_cma.h>

#include "preload/ids.h"
#include "preload/lock.h"

static int find_librdmacm(struct dl_phdr_info *object, size_t size __attribute__((unused)),
			  void *path)
{
	const char *name = strrchr(object->dlpi_name, '/');

	*(const char **)path = object->dlpi_name;
	return name && strncmp(name, "/librdmacm", strlen("/librdmacm")) == 0;
}

/* RTLD_NEXT does not see a library that came with a plug-in or a Python module. */
static void *find_in_librdmacm(const char *name)
{
	void *function = dlsym(RTLD_NEXT, name);
	const char *path;

	if (function || !dl_iterate_phdr(find_librdmacm, &path))
		return function;

	void *library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);

	if (library) {
		function = dlsym(library, name);
		dlclose(library);
	}
	return function;
}

static bool in_one_library(const void *a, const void *b)
{
	Dl_info first;
	Dl_info second;

	return dladdr(a, &first) && dladdr(b, &second) && first.dli_fbase == second.dli_fbase;
}

/* If this fails, rdma_listen() tries again. */
static void wrap_early(int fd)
{
	lock_take();

	struct channel *channel = channel_find(fd);

	if (channel)
		channel_wrap(channel);
	lock_release();
}

/*
 * Another thread may wait on a channel before anything listens on it, so it is wrapped at once.
 * Not so those that librdmacm makes for itself, one for each synchronous id.
 */
struct rdma_event_channel *rdma_create_event_channel(void)
{
	void *next = find_in_librdmacm(__func__);

	if (!next) {
		errno = ENOSYS;
		return NULL;
	}

	struct rdma_event_channel *channel = ((typeof(rdma_create_event_channel) *)next)();

	if (channel && !in_one_library(next, __builtin_return_address(0)))
		wrap_early(channel->fd);
	return channel;
}

int rdma_create_ep(struct rdma_cm_id **id, struct rdma_addrinfo *res, struct ibv_pd *pd,
		   struct ibv_qp_init_attr *qp_init_attr)
{
	typeof(rdma_create_ep) *next = (typeof(rdma_create_ep) *)find_in_librdmacm(__func__);

	if (!next) {
		errno = ENOSYS;
		return -1;
	}

	const int result = next(id, res, pd, qp_init_attr);

	if (!result && !pd && qp_init_attr && (*id)->pd) {
		lock_take();
		ids_note_endpoint(*id);
		lock_release();
	}
	return result;
}
