/* SPDX-License-Identifier: BSD-2-Clause */
/* Turns the faults behind failed paths into findings, with their evidence and fixes. */
#include "cluster/analysis.h"
#include "util/text.h"

/* More culprits than this, of one kind on one rail, likely share a cause and get one finding. */
#define MAX_CULPRITS_APART 8
/* Replaces the identity of a fault once such a finding has reported it. */
#define REPORTED (MESH_NONE - 1)
#define MAX_CAUSES_SHOWN 4

/* The causes that a host shows if the switch in front of it is broken. */
#define CAUSES_OF_A_SWITCH \
	"no-neighbour,unreachable,peer-silent,rdma-blocked,mtu-black-hole,data-lost"

#define CHECK_SPLIT "Check the links, routes, VLANs and partitions between the groups' switches."
#define NO_RAIL_TO_PEERS "These hosts have no active rail that reaches these peers."

struct fault_wording {
	enum cluster_id id;
	enum severity severity;
	const char *evidence;
	const char *fix;
	const char *of_many; /* the evidence for many culprits; NULL if they are never merged */
};

static const struct fault_wording fault_wordings[] = {
	[FAULT_ALL_FAIL] = { ID_ALL_PATHS_FAIL, SEVERITY_ERROR,
			     "No path works, so the results cannot single out a culprit.",
			     .fix = "Check what the hosts share: the switches, a firewall, and the "
				    "addresses that ping was given." },
	[FAULT_HOSTS_SPLIT] = { ID_FABRIC_SPLIT, SEVERITY_ERROR,
				"Paths work within each of these groups of hosts, but not between "
				"the groups.",
				.fix = CHECK_SPLIT },
	[FAULT_RAIL_DOWN] = { ID_RAIL_FAILS, SEVERITY_ERROR,
			      "This rail is down on every host that wrote a result.",
			      .fix = "Check the rail's switches, and run rdma-mapctl doctor on one "
				     "of the hosts." },
	[FAULT_RAIL_FAILS] = { ID_RAIL_FAILS, SEVERITY_ERROR,
			       "No path on this rail works, although other rails work.",
			       .fix = "Check the VLANs, routes, MTU and access lists on the rail's "
				      "switches." },
	[FAULT_RAIL_NO_ROUTE] = { ID_NO_ROUTE, SEVERITY_ERROR,
				  "These hosts have no active port that reaches their peers on "
				  "this rail.",
				  .fix = "A card, an address or a route may be missing. Run "
					 "rdma-mapctl route PEER and rdma-mapctl doctor on one of "
					 "these hosts." },
	[FAULT_RAIL_SPLIT] = { ID_FABRIC_SPLIT, SEVERITY_ERROR,
			       "On this rail, paths work within each of these groups of hosts, but "
			       "not between the groups.",
			       .fix = CHECK_SPLIT },
	[FAULT_NO_ADDRESS] = { ID_NO_ADDRESS, SEVERITY_ERROR,
			       "The recording of this host has no address on an RDMA port, so no "
			       "path to it was probed.",
			       "Add addresses to the RDMA netdevs, and record the host again. On "
			       "InfiniBand without IPoIB, test with ibping instead.",
			       "The recordings of these hosts have no address on an RDMA port, so "
			       "no path to them was probed." },
	[FAULT_NO_SERVER] = { ID_NO_SERVER, SEVERITY_WARNING,
			      "This host answers probes, but no server there ran the data test.",
			      "Start rdma-mapctl ping --serve on each peer before you run ping "
			      "--data.",
			      "These hosts answer probes, but no server there ran the data test." },
	[FAULT_SERVER_FAILED] = { ID_SERVER_FAILED, SEVERITY_ERROR,
				  "This host answers over RDMA, but its ping --serve could not set "
				  "up the data test.",
				  "Check the server's limit on locked memory, and its access to "
				  "the device.",
				  "These hosts answer over RDMA, but their ping --serve could not "
				  "set up the data test." },
	[FAULT_HOST_NO_ROUTE] = { ID_NO_ROUTE, SEVERITY_ERROR,
				  "This host has no active rail that reaches these peers.",
				  "A card, an address or a route may be missing. Run rdma-mapctl "
				  "route PEER and rdma-mapctl doctor on the host.",
				  NO_RAIL_TO_PEERS },
	[FAULT_HOST_DOWN] = { ID_HOST_UNREACHABLE, SEVERITY_ERROR,
			      "This host reports that all its ports are down or unusable.",
			      "Run rdma-mapctl doctor on the host.",
			      "These hosts report that all their ports are down or unusable." },
	[FAULT_HOST_UNREACHABLE] = { ID_HOST_UNREACHABLE, SEVERITY_ERROR,
				     "No path to this host works.",
				     "Check that the host is up, check its firewall, and run "
				     "rdma-mapctl doctor on it.",
				     "No path to these hosts works." },
	[FAULT_HOST_REACHES_NONE] = { ID_HOST_REACHES_NONE, SEVERITY_ERROR,
				      "No path from this host works.",
				      "Check the host's routes and firewall, and run rdma-mapctl "
				      "doctor on it.",
				      "No path from these hosts works." },
	[FAULT_PORT_DOWN] = { ID_PORT_DOWN, SEVERITY_ERROR,
			      "The host reports that this port is down or unusable.",
			      "Run rdma-mapctl doctor on the host, and check the cable and the "
			      "switch port.",
			      "The hosts report that these ports are down or unusable." },
	[FAULT_WRONG_PORT] = { ID_WRONG_PORT, SEVERITY_ERROR,
			       "Another port answers for this port's address, so this port was not "
			       "reached.",
			       "Set arp_ignore to 1 on the host, as rdma-mapctl doctor advises, "
			       "and check that no "
			       "other host has the address. Then test again.",
			       "Other ports answer for the addresses of these ports, so they were "
			       "not reached." },
	[FAULT_PORT_UNREACHABLE] = { ID_PORT_UNREACHABLE, SEVERITY_ERROR,
				     "No path to this port works.",
				     "Check the cable, the host's firewall, and the state, VLAN "
				     "and MTU of the switch port. Run rdma-mapctl doctor on the "
				     "host.",
				     "No path to these ports works." },
	[FAULT_PORT_REACHES_NONE] = { ID_PORT_REACHES_NONE, SEVERITY_ERROR,
				      "No path from this port works.",
				      "Check the port's routes, its MTU and the switch port. Run "
				      "rdma-mapctl doctor on the host.",
				      "No path from these ports works." },
	[FAULT_PORT_UNRELIABLE] = { ID_PORT_UNRELIABLE, SEVERITY_ERROR,
				    "Many paths of this port fail, although the peers work with "
				    "other ports.",
				    "Check the cable, the port's routes, and the error counters of "
				    "the port and the switch port.",
				    "Many paths of these ports fail, although the peers work with "
				    "other ports." },
	[FAULT_NO_ROUTE] = { ID_NO_ROUTE, SEVERITY_ERROR, NO_RAIL_TO_PEERS,
			     .fix = "Run rdma-mapctl route PEER on one of these hosts, and check "
				    "that each peer is the address of an RDMA port." },
	[FAULT_PAIR] = { ID_PAIR_FAILS, SEVERITY_ERROR, "Paths between these two hosts fail.",
			 .fix = "Check both hosts, and the switches and links between them." },
	[FAULT_REST] = { ID_PATHS_FAIL, SEVERITY_ERROR,
			 "No single port, host or rail explains these failures.",
			 .fix = "Run ping again with more peers. If different paths fail then, "
				"look for packet loss: check flow control, and the error counters "
				"of the links between switches." },
	[FAULT_CROSS_RAIL] = { ID_CROSS_RAIL_FAILS, SEVERITY_WARNING,
			       "No path from one of these rails to the other works. That is normal "
			       "if the fabric does not join its rails.",
			       .fix = "If the rails are meant to be separate, keep each job's "
				      "traffic on its rail, for example with NCCL_CROSS_NIC=0, and "
				      "run ping without --all. Otherwise check the routes between "
				      "the rails." },
};

