/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Makes and reviews the settings of libfabric.
 *
 * Its verbs provider uses rdma_cm on a netdev for most endpoints, and a GID index for datagrams.
 * Its efa provider takes a list of devices.
 */
#include "consumer/shared.h"

#include <stdio.h>
#include <strings.h>

#include "consumer/traffic.h"
#include "util/text.h"

#define PROVIDER "FI_PROVIDER"
#define INTERFACES "FI_VERBS_IFACE"
#define EFA_DEVICES "FI_EFA_IFACE"

static const struct consumer_variables variables = {
	.list = "FI_VERBS_DEVICE_NAME",
	.dialect = LIST_DEVICE_PREFIXES,
	.index = "FI_VERBS_GID_IDX",
};

/*
 * True if FI_PROVIDER allows the core provider @name. Utility providers, whose names begin with
 * "ofi_", run on top of a core provider and so exclude none.
 */
static bool allows_provider(const struct environment *environment, const char *name)
{
	const char *providers = environment_text(environment, PROVIDER);
	const bool negated = providers && *providers == '^';
	bool names_core = false;

	for (const char *at = providers ? providers + negated : ""; *at; at += *at != '\0') {
		const size_t length = strcspn(at, ",;");

		if (length == strlen(name) && strncasecmp(at, name, length) == 0)
			return !negated;
		names_core |= strncasecmp(at, "ofi_", strlen("ofi_")) != 0;
		at += length;
	}
	return negated || !names_core;
}

static const char *turned_off_by(const struct environment *environment, enum port_kind kind)
{
	return allows_provider(environment, kind == PORT_EFA ? "efa" : "verbs") ? NULL : PROVIDER;
}

/* getifaddrs() names an IPv4 address by its label. */
static const char *interface_of(const struct rdmamap_answer *answer)
{
	return answer->label[0] ? answer->label : answer->netdev;
}

/* libfabric before 2.6 matches prefixes, so a name that is not a netdev's is taken as a prefix. */
static bool names_interface(const struct host *host, const char *list,
			    const struct rdmamap_answer *answer)
{
	const char *interface = interface_of(answer);

	for (char name[64]; text_list_next(&list, name, sizeof(name));)
		if (host_find_link_by_name(host, name)
			    ? strcmp(interface, name) == 0
			    : strncmp(interface, name, strlen(name)) == 0)
			return true;
	return false;
}

static struct device_list efa_list(const struct environment *environment)
{
	struct device_list list = device_list_read(environment, EFA_DEVICES, LIST_DEVICES);

	if (strcmp(list.items, "all") == 0)
		list.items = "";
	return list;
}

const char *libfabric_excluded_on_efa(const struct job_client *client, const struct host *host,
				      const struct rail_port *port,
				      const struct rdmamap_answer *answer)
{
	(void)host;
	(void)answer;
	return list_excludes(port->kind == PORT_EFA ? efa_list(&client->environment)
						    : client_list_of(client),
			     port);
}

static const char *excluded_by(const struct job_client *client, const struct host *host,
			       const struct rail_port *port, const struct rdmamap_answer *answer)
{
	const char *interfaces = environment_text(&client->environment, INTERFACES);

	if (port->kind != PORT_EFA && interfaces && !names_interface(host, interfaces, answer))
		return INTERFACES;
	return libfabric_excluded_on_efa(client, host, port, answer);
}

/* Returns the address that libfabric offers first on the answer's netdev or label. */
static const struct host_address *first_address(const struct survey *survey,
						const struct rdmamap_answer *answer)
{
	const struct host_address *first = NULL;

	SORTED_FOR_EACH(const struct host_address, address,
			survey_addresses_on(survey, answer->ifindex)) {
		const char *name = address->label[0] ? address->label : answer->netdev;

		if (strcmp(name, interface_of(answer)) != 0)
			continue;
		if (address->address.family == AF_INET)
			return address;
		if (!first || ip_is_link_local(&first->address))
			first = address;
	}
	return first;
}

static void check_address(struct job_plan *plan, const struct rail_port *rail)
{
	const struct rdmamap_answer *answer = rail->answer;
	const struct host_address *first = first_address(plan->survey, answer);
	const struct ip_address ours = answer_address(answer);

	if (!ours.family)
		plan_refuse(plan, REASON_NO_ADDRESS,
			    "libfabric finds a port by its IP address, and %s has none. Give its "
			    "netdev an address.",
			    rail->name);
	else if (first && !ip_equal(&first->address, &ours))
		plan_refuse(plan, REASON_OTHER_GID,
			    "libfabric would use %s, the first address of %s, instead of %s. Give "
			    "the address that you want its own label, VLAN or macvlan.",
			    IP_TEXT(&first->address), answer->netdev, answer->address);
}

static void note_namesakes(struct job_plan *plan)
{
	ARRAY(const char *) others = { 0 };

	ARRAY_FOR_EACH(device, plan->survey->host->devices)
		if (!plan_has_device(plan, device))
			plan->rails.failed |= ARRAY_APPEND(others, device->name) != 0;
	ARRAY_FOR_EACH(rail, plan->rails.chosen)
		ARRAY_FOR_EACH(other, others)
			if (strncasecmp(*other, rail->device->name, strlen(rail->device->name)) ==
			    0)
				plan_note(plan,
					  "libfabric matches %s as a prefix, so it still offers "
					  "datagram endpoints on %s.",
					  rail->device->name, *other);
	free(others.items);
}

