/* SPDX-License-Identifier: BSD-2-Clause */
/* Settings for NCCL, NVSHMEM and UCX in doctor's own environment that contradict the map. */
#include <stdlib.h>
#include <sys/param.h>

#include "ctl/commands/doctor/device_list.h"
#include "diag/predict.h"
#include "util/text.h"

#define MAX_SUBNETS 64
#define PARTITION_BITS 0x7fff

struct program {
	const char *name;
	const char *list;
	enum list_dialect dialect;
	const char *index;
	const char *range;
	const char *family; /* NULL for UCX, as is the version */
	const char *version;
	const char *pkey; /* an index for NCCL and a value for UCX */
};

static const struct program programs[] = {
	{ "nccl", "NCCL_IB_HCA", LIST_PREFIXES, "NCCL_IB_GID_INDEX", "NCCL_IB_ADDR_RANGE",
	  "NCCL_IB_ADDR_FAMILY", "NCCL_IB_ROCE_VERSION_NUM", "NCCL_IB_PKEY" },
	{ "nvshmem", "NVSHMEM_HCA_LIST", LIST_EXACT, "NVSHMEM_IB_GID_INDEX",
	  "NVSHMEM_IB_ADDR_RANGE", "NVSHMEM_IB_ADDR_FAMILY", "NVSHMEM_IB_ROCE_VERSION_NUM", NULL },
	{ "ucx", "UCX_NET_DEVICES", LIST_UCX, "UCX_IB_GID_INDEX", "UCX_IB_ROCE_SUBNETS", NULL, NULL,
	  "UCX_IB_PKEY" },
};

struct review {
	struct doctor *doctor;
	const struct program *program;
	struct device_list list;
	struct buffer faults; /* those of the variable at hand */
};

/* NULL if it is not set or empty. */
static const char *value_of(const char *variable)
{
	const char *value = variable ? getenv(variable) : NULL;

	return value && *value ? value : NULL;
}

/* -1 for "auto", or anything else that is no number. */
static int32_t number_of(const char *variable)
{
	const char *value = value_of(variable);
	char *end = NULL;
	const long number = value ? strtol(value, &end, 0) : -1;

	return end == value || number < 0 ? -1 : (int32_t)MIN(number, INT32_MAX);
}

/* Turns the faults so far into a finding, if there are any. */
static void report(struct review *review, const char *id, const char *variable)
{
	review->doctor->findings.failed |= review->faults.failed;
	if (!review->faults.length)
		return;

	struct finding *finding =
		finding_add(&review->doctor->findings, id, SEVERITY_ERROR, "%s", variable);

	buffer_printf(&finding->evidence, "It is set to \"%s\". %s", value_of(variable),
		      buffer_text(&review->faults));
	buffer_add_text(&finding->fix, "Unset it, and have each node work out its own settings.");
	buffer_printf(&finding->commands, "rdma-mapctl exec %s SUBNET -- COMMAND\n",
		      review->program->name);
	buffer_clear(&review->faults);
}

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

	if (answer && answer_is_routable(answer) && !lesser)
		return;

	struct buffer *text = buffer_next_item(&review->faults, " ");

	buffer_printf(text, "On %s that means index %d, which ", port->name, index);
	if (!entry)
		buffer_add_text(text, "is empty");
	else if (ip_is_link_local(&address))
		buffer_printf(text, "is the link-local %s", IP_TEXT(&address));
	else if (lesser)
		buffer_add_text(text, "is RoCE v1 and not routed");
	else
		buffer_printf(text, "holds %s, no active address of this namespace",
			      IP_TEXT(&address));
	buffer_printf(text, "; %s is at %d.", port->best->address, port->best->gid_index);
}

static bool is_selected_rail(const struct review *review, const struct doctor_port *port)
{
	return doctor_is_roce_rail(port) && device_list_selects(&review->list, port);
}

static bool has_subnets(const struct program *program)
{
	const char *value = value_of(program->range);

	return !program->family && value && strcmp(value, "all") != 0;
}

static void compare_families(struct review *review, int32_t index)
{
	const struct rdmamap_answer *first = NULL;

	ARRAY_FOR_EACH(port, review->doctor->ports) {
		const struct rdmamap_answer *answer = doctor_answer_at(review->doctor, port, index);

		if (!answer || !is_selected_rail(review, port))
			continue;
		first = first ? first : answer;
		if (answer->family != first->family && !review->faults.length)
			buffer_printf(
				&review->faults,
				"That is %s on %s:%d but %s on %s, which cannot reach each other.",
				first->address, first->device, first->port, answer->address,
				port->name);
	}
}

static void check_index(struct review *review, int32_t index)
{
	const struct program *program = review->program;

	ARRAY_FOR_EACH(port, review->doctor->ports) {
		if (is_selected_rail(review, port))
			judge_entry(review, port, index);
		/* NCCL alone applies the index to RoCE only. */
		else if (port->port->transport == RDMAMAP_TRANSPORT_IB &&
			 program->dialect != LIST_PREFIXES && answer_is_active(port->best) &&
			 device_list_selects(&review->list, port) && !entry_at(port->port, index))
			buffer_printf(buffer_next_item(&review->faults, " "),
				      "On the InfiniBand port %s that index is empty.", port->name);
	}
	compare_families(review, index);
	if (has_subnets(program))
		buffer_printf(buffer_next_item(&review->faults, " "), "UCX refuses it beside %s.",
			      program->range);
	report(review, "env-gid-index", program->index);
}

