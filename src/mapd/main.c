/* SPDX-License-Identifier: BSD-2-Clause */
/* Starts and stops rdma-mapd: parses options, enters a network namespace and handles signals. */
#include <fcntl.h>
#include <getopt.h>
#include <limits.h>
#include <linux/capability.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "host/recording.h"
#include "map/map.h"
#include "mapd/daemon.h"
#include "mapd/server.h"
#include "rails/rails.h"
#include "snapshot/runtime.h"
#include "util/log.h"

#define EXIT_BAD_INPUT 2
#define NETNS_DIRECTORY "/run/netns"
#define SYSFS_FLAGS (MS_NOSUID | MS_NODEV | MS_NOEXEC)

static const char usage[] =
	"Usage: rdma-mapd [OPTION]...\n"
	"Tracks which RDMA device, port and GID index is behind each IP address.\n\n"
	"  --config FILE      read FILE instead of $RDMAMAP_CONFIG or " CONFIG_DEFAULT_PATH "\n"
	"  --runtime-dir DIR  use DIR instead of $RDMAMAP_RUNTIME_DIR or " RUNTIME_DEFAULT_DIR "\n"
	"  --netns NAME       enter and serve the namespace of \"ip netns add NAME\"\n"
	"  --replay FILE      serve a recorded host instead of this one\n"
	"  --check-config     check the configuration and exit\n"
	"  --verbose          log every change of an address, even without an RDMA port\n"
	"  --help, --version\n";

struct mapd_options {
	const char *directory;
	const char *netns;
	bool check_only;
	bool verbose;
};

/* Returns an exit status, or -1 if the daemon should start. */
static int parse_options(int argc, char **argv, struct mapd_options *options, struct daemon *daemon)
{
	static const struct option known[] = {
		{ "config", required_argument, NULL, 'c' },
		{ "runtime-dir", required_argument, NULL, 'd' },
		{ "netns", required_argument, NULL, 'n' },
		{ "replay", required_argument, NULL, 'r' },
		{ "check-config", no_argument, NULL, 't' },
		{ "verbose", no_argument, NULL, 'v' },
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'V' },
		{ 0 },
	};

	for (int option; (option = getopt_long(argc, argv, "hvV", known, NULL)) != -1;) {
		if (option == 'h' || option == 'V') {
			fputs(option == 'h' ? usage : "rdma-mapd " RDMAMAP_VERSION "\n", stdout);
			return EXIT_SUCCESS;
		}
		if (option == '?') {
			fputs("See rdma-mapd --help.\n", stderr);
			return EXIT_BAD_INPUT;
		}
		daemon->config_path = option == 'c' ? optarg : daemon->config_path;
		daemon->replay = option == 'r' ? optarg : daemon->replay;
		options->directory = option == 'd' ? optarg : options->directory;
		options->netns = option == 'n' ? optarg : options->netns;
		options->check_only |= option == 't';
		options->verbose |= option == 'v';
	}
	if (options->netns && (!*options->netns || strchr(options->netns, '/'))) {
		fprintf(stderr, "rdma-mapd: --netns takes a name from ip netns list, not \"%s\".\n",
			options->netns);
		return EXIT_BAD_INPUT;
	}
	if (optind == argc)
		return -1;
	fprintf(stderr, "rdma-mapd: unexpected argument \"%s\". See rdma-mapd --help.\n",
		argv[optind]);
	return EXIT_BAD_INPUT;
}

static int join_netns(const char *name, struct error *error)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), NETNS_DIRECTORY "/%s", name);

	const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	if (fd < 0 && errno == ENOENT)
		return error_set(error, -ENOENT,
				 "there is no network namespace %s; see ip netns list", name);
	if (fd < 0)
		return error_wrap(error, negative_errno(), "cannot open %s", path);

	const int err = setns(fd, CLONE_NEWNET) ? negative_errno() : 0;

	close(fd);
	if (err == -EINVAL)
		return error_set(error, err, "%s is not a network namespace", path);
	if (err == -EPERM)
		return error_set(error, err, "entering network namespace %s needs CAP_SYS_ADMIN",
				 name);
	return err ? error_wrap(error, err, "cannot enter network namespace %s", name) : 0;
}

