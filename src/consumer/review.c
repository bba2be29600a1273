/* SPDX-License-Identifier: BSD-2-Clause */
/* Checks a user's own settings for doctor: lists of devices, GIDs and partitions. */
#include "consumer/review.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/param.h>

#include "consumer/gpus.h"
#include "consumer/job.h"
#include "util/text.h"

#define MAX_FAULTS_TOLD 3

static bool any_is_set_up(const client_list *clients)
{
	ARRAY_FOR_EACH(client, *clients)
		if (*client_list_of(client).items || client_partition(client).number >= 0)
			return true;
	return false;
}

/*
 * Blames the variable that keeps the consumer off a rail that is nearer to one of the job's GPUs.
 * It is only a note if another GPU has a near port, since a rank often uses one GPU and sees all.
 * If exec has chosen such a list, the user has asked for it.
 */
static void review_distance(struct review *review)
{
	const struct host *host = review->survey->host;
	struct job_gpus gpus = gpus_read(host, review->environment, &review->findings->failed);
	struct buffer sentence = { 0 };
	port_list used = { 0 };

	ARRAY_FOR_EACH(port, *review->ports)
		if (review_sends_on(review, port))
			review->findings->failed |= ARRAY_APPEND(used, *port) != 0;

	const struct rail_port *nearer =
		gpus_find_nearer_rail(&gpus, &used, review->ports, &sentence);
	const char *variable =
		nearer && (nearer->kind & review->client->consumer->uses)
			? client_excluded_by(review->client, host, nearer, nearer->answer)
			: NULL;
	const bool has_near = variable && gpus_have_near_port(&gpus, &used);

	if (variable && !(has_near && environment_is_marked(review->environment, variable))) {
		review_fault(review, "%s", buffer_text(&sentence));
		review_suggest_exec(review,
				    review_report(review, "env-far-from-gpu",
						  has_near ? SEVERITY_NOTE : SEVERITY_WARNING,
						  variable),
				    variable);
	}
	buffer_free(&sentence);
	free(used.items);
	gpus_free(&gpus);
}

void review_clients(const struct review *common, const client_list *clients)
{
	ARRAY_FOR_EACH(client, *clients) {
		struct review review = *common;

		review.clients = clients;
		review.client = client;
		review.environment = &client->environment;
		review.is_presumed = client == clients->items && !any_is_set_up(clients);
		if (client->consumer->review)
			client->consumer->review(&review);
		review_distance(&review);
		review.findings->failed |= review.faults.failed;
		buffer_free(&review.faults);
	}
}

uint32_t review_kinds(const struct review *review)
{
	uint32_t kinds = 0;

	ARRAY_FOR_EACH(port, *review->ports)
		kinds |= port->kind;
	return kinds & review->client->consumer->uses;
}

bool review_selects(const struct review *review, const struct rail_port *port)
{
	const struct lookup rows = lookup_of_port(port);

	if (review->only_port && review->only_port != port->port->number)
		return false;
	LOOKUP_FOR_EACH(answer, review->survey->map, &rows)
		if (!client_excluded_by(review->client, review->survey->host, port, answer))
			return true;
	return false;
}

static bool is_available(const struct rail_port *port)
{
	return answer_is_active(port->best) && !port->device->open_error[0];
}

bool review_uses(const struct review *review, const struct rail_port *port)
{
	return is_available(port) && review_selects(review, port);
}

bool review_sends_on(const struct review *review, const struct rail_port *port)
{
	const struct consumer *consumer = review->client->consumer;

	return port_works(port) && review_uses(review, port) &&
	       !(consumer->turned_off_by &&
		 consumer->turned_off_by(review->environment, port->kind));
}

bool review_uses_roce(const struct review *review, const struct rail_port *port)
{
	return port->kind == PORT_ROCE && port_works(port) && review_uses(review, port);
}

void review_fault(struct review *review, const char *format, ...)
{
	char sentence[512];
	va_list arguments;

	if (review->fault_count++ >= MAX_FAULTS_TOLD)
		return;
	va_start(arguments, format);
	vsnprintf(sentence, sizeof(sentence), format, arguments);
	va_end(arguments);
	buffer_add_text(buffer_next_item(&review->faults, " "), sentence);
}

/* Several consumers can read the same variable, and one finding for each value is enough. */
static bool is_reported(const struct findings *findings, const char *id, const char *variable,
			const struct buffer *start)
{
	ARRAY_FOR_EACH(finding, findings->list)
		if (strcmp(finding->id, id) == 0 &&
		    strcmp(buffer_text(&finding->subject), variable) == 0 &&
		    strncmp(buffer_text(&finding->evidence), buffer_text(start), start->length) ==
			    0)
			return true;
	return false;
}

