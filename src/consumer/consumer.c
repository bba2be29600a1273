/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Reads what a job already tells a consumer: its variables, its lists of devices and its partition.
 */
#include "consumer/consumer.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "util/inifile.h"
#include "util/text.h"

/* Variables. */

static char *copy_text(struct environment *environment, const char *text)
{
	char *copied = text ? strdup(text) : NULL;

	environment->failed |= text && !copied;
	return copied;
}

void environment_add(struct environment *environment, const char *name, const char *value,
		     const char *file, const char *flaw)
{
	char *own_name = copy_text(environment, name);
	struct variable *added = own_name ? ARRAY_ADD(environment->others) : NULL;

	if (!added) {
		environment->failed = true;
		free(own_name);
		return;
	}
	*added = (struct variable){ own_name, copy_text(environment, value),
				    copy_text(environment, file), flaw };
}

bool environment_read_file(const struct environment *environment, const char *path,
			   struct buffer *text)
{
	struct error error;
	const int err = inifile_read_text(text, path, &error);

	if (err == -EFBIG)
		*environment->refusal = error;
	return !err;
}

static void environment_free(struct environment *environment)
{
	ARRAY_FOR_EACH(variable, environment->others) {
		free(variable->name);
		free(variable->value);
		free(variable->file);
	}
	free(environment->others.items);
	*environment = (struct environment){ 0 };
}

static bool can_be_set(const struct environment *environment, const char *name)
{
	return name && (!environment->ignored || strcmp(name, environment->ignored) != 0);
}

static const char *find_inherited(const struct environment *environment, const char *name)
{
	const size_t length = strlen(name);

	for (char *const *entry = environment->inherited; *entry; entry++)
		if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
			return *entry + length + 1;
	return NULL;
}

const struct variable *environment_other(const struct environment *environment, const char *name)
{
	if (!can_be_set(environment, name) || find_inherited(environment, name))
		return NULL;
	ARRAY_FOR_EACH(variable, environment->others)
		if (variable->value && strcmp(variable->name, name) == 0)
			return variable;
	return NULL;
}

const char *environment_get(const struct environment *environment, const char *name)
{
	const struct variable *other = environment_other(environment, name);

	if (other)
		return other->value;
	return can_be_set(environment, name) ? find_inherited(environment, name) : NULL;
}

const char *environment_text(const struct environment *environment, const char *name)
{
	const char *value = environment_get(environment, name);

	return value && *value ? value : NULL;
}

int32_t environment_number(const struct environment *environment, const char *name)
{
	const char *value = environment_text(environment, name);
	char *end = NULL;
	const long number = value ? strtol(value, &end, 0) : -1;

	return end == value || number < 0 ? -1 : (int32_t)MIN(number, INT32_MAX);
}

const char *environment_origin(const struct environment *environment, const char *name)
{
	const struct variable *other = environment_other(environment, name);

	if (!other)
		return "the environment";
	return other->file ? other->file : "the command";
}

bool environment_is_marked(const struct environment *environment, const char *name)
{
	const char *value = environment_text(environment, name);
	char mark[64];

	if (!value)
		return false;
	snprintf(mark, sizeof(mark), JOB_MARK_SET "%s", name);

	const char *marked = environment_get(environment, mark);

	return marked && strcmp(marked, value) == 0;
}

/* exec passes a misread line of a file on as a variable, and that value is still the user's. */
bool environment_is_users(const struct environment *environment, const char *name)
{
	if (!environment_text(environment, name))
		return false;
	ARRAY_FOR_EACH(variable, environment->others)
		if (variable->value && strcmp(variable->name, name) == 0)
			return true;
	return !environment_is_marked(environment, name);
}

/* Lists of devices. */

static bool has_only_names(enum list_dialect dialect)
{
	return dialect == LIST_DEVICES || dialect == LIST_DEVICE_PREFIXES;
}

struct device_list device_list_read(const struct environment *environment, const char *variable,
				    enum list_dialect dialect)
{
	const char *value = environment_get(environment, variable);
	struct device_list list = { variable, dialect, value ? value : "", false };