/* What ping itself said about the failed paths of a finding. */

struct mesh_cause {
	const char *name;
	const struct mesh_path *path;
	bool leads_to_host; /* a path to the culprit is a better example than a path from it */
	size_t count;
};

typedef ARRAY(struct mesh_cause) mesh_causes;

static int compare_cause_names(const void *left, const void *right)
{
	return strcmp(((const struct mesh_cause *)left)->name,
		      ((const struct mesh_cause *)right)->name);
}

static int compare_causes(const void *left, const void *right)
{
	const struct mesh_cause *a = left;
	const struct mesh_cause *b = right;
	const int order =
		a->count != b->count ? COMPARE(b->count, a->count) : compare_cause_names(a, b);

	if (order)
		return order;
	if (a->leads_to_host != b->leads_to_host)
		return COMPARE(b->leads_to_host, a->leads_to_host);
	return COMPARE(a->path, b->path);
}

/* Keeps one example of each cause, with its count. The most common cause comes first. */
static void count_causes(mesh_causes *causes)
{
	size_t kept = 0;

	SORT(*causes, compare_causes);
	for (size_t start = 0, end; start < causes->count; start = end) {
		end = RUN_END(*causes, start, compare_cause_names);
		causes->items[kept] = causes->items[start];
		causes->items[kept++].count = end - start;
	}
	causes->count = kept;
	SORT(*causes, compare_causes);
}

