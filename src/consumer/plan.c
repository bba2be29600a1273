/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Makes the settings that consumers have in common: lists of ports, GID index, MTU and partition.
 */
#include "consumer/plan.h"

#include <stdio.h>

#include "util/text.h"

#define MAX_PORTS_NAMED 8
#define SMALLEST_SETTABLE_MTU 512

void write_line_removal(struct buffer *out, const struct variable *variable)
{
	buffer_printf(out, "sed -i -- '/^%s=/d' ", variable->name);
	buffer_add_word(out, variable->file);
}

/*
 * Offers the command without the variable. Unsetting it would let the configuration files take
 * effect, so the command deletes its lines there too.
 */
static void offer_unset(struct job_plan *plan, const char *name)
{
	const struct variable *other = environment_other(plan->environment, name);
	struct buffer prefix = { 0 };

	if (other && !other->file)
		return;
	ARRAY_FOR_EACH(variable, plan->environment->others) {
		if (!variable->file || !variable->value || strcmp(variable->name, name) != 0)
			continue;
		write_line_removal(&prefix, variable);
		buffer_add_text(&prefix, " && ");
	}
	if (!other)
		buffer_printf(&prefix, "env -u %s ", TEXT_WORD(name));
	rails_offer(&plan->rails, buffer_text(&prefix), "");
	buffer_free(&prefix);
}

void plan_refuse_inherited(struct job_plan *plan, const char *name, const char *would)
{
	if (plan_refuse(plan, REASON_CONFLICT,
			"%s=%.120s is set in %.160s, so %s would %s. Remove that setting.", name,
			environment_get(plan->environment, name),
			environment_origin(plan->environment, name), plan->title, would))
		offer_unset(plan, name);
}

bool plan_serves(const struct job_plan *plan, const char *name)
{
	ARRAY_FOR_EACH(client, plan->clients)
		if (strcmp(client->consumer->name, name) == 0)
			return true;
	return false;
}

bool plan_has(const struct job_plan *plan, uint32_t kinds)
{
	ARRAY_FOR_EACH(rail, plan->rails.chosen)
		if (rail->kind & kinds)
			return true;
	return false;
}

bool plan_has_options(const struct job_plan *plan)
{
	ARRAY_FOR_EACH(setting, plan->settings)
		if (setting_is_option(setting))
			return true;
	return false;
}

bool plan_has_device(const struct job_plan *plan, const struct host_device *device)
{
	ARRAY_FOR_EACH(rail, plan->rails.chosen)
		if (rail->device == device)
			return true;
	return false;
}

const struct host_device *plan_find_other_device(const struct job_plan *plan)
{
	ARRAY_FOR_EACH(port, plan->rails.ports)
		if (host_port_is_active(port->port) && !port->device->open_error[0] &&
		    !port->device->management_only && !plan_has_device(plan, port->device))
			return port->device;
	return NULL;
}

bool plan_equals_list(const struct job_plan *plan, struct device_list list)
{
	size_t selected = 0;

	ARRAY_FOR_EACH(rail, plan->rails.chosen)
		if (list_excludes(list, rail))
			return false;
	ARRAY_FOR_EACH(port, plan->rails.ports)
		selected += !list_excludes(list, port);
	return selected == plan->rails.chosen.count;
}

const struct rdmamap_answer *plan_answer_at(const struct job_plan *plan,
					    const struct rail_port *rail, int32_t index)
{
	ARRAY_FOR_EACH(each, plan->rails.accepted)
		if (answer_same_port(*each, rail->answer) && (*each)->gid_index == index)
			return *each;
	return NULL;
}

struct buffer *plan_add(struct job_plan *plan, const char *name)
{
	ARRAY_FOR_EACH(earlier, plan->settings) {
		if (strcmp(earlier->name, name) == 0) {
			buffer_clear(&earlier->value);
			return &earlier->value;
		}
	}

	struct setting *setting = ARRAY_ADD(plan->settings);

	if (!setting) {
		plan->rails.failed = true;
		setting = &plan->spare;
	}
	setting->name = name;
	return &setting->value;
}