static void check_gid_type(struct job_plan *plan, const struct rail_port *rail)
{
	if (rail->answer->gid_type != RDMAMAP_GID_ROCE_V1)
		return;
	ARRAY_FOR_EACH(entry, rail->port->gids)
		if (entry->type == RDMAMAP_GID_ROCE_V2)
			plan_refuse(plan, REASON_OTHER_GID,
				    "libfabric leaves the RoCE version to rdma_cm, which uses v2 "
				    "on %s unless default_roce_mode says otherwise. Ask for "
				    "roce-v2 instead of roce-v1.",
				    rail->name);
}

/*
 * The netdev decides the partition. A limited membership is refused unless the user chose that
 * netdev: a client may be meant to reach only its servers, but the nodes of a job must reach each
 * other.
 */
static void check_partition(struct job_plan *plan, const struct rail_port *rail)
{
	const struct rdmamap_answer *answer = rail->answer;
	const struct host_pkey *own = partition_at(rail->port, answer->pkey_index);
	char text[sizeof(plan->rails.why.message)];

	if (!rail->pkey || !own || partition_is_full(own) || !partition_is_full(rail->pkey))
		return;
	snprintf(text, sizeof(text),
		 "libfabric uses the partition of %s. There %s is a limited member, and can reach "
		 "only full members. Give an address to an IPoIB child in partition 0x%04x.",
		 answer->netdev, rail->name, (unsigned int)rail->pkey->pkey);
	if (plan->rails.is_declared || plan->question.filters.netdev[0] ||
	    environment_text(plan->environment, INTERFACES))
		plan_note(plan, "%s", text);
	else
		plan_refuse(plan, REASON_NO_ADDRESS, "%s", text);
}

void libfabric_set_efa(struct job_plan *plan)
{
	if (!allows_provider(plan->environment, "efa"))
		plan_refuse_inherited(plan, PROVIDER, "use no RDMA port");
	plan_set(plan, PROVIDER, "efa");
	plan_set_devices(plan, EFA_DEVICES);
	ARRAY_FOR_EACH(port, plan->rails.ports)
		if (port->kind == PORT_EFA && !plan_has_device(plan, port->device))
			plan_note(plan, EFA_DEVICES " needs libfabric 2.0 or later. Earlier "
						    "releases offer every EFA device.");
}

static void set_verbs(struct job_plan *plan)
{
	struct buffer *list = plan_add(plan, INTERFACES);

	ARRAY_FOR_EACH(rail, plan->rails.chosen) {
		check_address(plan, rail);
		check_gid_type(plan, rail);
		check_partition(plan, rail);
		plan_list_name(plan, list, interface_of(rail->answer));
	}
	traffic_note_cm_class(plan);
	if (plan->rails.chosen.count > 1)
		plan_note(plan, "A list of netdevs needs libfabric 2.6 or later. With earlier "
				"releases it matches no netdev.");
	plan_set_devices(plan, variables.list);
	note_namesakes(plan);
	plan_set(plan, variables.index, "%d",
		 plan_pin(plan, PORT_ANY, MAX_GID_INDEX, "Choose fewer ports."));
}

static void make_settings(struct job_plan *plan)
{
	if (plan_has(plan, PORT_EFA))
		libfabric_set_efa(plan);
	else
		set_verbs(plan);
}

/* These providers reach RDMA ports in their own ways, which env does not set up. */
static bool names_other_provider(const struct environment *environment)
{
	static const char *const providers[] = { "psm2", "psm3", "opx", "mlx", "ucx", "cxi" };
	const char *list = environment_text(environment, PROVIDER);

	for (size_t i = 0; list && *list != '^' && i < ARRAY_SIZE(providers); i++)
		if (strcasestr(list, providers[i]))
			return true;
	return false;
}

static bool has_interface(const struct survey *survey, const char *name)
{
	static const struct lookup active;

	LOOKUP_FOR_EACH(answer, survey->map, &active)
		if (answer->address[0] && names_interface(survey->host, name, answer))
			return true;
	return false;
}

/*
 * A wrong FI_VERBS_IFACE makes the list of devices look wrong too, so only the former is reported.
 */
static void review_devices(struct review *review)
{
	const char *list = environment_text(review->environment, INTERFACES);
	const char *blamed = INTERFACES;

	review_list(review, efa_list(review->environment));
	review_report_error(review, "env-device", EFA_DEVICES);
	for (char name[64]; text_list_next(&list, name, sizeof(name));)
		if (!has_interface(review->survey, name))
			review_fault(review, "%s has no active address on an RDMA port.", name);
	if (!review->fault_count) {
		review_list(review, client_list_of(review->client));
		blamed = variables.list;
	}
	review_report_error(review, "env-device", blamed);
}

/* Only a job that sets the verbs provider up shows that it uses it. */
static void review_class(struct review *review)
{
	const char *const signs[] = { INTERFACES, variables.list, variables.index };
	const char *providers = environment_text(review->environment, PROVIDER);
	const char *sign =
		providers && *providers != '^' && strcasestr(providers, "verbs") ? PROVIDER : NULL;

	for (size_t i = 0; !sign && i < ARRAY_SIZE(signs); i++)
		if (environment_text(review->environment, signs[i]))
			sign = signs[i];
	if (sign)
		traffic_review_cm_class(review, sign);
}

static void review_settings(struct review *review)
{
	if (!names_other_provider(review->environment))
		review_switch(review);
	review_devices(review);
	review_pin(review, environment_number(review->environment, variables.index), PORT_ANY);
	review_report_error(review, "env-gid-index", variables.index);
	review_class(review);
}

const struct consumer consumer_libfabric = {
	.name = "libfabric",
	.title = "libfabric",
	.variables = &variables,
	.uses = IB_AND_ROCE | PORT_IWARP | PORT_EFA,
	.mixes = IB_AND_ROCE | PORT_IWARP,
	.needs_address = true,
	.turned_off_by = turned_off_by,
	.excluded_by = excluded_by,
	.plan = make_settings,
	.review = review_settings,
};
