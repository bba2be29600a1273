/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Times how long a change takes to show in a lookup.
 *
 * Usage: latency DIRECTORY ROUNDS PAUSE_MS ADDRESS COMMAND EXPECTED COMMAND EXPECTED
 *
 * It runs the two ip commands in turn. After each, it prints the nanoseconds from the kernel's
 * netlink message until the best answer for ADDRESS is as EXPECTED. That is a lower netdev,
 * "listed", "absent", or a field and its value, such as mtu=1400. If PAUSE_MS is not 0, the time of
 * a fresh scan follows on the same line. A failed lookup or a wrong answer ends the program with
 * status 1.
 */
#include <linux/rtnetlink.h>
#include <poll.h>
#include <rdmamap.h>
#include <unistd.h>

#include "query/direct.h"
#include "query/fields.h"
#include "race.h"
#include "snapshot/lookup.h"

static struct rdmamap *map;
static struct rdmamap_watch *watch;

/* @best is NULL if the address has no answer. */
static bool is_expected(const struct rdmamap_answer *best, const char *expected)
{
	const char *value = strchr(expected, '=');
	char name[32];

	if (!best)
		return strcmp(expected, "absent") == 0;
	if (!value)
		return strcmp(expected, best->device[0] ? best->lower_netdev : "listed") == 0;
	snprintf(name, sizeof(name), "%.*s", (int)(value - expected), expected);
	return strcmp(value + 1, FIELD_TEXT_OF(field_find(name), best)) == 0;
}

static bool shows(const struct sockaddr *address, const char *expected)
{
	const struct rdmamap_filter any = { .flags = RDMAMAP_UNMAPPED | RDMAMAP_ANY_STATE };
	struct rdmamap_answer best;
	const int count = rdmamap_lookup(map, address, &any, &best, 1);

	if (count < 0)
		errx(1, "a lookup failed: %s", strerror(-count));
	return is_expected(count ? &best : NULL, expected);
}

/* Sleeps on the watch, because spinning would take a processor away from the daemon. */
static void await(const struct sockaddr *address, const char *expected)
{
	struct pollfd readable = { .fd = rdmamap_watch_fd(watch), .events = POLLIN };
	const int64_t deadline = clock_now() + 30 * SECOND;

	while (!shows(address, expected)) {
		if (poll(&readable, 1, 1000) < 0 || clock_now() > deadline)
			errx(1, "the answer did not become %s", expected);
		rdmamap_watch_read(watch);
	}
}

static int64_t time_scan(const struct sockaddr *address, const char *expected)
{
	const int64_t start = clock_now();
	struct snapshot scanned = { 0 };
	struct error error;

	if (direct_build(&scanned, NULL, 0, &error))
		errx(1, "%s", error.text);

	const int64_t took = clock_now() - start;
	struct lookup lookup = { 0 };

	if (ip_from_sockaddr(&lookup.address, &lookup.scope, address) ||
	    !is_expected(lookup_anything(&scanned, &lookup), expected))
		errx(1, "a fresh scan does not show %s", expected);
	snapshot_free(&scanned);
	return took;
}

int main(int argc, char **argv)
{
	const struct sockaddr_nl groups = { .nl_family = AF_NETLINK,
					    .nl_groups = argc > 5 && argv[5][0] == 'l'
								 ? RTMGRP_LINK
								 : RTMGRP_IPV4_IFADDR };
	const int listener = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
	FILE *ip = popen("ip -batch -", "w"); /* NOLINT(cert-env33-c): a fixed command */
	char message[16];

	if (argc != 9 || !ip || bind(listener, (const struct sockaddr *)&groups, sizeof(groups)) ||
	    rdmamap_open(&map, argv[1]) || rdmamap_watch_open(map, &watch))
		return 2;

	const struct sockaddr *address = SOCKADDR(argv[4]);
	const int pause = parse_int(argv[3]);

	for (int round = 0; round < parse_int(argv[2]); round++) {
		const char *expected = argv[6 + round % 2 * 2];

		if (shows(address, expected))
			errx(1, "the answer is %s before the change", expected);
		while (recv(listener, message, sizeof(message), MSG_DONTWAIT) > 0)
			continue;
		fprintf(ip, "%s\n", argv[5 + round % 2 * 2]);
		if (fflush(ip) || recv(listener, message, sizeof(message), 0) < 0)
			err(1, "no change");

		const int64_t start = clock_now();

		await(address, expected);
		printf("%jd", (intmax_t)(clock_now() - start));
		if (pause) {
			poll(NULL, 0, pause);
			printf(" %jd", (intmax_t)time_scan(address, expected));
			poll(NULL, 0, pause);
		}
		putchar('\n');
	}
	return pclose(ip) != 0;
}
