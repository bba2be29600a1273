/* SPDX-License-Identifier: BSD-2-Clause */
#include "ctl/commands/ping/report/diagnosis.h"

#include "query/fields.h"

static void set(struct diagnosis *diagnosis, enum step step, enum outcome outcome)
{
	diagnosis->steps[step] = outcome;
}

static void fail_at(struct diagnosis *diagnosis, enum step step, enum cause cause)
{
	set(diagnosis, step, OUTCOME_FAILED);
	if (diagnosis->failed == STEP_COUNT) {
		diagnosis->failed = step;
		diagnosis->cause = cause;
	}
}

static bool peer_has_answered(const struct ping_evidence *seen)
{
	return seen->received || seen->sizes.passing || seen->tcp_answered;
}

/* A MAC that the kernel had before we began says nothing of the present. */
static bool next_hop_has_answered(const struct ping_path *path)
{
	const struct ping_refusal *refusal = &path->seen.refusal;

	return !path->rail.hop.next_hop_len || peer_has_answered(&path->seen) ||
	       (refusal->kind != REFUSAL_NONE && refusal->kind != REFUSAL_HERE);
}

static enum cause cause_of_silent_hop(const struct ping_path *path)
{
	if (path->seen.next_hop == NEXT_HOP_TABLE_FULL)
		return CAUSE_TABLE_FULL;
	if (path->rail.hop.gateway[0])
		return CAUSE_NO_GATEWAY;
	if (path->peer.device[0] &&
	    strcmp(path->peer.vlans, FIELD_TEXT_OF(field_find("vlans"), &path->rail.answer)) != 0)
		return CAUSE_WRONG_VLAN;
	return CAUSE_NO_NEIGHBOUR;
}

static void judge_neighbour(struct diagnosis *diagnosis, const struct ping_path *path)
{
	if (path->seen.next_hop != NEXT_HOP_RESOLVED)
		fail_at(diagnosis, STEP_NEIGHBOUR, cause_of_silent_hop(path));
	else if (!path->rail.hop.local && path->seen.sent)
		set(diagnosis, STEP_NEIGHBOUR,
		    next_hop_has_answered(path) ? OUTCOME_OK : OUTCOME_UNKNOWN);
}

static enum cause cause_of_mtu(const struct ping_path *path)
{
	const struct ping_sizes *sizes = &path->seen.sizes;

	/* InfiniBand's own MTU comes from the subnet manager, and IPoIB's says nothing of it. */
	if (path_is_infiniband(path))
		return CAUSE_NONE;
	if (sizes->router_mtu && sizes->passing < sizes->full)
		return CAUSE_ROUTER_MTU;
	if (sizes->full_is_lost)
		return CAUSE_BLACK_HOLE;
	if (path->seen.is_soft_roce && sizes->route_mtu && sizes->route_mtu < sizes->full)
		return CAUSE_ROUTE_MTU;
	/* TCP keeps to the peer's MTU. */
	return sizes->fragment && !path_is_iwarp(path) ? CAUSE_PEER_MTU : CAUSE_NONE;
}

static void judge_mtu(struct diagnosis *diagnosis, const struct ping_path *path)
{
	const struct ping_sizes *sizes = &path->seen.sizes;
	const enum cause cause = cause_of_mtu(path);

	if (path->rail.hop.local)
		return;
	/* RDMA's own full packets count for more than ICMP's. */
	if (path->seen.data == DATA_PASSED)
		set(diagnosis, STEP_MTU, OUTCOME_OK);
	else if (cause)
		fail_at(diagnosis, STEP_MTU, cause);
	else
		set(diagnosis, STEP_MTU,
		    sizes->full && sizes->passing == sizes->full ? OUTCOME_OK : OUTCOME_UNKNOWN);
}