struct finding *review_report(struct review *review, const char *id, enum severity severity,
			      const char *variable)
{
	const struct variable *other = environment_other(review->environment, variable);
	const char *value = environment_get(review->environment, variable);
	struct finding *finding = &review->findings->spare;
	struct buffer start = { 0 };

	if (!review->fault_count)
		return NULL;
	if (value)
		buffer_printf(&start, "It is set to \"%s\"%s%s. ", value, other ? " in " : "",
			      other ? other->file : "");
	else
		buffer_add_text(&start, "It is not set. ");
	if (!is_reported(review->findings, id, variable, &start))
		finding = finding_add(review->findings, id, severity, "%s", variable);
	buffer_printf(&finding->evidence, "%s%s", buffer_text(&start),
		      buffer_text(&review->faults));
	if (review->fault_count > MAX_FAULTS_TOLD)
		buffer_printf(&finding->evidence, " The same kind of fault occurs %u more time%s.",
			      review->fault_count - MAX_FAULTS_TOLD,
			      plural(review->fault_count - MAX_FAULTS_TOLD));
	review->findings->failed |= review->faults.failed || start.failed;
	buffer_free(&start);
	buffer_clear(&review->faults);
	review->fault_count = 0;
	return finding;
}

void review_unset(const struct review *review, struct finding *finding, const char *variable)
{
	const struct variable *other = environment_other(review->environment, variable);

	if (other)
		write_line_removal(&finding->commands, other);
	else
		buffer_printf(&finding->commands, "unset %s", variable);
	buffer_add_text(&finding->commands, "\n");
}

/*
 * The fix removes a faulty list such as "^mlx5_1", so --exclude must keep the ports that it names
 * out.
 */
static void keep_exclusion(const struct review *review, const char *variable, struct job_plan *plan,
			   struct buffer *options)
{
	const struct device_list list = client_list_of(review->client);
	struct error error;

	if (!list.negated || strcmp(variable, list.variable) != 0)
		return;
	ARRAY_FOR_EACH(port, *review->ports)
		if (device_list_names(&list, port->device->name, port->port->number) &&
		    selector_set(&plan->question.filters, "exclude", port->name, &error) == 0)
			buffer_printf(options, " --exclude %s", TEXT_WORD(port->name));
}

/* Plans the exec that it suggests, so that it never suggests a command that would be refused. */
void review_suggest_exec(const struct review *review, struct finding *finding, const char *variable)
{
	struct job_client client = *review->client;
	struct job_plan plan = { .survey = review->survey, .clients = { &client, 1, 1 } };
	struct buffer options = { 0 };
	char head[64];

	buffer_add_text(&finding->fix, "Let rdma-mapctl exec work out the settings on each node.");
	if (environment_get(review->environment, variable))
		review_unset(review, finding, variable);
	client.environment.ignored = variable;
	keep_exclusion(review, variable, &plan, &options);
	snprintf(head, sizeof(head), "rdma-mapctl exec %s", client.consumer->name);
	plan.question.command =
		(struct command_line){ head, "", buffer_text(&options), " -- COMMAND" };
	review->findings->failed |= job_make_plan(&plan) == -ENOMEM || options.failed;
	if (!plan.rails.reason)
		rails_offer(&plan.rails, "", "");
	else if (plan.rails.choices.length)
		buffer_add_text(&finding->fix,
				" On this host exec needs extra arguments, so check that the ports "
				"and options below are the ones you mean.");

	const char *choices = buffer_text(&plan.rails.choices);

	if (*choices)
		buffer_printf(&finding->commands, "%.*s\n", (int)strcspn(choices, "\n"), choices);
	job_free(&plan);
	buffer_free(&options);
}

void review_report_error(struct review *review, const char *id, const char *variable)
{
	struct finding *finding = review_report(review, id, SEVERITY_ERROR, variable);

	if (finding)
		review_suggest_exec(review, finding, variable);
}

/*
 * Reports a variable only if the consumer is left with none of the kinds of port that the host has.
 */