void plan_remove(struct job_plan *plan, const char *name)
{
	size_t kept = 0;

	ARRAY_FOR_EACH(setting, plan->settings) {
		if (strcmp(setting->name, name) == 0)
			buffer_free(&setting->value);
		else
			plan->settings.items[kept++] = *setting;
	}
	plan->settings.count = kept;
}

bool plan_keeps_earlier(const struct job_plan *plan, const char *name)
{
	return plan->question.is_chosen && environment_is_marked(plan->environment, name);
}

/* The earlier exec may have known more, as when it ran outside the container that we run in. */
void plan_set_default(struct job_plan *plan, const char *name, int32_t value)
{
	if (environment_is_users(plan->environment, name))
		return;
	if (value >= 0) {
		plan_set(plan, name, "%d", value);
	} else if (environment_is_marked(plan->environment, name) &&
		   !plan_keeps_earlier(plan, name)) {
		plan_note(plan,
			  "%s=%s was set for other rails. exec removes it; after env, unset it.",
			  name, environment_get(plan->environment, name));
		plan->rails.failed |= ARRAY_APPEND(plan->withdrawn, name) != 0;
	}
}

void plan_add_word(struct job_plan *plan, const char *text)
{
	struct buffer *word = ARRAY_ADD(plan->words);

	plan->rails.failed |= !word;
	if (word)
		buffer_add_text(word, text);
}

static void check_name(struct job_plan *plan, const char *name, const char *separators)
{
	if (name[0] == '^' || strpbrk(name, separators))
		plan_refuse(
			plan, REASON_UNSAFE_NAME,
			"%s would misread the name \"%s\" in a list. Rename that device or netdev.",
			plan->title, name);
}

void plan_list_name(struct job_plan *plan, struct buffer *list, const char *name)
{
	check_name(plan, name, ", \t\n\r\v\f");
	if (!text_list_has(buffer_text(list), name))
		buffer_add_text(buffer_next_item(list, ","), name);
}

void plan_set_devices(struct job_plan *plan, const char *name)
{
	struct buffer *list = plan_add(plan, name);

	ARRAY_FOR_EACH(rail, plan->rails.chosen)
		plan_list_name(plan, list, rail->device->name);
}

void plan_limit_ports(struct job_plan *plan, size_t max)
{
	if (plan->rails.chosen.count > max)
		plan_refuse(plan, REASON_UNSUPPORTED,
			    "The job would get %zu ports, but %s can use at most %zu. Choose fewer "
			    "ports.",
			    plan->rails.chosen.count, plan->title, max);
}

void plan_require_one_port_number(struct job_plan *plan, port_grouping together)
{
	const struct rail_port *first = plan->rails.chosen.items;

	ARRAY_FOR_EACH(rail, plan->rails.chosen)
		if (rail->port->number != first->port->number &&
		    plan_refuse(plan, REASON_PORTS_DIFFER,
				"%s needs the same port number on all devices, but the job would "
				"get %s and %s. Choose fewer ports.",
				plan->title, first->name, rail->name))
			rails_offer_groups(&plan->rails, &plan->rails.chosen, together, NULL);
}

void plan_list_ports(struct job_plan *plan, struct buffer *list)
{
	const struct device_list inherited = client_list_of(plan->client);
	struct list_item item;

	ARRAY_FOR_EACH(rail, plan->rails.chosen) {
		check_name(plan, rail->device->name, ",:[");
		buffer_printf(list, "%s%s", rail == plan->rails.chosen.items ? "" : ",",
			      rail->name);
		if (!inherited.negated && device_list_find(&inherited, rail->device->name,
							   rail->port->number, &item) >= 0)
			buffer_add_text(list, item.more);
	}
}

/* Returns the GID index that all rails of these @kinds have, or -1. */
static int32_t common_index(const struct job_plan *plan, uint32_t kinds)
{
	const struct rail_port *first = NULL;

	ARRAY_FOR_EACH(rail, plan->rails.chosen) {
		if (!(rail->kind & kinds))
			continue;
		first = first ? first : rail;
		if (rail->answer->gid_index != first->answer->gid_index)
			return -1;
	}
	return first ? first->answer->gid_index : -1;
}