static enum cause cause_of_silence(const struct ping_path *path)
{
	static const enum cause of_refusal[] = {
		[REFUSAL_UNREACHABLE] = CAUSE_UNREACHABLE,
		[REFUSAL_PROHIBITED] = CAUSE_PROHIBITED,
		[REFUSAL_NO_LISTENER] = CAUSE_NO_RDMA_ON_PEER,
		[REFUSAL_HERE] = CAUSE_NONE,
	};
	const struct ping_evidence *seen = &path->seen;
	const bool has_just_resolved = !path->rail.hop.next_hop_len && !path->rail.hop.gateway[0];

	if (seen->no_path_record)
		return CAUSE_NO_PATH_RECORD;
	/* A card's packets do not pass this host's firewall. */
	if (seen->refusal.kind == REFUSAL_HERE && seen->is_soft_roce)
		return CAUSE_BLOCKED_HERE;
	if (seen->gsi_has_failed)
		return CAUSE_GSI_FAILED;
	if (of_refusal[seen->refusal.kind])
		return of_refusal[seen->refusal.kind];
	return peer_has_answered(seen) || has_just_resolved ? CAUSE_RDMA_BLOCKED
							    : CAUSE_PEER_SILENT;
}

static void judge_rdma(struct diagnosis *diagnosis, const struct ping_path *path)
{
	const struct ping_evidence *seen = &path->seen;
	const bool has_met_server = seen->data != DATA_NO_SERVER;

	if (seen->cannot_probe)
		fail_at(diagnosis, STEP_RDMA, CAUSE_CANNOT_PROBE);
	else if (!seen->received)
		fail_at(diagnosis, STEP_RDMA, cause_of_silence(path));
	else if (seen->received < seen->sent)
		fail_at(diagnosis, STEP_RDMA, CAUSE_LOSSY);
	else /* Any host answers TCP, with an iWARP device or without. */
		set(diagnosis, STEP_RDMA,
		    path_is_iwarp(path) && !has_met_server ? OUTCOME_UNKNOWN : OUTCOME_OK);
}

static void judge_data(struct diagnosis *diagnosis, const struct ping_path *path, bool is_needed)
{
	static const enum cause causes[] = {
		[DATA_LOST] = CAUSE_DATA_LOST,
		[DATA_REFUSED] = CAUSE_DATA_LOST,
		[DATA_CORRUPT] = CAUSE_DATA_CORRUPT,
		[DATA_SERVER_FAILED] = CAUSE_SERVER_FAILED,
		[DATA_CANNOT_PROBE] = CAUSE_CANNOT_PROBE,
	};
	const enum ping_data data = path->seen.data;

	if (data == DATA_PASSED)
		set(diagnosis, STEP_DATA, OUTCOME_OK);
	else if (causes[data])
		fail_at(diagnosis, STEP_DATA, causes[data]);
	else if (is_needed)
		fail_at(diagnosis, STEP_DATA, CAUSE_NO_SERVER);
	else if (data != DATA_NO_SERVER)
		set(diagnosis, STEP_DATA, OUTCOME_UNKNOWN);
}

struct diagnosis diagnose(const struct ping_path *path, const struct ping_settings *settings)
{
	struct diagnosis diagnosis = { .failed = STEP_COUNT };

	if (path->why.reason[0]) {
		fail_at(&diagnosis, STEP_ROUTE, CAUSE_OF_ROUTE);
		return diagnosis;
	}
	set(&diagnosis, STEP_ROUTE, OUTCOME_OK);
	judge_neighbour(&diagnosis, path);
	if (diagnosis.failed != STEP_COUNT)
		return diagnosis;
	if (path->seen.sent)
		judge_mtu(&diagnosis, path);
	judge_rdma(&diagnosis, path);
	if (path->seen.received && !path->seen.cannot_probe)
		judge_data(&diagnosis, path, settings->needs_data);
	return diagnosis;
}

const char *step_name(enum step step)
{
	static const char *const names[] = { "route", "neighbour", "mtu", "rdma", "data", "" };

	return names[step];
}

const char *outcome_name(enum outcome outcome)
{
	static const char *const names[] = { "skipped", "ok", "unknown", "failed" };

	return names[outcome];
}