static void add_sentence(struct buffer *out, const char *text)
{
	buffer_printf(out, "%s%s", text, text[strlen(text) - 1] == '.' ? "" : ".");
}

/* Quotes ping's message, and what it says to check: only on @host, unless that is MESH_NONE. */
static void add_example(struct finding *finding, const struct mesh *mesh,
			const struct mesh_path *path, size_t host)
{
	if (path->message) {
		buffer_add_text(&finding->evidence, " For example: ");
		add_sentence(&finding->evidence, mesh_text(mesh, path->message));
	}
	for (enum mesh_side side = MESH_FROM; side <= MESH_TO; side++) {
		if (!path->checks[side] ||
		    (host != MESH_NONE && mesh_end_of(mesh, path, side)->host != host))
			continue;
		buffer_printf(&finding->fix,
			      " Check on %s: ", mesh_host_of(mesh, path, side)->name);
		add_sentence(&finding->fix, mesh_text(mesh, path->checks[side]));
	}
}

static size_t host_of(const struct mesh *mesh, const struct blame_fault *fault)
{
	if (fault_is_of_end(fault->kind))
		return mesh->ends.items[fault->culprit].host;
	return fault_is_of_host(fault->kind) ? fault->culprit : MESH_NONE;
}

static void add_class(struct finding *finding, const struct mesh_path *path)
{
	if (path->symptom == MESH_CLASS_BLOCKED && path->traffic_class > 0)
		buffer_printf(&finding->evidence,
			      " Traffic class %d (DSCP %d) is blocked, and class 0 works.",
			      path->traffic_class, path->traffic_class >> ECN_BITS);
	else if (path->symptom == MESH_FLOWS_LOST && path->traffic_class >= 0)
		buffer_printf(&finding->evidence, " The flows were in traffic class %d.",
			      path->traffic_class);
}