/*
 * A sysfs shows the netdevs and RDMA devices of the namespace that mounted it. EBUSY means that
 * this namespace's sysfs is already there. All mounts of one sysfs share the MS_RDONLY of the
 * first, so that flag is set afterwards, on this mount alone.
 */
static int mount_sysfs(void)
{
	if (unshare(CLONE_NEWNS) || mount(NULL, "/", NULL, MS_SLAVE | MS_REC, NULL) ||
	    (mount("sysfs", "/sys", "sysfs", SYSFS_FLAGS, NULL) && errno != EBUSY) ||
	    mount(NULL, "/sys", NULL, MS_REMOUNT | MS_BIND | MS_RDONLY | SYSFS_FLAGS, NULL))
		return negative_errno();
	return 0;
}

/* The kernel then drops the capability from the ambient set too. */
static int drop_capability(int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
	struct __user_cap_data_struct *set = &sets[CAP_TO_INDEX(capability)];
	const uint32_t others = ~(uint32_t)CAP_TO_MASK(capability);

	if (syscall(SYS_capget, &header, sets))
		return negative_errno();
	set->effective &= others;
	set->permitted &= others;
	set->inheritable &= others;
	return syscall(SYS_capset, &header, sets) ? negative_errno() : 0;
}

static int give_up_privilege(struct error *error)
{
	const int err = drop_capability(CAP_SYS_ADMIN);

	return err ? error_wrap(error, err, "cannot give up CAP_SYS_ADMIN") : 0;
}

/* Without --netns the daemon needs no CAP_SYS_ADMIN. This drops it if a unit has granted it. */
static int netns_stay(struct error *error)
{
	return prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_IS_SET, CAP_SYS_ADMIN, 0, 0) == 1
		       ? give_up_privilege(error)
		       : 0;
}

/*
 * Moves the process, which must have one thread, into the namespace that "ip netns add @name" made.
 * It mounts that namespace's sysfs, and then drops CAP_SYS_ADMIN. The daemon does this itself
 * because systemd can enter a namespace only from version 242, and mount its sysfs only from 254.
 */
static int netns_enter(const char *name, struct error *error)
{
	int err = join_netns(name, error);

	if (err)
		return err;
	err = mount_sysfs();
	if (err)
		return error_wrap(error, err, "cannot mount the sysfs of network namespace %s",
				  name);
	return give_up_privilege(error);
}

static void reload(struct daemon *daemon)
{
	struct config config = { 0 };
	struct error error;

	if (config_load(&config, daemon->config_path, daemon->replay != NULL, &error)) {
		log_print(LOG_ERR, "%s; the old configuration stays in force", error.text);
		return;
	}
	config_free(&daemon->config);
	daemon->config = config;
	daemon->flaps.knows_rails = false;
	schedule_rebuild(daemon);
	log_print(LOG_INFO, "reloaded the configuration");
	update_tell_unused_exclusions(daemon);
}

static void on_signal(evutil_socket_t signal, short what, void *context)
{
	struct daemon *daemon = context;

	(void)what;
	if (signal == SIGHUP)
		reload(daemon);
	else if (signal == SIGIO)
		update_replace_files(daemon);
	else
		event_base_loopbreak(daemon->loop);
}

static int serve(struct daemon *daemon, const char *directory, struct error *error)
{
	int err = publisher_open(&daemon->publisher, directory, error);

	if (!err)
		err = server_open(&daemon->server, daemon, error);
	if (!err)
		err = schedule_start(daemon, error);
	if (!err && !daemon->exit_status && event_base_dispatch(daemon->loop) < 0)
		err = error_set(error, -EIO, "the event loop failed");
	sd_notify(0, "STOPPING=1");
	if (daemon->publisher.page)
		publisher_withdraw(&daemon->publisher);
	server_close(daemon->server);
	publisher_close(&daemon->publisher);
	schedule_stop(daemon);
	journal_close(&daemon->journal);
	flap_watch_free(&daemon->flaps);
	return err;
}