bool plan_keeps_pin(const struct job_plan *plan, uint32_t kinds)
{
	const int32_t pin = environment_number(plan->environment, plan->client->names->index);

	return plan->gid_by != GID_BY_RANGE && pin >= 0 && pin == common_index(plan, kinds);
}

static bool share_index(const struct rail_port *a, const struct rail_port *b)
{
	return a->answer->gid_index == b->answer->gid_index;
}

int32_t plan_pin(struct job_plan *plan, uint32_t kinds, int32_t max, const char *advice)
{
	const int32_t index = common_index(plan, kinds);
	struct buffer ports = { 0 };
	int32_t previous = -2;
	size_t named = 0;

	if (index > max)
		plan_refuse(plan, REASON_UNSUPPORTED,
			    "The address has GID index %d, but %s accepts no index above %d. To "
			    "get a lower index, remove unused addresses from the port, and then "
			    "remove and add this one.",
			    index, plan->title, max);
	if (index >= 0)
		return index;
	ARRAY_FOR_EACH(rail, plan->rails.chosen) {
		if (!(rail->kind & kinds) ||
		    (named++ >= MAX_PORTS_NAMED && rail->answer->gid_index == previous))
			continue;
		previous = rail->answer->gid_index;
		buffer_printf(buffer_next_item(&ports, ", "), "%s has %d", rail->name, previous);
	}
	if (plan_refuse(plan, REASON_OTHER_GID,
			"%s needs the same GID index on all ports, but %s. %s", plan->title,
			buffer_text(&ports), advice))
		rails_offer_groups(&plan->rails, &plan->rails.chosen, share_index, NULL);
	buffer_free(&ports);
	return -1;
}

bool rail_has_lowered_mtu(const struct rail_port *rail)
{
	return rail->kind == PORT_ROCE && rail->answer->path_mtu > 0 &&
	       rail->answer->path_mtu < rail->answer->rdma_mtu;
}

/* Starts with the lowest netdev, since a netdev's MTU cannot exceed its parent's. */
static void write_mtu_commands(struct buffer *out, const struct stack *stack,
			       const struct stack_path *path, int32_t mtu)
{
	if (!path)
		return;
	write_mtu_commands(out, stack, stack_below(stack, path), mtu);
	if (path->link->mtu < mtu)
		buffer_printf(out, "ip link set dev %s mtu %d && ", TEXT_WORD(path->link->name),
			      mtu);
}

static void offer_larger_mtu(struct job_plan *plan)
{
	const struct stack *stack = &plan->survey->stack;
	struct buffer commands = { 0 };

	ARRAY_FOR_EACH(rail, plan->rails.chosen) {
		const struct host_link *link = host_find_link(stack->host, rail->answer->ifindex);

		if (!link || !rail_has_lowered_mtu(rail))
			continue;

		const struct stack_path alone = { .link = link, .below = STACK_NONE };
		const struct stack_path *path = stack_find_path(stack, link, rail->port);

		write_mtu_commands(&commands, stack, path ? path : &alone,
				   rail->answer->rdma_mtu + ROCE_OVERHEAD);
	}
	rails_offer(&plan->rails, buffer_text(&commands), "");
	buffer_free(&commands);
}

void plan_limit_mtu(struct job_plan *plan, const char *name)
{
	const int32_t inherited = environment_number(plan->environment, name);
	const struct rail_port *least = NULL;

	ARRAY_FOR_EACH(rail, plan->rails.chosen)
		if (rail_has_lowered_mtu(rail) &&
		    (!least || rail->answer->path_mtu < least->answer->path_mtu))
			least = rail;
	if (!least)
		return;

	const int32_t mtu = least->answer->path_mtu;

	if (name && mtu >= SMALLEST_SETTABLE_MTU) {
		if (inherited <= 0 || inherited > mtu)
			plan_set(plan, name, "%d", mtu);
	} else if (plan_refuse(plan, REASON_MTU_TOO_SMALL,
			       "%s would send packets of %d bytes on %s, but only %d fit through "
			       "%s, so large messages would fail. Raise the MTU of that netdev, "
			       "and also on the switches and the other hosts.",
			       plan->title, least->answer->rdma_mtu, least->name, mtu,
			       least->answer->netdev)) {
		offer_larger_mtu(plan);
	}
}

