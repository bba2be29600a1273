/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads the limits of the kernel's neighbour tables, and classifies their entries. */
#include "kernel/neighbours.h"

#include <errno.h>
#include <linux/neighbour.h>
#include <linux/rtnetlink.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "util/clock.h"

/* The kernel never evicts an entry in these states, or within EVICTION_AGE of its last change. */
#define STATES_WITH_A_TIMER (NUD_INCOMPLETE | NUD_REACHABLE | NUD_DELAY | NUD_PROBE)
#define EVICTION_AGE (5 * SECOND)
/* The kernel collects at most every five seconds. The margin allows for its clock ticks. */
#define COLLECTION_INTERVAL (5 * SECOND + 50 * MILLISECOND)
/* This is a little more than the usual delay_first_probe_time of a neighbour. */
#define SECOND_ENTRY_DELAY (6 * SECOND)

/* Copies as much as both sides have and zeroes the rest, since kernel structs grow at the end. */
static void copy_struct(void *to, size_t size, const struct nlattr *attribute)
{
	memset(to, 0, size);
	if (attribute)
		nla_memcpy(to, attribute, (int)size);
}

static int64_t time_parameter(const struct nlattr *parameters, int32_t type)
{
	const struct nlattr *value =
		parameters ? nla_find(nla_data(parameters), nla_len(parameters), type) : NULL;

	return value ? (int64_t)MIN(nla_get_u64(value), INT32_MAX) * MILLISECOND : 0;
}

/* The first message describes the table, and each of the others has one netdev's parameters. */
static int take_table(struct nlmsghdr *message, void *context)
{
	struct neighbour_table *table = context;
	struct nlattr *attributes[NDTA_MAX + 1];
	struct ndt_config config;
	struct ndt_stats stats;

	if (nlmsg_parse(message, sizeof(struct ndtmsg), attributes, NDTA_MAX, NULL) < 0)
		return -EPROTO;
	if (!attributes[NDTA_CONFIG])
		return 0;
	copy_struct(&config, sizeof(config), attributes[NDTA_CONFIG]);
	copy_struct(&stats, sizeof(stats), attributes[NDTA_STATS]);
	table->entries = config.ndtc_entries;
	table->limit = netlink_number(attributes[NDTA_THRESH3], -1);
	table->soft_limit = netlink_number(attributes[NDTA_THRESH2], 0);
	table->overflows = stats.ndts_table_fulls;
	table->collections = stats.ndts_forced_gc_runs;
	table->is_collection_due = config.ndtc_last_flush * MILLISECOND > COLLECTION_INTERVAL;
	/* An entry stays reachable for a random time of up to 1.5 times the base. */
	table->lifetime =
		time_parameter(attributes[NDTA_PARMS], NDTPA_BASE_REACHABLE_TIME) * 3 / 2 +
		time_parameter(attributes[NDTA_PARMS], NDTPA_GC_STALETIME) + EVICTION_AGE;
	return 0;
}

int neighbours_read_table(struct nl_sock **socket, int32_t family, struct neighbour_table *table)
{
	const struct ndtmsg body = { .ndtm_family = (uint8_t)family };
	const struct netlink_request request = { .type = RTM_GETNEIGHTBL,
						 .body = &body,
						 .body_size = sizeof(body) };

	*table = (struct neighbour_table){ .limit = -1 };

	const int err = netlink_dump(socket, NETLINK_ROUTE, &request, take_table, table);

	return !err && table->limit < 0 ? -ENOENT : err;
}

/* Returns the time since the entry last changed. */
static int64_t age_of(struct nlmsghdr *message)
{
	struct nda_cacheinfo times;

	copy_struct(&times, sizeof(times),
		    nlmsg_find_attr(message, sizeof(struct ndmsg), NDA_CACHEINFO));
	return times.ndm_updated * (SECOND / sysconf(_SC_CLK_TCK));
}

static enum neighbour_kind kind_of(struct nlmsghdr *message)
{
	const struct ndmsg *entry = nlmsg_data(message);

	if ((entry->ndm_state & NUD_PERMANENT) || (entry->ndm_flags & NTF_EXT_LEARNED))
		return NEIGHBOUR_STATIC;
	if (entry->ndm_state & STATES_WITH_A_TIMER)
		return NEIGHBOUR_BUSY;
	return entry->ndm_state == NUD_FAILED || age_of(message) > EVICTION_AGE ? NEIGHBOUR_IDLE
										: NEIGHBOUR_BUSY;
}

static int take_kind(struct nlmsghdr *message, void *context)
{
	*(enum neighbour_kind *)context = kind_of(message);
	return 0;
}

enum neighbour_kind neighbours_find(struct nl_sock **socket, int32_t ifindex,
				    const struct ip_address *address)
{
	struct {
		struct ndmsg header;
		struct nlattr attribute;
		uint8_t address[sizeof(address->bytes)];
	} body = { .header = { .ndm_family = (uint8_t)address->family, .ndm_ifindex = ifindex },
		   .attribute = { (uint16_t)(NLA_HDRLEN + ip_length(address)), NDA_DST } };
	const struct netlink_request request = { .type = RTM_GETNEIGH,
						 .body = &body,
						 .body_size = sizeof(body.header) +
							      body.attribute.nla_len,
						 .single = true };
	enum neighbour_kind kind = NEIGHBOUR_ABSENT;

	memcpy(body.address, address->bytes, sizeof(body.address));
	netlink_dump(socket, NETLINK_ROUTE, &request, take_kind, &kind);
	return kind;
}

static bool will_bring_another(struct nlmsghdr *message)
{
	const struct ndmsg *entry = nlmsg_data(message);
	struct ip_address address = { .family = AF_INET6 };

	if (entry->ndm_family != AF_INET6 || !(entry->ndm_state & STATES_WITH_A_TIMER))
		return false;
	copy_struct(address.bytes, sizeof(address.bytes),
		    nlmsg_find_attr(message, sizeof(*entry), NDA_DST));
	return !ip_is_link_local(&address) && age_of(message) < SECOND_ENTRY_DELAY;
}

static int count_entry(struct nlmsghdr *message, void *context)
{
	struct neighbour_census *census = context;
	const enum neighbour_kind kind = kind_of(message);

	census->idle += kind == NEIGHBOUR_IDLE;
	census->busy += kind == NEIGHBOUR_BUSY;
	census->exempt += kind == NEIGHBOUR_STATIC;
	census->expected += will_bring_another(message);
	return 0;
}

int neighbours_count(struct nl_sock **socket, int32_t family, struct neighbour_census *census)
{
	const struct ndmsg body = { .ndm_family = (uint8_t)family };
	/* A count that is off by a few will do, so a change does not end the dump. */
	struct netlink_progress progress = { .interrupted = false };
	const struct netlink_request request = { .type = RTM_GETNEIGH,
						 .body = &body,
						 .body_size = sizeof(body),
						 .progress = &progress };

	*census = (struct neighbour_census){ 0 };
	return netlink_dump(socket, NETLINK_ROUTE, &request, count_entry, census);
}
