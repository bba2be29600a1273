/* SPDX-License-Identifier: BSD-2-Clause */
#include "listend/service.h"

#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <systemd/sd-daemon.h>

#include "lib/handle.h"
#include "listend/handover.h"
#include "listend/handshake.h"
#include "query/direct.h"
#include "service/control.h"
#include "snapshot/runtime.h"
#include "util/clock.h"
#include "util/fd.h"
#include "util/log.h"

enum service_event {
	ON_MAP,
	ON_PLAN,
	ON_TICK,
	ON_TERMINATE,
	ON_INTERRUPT,
	SERVICE_EVENTS
};

struct service {
	const char *runtime_dir;
	struct rdmamap *map;
	struct planner planner;
	struct control_socket control;
	int lock;		      /* negative without it */
	struct handshakes handshakes; /* has the event base and the ports */
	struct event *events[SERVICE_EVENTS];
	int64_t planned_for;
	bool socket_missed;
	bool stopping;
};

static void log_report(void *context __attribute__((unused)), int status, const char *message)
{
	log_print(status ? LOG_WARNING : LOG_INFO, "%s", message);
}

static void on_map(evutil_socket_t fd __attribute__((unused)), short what __attribute__((unused)),
		   void *context)
{
	struct service *service = context;

	if (!planner_read_watch(&service->planner))
		return;
	planner_update(&service->planner);
	for (size_t i = 0; i < service->handshakes.port_count; i++)
		handover_follow_map(&service->handshakes.ports[i]);
}

static void on_plan(evutil_socket_t fd __attribute__((unused)), short what __attribute__((unused)),
		    void *context)
{
	struct service *service = context;

	service->planned_for = PLANNER_NEVER;
	if (service->planner.due != PLANNER_NEVER)
		planner_update(&service->planner);
}

/* Makes whatever is missing. Anyone may connect: each port decides who may join it. */
static int open_socket(struct service *service, struct error *error)
{
	const char *parent = runtime_dir_of(service->runtime_dir);
	char directory[PATH_MAX];
	int err =
		control_set_path(&service->control, parent, WIRE_DIRECTORY "/" WIRE_SOCKET, error);

	if (!err)
		err = control_make_directory(parent, error);
	if (err)
		return err;
	fd_close(service->lock);
	snprintf(directory, sizeof(directory), "%s/" WIRE_DIRECTORY, parent);
	service->lock = control_lock(directory, "rdma-listend", error);
	err = service->lock < 0 ? service->lock
				: control_listen(&service->control, SOCK_SEQPACKET, error);
	return err ? err
		   : control_accept(&service->control, service->handshakes.base, handshakes_admit,
				    &service->handshakes, error);
}

static void on_tick(evutil_socket_t fd __attribute__((unused)), short what __attribute__((unused)),
		    void *context)
{
	struct service *service = context;
	struct error error;

	sd_notify(0, "WATCHDOG=1");
	if (control_is_intact(&service->control))
		return;

	const int err = open_socket(service, &error);

	if (!err)
		log_print(LOG_NOTICE, "The socket was deleted, and is back.");
	else if (!service->socket_missed)
		log_print(
			LOG_ERR,
			"The socket was deleted, so no worker can join: %s. Restart rdma-listend.",
			error.text);
	service->socket_missed = err != 0;
}

static void on_signal(evutil_socket_t number __attribute__((unused)),
		      short what __attribute__((unused)), void *context)
{
	struct service *service = context;

	service->stopping = true;
}

static int add_events(struct service *service)
{
	static const struct timeval tick = { 2, 0 };
	struct event_base *base = service->handshakes.base;
	struct event **events = service->events;

	events[ON_MAP] = event_new(base, rdmamap_watch_fd(service->planner.watch),
				   EV_READ | EV_PERSIST, on_map, service);
	events[ON_PLAN] = evtimer_new(base, on_plan, service);
	events[ON_TICK] = event_new(base, -1, EV_PERSIST, on_tick, service);
	events[ON_TERMINATE] = evsignal_new(base, SIGTERM, on_signal, service);
	events[ON_INTERRUPT] = evsignal_new(base, SIGINT, on_signal, service);
	for (size_t i = 0; i < SERVICE_EVENTS; i++)
		if (!events[i] ||
		    (i != ON_PLAN && event_add(events[i], i == ON_TICK ? &tick : NULL)))
			return -ENOMEM;
	return 0;
}

static int open_ports(struct service *service, const struct declarations *declarations)
{
	struct handshakes *handshakes = &service->handshakes;
	int err = 0;

	handshakes->ports = calloc(declarations->ports.count, sizeof(*handshakes->ports));
	if (!handshakes->ports)
		return -ENOMEM;
	for (size_t i = 0; !err && i < declarations->ports.count; i++) {
		handshakes->port_count++;
		err = shared_port_open(&handshakes->ports[i], &declarations->ports.items[i],
				       &service->planner, handshakes->base);
	}
	return err;
}

/* librdmamap's plug-in is found beside that library, which this program does not load. */
static int scan(void *context __attribute__((unused)), struct snapshot *snapshot,
		struct error *error)
{
	return direct_build(snapshot, NULL, 0, error);
}

static int start(struct service *service, const struct declarations *declarations,
		 struct error *error)
{
	service->handshakes.base = event_base_new();
	if (!service->handshakes.base)
		return error_set(error, -ENOMEM, "cannot make an event loop");

	int err = open_socket(service, error);

	if (err)
		return err;
	err = handle_open(&service->map, &(struct handle_options){
						 .directory = service->runtime_dir, .scan = scan });
	if (!err)
		err = planner_open(&service->planner, service->map,
				   (struct reporter){ log_report, NULL });
	if (err)
		return error_wrap(error, err, "cannot follow the map");
	err = add_events(service);
	if (!err)
		err = open_ports(service, declarations);
	return err ? error_wrap(error, err, "cannot open the ports") : 0;
}

static void stop(struct service *service)
{
	struct handshakes *handshakes = &service->handshakes;

	/* First, so that workers do not rejoin a daemon that is going. */
	control_close(&service->control);
	handshakes_close(handshakes);
	for (size_t i = 0; i < handshakes->port_count; i++)
		shared_port_close(&handshakes->ports[i]);
	free(handshakes->ports);
	fd_close(service->lock);
	for (size_t i = 0; i < SERVICE_EVENTS; i++)
		if (service->events[i])
			event_free(service->events[i]);
	planner_close(&service->planner);
	rdmamap_close(service->map);
	if (handshakes->base)
		event_base_free(handshakes->base);
}

/* Any handler may have made an update due. */
static void follow_planner(struct service *service)
{
	const int64_t due = service->planner.due;

	if (due == service->planned_for || due == PLANNER_NEVER)
		return;

	const struct timeval timeout = clock_timeval(clock_until(due));

	service->planned_for = due;
	evtimer_add(service->events[ON_PLAN], &timeout);
}

int service_run(const struct declarations *declarations, const char *directory, struct error *error)
{
	struct service service = {
		.runtime_dir = directory, .control.fd = -1, .lock = -1, .planned_for = PLANNER_NEVER
	};
	int err = start(&service, declarations, error);

	if (!err)
		sd_notify(0, "READY=1");
	while (!err && !service.stopping) {
		follow_planner(&service);
		if (event_base_loop(service.handshakes.base, EVLOOP_ONCE) < 0)
			err = error_wrap(error, negative_errno(), "the event loop failed");
	}
	sd_notify(0, "STOPPING=1");
	stop(&service);
	return err;
}