/* InfiniBand partitions. */

static void note_limited(struct job_plan *plan, const struct rail_port *rail,
			 const struct host_pkey *entry)
{
	plan_note(plan,
		  "%s is a limited member of partition 0x%04x, so it can reach only full members.",
		  rail->name, partition_of_entry(entry));
}

static void check_inherited_partition(struct job_plan *plan,
				      const struct partition_setting *setting)
{
	bool has_noted = false;
	char would[160];

	ARRAY_FOR_EACH(rail, plan->rails.chosen) {
		const struct host_pkey *entry = partition_of_setting(rail->port, setting);

		if (rail->pkey && !entry) {
			snprintf(would, sizeof(would), "fail on %s, which has no such P_Key",
				 rail->name);
			plan_refuse_inherited(plan, setting->variable, would);
		} else if (rail->pkey && !partition_is_full(entry) && !has_noted) {
			note_limited(plan, rail, entry);
			has_noted = true;
		}
	}
}

static const struct rail_port *find_limited_member(const struct job_plan *plan)
{
	ARRAY_FOR_EACH(rail, plan->rails.chosen)
		if (rail->pkey && !partition_is_full(rail->pkey))
			return rail;
	return NULL;
}

static const struct rail_port *find_nonzero_pkey_index(const struct job_plan *plan)
{
	ARRAY_FOR_EACH(rail, plan->rails.chosen)
		if (rail->pkey && rail->pkey->index > 0)
			return rail;
	return NULL;
}

bool plan_wants_partition(struct job_plan *plan)
{
	const struct partition_setting inherited = client_partition(plan->client);
	const struct rail_port *limited = find_limited_member(plan);
	const struct rail_port *nonzero = find_nonzero_pkey_index(plan);
	const bool is_named = plan->rails.names_partition;

	if (inherited.number >= 0 && !is_named) {
		check_inherited_partition(plan, &inherited);
		return false;
	}
	if (limited)
		note_limited(plan, limited, limited->pkey);
	if (nonzero && !is_named)
		plan_note(plan,
			  "On %s the job uses partition 0x%04x at index %d, instead of the one at "
			  "index 0. To choose another partition, give --pkey.",
			  nonzero->name, partition_of_entry(nonzero->pkey), nonzero->pkey->index);
	return is_named || nonzero;
}

static int32_t pkey_index_of(const struct rail_port *rail)
{
	return rail->pkey ? rail->pkey->index : 0;
}

static bool share_pkey_index(const struct rail_port *a, const struct rail_port *b)
{
	return pkey_index_of(a) == pkey_index_of(b);
}

/*
 * A RoCE port has only index 0, so a value inherited from an InfiniBand cluster's profile is reset.
 */
void plan_set_pkey_index(struct job_plan *plan)
{
	const char *variable = plan->client->names->pkey;
	const char *inherited = client_partition(plan->client).variable;
	const struct rail_port *first = plan->rails.chosen.items;

	if (!plan_wants_partition(plan) &&
	    !(first->kind == PORT_ROCE && environment_get(plan->environment, inherited)))
		return;
	if (inherited != variable)
		plan_set(plan, inherited, "-1");
	ARRAY_FOR_EACH(rail, plan->rails.chosen)
		if (!share_pkey_index(rail, first) &&
		    plan_refuse(plan, REASON_PORTS_DIFFER,
				"%s needs the same P_Key index on all ports, but %s has %d and %s "
				"has %d. Choose fewer ports.",
				plan->title, first->name, pkey_index_of(first), rail->name,
				pkey_index_of(rail)))
			rails_offer_groups(&plan->rails, &plan->rails.chosen, share_pkey_index,
					   NULL);
	plan_set(plan, variable, "%d", pkey_index_of(first));
}
