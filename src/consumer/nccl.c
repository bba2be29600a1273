/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Makes and reviews the settings of NCCL. On EFA, NCCL goes through a plug-in and libfabric, and
 * its own verbs transport is not used.
 */
#include "consumer/shared.h"

#include <limits.h>
#include <linux/if_bonding.h>
#include <stdio.h>
#include <strings.h>
#include <sys/param.h>

#include "consumer/traffic.h"
#include "util/text.h"

#define MAX_PORTS 32
#define MAX_QUEUE_PAIRS 32 /* NCCL has room for 128, and may merge four ports into one */
#define NAME_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define SOCKET_IFNAME "NCCL_SOCKET_IFNAME"
#define SOCKET_FAMILY "NCCL_SOCKET_FAMILY"
#define SUBNET_AWARE "NCCL_IB_SUBNET_AWARE_ROUTING"

const struct consumer_variables nccl_variables = {
	.list = "NCCL_IB_HCA",
	.dialect = LIST_PREFIXES,
	.index = "NCCL_IB_GID_INDEX",
	.range = "NCCL_IB_ADDR_RANGE",
	.family = "NCCL_IB_ADDR_FAMILY",
	.version = "NCCL_IB_ROCE_VERSION_NUM",
	.pkey = "NCCL_IB_PKEY",
	.pkey_value = "NCCL_IB_PKEY_VALUE",
	.traffic_class = "NCCL_IB_TC",
	.service_level = "NCCL_IB_SL",
	.overrides = (const struct marking_names[]){ { .traffic_class = "NCCL_GIN_IB_TC" }, { 0 } },
	.queue_pairs = "NCCL_IB_QPS_PER_CONNECTION",
};

/*
 * NCCL takes everything after the "=" as the value. This removes what the author did not mean to be
 * part of it. Returns a description of that, or NULL if the value was clean.
 */
static const char *clean_value(char *value)
{
	const char *flaw = NULL;
	char *comment = strchr(value, '#');

	if (strchr(value, '\r'))
		flaw = "it ends in a carriage return, which becomes part of the value";
	if (comment && comment > value && strchr(" \t", comment[-1])) {
		flaw = "the comment after it becomes part of the value";
		*comment = '\0';
	}

	const size_t before = strlen(value);
	const size_t length = strlen(text_trim(value));

	if (!flaw && length != before)
		flaw = "the spaces around the value become part of it";
	if (length >= 2 && strchr("\"'", *value) && value[length - 1] == *value) {
		flaw = "the quotes become part of the value";
		memmove(value, value + 1, length - 2);
		value[length - 2] = '\0';
	}
	return flaw;
}

static void take_line(struct environment *environment, const char *path, char *line)
{
	char *name = strstr(line, "NCCL_");
	char *sign = strchr(line, '=');

	if (!name || !sign || sign < name || memchr(line, '#', (size_t)(name - line)))
		return;

	char *end = name + strspn(name, NAME_CHARACTERS);
	const bool is_read = name == line && end == sign;
	const char *flaw =
		is_read ? clean_value(sign + 1)
			: "there is more than the name before the \"=\", so the line is ignored";

	*end = '\0';
	environment_add(environment, name, is_read ? sign + 1 : NULL, path, flaw);
}

static void take_file(struct environment *environment, const char *directory, const char *prefix,
		      const char *name)
{
	struct buffer text = { 0 };
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s%s%s", directory, prefix, name);
	if (environment_read_file(environment, path, &text))
		for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));)
			take_line(environment, path, line);
	buffer_free(&text);
}

void nccl_read_files(struct environment *environment, const struct job_start *start,
		     const char *name)
{
	const char *named = environment_text(environment, "NCCL_CONF_FILE");
	const char *home = environment_text(environment, "HOME");

	if (named)
		take_file(environment, "", "", named);
	else if (home && start->is_here)
		take_file(environment, home, "/.", name);
	if (start->is_here)
		take_file(environment, "/etc", "/", name);
}

const char *nccl_turned_off_by(const struct environment *environment, enum port_kind kind)
{
	const char *disable = environment_get(environment, "NCCL_IB_DISABLE");
	const char *net = environment_get(environment, "NCCL_NET");

	if (kind != PORT_EFA && disable && strtoll(disable, NULL, 0) != 0)
		return "NCCL_IB_DISABLE";
	if (net &&
	    (strcasecmp(net, "Socket") == 0 || (kind == PORT_EFA && strcasecmp(net, "IB") == 0)))
		return "NCCL_NET";
	return NULL;
}

