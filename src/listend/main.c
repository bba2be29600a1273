/* SPDX-License-Identifier: BSD-2-Clause */
/* rdma-listend: listens once on each shared port, and hands connections to workers. */
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "listend/service.h"
#include "service/acceptor.h"
#include "util/log.h"
#include "util/text.h"

#define EXIT_USAGE 2

static const char usage[] =
	"Usage: rdma-listend [OPTION]...\n"
	"Share rdma_cm and TCP ports among worker processes.\n"
	"\n"
	"  --config FILE       the ports; with none of these three: " DECLARATIONS_DEFAULT_PATH "\n"
	"  --port N            share this rdma_cm port on every address\n"
	"  --tcp-port N        share this TCP port on every address\n"
	"  --runtime-dir DIR   rdma-mapd's directory: else $RDMAMAP_RUNTIME_DIR or /run/rdma-mapd\n"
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
	/* Each worker, each request on offer and each waiting TCP connection takes one or two. */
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