/* Counts the causes of the paths of the faults @all, and may give an example of the most common. */
static void add_causes(struct finding *finding, struct mesh *mesh, const struct blame_fault *all,
		       size_t count, bool with_example)
{
	const size_t host = host_of(mesh, all);
	mesh_causes causes = { 0 };

	for (size_t i = 0; i < count; i++)
		ARRAY_FOR_EACH(path, all[i].paths) {
			const struct mesh_cause cause = {
				.name = mesh_text(mesh, (*path)->cause),
				.path = *path,
				.leads_to_host = mesh_end_of(mesh, *path, MESH_TO)->host == host,
			};

			mesh->failed |= ARRAY_APPEND(causes, cause) != 0;
		}
	count_causes(&causes);
	for (size_t i = 0; i < causes.count && i < MAX_CAUSES_SHOWN; i++)
		buffer_printf(&finding->evidence, "%s%s (%zu)",
			      i ? ", " : " Failed paths: ", causes.items[i].name,
			      causes.items[i].count);
	if (causes.count) {
		buffer_add_text(&finding->evidence,
				causes.count > MAX_CAUSES_SHOWN ? " and others." : ".");
		ARRAY_FOR_EACH(cause, causes)
			add_class(finding, cause->path);
		if (with_example)
			add_example(finding, mesh, causes.items->path, host);
	}
	free(causes.items);
}

void report_causes(struct finding *finding, struct mesh *mesh, const mesh_path_list *paths)
{
	add_causes(finding, mesh, &(struct blame_fault){ FAULT_REST, .paths = *paths }, 1, false);
}

/* The subject of a finding, and the evidence that depends on the case. */

static void write_pair(struct buffer *out, const char *one, const char *other)
{
	const bool swap = strverscmp(one, other) > 0;

	buffer_printf(out, "%s and %s", swap ? other : one, swap ? one : other);
}

static void write_subject(struct buffer *out, const struct mesh *mesh,
			  const struct blame_fault *fault)
{
	const size_t hosts = mesh->hosts.count;

	if (fault_is_of_rail(fault->kind))
		buffer_add_text(out, mesh->rails.items[fault->culprit].name);
	else if (fault_is_of_host(fault->kind))
		buffer_add_text(out, mesh->hosts.items[fault->culprit].name);
	else if (fault_is_of_end(fault->kind))
		mesh_write_end(out, mesh, &mesh->ends.items[fault->culprit]);
	else if (fault->kind == FAULT_PAIR)
		write_pair(out, mesh->hosts.items[fault->culprit / hosts].name,
			   mesh->hosts.items[fault->culprit % hosts].name);
	else
		buffer_add_text(out, "all rails");
}

/* Says how the culprit does in the direction that the fault is not about. */
static void add_other_way(struct buffer *evidence, const struct mesh_counts *counts,
			  enum fault_kind kind)
{
	const bool unreachable = kind == FAULT_HOST_UNREACHABLE || kind == FAULT_PORT_UNREACHABLE;
	const enum mesh_side side = unreachable ? MESH_FROM : MESH_TO;
	const char *way = unreachable ? "from" : "to";

	if (kind == FAULT_PORT_UNRELIABLE)
		buffer_printf(evidence, " Of its %zu paths, %zu work.",
			      mesh_tried_either_way(counts), mesh_working(counts));
	else if (counts->working[side])
		buffer_printf(evidence, " Paths %s it do work.", way);
	else if (counts->failing[side])
		buffer_printf(evidence, " Nor does any path %s it.", way);
}

static void add_peer_state(struct buffer *evidence, const struct blame_fault *fault)
{
	if (fault->is_only_partner)
		buffer_add_text(evidence, " Its peers were not tested against anything else, so "
					  "the switches may be at fault instead.");
	else if (fault->kind != FAULT_PORT_UNRELIABLE)
		buffer_add_text(evidence, " Its peers work with others.");
}

static void add_address(struct buffer *evidence, const struct mesh *mesh,
			const struct mesh_end *end)
{
	if (!end->device[0] || !end->address.family || mesh->hosts.items[end->host].is_nameless)
		return;
	buffer_printf(evidence, " The address is %s%s%s.", IP_TEXT(&end->address),
		      end->netdev[0] ? ", on " : "", end->netdev);
}

