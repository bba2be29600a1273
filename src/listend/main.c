/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * rdma-listend listens once on each shared port, and hands each connection to a worker. This file
 * has its event loop and its options.
 */
#include <getopt.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "lib/handle.h"
#include "listend/declarations.h"
#include "listend/handover.h"
#include "listend/handshake.h"
#include "query/direct.h"
#include "service/control.h"
#include "snapshot/runtime.h"
#include "util/clock.h"
#include "util/fd.h"
#include "util/log.h"
#include "util/text.h"

#define EXIT_USAGE 2

/* The event loop. */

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
	int lock;		      /* negative while the directory is not locked */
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

/*
 * Creates the directories and the socket. Anyone may connect, and each port decides who may join
 * it.
 */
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
		log_print(LOG_NOTICE, "The socket was deleted, and has been created again.");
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

/*
 * rdma-listend scans with its own code. It does not load librdmamap, so it could not find the
 * plug-in.
 */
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

	/* The socket is closed first, so that workers do not rejoin a daemon that is stopping. */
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

/*
 * Sets the timer for the planner's next update, which any event handler may have brought forward.
 */
static void follow_planner(struct service *service)
{
	const int64_t due = service->planner.due;

	if (due == service->planned_for || due == PLANNER_NEVER)
		return;

	const struct timeval timeout = clock_timeval(clock_until(due));

	service->planned_for = due;
	evtimer_add(service->events[ON_PLAN], &timeout);
}

/* Serves until SIGTERM or SIGINT. @directory may be NULL. */
static int service_run(const struct declarations *declarations, const char *directory,
		       struct error *error)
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

/* The command line. */

static const char usage[] =
	"Usage: rdma-listend [OPTION]...\n"
	"Share rdma_cm and TCP ports among worker processes.\n"
	"\n"
	"  --config FILE       read the ports from FILE. The default, unless --port or --tcp-port\n"
	"                      is given, is " DECLARATIONS_DEFAULT_PATH "\n"
	"  --port N            share this rdma_cm port on every address\n"
	"  --tcp-port N        share this TCP port on every address\n"
	"  --runtime-dir DIR   use the rdma-mapd of DIR. The default is $RDMAMAP_RUNTIME_DIR, or\n"
	"                      else /run/rdma-mapd\n"
	"  --check-config      print the ports and exit\n"
	"  --help, --version\n";

struct listend_options {
	const char *config;
	const char *runtime_dir;
	bool check_only;
	struct declarations declarations;
};

static int take_option(struct listend_options *options, int option, const char *word,
		       struct error *error)
{
	switch (option) {
	case 'c':
		if (options->config)
			return error_set(error, -EINVAL, "--config may be given once");
		options->config = optarg;
		return 0;
	case 'r':
		options->runtime_dir = optarg;
		return *optarg ? 0 : error_set(error, -EINVAL, "--runtime-dir is empty");
	case 'p':
		return declarations_add(&options->declarations, RDMAMAP_PROTOCOL_RDMA, optarg,
					error);
	case 't':
		return declarations_add(&options->declarations, RDMAMAP_PROTOCOL_TCP, optarg,
					error);
	case 'k':
		options->check_only = true;
		return 0;
	case 'h':
		fputs(usage, stdout);
		exit(EXIT_SUCCESS);
	case 'V':
		puts("rdma-listend " RDMAMAP_VERSION);
		exit(EXIT_SUCCESS);
	case ':':
		return error_set(error, -EINVAL, "%s needs a value", TEXT_SHOWN(word));
	default:
		return error_set(error, -EINVAL, "unknown option %s; see --help", TEXT_SHOWN(word));
	}
}

static int read_options(struct listend_options *options, int argc, char **argv, struct error *error)
{
	static const struct option known[] = {
		{ "config", required_argument, NULL, 'c' },
		{ "runtime-dir", required_argument, NULL, 'r' },
		{ "port", required_argument, NULL, 'p' },
		{ "tcp-port", required_argument, NULL, 't' },
		{ "check-config", no_argument, NULL, 'k' },
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'V' },
		{ 0 },
	};

	for (;;) {
		const char *word = argv[optind];
		const int option = getopt_long(argc, argv, "+:hV", known, NULL);

		if (option < 0)
			break;
		if (take_option(options, option, word, error))
			return -EINVAL;
	}
	if (optind < argc)
		return error_set(error, -EINVAL, "unexpected argument \"%s\"; see --help",
				 TEXT_SHOWN(argv[optind]));
	return 0;
}

static int read_ports(struct listend_options *options, struct error *error)
{
	struct declarations *all = &options->declarations;
	int err = 0;

	if (!options->config && !all->ports.count && !access(DECLARATIONS_DEFAULT_PATH, F_OK))
		options->config = DECLARATIONS_DEFAULT_PATH;
	if (options->config)
		err = declarations_read(all, options->config, error);
	if (!err && !all->ports.count)
		return error_set(
			error, -EINVAL,
			"no port is declared; add a section to %s, or give --port or --tcp-port",
			TEXT_SHOWN(options->config ? options->config : DECLARATIONS_DEFAULT_PATH));
	return err ? err : declarations_finish(all, error);
}

static void print_ids(const char *name, const uint32_t *ids, size_t count)
{
	if (count)
		printf("; %s", name);
	for (size_t i = 0; i < count; i++)
		printf(" %u", ids[i]);
}

static void print_ports(struct declarations *all)
{
	ARRAY_FOR_EACH(port, all->ports) {
		printf("%s: %s", TEXT_SHOWN(port->name), declaration_protocol_name(port->protocol));
		ARRAY_FOR_EACH(address, port->addresses)
			printf(" %s", PLAN_TEXT(address, (uint16_t)port->port));
		printf("; backlog %d; wait %d s", port->backlog, port->wait);
		print_ids("users", port->users.items, port->users.count);
		print_ids("groups", port->groups.items, port->groups.count);
		putchar('\n');
	}
}

int main(int argc, char **argv)
{
	struct listend_options options = { 0 };
	struct error error;
	int status = EXIT_SUCCESS;

	log_open("rdma-listend", false);
	signal(SIGPIPE, SIG_IGN);
	umask(022);
	/* Each worker, offered request and waiting TCP connection takes one or two descriptors. */
	acceptor_raise_limit();
	if (read_options(&options, argc, argv, &error) || read_ports(&options, &error))
		status = EXIT_USAGE;
	else if (options.check_only)
		print_ports(&options.declarations);
	else if (service_run(&options.declarations, options.runtime_dir, &error))
		status = EXIT_FAILURE;
	if (status)
		log_print(LOG_ERR, "%s", error.text);
	declarations_free(&options.declarations);
	return status;
}