	list.negated = *list.items == '^' && !has_only_names(dialect);
	list.items += list.negated;
	if (dialect == LIST_PREFIXES && *list.items == '=') {
		list.dialect = LIST_EXACT;
		list.items++;
	}
	if (dialect == LIST_UCX && strcmp(list.items, "all") == 0)
		list.items = "";
	return list;
}

bool device_list_next(const struct device_list *list, const char **at, struct list_item *item)
{
	const bool only_names = has_only_names(list->dialect);

	*at += strspn(*at, only_names ? ", " : ",");
	if (!**at)
		return false;

	const size_t length = strcspn(*at, only_names ? ", " : ":,");
	const char *port = (*at)[length] == ':' ? *at + length + 1 : "";

	snprintf(item->name, sizeof(item->name), "%.*s", (int)length, *at);
	snprintf(item->port, sizeof(item->port), "%.*s", (int)strcspn(port, ":,"), port);
	port += strcspn(port, ":,");
	snprintf(item->more, sizeof(item->more), "%.*s", (int)strcspn(port, ","), port);
	*at += strcspn(*at, ",");
	return true;
}

/* @pattern may contain one range of numbers, as in mlx5_[0-11]. */
static bool matches_range(const char *pattern, const char *text)
{
	const size_t head = strcspn(pattern, "[");
	char *end = NULL;
	char *rest = NULL;

	if (!pattern[head])
		return strcmp(pattern, text) == 0;
	if (strncmp(pattern, text, head) != 0 || !isdigit((unsigned char)text[head]))
		return false;

	const long number = strtol(text + head, &rest, 10);

	return strtol(pattern + head + 1, &end, 10) <= number && *end == '-' &&
	       strtol(end + 1, &end, 10) >= number && *end == ']' && strcmp(end + 1, rest) == 0;
}

bool list_item_names(const struct list_item *item, enum list_dialect dialect, const char *device,
		     int32_t port)
{
	char number[16];

	if (dialect == LIST_UCX) {
		snprintf(number, sizeof(number), "%d", port);
		return matches_range(item->name, device) &&
		       (!item->port[0] || matches_range(item->port, number));
	}
	if (item->port[0] && item->port[0] != '-' && port >= 0 &&
	    strtol(item->port, NULL, 10) != port)
		return false;
	if (dialect == LIST_PREFIXES || dialect == LIST_DEVICE_PREFIXES)
		return strncmp(device, item->name, strlen(item->name)) == 0;
	return strcmp(device, item->name) == 0;
}

struct list_item list_item_without_gpu(const struct list_item *item)
{
	const bool has_gpu = strncmp(item->name, "cuda", strlen("cuda")) == 0;
	const char *range_end = strchr(item->name, ']');
	const char *dash =
		strchr(has_gpu && item->name[4] == '[' && range_end ? range_end : item->name, '-');
	struct list_item port = *item;

	if (has_gpu && dash)
		TEXT_COPY(port.name, dash + 1);
	return port;
}

bool list_item_exists(const struct list_item *item, enum list_dialect dialect,
		      const struct host *host)
{
	const struct list_item named = dialect == LIST_UCX ? list_item_without_gpu(item) : *item;

	ARRAY_FOR_EACH(device, host->devices)
		ARRAY_FOR_EACH(port, device->ports)
			if (list_item_names(&named, dialect, device->name, port->number))
				return true;
	ARRAY_FOR_EACH(link, host->links)
		if (dialect == LIST_UCX && !item->port[0] && matches_range(item->name, link->name))
			return true;
	return false;
}

int32_t device_list_find(const struct device_list *list, const char *device, int32_t port,
			 struct list_item *item)
{
	int32_t position = 0;

	for (const char *at = list->items; device_list_next(list, &at, item); position++)
		if (list_item_names(item, list->dialect, device, port))
			return position;
	return -1;
}

bool device_list_names(const struct device_list *list, const char *device, int32_t port)
{
	struct device_list exact = *list;
	struct list_item item;

	exact.dialect = list->dialect == LIST_UCX ? LIST_UCX : LIST_EXACT;
	return device_list_find(&exact, device, port, &item) >= 0;
}

