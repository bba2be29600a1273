/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Remembers when the links of each port went down and came back. A scan shows the state of a link,
 * and the kernel's count shows the outages between two scans. A link is known by the indices of its
 * device and netdev, which a rename keeps and a new device does not inherit.
 */
#include "mapd/flaps.h"

#include <sys/param.h>

#include "map/map.h"
#include "rails/rails.h"
#include "scan/flaps.h"
#include "snapshot/snapshot.h"
#include "util/clock.h"

#define MOST_OUTAGES 16

struct watched_link {
	int32_t device;
	int32_t port;
	struct link_history history;
	struct down_count last;	   /* the latest reading */
	struct down_count when_up; /* the latest reading at which the link was up */
	int64_t seen_since;	   /* the outages that scans have shown since then */
	bool was_set_down;	   /* its netdev has been switched off since then */
	bool is_up;
	bool is_rail; /* only known for InfiniBand */
};

static struct watched_link *find(const struct flap_watch *watch, int32_t device, int32_t port,
				 int32_t ifindex)
{
	ARRAY_FOR_EACH(link, watch->links)
		if (link->device == device && link->port == port &&
		    link->history.ifindex == ifindex)
			return link;
	return NULL;
}

static void forget_removed(struct flap_watch *watch, const struct host *host)
{
	for (size_t i = watch->links.count; i-- > 0;) {
		const struct watched_link *link = &watch->links.items[i];

		if (host_find_device(host, link->device) &&
		    (!link->history.ifindex || host_find_link(host, link->history.ifindex)))
			continue;
		free(link->history.outages.items);
		ARRAY_REMOVE(watch->links, i);
	}
}

static bool is_up(const struct host *host, const struct host_port *port, int32_t ifindex)
{
	const struct host_link *netdev = host_find_link(host, ifindex);

	return host_port_is_active(port) && (!netdev || (netdev->up && netdev->carrier));
}

/* Starts to watch the port's new links. The rails can change when an InfiniBand port comes up. */
static void add_links(struct flap_watch *watch, const struct host *host, int32_t device,
		      const struct host_port *port)
{
	ARRAY_FOR_EACH(listed, port->flaps.links) {
		const struct watched_link *known =
			find(watch, device, port->number, listed->ifindex);
		const bool up = is_up(host, port, listed->ifindex);

		if (port->transport == RDMAMAP_TRANSPORT_IB && (!known || (up && !known->is_up)))
			watch->knows_rails = false;
		if (!known)
			ARRAY_APPEND(watch->links, { .device = device,
						     .port = port->number,
						     .history.ifindex = listed->ifindex,
						     .last = DOWN_COUNT_UNKNOWN,
						     .when_up = DOWN_COUNT_UNKNOWN,
						     .is_up = up });
	}
}

static void find_rails(struct flap_watch *watch, const struct host *host,
		       const struct config *config)
{
	struct host declared = *host;
	struct snapshot map = { 0 };
	struct survey survey = { 0 };
	struct rails rails = { 0 };

	host_declare_rails(&declared, config);
	watch->knows_rails = true;
	if (map_build(&map, &declared, config, MAP_WITHOUT_CROWD, &(struct error){ "" }) == 0 &&
	    survey_take(&survey, &declared, &map) == 0 &&
	    rails_choose(&rails, &survey, &rails_plain_question) == 0) {
		ARRAY_FOR_EACH(port, rails.ports) {
			struct watched_link *link =
				find(watch, port->device->index, port->port->number, 0);

			if (link)
				link->is_rail = port->kind == PORT_IB && port_is_rail_or_lost(port);
		}
	}
	rails_free(&rails);
	survey_free(&survey);
	snapshot_free(&map);
}

static void add_outages(struct link_history *history, int64_t count, struct outage outage)
{
	history->downs_seen += count;
	for (int64_t i = 0; i < MIN(count, MOST_OUTAGES); i++) {
		if (history->outages.count == MOST_OUTAGES)
			ARRAY_REMOVE(history->outages, 0);
		ARRAY_APPEND(history->outages, outage);
	}
}

static void excuse_latest(struct link_history *history, int64_t count)
{
	for (size_t i = history->outages.count; i-- > 0 && count-- > 0;) {
		history->downs_on_purpose += !history->outages.items[i].on_purpose;
		history->outages.items[i].on_purpose = true;
	}
}

/*
 * Returns how many outages the kernel has counted that no scan has shown. The two are compared only
 * while the link is up, because a port's state and its count do not change at the same moment. A
 * driver may count several when its netdev is switched off and on, and a count can be cleared.
 * The outages that scans have shown are excused here if the card denies them.
 */
static int64_t count_missed(struct watched_link *link, struct down_count now)
{
	const bool is_first = link->when_up.downs < 0;

	link->last = now;
	if (now.downs >= 0 && is_first)
		link->history.downs_before = MAX(
			flaps_count_between(DOWN_COUNT_AT_BOOT, now) - link->history.downs_seen, 0);
	if (now.downs < 0 || !now.is_up || !link->is_up)
		return 0;

	const int64_t missed = is_first || link->was_set_down
				       ? 0
				       : flaps_count_between(link->when_up, now) - link->seen_since;

	if (!is_first && flaps_card_denies(link->when_up, now))
		excuse_latest(&link->history, link->seen_since);
	link->when_up = now;
	link->seen_since = 0;
	link->was_set_down = false;
	return MAX(missed, 0);
}