static void judge_range(struct review *review, const struct range *range)
{
	const int32_t type = number_of(review->program->version) == 1 ? RDMAMAP_GID_ROCE_V1
								      : RDMAMAP_GID_ROCE_V2;

	ARRAY_FOR_EACH(port, review->doctor->ports)
		if (is_selected_rail(review, port))
			judge_entry(review, port, predict_nccl(port->port, range, type));
}

static void check_range(struct review *review)
{
	const struct program *program = review->program;
	const char *family = value_of(program->family);
	const char *text = value_of(program->range);
	const char *blamed = family ? program->family : program->version;
	struct range range = { .network.family = family && strcmp(family, "AF_INET6") == 0
							 ? AF_INET6
							 : AF_INET };
	struct range given;

	if (text)
		blamed = program->range;
	if (!value_of(blamed))
		return;
	if (text && !range_parse(&given, text))
		buffer_add_text(&review->faults, "That is not one subnet, so it is ignored.");
	else if (text && given.prefix_len && given.network.family != range.network.family)
		buffer_printf(&review->faults, "It is ignored unless %s is %s.", program->family,
			      given.network.family == AF_INET ? "AF_INET" : "AF_INET6");
	else
		judge_range(review, text && given.prefix_len ? &given : &range);
	report(review, "env-address-range", blamed);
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
			buffer_printf(buffer_next_item(&review->faults, " "),
				      "%s has no GID there; its address is %s.", port->name,
				      port->best->address);
	}
}

/* A list of subnets to leave out is not judged. */
static void check_ucx_subnets(struct review *review)
{
	const char *at = value_of(review->program->range);
	struct range subnets[MAX_SUBNETS];
	size_t count = 0;

	if (!has_subnets(review->program) || *at == '^')
		return;
	for (char item[256]; at && *at && count < MAX_SUBNETS && !review->faults.length;)
		if (text_list_next(&at, item, sizeof(item)) &&
		    !range_parse(&subnets[count++], item))
			buffer_printf(&review->faults, "\"%s\" is not a subnet.", item);
	if ((!at || !*at) && !review->faults.length)
		judge_subnets(review, subnets, count);
	report(review, "env-address-range", review->program->range);
}

static bool has_pkey(const struct host_port *port, int32_t wanted, bool by_value)
{
	ARRAY_FOR_EACH(entry, port->pkeys)
		if ((by_value ? entry->pkey & PARTITION_BITS : entry->index) == wanted)
			return true;
	return false;
}

static void check_pkey(struct review *review, int32_t wanted)
{
	const bool by_value = review->program->dialect == LIST_UCX;

	ARRAY_FOR_EACH(port, review->doctor->ports)
		if (answer_is_active(port->best) && port->port->pkeys.count &&
		    (!by_value || port->port->transport == RDMAMAP_TRANSPORT_IB) &&
		    device_list_selects(&review->list, port) &&
		    !has_pkey(port->port, wanted, by_value))
			buffer_printf(buffer_next_item(&review->faults, " "),
				      "The P_Key table of %s has no such %s.", port->name,
				      by_value ? "value (up to 0x7fff)" : "index");
	report(review, "env-pkey", review->program->pkey);
}

/* NVSHMEM skips a device whose name lacks this text, although its list names it. */
static void check_prefix(struct review *review)
{
	const char *given = getenv("NVSHMEM_HCA_PREFIX");
	const char *prefix = given ? given : "mlx5";

	ARRAY_FOR_EACH(port, review->doctor->ports)
		if (*prefix != '^' && device_list_selects(&review->list, port) &&
		    !strstr(port->best->device, prefix))
			buffer_printf(buffer_next_item(&review->faults, " "),
				      "%s is skipped, since NVSHMEM_HCA_PREFIX asks for \"%s\".",
				      port->name, prefix);
}

static void check_program(struct doctor *doctor, const struct program *program)
{
	struct review review = { .doctor = doctor,
				 .program = program,
				 .list = device_list_read(program->list, program->dialect) };
	const int32_t index = number_of(program->index);
	const int32_t pkey = number_of(program->pkey);

	device_list_check(&review.list, doctor, &review.faults);
	if (program->dialect == LIST_EXACT && value_of(program->list))
		check_prefix(&review);
	report(&review, "env-device", program->list);
	if (index >= 0)
		check_index(&review, index);
	else if (program->family)
		check_range(&review);
	else
		check_ucx_subnets(&review);
	if (pkey >= 0)
		check_pkey(&review, pkey);
	buffer_free(&review.faults);
}

static void check_switch(struct doctor *doctor, const struct program *program, const char *variable)
{
	struct review review = { .doctor = doctor, .program = program };

	if (variable)
		buffer_printf(&review.faults, "So %s uses no RDMA port.", program->name);
	report(&review, "env-no-rdma", variable);
	buffer_free(&review.faults);
}

void check_environment(struct doctor *doctor)
{
	check_switch(doctor, &programs[0], predict_nccl_without_rdma());
	check_switch(doctor, &programs[2], predict_ucx_without_rdma());
	for (size_t i = 0; i < ARRAY_SIZE(programs); i++)
		check_program(doctor, &programs[i]);
}
