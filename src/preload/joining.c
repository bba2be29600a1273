/* SPDX-License-Identifier: BSD-2-Clause */
#include "preload/joining.h"

#include <net/if.h>
#include <rdmamap/listen.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/param.h>

#include "preload/settings.h"
#include "snapshot/runtime.h"
#include "util/clock.h"
#include "util/fd.h"
#include "util/text.h"

#define RESTART_TIME (2 * SECOND) /* for which an rdma-listend that has run here is awaited */
#define KERNELS_BACKLOG 1024

static void prepare(struct membership *membership, const struct binding *binding,
		    const struct reporter *reporter)
{
	membership_init(membership);
	membership->directory = settings_get()->directory;
	membership->reporter = reporter;
	membership->join = (struct wire_join){ .type = WIRE_JOIN,
					       .version = WIRE_VERSION,
					       .protocol = RDMAMAP_PROTOCOL_RDMA,
					       .port = binding->port };
	if (!binding->both_families)
		membership->join.bound = binding->address;
}

static bool has_run_here(void)
{
	char *path = runtime_file(settings_get()->directory, WIRE_DIRECTORY);
	const bool exists = path && !access(path, F_OK);

	free(path);
	return exists;
}

int joining_ask(const struct binding *binding)
{
	static atomic_bool found_none;
	const struct preload_settings *settings = settings_get();
	struct membership question;

	/* With bad settings it is for rdma_listen() to fail. */
	if (settings->share.port || settings->status)
		return !settings->share.port || settings->share.port == binding->port;
	prepare(&question, binding, &(const struct reporter){ 0 });
	question.join.flags = WIRE_JOIN_ASK;
	/* The first release takes the question for a join. No device has this name. */
	TEXT_COPY(question.join.selector.device, "/");

	const int err = membership_await(
		&question, !found_none && has_run_here() ? clock_now() + RESTART_TIME : 0);

	membership_leave(&question);
	if (err != -ENOTCONN)
		return err != -ENOENT;
	found_none = true;
	return err;
}

static struct wire_selector selector_for(const struct binding *binding)
{
	struct wire_selector selector = settings_get()->share.selector;

	if (selector.subnet.family || binding->both_families)
		return selector;
	selector.subnet.family = binding->address.family;
	if (selector.device[0] || selector.netdev[0] || ip_is_unspecified(&binding->address))
		return selector;
	selector.subnet = binding->address;
	selector.prefix_len = 8 * (int32_t)ip_length(&binding->address);
	if (binding->scope)
		if_indextoname((unsigned int)binding->scope, selector.netdev);
	return selector;
}

/* Good news is told only after bad. */
static void report(void *context __attribute__((unused)), int status, const char *message)
{
	static atomic_bool has_complained;

	if (status)
		has_complained = true;
	if (has_complained)
		settings_say("%s", message);
}

int joining_start(struct membership *membership, const struct binding *binding, uint32_t backlog,
		  uint8_t tos)
{
	static const struct reporter reporter = { .report = report };
	const struct preload_settings *settings = settings_get();

	if (settings->status) {
		settings_say("%s.", settings->error.text);
		return settings->status;
	}
	prepare(membership, binding, &reporter);
	membership->join.selector = selector_for(binding);
	membership->join.tos = tos;
	membership->join.backlog =
		backlog ? (int32_t)MIN(backlog, KERNELS_BACKLOG) : KERNELS_BACKLOG;

	const int err = membership_await(membership, 0);

	if (err == -ENOTCONN)
		return 0;
	return err == -ENOENT ? -EADDRNOTAVAIL : err;
}
