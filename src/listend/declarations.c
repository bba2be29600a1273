/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads and checks the declared ports, from rdma-listend.conf(5) and from the command line. */
#include "listend/declarations.h"

#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "listen/planner.h"
#include "util/inifile.h"
#include "util/text.h"

#define DEFAULT_WAIT 3
#define LONGEST_WAIT 8 /* an iWARP client gives up after 10 s */
#define LONGEST_BACKLOG 4096
#define LAST_ID (UINT32_MAX - 1)

const char *declaration_protocol_name(int32_t protocol)
{
	return protocol == RDMAMAP_PROTOCOL_TCP ? "tcp" : "rdma";
}

static int set_number(int32_t *to, const char *key, const char *value, int32_t most,
		      struct error *error)
{
	int64_t number;

	if (!text_to_number(value, 1, most, &number))
		return error_set(error, -EINVAL,
				 "%s must be a whole number from 1 to %d, not \"%s\"", key, most,
				 TEXT_SHOWN(value));
	*to = (int32_t)number;
	return 0;
}

static int set_port(struct declaration *port, const char *value, struct error *error)
{
	return set_number(&port->port, "port", value, UINT16_MAX, error);
}

static int set_backlog(struct declaration *port, const char *value, struct error *error)
{
	return set_number(&port->backlog, "backlog", value, LONGEST_BACKLOG, error);
}

static int set_wait(struct declaration *port, const char *value, struct error *error)
{
	return set_number(&port->wait, "wait, in seconds,", value, LONGEST_WAIT, error);
}

static int set_protocol(struct declaration *port, const char *value, struct error *error)
{
	if (!strcasecmp(value, "tcp"))
		port->protocol = RDMAMAP_PROTOCOL_TCP;
	else if (strcasecmp(value, "rdma") && strcasecmp(value, "rdma_cm"))
		return error_set(error, -EINVAL, "protocol must be rdma or tcp, not \"%s\"",
				 TEXT_SHOWN(value));
	return 0;
}

static int parse_address(struct ip_address *address, const char *word, struct error *error)
{
	if (!strcasecmp(word, "any") || !strcmp(word, "*"))
		return 0;
	if (!strchr(word, '%') && !ip_parse(address, word))
		return error_set(error, -EINVAL,
				 "\"%s\" is not an address; give IPv4 or IPv6 with no prefix, port "
				 "or brackets, or \"any\"",
				 TEXT_SHOWN(word));
	ip_unmap(address);
	if (!address->family || ip_is_link_local(address))
		return error_set(error, -EINVAL,
				 "%s: link-local addresses are served only through :: or \"any\"",
				 TEXT_SHOWN(word));
	if (ip_is_multicast(address))
		return error_set(error, -EINVAL,
				 "%s is a multicast address, which takes no connections", word);
	return 0;
}

static int add_address(struct declaration *port, const char *word, struct error *error)
{
	struct plan_target target = { 0 };
	const int err = parse_address(&target.address, word, error);

	if (err)
		return err;
	ARRAY_FOR_EACH(other, port->addresses)
		if (plan_overlaps(other, &target))
			return error_set(error, -EINVAL, "%s overlaps %s; keep one of them", word,
					 other->address.family ? IP_TEXT(&other->address) : "any");
	if (port->addresses.count == DECLARATION_MAX_ITEMS || ARRAY_APPEND(port->addresses, target))
		return error_set(error, -E2BIG, "too many addresses; a port may have %d",
				 DECLARATION_MAX_ITEMS);
	return 0;
}

/* @id is the id of the user or group called @word. If it is -1, @word must be a number. */
static int add_id(id_list *ids, const char *kind, int64_t id, const char *word, struct error *error)
{
	if (id < 0 && !text_to_number(word, 0, LAST_ID, &id))
		return error_set(error, -EINVAL,
				 "there is no %s \"%s\"; create it or give a number", kind,
				 TEXT_SHOWN(word));
	if (ids->count == DECLARATION_MAX_ITEMS || ARRAY_APPEND(*ids, (uint32_t)id))
		return error_set(error, -E2BIG, "too many %ss; a port may have %d", kind,
				 DECLARATION_MAX_ITEMS);
	return 0;
}

static int add_user(struct declaration *port, const char *word, struct error *error)
{
	const struct passwd *user = getpwnam(word);

	return add_id(&port->users, "user", user ? (int64_t)user->pw_uid : -1, word, error);
}

static int add_group(struct declaration *port, const char *word, struct error *error)
{
	const struct group *group = getgrnam(word);

	return add_id(&port->groups, "group", group ? (int64_t)group->gr_gid : -1, word, error);
}

static const struct port_key {
	const char *name;
	const char *other_name; /* only the keys that take a list have a second name */
	int (*take)(struct declaration *port, const char *value, struct error *error);
} keys[] = {
	{ "port", NULL, set_port },
	{ "protocol", NULL, set_protocol },
	{ "backlog", NULL, set_backlog },
	{ "wait", NULL, set_wait },
	{ "address", "addresses", add_address },
	{ "users", "user", add_user },
	{ "groups", "group", add_group },
};