/* Says which host of a pair is suspect: the one with an end that works with no other partner. */
static void add_likely_end(struct finding *finding, const struct mesh *mesh,
			   const struct blame_fault *fault)
{
	size_t untested = MESH_NONE;
	bool both = false;

	ARRAY_FOR_EACH(path, fault->paths)
		for (enum mesh_side side = MESH_FROM; side <= MESH_TO; side++) {
			const struct mesh_end *end = mesh_end_of(mesh, *path, side);

			if (end->counts.working[side])
				continue;
			both |= untested != MESH_NONE && untested != end->host;
			untested = end->host;
		}
	if (untested == MESH_NONE) {
		buffer_add_text(
			&finding->evidence,
			" Both ends work with others, so the fault is likely between them.");
		return;
	}
	if (both)
		buffer_add_text(&finding->evidence,
				" These results cannot tell which of the two is at fault.");
	else
		buffer_printf(&finding->evidence,
			      " %s is the likelier culprit, but a third host is needed to be sure.",
			      mesh->hosts.items[untested].name);
	buffer_add_text(&finding->fix, " Run ping between each of them and a third host.");
}

static void add_missing_result(struct buffer *evidence, const struct mesh_host *peer)
{
	if (!peer->has_result && !mesh_working(&peer->counts))
		buffer_printf(evidence, " %s wrote no result, so it may be down.", peer->name);
}

void report_common(struct buffer *out, const struct mesh *mesh, const struct spread *spread)
{
	if (spread->common_end != MESH_NONE)
		mesh_write_end(out, mesh, &mesh->ends.items[spread->common_end]);
	else
		buffer_add_text(out, mesh->hosts.items[spread->common_host].name);
}

/* Says how widely the failed paths are spread, and what they have in common. */
static void add_spread(struct buffer *evidence, struct mesh *mesh, const struct blame_fault *fault)
{
	const struct spread spread = paths_spread(mesh, &fault->paths);

	buffer_printf(evidence, " This concerns %zu of %zu paths, among %zu hosts.",
		      fault->paths.count, mesh->paths.count, spread.hosts);
	if (spread.common_host == MESH_NONE)
		return;
	buffer_add_text(evidence, " Each of them starts or ends at ");
	report_common(evidence, mesh, &spread);
	buffer_add_text(evidence, ", which may be the culprit.");
}

/* The other faults of a host are stated in a result, so they need no further evidence. */
static bool is_inferred_of_host(enum fault_kind kind)
{
	return kind == FAULT_HOST_UNREACHABLE || kind == FAULT_HOST_REACHES_NONE;
}

/* The faults @all have one culprit. There are several only if a port has several addresses. */
static void add_details(struct finding *finding, struct mesh *mesh, const struct blame_fault *all,
			size_t count)
{
	if (is_inferred_of_host(all->kind)) {
		add_other_way(&finding->evidence, &mesh->hosts.items[all->culprit].counts,
			      all->kind);
		add_peer_state(&finding->evidence, all);
	} else if (fault_is_of_end(all->kind)) {
		if (all->kind != FAULT_PORT_DOWN && all->kind != FAULT_WRONG_PORT) {
			add_other_way(&finding->evidence, &mesh->ends.items[all->culprit].counts,
				      all->kind);
			add_peer_state(&finding->evidence, all);
		}
		for (size_t i = 0; i < count; i++)
			add_address(&finding->evidence, mesh, &mesh->ends.items[all[i].culprit]);
	} else if (all->kind == FAULT_RAIL_FAILS && paths_spread(mesh, &all->paths).hosts == 3) {
		buffer_add_text(&finding->evidence,
				" With only three hosts, two bad ports would look the same.");
	} else if (all->kind == FAULT_PAIR) {
		add_likely_end(finding, mesh, all);
		add_missing_result(&finding->evidence,
				   mesh_host_of(mesh, all->paths.items[0], MESH_TO));
	} else if (all->kind == FAULT_REST || all->kind == FAULT_ALL_FAIL) {
		add_spread(&finding->evidence, mesh, all);
	}
}