/* With its default coarse clock, libevent often wakes too early for a timer and must wake again. */
static struct event_base *new_loop(void)
{
	struct event_config *config = event_config_new();

	if (!config)
		return NULL;
	event_config_set_flag(config, EVENT_BASE_FLAG_PRECISE_TIMER);

	struct event_base *loop = event_base_new_with_config(config);

	event_config_free(config);
	return loop;
}

static int run(struct daemon *daemon, const char *directory)
{
	static const int numbers[] = { SIGHUP, SIGINT, SIGIO, SIGTERM };
	struct event *signals[ARRAY_SIZE(numbers)] = { 0 };
	struct error error = { "cannot set up the event loop" };

	umask(022);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	daemon->loop = new_loop();

	bool sound = daemon->loop && event_base_priority_init(daemon->loop, PRIORITIES) == 0;

	for (size_t i = 0; sound && i < ARRAY_SIZE(numbers); i++) {
		signals[i] = evsignal_new(daemon->loop, numbers[i], on_signal, daemon);
		sound = signals[i] && event_priority_set(signals[i], PRIORITY_KERNEL) == 0 &&
			event_add(signals[i], NULL) == 0;
	}
	if (!sound || serve(daemon, directory, &error)) {
		log_print(LOG_ERR, "%s", error.text);
		daemon->exit_status = EXIT_FAILURE;
	}
	for (size_t i = 0; i < ARRAY_SIZE(signals); i++)
		if (signals[i])
			event_free(signals[i]);
	if (daemon->loop)
		event_base_free(daemon->loop);
	return daemon->exit_status;
}

static const char *choose_directory(const struct mapd_options *options)
{
	static char of_netns[PATH_MAX];

	if (!options->netns || runtime_dir_named(options->directory))
		return runtime_dir_of(options->directory);
	snprintf(of_netns, sizeof(of_netns), RUNTIME_DEFAULT_DIR "/" RUNTIME_NAMESPACES "/%s",
		 options->netns);
	return of_netns;
}

/* Checks the targets in [rails] against an empty host, where only a malformed target fails. */
static int check_targets(const struct config *config)
{
	struct host host = { .rails = config->rails };
	struct snapshot map = { 0 };
	struct survey survey = { 0 };
	struct rails rails = { 0 };
	struct error error;
	int err = map_build(&map, &host, config, 0, &error);

	err = err ? err : survey_take(&survey, &host, &map);
	err = err ? err : rails_choose(&rails, &survey, &rails_plain_question);
	if (err)
		log_print(LOG_ERR, "%s", err == -EINVAL ? rails.why.message : strerror(-err));
	rails_free(&rails);
	survey_free(&survey);
	snapshot_free(&map);
	return err ? EXIT_BAD_INPUT : EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	/* Static, because the kernel follows the publisher's robust list as the process ends. */
	static struct daemon daemon;
	struct mapd_options options = { 0 };
	struct error error;
	int status = parse_options(argc, argv, &options, &daemon);

	if (status >= 0)
		return status;

	/* This must happen before the log starts its thread, and before any input is read. */
	const int err = options.netns ? netns_enter(options.netns, &error) : netns_stay(&error);

	log_open("rdma-mapd", options.verbose);
	if (err) {
		log_print(LOG_ERR, "%s", error.text);
		status = EXIT_FAILURE;
	} else if (config_load(&daemon.config, daemon.config_path, daemon.replay != NULL, &error) ||
		   (daemon.replay && recording_load(&daemon.host, daemon.replay, &error))) {
		log_print(LOG_ERR, "%s", error.text);
		status = EXIT_BAD_INPUT;
	} else if (options.check_only) {
		status = check_targets(&daemon.config);
	} else {
		status = run(&daemon, choose_directory(&options));
	}
	host_free(&daemon.host);
	config_free(&daemon.config);
	return status;
}