static int take_list(struct declaration *port, const struct port_key *key, const char *value,
		     struct error *error)
{
	static const char separators[] = " ,\"'";
	char words[256];
	char *rest = NULL;
	int err = 0;

	TEXT_COPY(words, value);

	const char *word = strtok_r(words, separators, &rest);

	if (!word && key->take == add_address)
		return error_set(error, -EINVAL,
				 "address is empty; for every address write \"any\"");
	for (; word && !err; word = strtok_r(NULL, separators, &rest))
		err = key->take(port, word, error);
	return err;
}

static int take_key(struct declaration *port, const char *name, const char *value,
		    struct error *error)
{
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		const struct port_key *key = &keys[i];

		if (key->other_name && (!strcmp(name, key->name) || !strcmp(name, key->other_name)))
			return take_list(port, key, value, error);
		if (strcmp(name, key->name))
			continue;
		if (port->given & (1U << i))
			return error_set(
				error, -EINVAL,
				"%s is set twice in [%s]; each port needs a section with a "
				"name of its own",
				name, TEXT_SHOWN(port->name));
		port->given |= 1U << i;
		return key->take(port, value, error);
	}
	return error_set(error, -EINVAL,
			 "unknown key \"%s\"; the keys are port, protocol, address, users, groups, "
			 "backlog and wait",
			 TEXT_SHOWN(name));
}

static struct declaration *add_port(struct declarations *all, const char *name, struct error *error)
{
	struct declaration *port =
		all->ports.count < DECLARATIONS_MAX_PORTS ? ARRAY_ADD(all->ports) : NULL;

	if (!port) {
		error_format(error, "too many ports; the most is %d", DECLARATIONS_MAX_PORTS);
		return NULL;
	}
	TEXT_COPY(port->name, name);
	port->backlog = PLANNER_DEFAULT_BACKLOG;
	port->wait = DEFAULT_WAIT;
	return port;
}

static int take_setting(void *context, const char *section, const char *key, const char *value,
			struct error *error)
{
	struct declarations *all = context;

	if (!*section)
		return error_set(error, -EINVAL,
				 "%s stands outside a section; begin each port with a [name]",
				 TEXT_SHOWN(key));
	ARRAY_FOR_EACH(known, all->ports)
		if (!strcmp(known->name, section))
			return take_key(known, key, value, error);

	struct declaration *port = add_port(all, section, error);

	return port ? take_key(port, key, value, error) : -E2BIG;
}

int declarations_read(struct declarations *all, const char *path, struct error *error)
{
	return inifile_read(path, take_setting, all, error);
}

int declarations_parse(struct declarations *all, const char *name, struct buffer *text,
		       struct error *error)
{
	return inifile_parse(name, text, take_setting, all, error);
}

int declarations_add(struct declarations *all, int32_t protocol, const char *number,
		     struct error *error)
{
	struct declaration *port = add_port(all, "", error);

	if (!port)
		return -E2BIG;

	const int err = set_port(port, number, error);

	port->protocol = protocol;
	snprintf(port->name, sizeof(port->name), "%s-%d", declaration_protocol_name(protocol),
		 port->port);
	return err;
}

static int check_pair(const struct declaration *a, const struct declaration *b, struct error *error)
{
	if (a->port != b->port)
		return 0;
	if (a->protocol == b->protocol)
		return error_set(
			error, -EINVAL,
			"[%s] and [%s] both declare port %d; declare it once, with all its "
			"addresses",
			TEXT_SHOWN(a->name), TEXT_SHOWN(b->name), a->port);
	return error_set(
		error, -EINVAL,
		"[%s] and [%s] declare port %d for both rdma and tcp. Soft-iWARP shares port "
		"numbers with TCP, so give one of them another number",
		TEXT_SHOWN(a->name), TEXT_SHOWN(b->name), a->port);
}

int declarations_finish(struct declarations *all, struct error *error)
{
	ARRAY_FOR_EACH(port, all->ports) {
		if (!port->port)
			return error_set(error, -EINVAL, "[%s] has no port; add \"port = NUMBER\"",
					 TEXT_SHOWN(port->name));
		if (!port->addresses.count && !ARRAY_ADD(port->addresses))
			return error_wrap(error, -ENOMEM, "[%s]", TEXT_SHOWN(port->name));
		for (const struct declaration *other = all->ports.items; other < port; other++)
			if (check_pair(other, port, error))
				return -EINVAL;
	}
	return 0;
}

void declarations_free(struct declarations *all)
{
	ARRAY_FOR_EACH(port, all->ports) {
		free(port->addresses.items);
		free(port->users.items);
		free(port->groups.items);
	}
	free(all->ports.items);
	*all = (struct declarations){ 0 };
}