static void observe(struct flap_watch *watch, struct watched_link *link, bool up,
		    struct down_count count)
{
	const int64_t now = clock_read(CLOCK_REALTIME) / MILLISECOND;
	struct outage *open = link_history_open_outage(&link->history);
	struct link_event event = { .device = link->device,
				    .port = link->port,
				    .ifindex = link->history.ifindex,
				    .change = LINK_BLINKED,
				    .is_set_down = count.is_set_down };

	if (link->is_up && !up) {
		event.change = LINK_WENT_DOWN;
		add_outages(&link->history, 1, (struct outage){ .down_at = now });
		link->seen_since++;
		if (count.is_set_down)
			excuse_latest(&link->history, 1);
	} else if (up && open) {
		event.change = LINK_CAME_BACK;
		open->up_at = MAX(now, open->down_at);
		event.down_for = open->up_at - open->down_at;
	} else if (up && !link->is_up) {
		event.change = LINK_CAME_UP;
	}
	link->is_up = up;
	event.missed = count_missed(link, count);
	add_outages(&link->history, event.missed, (struct outage){ .down_at = now, .up_at = now });
	if (event.change != LINK_BLINKED || event.missed)
		ARRAY_APPEND(watch->events, event);
}

static void observe_link(struct flap_watch *watch, struct flap_reader *reader,
			 struct watched_link *link)
{
	const struct host *host = reader->stack.host;
	const struct host_device *device = host_find_device(host, link->device);
	const struct host_port *port = host_find_port(device, link->port);
	const struct host_link *netdev = host_find_link(host, link->history.ifindex);
	struct down_count count = DOWN_COUNT_UNKNOWN;

	if (netdev) {
		count = flaps_count_of_netdev(reader, netdev, link->last);
		/* The scan and the count are of different moments, and either may show this. */
		count.is_set_down |= !netdev->up;
		link->was_set_down |= count.is_set_down;
	} else if (link->is_rail) {
		count = flaps_count_of_infiniband(device, port);
		/* A card that cannot answer is not asked over and over. */
		link->is_rail = count.downs >= 0;
	}
	observe(watch, link, is_up(host, port, link->history.ifindex), count);
}

static void copy_history(struct link_history *to, const struct link_history *from)
{
	to->downs_before = from->downs_before;
	to->downs_seen = from->downs_seen;
	to->downs_on_purpose = from->downs_on_purpose;
	ARRAY_FOR_EACH(outage, from->outages)
		ARRAY_APPEND(to->outages, *outage);
}

/* A port that a scan has just read. */
struct fresh_port {
	const struct scan_device *state;
	struct host_port *port;
};

typedef ARRAY(struct fresh_port) fresh_port_list;

/* A scan makes the ports of a device anew, so those that it has read have no history yet. */
static void list_fresh(fresh_port_list *fresh, struct host *host, const struct scanner *scanner)
{
	for (size_t i = 0; i < host->devices.count; i++)
		ARRAY_FOR_EACH(port, host->devices.items[i].ports)
			if (!port->flaps.links.count && !host->devices.items[i].management_only)
				ARRAY_APPEND(*fresh, { &scanner->devices.items[i], port });
}

static bool has_infiniband(const fresh_port_list *fresh)
{
	ARRAY_FOR_EACH(each, *fresh)
		if (each->port->transport == RDMAMAP_TRANSPORT_IB)
			return true;
	return false;
}

/* The ports of a device that could not be read are marked as down, but their links may be up. */
static void update_ports(struct flap_watch *watch, struct flap_reader *reader,
			 const fresh_port_list *fresh, const struct config *config)
{
	ARRAY_FOR_EACH(each, *fresh)
		if (flaps_list_links(reader, each->port) == 0 && !each->state->failed)
			add_links(watch, reader->stack.host, each->state->index, each->port);
	if (!watch->knows_rails && has_infiniband(fresh))
		find_rails(watch, reader->stack.host, config);
	ARRAY_FOR_EACH(each, *fresh) {
		ARRAY_FOR_EACH(listed, each->port->flaps.links) {
			struct watched_link *link = find(watch, each->state->index,
							 each->port->number, listed->ifindex);

			if (link && !each->state->failed)
				observe_link(watch, reader, link);
			if (link)
				copy_history(listed, &link->history);
		}
	}
}

void flap_watch_update(struct flap_watch *watch, struct host *host, const struct scanner *scanner)
{
	fresh_port_list fresh = { 0 };
	struct flap_reader reader;

	forget_removed(watch, host);
	list_fresh(&fresh, host, scanner);
	if (!fresh.count)
		return;
	if (flap_reader_open(&reader, host) == 0)
		update_ports(watch, &reader, &fresh, scanner->config);
	flap_reader_close(&reader);
	free(fresh.items);
}

void flap_watch_free(struct flap_watch *watch)
{
	ARRAY_FOR_EACH(link, watch->links)
		free(link->history.outages.items);
	free(watch->links.items);
	free(watch->events.items);
}