void review_switch(struct review *review)
{
	const struct consumer *consumer = review->client->consumer;
	const uint32_t kinds = review_kinds(review);
	const char *variable = NULL;

	for (uint32_t kind = PORT_IB; kind <= PORT_OTHER; kind <<= 1)
		if ((kinds & kind) &&
		    !(variable = consumer->turned_off_by(review->environment, kind)))
			return;
	if (!variable)
		return;
	review_fault(review, "As a result, %s uses no RDMA port.", consumer->title);

	struct finding *finding = review_report(review, "env-no-rdma", SEVERITY_ERROR, variable);

	buffer_add_text(&finding->fix, "Unset it.");
	review_unset(review, finding, variable);
}

/* Lists of devices. */

static void check_existence(struct review *review, const struct device_list *list,
			    const struct list_item *item)
{
	if (list_item_exists(item, list->dialect, review->survey->host))
		return;
	if (item->port[0])
		review_fault(review, "There is no RDMA port %s:%s.", item->name, item->port);
	else
		review_fault(review, "There is no %sRDMA device %s.",
			     list->dialect == LIST_UCX ? "netdev or " : "", item->name);
}

static bool is_named(const struct device_list *list, const struct rail_port *port)
{
	return device_list_names(list, port->device->name, port->port->number);
}

/* Finds a device's whole name that is also a prefix of another's, as mlx5_1 is of mlx5_10. */
static void check_prefix(struct review *review, const struct device_list *list,
			 const struct list_item *item)
{
	if (!list_item_exists(item, LIST_EXACT, review->survey->host))
		return;
	ARRAY_FOR_EACH(port, *review->ports)
		if (list_item_names(item, LIST_PREFIXES, port->device->name, port->port->number) &&
		    !is_named(list, port))
			review_fault(review, "Without a leading \"=\", %s also matches %s.",
				     item->name, port->name);
}

/* If no port is usable, the fault lies with the host and not with the list. */
static bool has_usable_port(const struct review *review)
{
	ARRAY_FOR_EACH(port, *review->ports)
		if (is_available(port))
			return true;
	return false;
}

/*
 * Returns the end of the sentence "It selects PORT, which ...", or NULL if a job can use the port.
 */
static const char *why_useless(const struct rail_port *port)
{
	if (port->best->state == RDMAMAP_STATE_DOWN)
		return "is down";
	if (!port->is_ours)
		return "has no netdev in this namespace";
	if (port->best->state == RDMAMAP_STATE_STANDBY)
		return "is under a bond's backup member";
	if (port->device->open_error[0])
		return "this process cannot open";
	if (port->kind == PORT_ROCE && !port_works(port))
		return "has no routable GID";
	return NULL;
}

/*
 * Consumers skip a port that is down or cannot be opened. That is a fault only if the list names
 * it.
 */
static bool is_passed_over(const struct device_list *list, const struct rail_port *port)
{
	return (port->best->port_state != RDMAMAP_PORT_ACTIVE || port->device->open_error[0]) &&
	       (list->negated || !is_named(list, port));
}

static void check_selected(struct review *review, const struct device_list *list)
{
	bool any = false;

	ARRAY_FOR_EACH(port, *review->ports) {
		if (list_excludes(*list, port) || !review_selects(review, port) ||
		    is_passed_over(list, port))
			continue;
		any = true;
		if (why_useless(port))
			review_fault(review, "It selects %s, which %s.", port->name,
				     why_useless(port));
	}
	if (!any && !review->fault_count)
		review_fault(review, "It selects no active RDMA port%s.",
			     list->dialect == LIST_UCX ? ", since UCX uses TCP on a netdev" : "");
}

void review_list(struct review *review, struct device_list list)
{
	struct list_item item;

	if (!*list.items)
		return;
	for (const char *at = list.items; device_list_next(&list, &at, &item);) {
		if (!list.negated)
			check_existence(review, &list, &item);
		if (list.dialect == LIST_PREFIXES)
			check_prefix(review, &list, &item);
	}
	if (has_usable_port(review))
		check_selected(review, &list);
}

static const struct rail_port *find_used(const struct review *review, enum port_kind kind)
{
	ARRAY_FOR_EACH(port, *review->ports)
		if (port->kind == kind && review_uses(review, port) && !why_useless(port))
			return port;
	return NULL;
}

/* A consumer that has no list may never be run on this host, so it gets only a note. */
void review_fabrics(struct review *review)
{
	const struct rail_port *infiniband = find_used(review, PORT_IB);
	const struct rail_port *roce = find_used(review, PORT_ROCE);
	const struct device_list list = client_list_of(review->client);

	if (!infiniband || !roce || (!*list.items && !review->is_presumed))
		return;
	review_fault(review,
		     "As a result, %s uses both InfiniBand (%s) and RoCE (%s), which cannot "
		     "connect to each other.",
		     review->client->consumer->title, infiniband->name, roce->name);
	review_suggest_exec(review,
			    review_report(review, "env-mixed-fabrics",
					  *list.items ? SEVERITY_ERROR : SEVERITY_NOTE,
					  list.variable),
			    list.variable);
}

