/* SPDX-License-Identifier: BSD-2-Clause */
/* Settings that lead a consumer to a GID that it cannot talk through. */
#include <stdio.h>

#include "ctl/commands/doctor/env_review.h"
#include "diag/predict.h"
#include "util/text.h"

#define MAX_SUBNETS 64

static bool has_v2(const struct doctor *doctor, const struct rdmamap_answer *answer)
{
	struct lookup lookup = { .address = answer_address(answer),
				 .filter = { .device = answer->device,
					     .port = answer->port,
					     .gid_type = RDMAMAP_GID_ROCE_V2 } };

	return lookup_run(doctor->map, &lookup, NULL, 0, 0) > 0;
}

/* Says what is wrong with taking entry @index on @port, if anything is. */
static void judge_entry(struct review *review, const struct doctor_port *port, int32_t index)
{
	const struct rdmamap_answer *answer = doctor_answer_at(review->doctor, port, index);
	const struct host_gid *entry = entry_at(port->port, index);
	const struct ip_address address =
		entry ? ip_from_gid(entry->gid) : (struct ip_address){ 0 };
	const bool lesser = answer && answer->gid_type == RDMAMAP_GID_ROCE_V1 &&
			    port->best->gid_type == RDMAMAP_GID_ROCE_V2 &&
			    has_v2(review->doctor, answer);
	char fault[128];

	if (answer && answer_is_routable(answer) && !lesser)
		return;
	if (!entry)
		TEXT_COPY(fault, "is empty");
	else if (ip_is_link_local(&address))
		snprintf(fault, sizeof(fault), "is the link-local %s", IP_TEXT(&address));
	else if (lesser)
		TEXT_COPY(fault, "is RoCE v1 and not routed");
	else
		snprintf(fault, sizeof(fault), "holds %s, no active address of this namespace",
			 IP_TEXT(&address));
	review_fault(review, "On %s that means index %d, which %s; %s is at %d.", port->name, index,
		     fault, port->best->address, port->best->gid_index);
}

static bool is_selected_rail(const struct review *review, const struct doctor_port *port)
{
	return doctor_is_roce_rail(port) && review_uses(review, port);
}

static bool has_subnets(const struct consumer_variables *names)
{
	const char *value = variable_text(names->range);

	return !names->family && value && strcmp(value, "all") != 0;
}

/* Whether an index that means two families was meant to: each port's best answer is there. */
static bool may_differ(const struct review *review, const struct doctor_port *port,
		       const struct rdmamap_answer *answer)
{
	return (review->consumer->mixes & PORT_ROCE) && answer->gid_index == port->best->gid_index;
}

static void compare_families(struct review *review, int32_t index)
{
	const struct rdmamap_answer *first = NULL;
	bool meant = true;

	ARRAY_FOR_EACH(port, review->doctor->ports) {
		const struct rdmamap_answer *answer = doctor_answer_at(review->doctor, port, index);

		if (!answer || !is_selected_rail(review, port))
			continue;
		first = first ? first : answer;
		meant &= may_differ(review, port, answer);
		if (answer->family != first->family && !meant && !review->fault_count)
			review_fault(
				review,
				"That is %s on %s:%d but %s on %s, which cannot reach each other.",
				first->address, first->device, first->port, answer->address,
				port->name);
	}
}

static void check_index(struct review *review, const char *variable, int32_t index)
{
	ARRAY_FOR_EACH(port, review->doctor->ports) {
		if (is_selected_rail(review, port))
			judge_entry(review, port, index);
		/* NCCL alone applies the index to RoCE only. */
		else if (review_kind_of(port) == PORT_IB && review->consumer->id != CONSUMER_NCCL &&
			 review_uses(review, port) && !entry_at(port->port, index))
			review_fault(review, "On the InfiniBand port %s that index is empty.",
				     port->name);
	}
	compare_families(review, index);
	if (has_subnets(review->names))
		review_fault(review, "UCX refuses it beside %s.", review->names->range);
	review_report_error(review, "env-gid-index", variable);
}