/*
 * rdma_cm sends all its messages in one flow, so a broken spine silences some paths between ends
 * that work. If that may be what @fault is, this says so and returns true.
 */
static bool add_unseen_spine(struct finding *finding, const struct mesh *mesh,
			     const struct blame_fault *fault)
{
	size_t paths = 0;

	ARRAY_FOR_EACH(path, fault->paths)
		paths += (*path)->may_be_one_flow &&
			 mesh_end_of(mesh, *path, MESH_FROM)->counts.working[MESH_FROM] &&
			 mesh_end_of(mesh, *path, MESH_TO)->counts.working[MESH_TO];
	if (2 * paths <= fault->paths.count)
		return false;
	buffer_printf(&finding->evidence,
		      " On %zu path%s, RDMA got no answer and nothing showed whether other flows "
		      "arrive, so a broken spine would look the same.",
		      paths, plural(paths));
	buffer_clear(&finding->fix);
	buffer_add_text(
		&finding->fix,
		"Test every flow before you change a host: run rdma-mapctl check on the hosts, "
		"or start rdma-mapctl ping --serve on the peers and run ping again. If that "
		"finds no router, check that the switches and firewalls pass UDP port 4791.");
	return true;
}

static void report_one(struct findings *findings, struct mesh *mesh, const struct blame_fault *all,
		       size_t count)
{
	const struct fault_wording *wording = &fault_wordings[all->kind];
	struct grouping grouping = { 0 };
	struct buffer subject = { 0 };

	write_subject(&subject, mesh, all);

	const struct finding_words words = { wording->id, wording->severity, buffer_text(&subject),
					     wording->evidence, wording->fix };
	struct finding *finding = finding_from_words(findings, words);

	add_details(finding, mesh, all, count);
	if (all->twin)
		buffer_printf(
			&finding->evidence,
			" %s%s fails in the same way, so find out whether the two share a switch.",
			fault_is_of_end(all->kind) ? "A port of " : "", all->twin);

	const bool may_be_spine = add_unseen_spine(finding, mesh, all);

	add_causes(finding, mesh, all, count, !may_be_spine);
	members_add(&grouping, mesh, all);
	grouping_finish(&grouping, findings, finding);
	findings->failed |= subject.failed;
	buffer_free(&subject);
}

/* These faults are in how a peer is set up, so no switch can cause them. */
static bool is_of_setup(enum fault_kind kind)
{
	return kind == FAULT_NO_ADDRESS || kind == FAULT_NO_SERVER || kind == FAULT_SERVER_FAILED ||
	       kind == FAULT_WRONG_PORT;
}

/* With @alike, the faults have the same member cut_off_by. */
static void report_many(struct findings *findings, struct mesh *mesh, struct blame_fault *all,
			size_t count, bool alike)
{
	const struct fault_wording *wording = &fault_wordings[all->kind];
	const char *rail = all->rail == MESH_NONE ? "all rails" : mesh->rails.items[all->rail].name;
	const struct finding_words words = { wording->id, wording->severity, rail, wording->of_many,
					     "" };
	struct finding *finding = finding_from_words(findings, words);
	struct grouping grouping = { 0 };

	if (alike) {
		buffer_add_text(&finding->evidence,
				" The hosts are running and fail in the same way, so a switch that "
				"they share may be the cause. A shared setting or separate faults "
				"would look the same.");
		buffer_add_text(&finding->fix, "If they share a switch, check it first. Otherwise "
					       "check each one as follows. ");
	} else {
		buffer_printf(&finding->evidence,
			      " There are %zu of them, so a shared %s may be the cause.", count,
			      is_of_setup(all->kind) ? "setting" : "switch or setting");
	}
	buffer_add_text(&finding->fix, wording->fix);
	add_causes(finding, mesh, all, count, true);
	for (size_t i = 0; i < count; i++) {
		members_add(&grouping, mesh, &all[i]);
		all[i].identity = REPORTED;
	}
	grouping_finish(&grouping, findings, finding);
}