/*
 * Returns the GID index that NCCL picks. NCCL starts with index 0, where an empty entry counts as
 * IPv6, and walks the table. It replaces an entry of the wrong family by any entry in range. It
 * replaces a link-local entry, or one of the wrong RoCE version, only by a good entry in range.
 */
static int32_t pick_in_range(const struct host_port *port, const struct range *range,
			     int32_t gid_type)
{
	const struct host_gid *held = entry_at(port, 0);

	ARRAY_FOR_EACH(entry, port->gids) {
		const int32_t family = held ? ip_from_gid(held->gid).family : AF_INET6;
		const bool is_good =
			held && !gid_is_link_local(held->gid) && held->type == gid_type;

		if (range_holds(range, entry) &&
		    (family != range->network.family ||
		     (!is_good && !gid_is_link_local(entry->gid) && entry->type == gid_type)))
			held = entry;
	}
	return held ? held->index : 0;
}

/* NCCL ignores a range that is malformed, or whose family is not that of NCCL_IB_ADDR_FAMILY. */
static struct range inherited_range(const struct job_client *client)
{
	const char *family = environment_text(&client->environment, client->names->family);
	const char *text = environment_text(&client->environment, client->names->range);
	const struct range all = { .network.family = family && strcmp(family, "AF_INET6") == 0
							     ? AF_INET6
							     : AF_INET };
	struct range given;

	return text && range_parse(&given, text) && given.network.family == all.network.family
		       ? given
		       : all;
}

int32_t nccl_pick_gid(const struct job_client *client, const struct host_port *port)
{
	const struct range range = inherited_range(client);
	const bool v1 = environment_number(&client->environment, client->names->version) == 1;

	return pick_in_range(port, &range, v1 ? RDMAMAP_GID_ROCE_V1 : RDMAMAP_GID_ROCE_V2);
}

/* On InfiniBand NCCL takes index 0, unless another entry holds a routable LID (an FLID). */
static int32_t pick_on_infiniband(const struct environment *environment,
				  const struct host_port *port)
{
	const int32_t given = environment_number(environment, "NCCL_IB_ROUTABLE_FLID_GID_INDEX");
	const struct host_gid *entry = entry_at(port, given < 0 ? 1 : given);

	return entry && (entry->gid[4] || entry->gid[5]) ? entry->index : 0;
}

/*
 * Returns the smallest range that holds the rails' subnets or, with @tight, just their addresses.
 */
static struct range cover(const struct job_plan *plan, bool tight)
{
	const struct ip_address base = ip_from_gid(plan->rails.chosen.items->answer->gid_bytes);
	int32_t length = 8 * (int32_t)ip_length(&base);

	ARRAY_FOR_EACH(rail, plan->rails.chosen) {
		const struct ip_address address = ip_from_gid(rail->answer->gid_bytes);

		if (!tight && rail->prefix_len >= 0 && rail->prefix_len < length)
			length = rail->prefix_len;
		while (length > 0 && !ip_in_subnet(&address, &base, length))
			length--;
	}
	return range_around(&base, length);
}

static bool selects_ours(const struct job_plan *plan, const struct range *range, int32_t gid_type)
{
	ARRAY_FOR_EACH(rail, plan->rails.chosen)
		if (pick_in_range(rail->port, range, gid_type) != rail->answer->gid_index)
			return false;
	return true;
}

/*
 * True if @range also holds an address that is not the job's. NCCL would pick that one as soon as a
 * link flap moves our entry behind it in the table.
 */
static bool holds_stranger(const struct job_plan *plan, const struct range *range, int32_t gid_type)
{
	ARRAY_FOR_EACH(rail, plan->rails.chosen)
		ARRAY_FOR_EACH(entry, rail->port->gids)
			if (entry->type == gid_type && range_holds(range, entry) &&
			    !plan_answer_at(plan, rail, entry->index))
				return true;
	return false;
}

/*
 * Selects the GIDs by an address range. Returns false if no range selects the right ones. The rails
 * are all RoCE, of one family and version, because NCCL cannot mix those.
 */