static bool is_reported(const struct doctor *doctor, const char *variable)
{
	ARRAY_FOR_EACH(finding, doctor->findings.list)
		if (strcmp(buffer_text(&finding->subject), variable) == 0)
			return true;
	return false;
}

/* It takes NCCL's index for lack of its own, and reads what is no number as 0. */
static void check_mooncake(struct review *review)
{
	const char *nccl = consumers[CONSUMER_NCCL].variables->index;
	const char *variable = review->names->index;

	if (getenv(nccl) && (getenv(variable) ? predict_mooncake_prefers_nccl()
					      : variable_text(review->names->list) != NULL))
		variable = nccl;

	const char *value = getenv(variable);
	const long index = value ? strtol(value, NULL, 10) : -1;

	if (index >= 0 && index <= UINT8_MAX && !is_reported(review->doctor, variable))
		check_index(review, variable, (int32_t)index);
}

static void judge_range(struct review *review, const struct range *range)
{
	const int32_t type = variable_number(review->names->version) == 1 ? RDMAMAP_GID_ROCE_V1
									  : RDMAMAP_GID_ROCE_V2;

	ARRAY_FOR_EACH(port, review->doctor->ports)
		if (is_selected_rail(review, port))
			judge_entry(review, port, predict_nccl(port->port, range, type));
}

static void check_range(struct review *review)
{
	const struct consumer_variables *names = review->names;
	const char *family = variable_text(names->family);
	const char *text = variable_text(names->range);
	const char *blamed = family ? names->family : names->version;
	struct range range = { .network.family = family && strcmp(family, "AF_INET6") == 0
							 ? AF_INET6
							 : AF_INET };
	struct range given;

	if (text)
		blamed = names->range;
	if (!variable_text(blamed))
		return;
	if (text && !range_parse(&given, text))
		review_fault(review, "That is not one subnet, so it is ignored.");
	else if (text && given.prefix_len && given.network.family != range.network.family)
		review_fault(review, "It is ignored unless %s is %s.", names->family,
			     given.network.family == AF_INET ? "AF_INET" : "AF_INET6");
	else
		judge_range(review, text && given.prefix_len ? &given : &range);
	review_report_error(review, "env-address-range", blamed);
}

static void judge_subnets(struct review *review, const struct range *subnets, size_t count)
{
	ARRAY_FOR_EACH(port, review->doctor->ports) {
		if (!is_selected_rail(review, port))
			continue;

		const int32_t index = predict_ucx(port->port, subnets, count);
		bool any = false;

		ARRAY_FOR_EACH(entry, port->port->gids)
			for (size_t i = 0; i < count; i++)
				any |= range_holds(&subnets[i], entry);
		if (index >= 0)
			judge_entry(review, port, index);
		else if (!any)
			review_fault(review, "%s has no GID there; its address is %s.", port->name,
				     port->best->address);
	}
}

/* A list of subnets to leave out is not judged. */
static void check_ucx_subnets(struct review *review)
{
	const char *at = variable_text(review->names->range);
	struct range subnets[MAX_SUBNETS];
	size_t count = 0;

	if (!has_subnets(review->names) || *at == '^')
		return;
	for (char item[256]; at && *at && count < MAX_SUBNETS && !review->fault_count;)
		if (text_list_next(&at, item, sizeof(item)) &&
		    !range_parse(&subnets[count++], item))
			review_fault(review, "\"%s\" is not a subnet.", item);
	if ((!at || !*at) && !review->fault_count)
		judge_subnets(review, subnets, count);
	review_report_error(review, "env-address-range", review->names->range);
}

void review_gids(struct review *review)
{
	const int32_t index = variable_number(review->names->index);

	if (review->consumer->id == CONSUMER_MOONCAKE)
		check_mooncake(review);
	else if (index >= 0)
		check_index(review, review->names->index, index);
	else if (review->names->family)
		check_range(review);
	else
		check_ucx_subnets(review);
}