static int compare_kinds(const void *left, const void *right)
{
	const struct blame_fault *a = left;
	const struct blame_fault *b = right;

	return a->kind != b->kind ? COMPARE(a->kind, b->kind) : COMPARE(a->rail, b->rail);
}

static int compare_ports(const void *left, const void *right)
{
	const struct blame_fault *a = left;
	const struct blame_fault *b = right;

	return a->kind != b->kind ? COMPARE(a->kind, b->kind) : COMPARE(a->identity, b->identity);
}

static int compare_ways(const void *left, const void *right)
{
	const struct blame_fault *a = left;
	const struct blame_fault *b = right;
	const int order = compare_kinds(a, b);

	return order ? order : strcmp(a->cut_off_by, b->cut_off_by);
}

static int compare_by_rail(const void *left, const void *right)
{
	const int order = compare_ways(left, right);

	return order ? order : compare_ports(left, right);
}

static int compare_by_port(const void *left, const void *right)
{
	const int order = compare_ports(left, right);

	return order ? order : compare_kinds(left, right);
}

/*
 * A culprit is cut off if its host ran ping, and yet no path from it or to it works. Returns the
 * cause that a working peer saw, if a switch could be behind it. Otherwise returns "".
 */
static const char *find_cut_off_cause(const struct mesh *mesh, const struct blame_fault *fault)
{
	const bool hosts = fault->kind == FAULT_HOST_UNREACHABLE;

	if (!hosts && fault->kind != FAULT_PORT_UNREACHABLE)
		return "";

	const struct mesh_counts *counts = hosts ? &mesh->hosts.items[fault->culprit].counts
						 : &mesh->ends.items[fault->culprit].counts;

	if (mesh_working(counts) || !counts->failing[MESH_FROM])
		return "";
	ARRAY_FOR_EACH(path, fault->paths) {
		const char *cause = mesh_text(mesh, (*path)->cause);

		if (mesh_working(&mesh_end_of(mesh, *path, MESH_FROM)->counts))
			return text_list_has(CAUSES_OF_A_SWITCH, cause) ? cause : "";
	}
	return "";
}

/* The faults @all are cut off in the same way. Two may well be chance, so they stay apart. */
static void report_alike(struct findings *findings, struct mesh *mesh, struct blame_fault *all,
			 size_t count)
{
	const size_t first = host_of(mesh, all);
	const size_t last = host_of(mesh, &all[count - 1]);

	if (run_count(all, count, sizeof(*all), compare_ports) >= SHARED_FAULT)
		report_many(findings, mesh, all, count, true);
	else if (first != last)
		for (size_t i = 0; i < count; i++)
			all[i].twin =
				mesh->hosts.items[host_of(mesh, &all[i]) == first ? last : first]
					.name;
}

void analysis_report(struct analysis *analysis, struct findings *findings)
{
	struct blame_fault *all = analysis->faults.items;

	ARRAY_FOR_EACH(fault, analysis->faults)
		fault->cut_off_by = find_cut_off_cause(analysis->mesh, fault);
	SORT(analysis->faults, compare_by_rail);
	for (size_t first = 0, end; first < analysis->faults.count; first = end) {
		end = RUN_END(analysis->faults, first, compare_kinds);
		if (end - first > MAX_CULPRITS_APART && fault_wordings[all[first].kind].of_many)
			report_many(findings, analysis->mesh, &all[first], end - first, false);
	}
	for (size_t first = 0, end; first < analysis->faults.count; first = end) {
		end = RUN_END(analysis->faults, first, compare_ways);
		if (*all[first].cut_off_by && all[first].identity != REPORTED)
			report_alike(findings, analysis->mesh, &all[first], end - first);
	}
	SORT(analysis->faults, compare_by_port);
	for (size_t first = 0, end; first < analysis->faults.count; first = end) {
		end = RUN_END(analysis->faults, first, compare_ports);
		if (all[first].identity != REPORTED)
			report_one(findings, analysis->mesh, &all[first], end - first);
	}
}