static bool set_range(struct job_plan *plan)
{
	const struct consumer_variables *names = plan->client->names;
	const int32_t type = plan->rails.chosen.items->answer->gid_type;
	struct range range = inherited_range(plan->client);

	if (!environment_text(plan->environment, names->range) ||
	    !selects_ours(plan, &range, type)) {
		range = cover(plan, false);
		if (holds_stranger(plan, &range, type) || !selects_ours(plan, &range, type))
			range = cover(plan, true);
	}
	if (!selects_ours(plan, &range, type))
		return false;
	plan_set(plan, names->index, "-1");
	plan_set(plan, names->family, range.network.family == AF_INET ? "AF_INET" : "AF_INET6");
	plan_set(plan, names->range, "%s/%d", IP_TEXT(&range.network), range.prefix_len);
	plan_set(plan, names->version, "%d", type == RDMAMAP_GID_ROCE_V1 ? 1 : 2);
	return true;
}

void nccl_set_gid(struct job_plan *plan, uint32_t kinds)
{
	const bool is_roce = plan_has(plan, PORT_ROCE);

	if (is_roce && plan->gid_by != GID_BY_INDEX && !plan_keeps_pin(plan, kinds) &&
	    set_range(plan))
		return;
	if (is_roce && plan->gid_by == GID_BY_RANGE)
		plan_refuse(plan, REASON_OTHER_GID,
			    "No address range makes %s pick the right GID on every port. Run "
			    "without --gid-by range.",
			    plan->title);
	plan_set(plan, plan->client->names->index, "%d",
		 plan_pin(plan, kinds, MAX_GID_INDEX,
			  plan->gid_by == GID_BY_INDEX ? "Run without --gid-by index."
						       : "No address range selects those GIDs "
							 "either. Choose fewer ports."));
}

static void check_infiniband(struct job_plan *plan)
{
	ARRAY_FOR_EACH(rail, plan->rails.chosen) {
		const int32_t index = pick_on_infiniband(plan->environment, rail->port);

		if (index == rail->answer->gid_index)
			continue;
		if (rail->answer->gid_index > 0)
			plan_refuse(plan, REASON_OTHER_GID,
				    "On %s, %s always uses GID index %d, but you asked for another "
				    "GID. Give the port itself as the target.",
				    rail->name, plan->title, index);
		else if (index)
			plan_note(plan,
				  "%s 2.22 and later will use GID index %d, because that entry has "
				  "a routable FLID.",
				  plan->title, index);
	}
	/* Releases before 2.22 apply the GID index to InfiniBand too. */
	if (environment_get(plan->environment, nccl_variables.index))
		plan_set(plan, nccl_variables.index, "%d",
			 plan->rails.chosen.items->answer->gid_index);
}

static bool has_two_on_one_card(const port_list *rails)
{
	ARRAY_FOR_EACH(rail, *rails)
		for (const struct rail_port *other = rails->items; other < rail; other++)
			if (host_same_card(rail->device->pci, other->device->pci))
				return true;
	return false;
}

/*
 * A host cannot see its cabling. But in a ring, the two ports of one card lead to two neighbours.
 */
static void note_ring(struct job_plan *plan)
{
	if (rails_are_unjoined(&plan->rails) && !environment_get(plan->environment, SUBNET_AWARE) &&
	    has_two_on_one_card(&plan->rails.chosen))
		plan_note(plan,
			  "The rails are on separate subnets with no gateway. If they are cabled "
			  "straight to different hosts, as in a ring, set " SUBNET_AWARE
			  "=1, which needs NCCL 2.30.7 or later.");
}

static void note_prefixes(struct job_plan *plan)
{
	const struct device_list list = client_list_of(plan->client);

	ARRAY_FOR_EACH(port, plan->rails.ports)
		if (list.negated && port->cause == OUT_INHERITED && list_excludes(list, port) &&
		    !device_list_names(&list, port->device->name, port->port->number))
			plan_note(plan,
				  "%s excludes more ports than it names, because its names are "
				  "prefixes. To match whole names, begin it with \"^=\".",
				  list.variable);
}

/*
 * True if NCCL finds a netdev for its bootstrap over TCP. It uses getifaddrs(), which names an IPv4
 * address by its label.
 */