/* GID indices. */

static bool has_v2(const struct review *review, const struct rdmamap_answer *answer)
{
	struct lookup lookup = { .address = answer_address(answer),
				 .filter = { .device = answer->device,
					     .port = answer->port,
					     .gid_type = RDMAMAP_GID_ROCE_V2 } };

	return lookup_run(review->survey->map, &lookup, NULL, 0, 0) > 0;
}

/* Returns the port's active answer at @gid_index, or NULL. */
static const struct rdmamap_answer *answer_at(const struct review *review,
					      const struct rail_port *port, int32_t gid_index)
{
	const struct lookup rows = lookup_of_port(port);

	LOOKUP_FOR_EACH(answer, review->survey->map, &rows)
		if (answer_is_active(answer) && answer->gid_index == gid_index)
			return answer;
	return NULL;
}

/* Adds a fault if the GID at @index of @port cannot carry a job's traffic. */
static void judge_entry(struct review *review, const struct rail_port *port, int32_t index)
{
	const struct rdmamap_answer *answer = answer_at(review, port, index);
	const struct host_gid *entry = entry_at(port->port, index);
	const struct ip_address address =
		entry ? ip_from_gid(entry->gid) : (struct ip_address){ 0 };
	const bool lesser = answer && answer->gid_type == RDMAMAP_GID_ROCE_V1 &&
			    port->best->gid_type == RDMAMAP_GID_ROCE_V2 && has_v2(review, answer);
	char fault[128];

	if (answer && answer_is_routable(answer) && !lesser)
		return;
	if (!entry)
		TEXT_COPY(fault, "is empty");
	else if (ip_is_link_local(&address))
		snprintf(fault, sizeof(fault), "is the link-local address %s", IP_TEXT(&address));
	else if (lesser)
		TEXT_COPY(fault, "is RoCE v1 and cannot be routed");
	else
		snprintf(fault, sizeof(fault),
			 "holds %s, and that is not an active address of this namespace",
			 IP_TEXT(&address));
	review_fault(review,
		     "On %s this selects index %d, which %s. The port's address %s is at index %d.",
		     port->name, index, fault, port->best->address, port->best->gid_index);
}

/*
 * True if a mix of address families looks intended: the consumer can mix them, and the index is
 * that of the port's best answer.
 */
static bool may_differ(const struct review *review, const struct rail_port *port,
		       const struct rdmamap_answer *answer)
{
	return (review->client->consumer->mixes & PORT_ROCE) &&
	       answer->gid_index == port->best->gid_index;
}

static void compare_families(struct review *review, int32_t index)
{
	const struct rdmamap_answer *first = NULL;
	bool meant = true;

	ARRAY_FOR_EACH(port, *review->ports) {
		const struct rdmamap_answer *answer = answer_at(review, port, index);

		if (!answer || !review_uses_roce(review, port))
			continue;
		first = first ? first : answer;
		meant &= may_differ(review, port, answer);
		if (answer->family != first->family && !meant && !review->fault_count)
			review_fault(review,
				     "That index is %s on %s:%d but %s on %s, and these cannot "
				     "reach each other.",
				     first->address, first->device, first->port, answer->address,
				     port->name);
	}
}

void review_pin(struct review *review, int32_t index, uint32_t kinds)
{
	if (index < 0)
		return;
	ARRAY_FOR_EACH(port, *review->ports) {
		if (review_uses_roce(review, port))
			judge_entry(review, port, index);
		else if ((port->kind & kinds & PORT_IB) && review_uses(review, port) &&
			 !entry_at(port->port, index))
			review_fault(review, "On the InfiniBand port %s that index is empty.",
				     port->name);
	}
	compare_families(review, index);
}

void review_picked_gids(struct review *review)
{
	ARRAY_FOR_EACH(port, *review->ports) {
		const int32_t index =
			review_uses_roce(review, port)
				? review->client->consumer->pick_gid(review->client, port->port)
				: -1;

		if (index >= 0)
			judge_entry(review, port, index);
	}
}

/* InfiniBand partitions. */

