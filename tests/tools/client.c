/* SPDX-License-Identifier: BSD-2-Clause */
/* client [DIRECTORY]: one handle of librdmamap, driven line by line. */
#include <dirent.h>
#include <linux/seccomp.h>
#include <netinet/ether.h>
#include <poll.h>
#include <rdmamap.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "words.h"

static struct rdmamap *map;
static struct rdmamap_watch *watch;

/* "COUNT" or "COUNT DEVICE PORT GID_INDEX ADDRESS", or an error. */
static void print_answer(int count, const struct rdmamap_answer *best)
{
	if (print_error(count))
		return;
	printf("%d", count);
	if (count)
		printf(" %s %d %d %s", best->device[0] ? best->device : "-", best->port,
		       best->gid_index, best->address[0] ? best->address : "-");
}

/* lookup ADDRESS [FLAGS] */
static void lookup(char *const words[MAX_WORDS])
{
	const struct rdmamap_filter filter = { .flags = (uint32_t)parse_int(words[1]) };
	struct rdmamap_answer best;

	print_answer(rdmamap_lookup(map, SOCKADDR(words[0]), words[1] ? &filter : NULL, &best, 1),
		     &best);
}

/* by subnet|netdev|device|mac|gid VALUE [NUMBER] */
static void lookup_by(char *const words[MAX_WORDS])
{
	struct rdmamap_answer best;
	const int number = parse_int(words[2]);
	int count;

	if (strcmp(words[0], "subnet") == 0)
		count = rdmamap_lookup_subnet(map, SOCKADDR(words[1]), number, &best, 1);
	else if (strcmp(words[0], "netdev") == 0)
		count = rdmamap_lookup_netdev(map, words[1], &best, 1);
	else if (strcmp(words[0], "device") == 0)
		count = rdmamap_lookup_device(map, words[1], number, &best, 1);
	else if (strcmp(words[0], "mac") == 0)
		count = rdmamap_lookup_mac(map, ether_aton(words[1])->ether_addr_octet, 6, &best,
					   1);
	else
		count = rdmamap_lookup_gid(
			map, ((struct sockaddr_in6 *)SOCKADDR(words[1]))->sin6_addr.s6_addr, &best,
			1);
	print_answer(count, &best);
}

static void list(char *const words[MAX_WORDS])
{
	struct rdmamap_list *answers = NULL;
	struct rdmamap_answer answer;
	const int count = rdmamap_list_open(map, SOCKADDR(words[0]), NULL, &answers);

	if (print_error(count))
		return;
	printf("%d", count);
	while (rdmamap_list_next(answers, &answer) > 0)
		printf(" %s/%d", answer.address, answer.gid_index);
	rdmamap_list_close(answers);
}

static void why(char *const words[MAX_WORDS])
{
	struct rdmamap_why found;

	rdmamap_why(map, SOCKADDR(words[0]), NULL, &found);
	printf("%s: %s", found.reason, found.message);
}

static void is_local(char *const words[MAX_WORDS])
{
	enum rdmamap_transport transport;
	const int local = rdmamap_is_local(map, SOCKADDR(words[0]), &transport);

	if (!print_error(local))
		printf("%d %s", local, rdmamap_transport_name(transport));
}

static void status(char *const words[MAX_WORDS])
{
	struct rdmamap_status found;

	(void)words;
	if (!print_error(rdmamap_status(map, &found)))
		printf("%s", found.source == RDMAMAP_SOURCE_DAEMON ? "daemon" : "scan");
}

/* route PEER [FROM]: as a lookup, then the gateway and its MAC, or the reason. */
static void route(char *const words[MAX_WORDS])
{
	struct rdmamap_router *router = NULL;
	struct rdmamap_answer best;
	struct rdmamap_hop hop;
	struct rdmamap_why reason;

	if (print_error(rdmamap_router_open(map, &router)))
		return;

	const int count =
		rdmamap_route(router, SOCKADDR(words[0]), SOCKADDR(words[1]), NULL, &best, &hop, 1);

	rdmamap_route_why(router, &reason);
	print_answer(count, &best);
	if (count > 0)
		printf(" via=%s mac=%s", hop.gateway, hop.next_hop_mac);
	else if (count == 0)
		printf(" %s", reason.reason);
	rdmamap_router_close(router);
}

/*
 * The first call opens a watch. Each later call waits until the watch reports a change or an error.
 */
static void await(char *const words[MAX_WORDS])
{
	int result = watch ? 0 : rdmamap_watch_open(map, &watch);
	struct pollfd readable = { .fd = rdmamap_watch_fd(watch), .events = POLLIN };

	while (words[0] && result == 0 && poll(&readable, 1, -1) > 0)
		result = rdmamap_watch_read(watch);
	if (!print_error(result))
		printf("%s", result ? "changed" : "watching");
}

static void wait_for(pid_t child)
{
	int ended = 0;

	if (waitpid(child, &ended, 0) < 0 || ended != 0)
		printf(" child failed");
}

/* forked ADDRESS [unshare]: a lookup in a child, which may first leave the network namespace. */
static void forked(char *const words[MAX_WORDS])
{
	const pid_t child = fork();

	if (child == 0) {
		if (words[1] && unshare(CLONE_NEWNET) < 0)
			_exit(1);
		lookup((char *const[MAX_WORDS]){ words[0] });
		_exit(fflush(stdout));
	}
	wait_for(child);
}

/* confined ADDRESS: lookups in a child that the kernel kills for any system call. */
static void confined(char *const words[MAX_WORDS])
{
	const struct sockaddr *address = SOCKADDR(words[0]);
	struct rdmamap_answer best;
	const pid_t child = fork();

	if (child == 0) {
		int count = rdmamap_lookup(map, address, NULL, &best, 1);

		if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) < 0)
			_exit(1);
		for (int i = 0; i < 1000 && count > 0; i++)
			count = rdmamap_lookup(map, address, NULL, &best, 1);
		syscall(SYS_exit, count <= 0);
	}
	printf("done");
	wait_for(child);
}

/* descriptors [close]: prints how many descriptors are open beside the standard three. */
static void descriptors(char *const words[MAX_WORDS])
{
	for (int fd = 3; words[0] && fd < FD_SETSIZE; fd++)
		close(fd);

	DIR *directory = opendir("/proc/self/fd");
	int count = -4;

	for (const struct dirent *entry; directory && (entry = readdir(directory));)
		count += entry->d_name[0] != '.';
	if (directory)
		closedir(directory);
	printf("%d", count);
}

int main(int argc, char **argv)
{
	static const struct request requests[] = {
		{ "lookup", lookup },
		{ "by", lookup_by },
		{ "list", list },
		{ "why", why },
		{ "local", is_local },
		{ "status", status },
		{ "route", route },
		{ "watch", await },
		{ "forked", forked },
		{ "confined", confined },
		{ "descriptors", descriptors },
		{ 0 },
	};

	if (print_error(rdmamap_open(&map, argc > 1 ? argv[1] : NULL)))
		return 1;

	const int result = serve_requests(requests);

	rdmamap_watch_close(watch);
	rdmamap_close(map);
	return result;
}