static bool can_start(const struct environment *environment, const struct host *host)
{
	const struct device_list list = device_list_read(environment, SOCKET_IFNAME, LIST_PREFIXES);
	const char *value = environment_text(environment, SOCKET_IFNAME);
	const char *family = environment_text(environment, SOCKET_FAMILY);

	/* NCCL ignores a value of one character. */
	if (!value || !value[1])
		return true;
	ARRAY_FOR_EACH(address, host->addresses) {
		const struct host_link *link = host_find_link(host, address->ifindex);
		const bool is_ipv4 = address->address.family == AF_INET;

		if (link && link->up && link->carrier &&
		    (!family || strcmp(family, is_ipv4 ? "AF_INET6" : "AF_INET") != 0) &&
		    (is_ipv4 || !ip_is_loopback(&address->address)) &&
		    device_list_selects(&list, address->label[0] ? address->label : link->name, -1))
			return true;
	}
	return false;
}

/*
 * A variable overrides a line in a file, so we can set the value that a misread line was meant to
 * have.
 */
static void pass_on_misread_lines(struct job_plan *plan)
{
	ARRAY_FOR_EACH(variable, plan->environment->others) {
		const bool counts =
			environment_other(plan->environment, variable->name) == variable;

		if (!variable->flaw || (variable->value && !counts))
			continue;
		plan_note(plan, "%s misreads the line for %s in %s: %s.%s", plan->title,
			  variable->name, variable->file, variable->flaw,
			  counts ? " The job gets the corrected value." : "");
		if (counts)
			plan_set(plan, variable->name, "%s", variable->value);
	}
}

/*
 * Counts the links over which a rail can spread its queue pairs. A link that is down counts too,
 * because both ends of a connection must have the same number of queue pairs.
 */
static int32_t count_links(const struct host *host, const struct rail_port *rail)
{
	const struct host_link *bond = rail->own ? rail->own->link : NULL;
	int32_t count = 0;

	if (rail->kind != PORT_ROCE || !bond || !host_link_is(bond, "bond") ||
	    bond->bond_mode == BOND_MODE_ACTIVEBACKUP)
		return 1;
	ARRAY_FOR_EACH(member, host->links)
		count += member->master == bond->ifindex;
	return count;
}

/*
 * A queue pair uses one link of a bond. NCCL sends its messages over a connection's queue pairs in
 * turn, so it needs no other setting to use them all.
 */
static void set_queue_pairs(struct job_plan *plan)
{
	const char *name = nccl_variables.queue_pairs;
	const int32_t inherited = environment_number(plan->environment, name);
	int32_t links = 1;

	ARRAY_FOR_EACH(rail, plan->rails.chosen)
		links = MAX(links, count_links(plan->survey->host, rail));
	plan_set_default(plan, name, links > 1 ? MIN(links, MAX_QUEUE_PAIRS) : -1);
	if (environment_is_users(plan->environment, name) && inherited > 0 && inherited < links)
		plan_note(plan,
			  "%s=%d in %s is kept, so a connection cannot use all %d links of a bond.",
			  name, inherited, environment_origin(plan->environment, name), links);
}

static void set_verbs(struct job_plan *plan)
{
	plan_limit_ports(plan, MAX_PORTS);

	struct buffer *list = plan_add(plan, nccl_variables.list);

	/* Without the "=", mlx5_1 would match mlx5_10 too. */
	buffer_add_text(list, "=");
	plan_list_ports(plan, list);
	if (plan_has(plan, PORT_ROCE))
		nccl_set_gid(plan, PORT_ROCE);
	else
		check_infiniband(plan);
	plan_set_pkey_index(plan);
	plan_limit_mtu(plan, NULL);
	traffic_set_class(plan);
	set_queue_pairs(plan);
	note_prefixes(plan);
	note_ring(plan);
}

void nccl_plan(struct job_plan *plan)
{
	if (!can_start(plan->environment, plan->survey->host))
		plan_refuse_inherited(
			plan, SOCKET_IFNAME,
			"find no netdev that is up and has an address, and could not start");
	pass_on_misread_lines(plan);
	if (!plan_has(plan, PORT_EFA)) {
		set_verbs(plan);
		return;
	}
	plan_note(plan,
		  "%s reaches EFA only through libfabric, so no NCCL_IB variable is set. It needs "
		  "the plug-in aws-ofi-nccl, and falls back to TCP without it.",
		  plan->title);
	libfabric_set_efa(plan);
}