static bool uses_infiniband(const struct review *review, const struct rail_port *port)
{
	return port->kind == PORT_IB && port->port->pkeys.count && review_uses(review, port);
}

static void check_pkey_exists(struct review *review, const struct partition_setting *setting)
{
	const char *what = setting->by_value ? "such value (the largest is 0x7fff)" : "such index";

	if (!environment_text(review->environment, setting->variable))
		what = "entry at index 0, which is the default";
	ARRAY_FOR_EACH(port, *review->ports)
		if (review_uses(review, port) && port->port->pkeys.count &&
		    (!review->client->names->pkey_by_value || port->kind == PORT_IB) &&
		    !partition_of_setting(port->port, setting))
			review_fault(review, "The P_Key table of %s has no %s.", port->name, what);
}

/*
 * True if the partition has an IPoIB child with an address, which shows that it is meant to be
 * used.
 */
static bool has_child(const struct review *review, const struct rail_port *port,
		      const struct host_pkey *entry)
{
	return entry->index > 0 && partition_has_address(review->survey->map, port, entry);
}

struct partition_membership {
	bool unmeant;	/* nothing shows that a limited membership is intended */
	bool avoidable; /* another setting would give a full membership */
};

static struct partition_membership check_membership(struct review *review,
						    const struct partition_setting *setting)
{
	struct partition_membership found = { 0 };

	ARRAY_FOR_EACH(port, *review->ports) {
		const struct host_pkey *entry = partition_of_setting(port->port, setting);

		if (!uses_infiniband(review, port) || !entry || partition_is_full(entry))
			continue;
		review_fault(review,
			     "As a result, %s uses index %d of %s, which is a limited member of "
			     "partition 0x%04x and cannot reach other limited members.",
			     review->client->consumer->title, entry->index, port->name,
			     partition_of_entry(entry));
		if (has_child(review, port, entry))
			continue;
		found.unmeant = true;
		found.avoidable |= partition_is_full(port->pkey);
	}
	return found;
}

/*
 * Returns the value that gives every port the partition that exec would choose, or -1 if none does.
 */
static int32_t common_partition(const struct review *review)
{
	int32_t common = -1;

	ARRAY_FOR_EACH(port, *review->ports) {
		if (!review_uses(review, port))
			continue;

		bool is_guess = false;
		const struct host_pkey *usual =
			partition_usual(review->survey->map, port, &is_guess);

		if (!usual || !partition_is_full(usual) || is_guess)
			return -1;

		const int32_t own = review->client->names->pkey_by_value
					    ? usual->pkey & PKEY_PARTITION
					    : usual->index;

		if (common >= 0 && own != common)
			return -1;
		common = own;
	}
	return common;
}

static void suggest_partition(const struct review *review, struct finding *finding,
			      const char *variable)
{
	const int32_t setting = common_partition(review);

	if (setting < 0) {
		review_suggest_exec(review, finding, variable);
		return;
	}
	if (variable != review->client->names->pkey)
		review_unset(review, finding, variable);
	buffer_add_text(&finding->fix, "Choose a partition in which the ports are full members, as "
				       "rdma-mapctl exec does.");
	buffer_printf(&finding->commands,
		      review->client->names->pkey_by_value ? "export %s=0x%x\n" : "export %s=%u\n",
		      review->client->names->pkey, (unsigned int)setting);
}

static void report_membership(struct review *review, const struct partition_setting *setting)
{
	const struct partition_membership found = check_membership(review, setting);
	struct finding *finding =
		review_report(review, "env-pkey", found.unmeant ? SEVERITY_WARNING : SEVERITY_NOTE,
			      setting->variable);

	if (finding && found.avoidable)
		suggest_partition(review, finding, setting->variable);
	else if (finding)
		buffer_add_text(&finding->fix, "Unless the peers are full members, have the subnet "
					       "manager make these ports full members.");
}

static void check_partition(struct review *review, struct partition_setting setting)
{
	setting.number = MAX(setting.number, 0);
	check_pkey_exists(review, &setting);
	if (review->fault_count)
		suggest_partition(
			review, review_report(review, "env-pkey", SEVERITY_ERROR, setting.variable),
			setting.variable);
	else
		report_membership(review, &setting);
}

/* Without a setting, UCX looks for a full membership, and the other consumers take index 0. */
void review_partition(struct review *review)
{
	const struct partition_setting setting = client_partition(review->client);
	const bool is_meant = review->is_presumed || *client_list_of(review->client).items;

	if (setting.number >= 0 || (!setting.by_value && is_meant))
		check_partition(review, setting);
}