bool device_list_selects(const struct device_list *list, const char *device, int32_t port)
{
	struct list_item item;

	return !*list->items || (device_list_find(list, device, port, &item) >= 0) != list->negated;
}

/* Clients. */

int clients_add(client_list *clients, const struct consumer *consumer,
		const struct job_start *start)
{
	struct job_client *client = ARRAY_ADD(*clients);

	if (!client)
		return -ENOMEM;
	*client = (struct job_client){ consumer, consumer->variables,
				       .environment = { .inherited = start->variables,
							.refusal = start->refusal } };
	if (consumer->read)
		consumer->read(&client->environment, start);
	if (consumer->find_table && start->host)
		client->table = consumer->find_table(&client->environment, start->host);
	return client->environment.failed ? -ENOMEM : 0;
}

void clients_free(client_list *clients)
{
	ARRAY_FOR_EACH(client, *clients)
		environment_free(&client->environment);
	free(clients->items);
	*clients = (client_list){ 0 };
}

/* NCCL takes a negative override as none. */
static bool is_override(const struct job_client *client, const char *variable)
{
	const char *value = environment_text(&client->environment, variable);

	return value && *value != '-';
}

bool client_next_part(struct job_client *view)
{
	const struct marking_names *part = view->part ? view->part + 1 : view->names->overrides;

	for (; part && part->traffic_class; part++)
		if (is_override(view, part->traffic_class) ||
		    is_override(view, part->service_level)) {
			view->part = part;
			return true;
		}
	return false;
}

const char *client_class_variable(const struct job_client *client)
{
	return client->part && is_override(client, client->part->traffic_class)
		       ? client->part->traffic_class
		       : client->names->traffic_class;
}

const char *client_level_variable(const struct job_client *client)
{
	return client->part && is_override(client, client->part->service_level)
		       ? client->part->service_level
		       : client->names->service_level;
}

bool client_is_set_up(const struct job_client *client)
{
	const struct consumer_variables *names = client->names;
	const char *const signs[] = { names->list,	   names->index,       names->range,
				      names->family,	   names->queue_pairs, names->traffic_class,
				      names->service_level };
	struct job_client view = { .names = names, .environment = client->environment };

	for (size_t i = 0; i < ARRAY_SIZE(signs); i++)
		if (environment_text(&client->environment, signs[i]))
			return true;
	return client_next_part(&view);
}

struct device_list client_list_of(const struct job_client *client)
{
	return device_list_read(&client->environment, client->names->list, client->names->dialect);
}

const char *list_excludes(struct device_list list, const struct rail_port *port)
{
	return device_list_selects(&list, port->device->name, port->port->number) ? NULL
										  : list.variable;
}

const char *client_excluded_by(const struct job_client *client, const struct host *host,
			       const struct rail_port *port, const struct rdmamap_answer *answer)
{
	if (client->consumer->excluded_by)
		return client->consumer->excluded_by(client, host, port, answer);
	return list_excludes(client_list_of(client), port);
}

struct partition_setting client_partition(const struct job_client *client)
{
	const struct consumer_variables *names = client->names;
	const int32_t value = environment_number(&client->environment, names->pkey_value);

	if (value >= 0)
		return (struct partition_setting){ names->pkey_value, value & PKEY_PARTITION,
						   true };
	return (struct partition_setting){ names->pkey,
					   environment_number(&client->environment, names->pkey),
					   names->pkey_by_value };
}

const struct host_pkey *partition_of_setting(const struct host_port *port,
					     const struct partition_setting *setting)
{
	if (!setting->by_value)
		return partition_at(port, setting->number);
	return setting->number <= PKEY_PARTITION ? host_find_pkey(port, setting->number) : NULL;
}

const struct host_gid *entry_at(const struct host_port *port, int32_t index)
{
	ARRAY_FOR_EACH(entry, port->gids)
		if (entry->index == index)
			return entry;
	return NULL;
}

bool range_holds(const struct range *range, const struct host_gid *entry)
{
	const struct ip_address address = ip_from_gid(entry->gid);

	return ip_in_subnet(&address, &range->network, range->prefix_len);
}