void nccl_review_gids(struct review *review, uint32_t kinds)
{
	const struct consumer_variables *names = review->client->names;
	const int32_t index = environment_number(review->environment, names->index);
	const char *text = environment_text(review->environment, names->range);
	const char *blamed = environment_text(review->environment, names->family) ? names->family
										  : names->version;
	struct range given;

	if (index >= 0) {
		review_pin(review, index, kinds);
		review_report_error(review, "env-gid-index", names->index);
		return;
	}
	if (text)
		blamed = names->range;
	if (!environment_text(review->environment, blamed))
		return;
	if (text && !range_parse(&given, text))
		review_fault(review, "That is not one subnet, so the setting is ignored.");
	else if (text && given.prefix_len &&
		 given.network.family != inherited_range(review->client).network.family)
		review_fault(review, "It is ignored unless %s is %s.", names->family,
			     given.network.family == AF_INET ? "AF_INET" : "AF_INET6");
	else
		review_picked_gids(review);
	review_report_error(review, "env-address-range", blamed);
}

static void review_socket_interface(struct review *review)
{
	if (can_start(review->environment, review->survey->host))
		return;
	review_fault(review,
		     "That selects no netdev that is up and has an address%s, so %s cannot start.",
		     environment_text(review->environment, SOCKET_FAMILY) ? " of " SOCKET_FAMILY
									  : "",
		     review->client->consumer->title);

	struct finding *finding =
		review_report(review, "env-socket-ifname", SEVERITY_ERROR, SOCKET_IFNAME);

	buffer_add_text(&finding->fix, "Name a netdev (not an RDMA device) through which the nodes "
				       "reach each other, or unset the variable.");
	review_unset(review, finding, SOCKET_IFNAME);
}

static void review_queue_pairs(struct review *review)
{
	const char *name = nccl_variables.queue_pairs;
	const struct rail_port *widest = NULL;
	int32_t links = MAX(environment_number(review->environment, name), 1);

	if (!client_is_set_up(review->client) || links >= MAX_QUEUE_PAIRS)
		return;
	ARRAY_FOR_EACH(port, *review->ports) {
		const int32_t count = count_links(review->survey->host, port);

		if (count > links && review_sends_on(review, port)) {
			widest = port;
			links = count;
		}
	}
	if (!widest)
		return;
	review_fault(review,
		     "%s is a bond of %d links, and a queue pair uses only one. With fewer queue "
		     "pairs than links, a connection cannot use them all.",
		     widest->name, links);

	struct finding *finding =
		review_report(review, "env-bond-queue-pairs", SEVERITY_NOTE, name);

	buffer_add_text(&finding->fix, "Give each connection a queue pair for each link, with the "
				       "same value on all nodes of the job.");
	buffer_printf(&finding->commands, "export %s=%d\n", name, MIN(links, MAX_QUEUE_PAIRS));
}

static void review_files(struct review *review)
{
	ARRAY_FOR_EACH(variable, review->environment->others) {
		if (!variable->flaw)
			continue;

		struct finding *finding = finding_add(review->findings, "env-file-syntax",
						      SEVERITY_WARNING, "%s", variable->name);

		buffer_printf(&finding->evidence,
			      "NCCL misreads the line for this variable in %s: %s.", variable->file,
			      variable->flaw);
		buffer_add_text(&finding->fix,
				"Write NAME=value and nothing else on the line, and save the file "
				"with Unix line ends and no byte order mark.");
	}
}

void nccl_review(struct review *review)
{
	review_files(review);
	review_switch(review);
	review_list(review, client_list_of(review->client));
	review_report_error(review, "env-device", nccl_variables.list);
	review_fabrics(review);
	nccl_review_gids(review, PORT_ROCE);
	review_partition(review);
	traffic_review_class(review);
	review_queue_pairs(review);
	review_socket_interface(review);
}

static void read_files(struct environment *environment, const struct job_start *start)
{
	nccl_read_files(environment, start, "nccl.conf");
}

/*
 * NCCL merges the topologies of a node's ranks, and numbers the cards by their position in each
 * rank's list. That is why all ranks must share one list.
 */
const struct consumer consumer_nccl = {
	.name = "nccl",
	.title = "NCCL",
	.variables = &nccl_variables,
	.uses = IB_AND_ROCE | PORT_EFA,
	.shares_list = true,
	.read = read_files,
	.turned_off_by = nccl_turned_off_by,
	.excluded_by = libfabric_excluded_on_efa,
	.pick_gid = nccl_pick_gid,
	.plan = nccl_plan,
	.review = nccl_review,
};
