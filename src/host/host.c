/* SPDX-License-Identifier: BSD-2-Clause */
/* Frees, sorts and searches a host, and answers simple questions about its parts. */
#include "host/host.h"

#include <endian.h>
#include <stdlib.h>

#include "kernel/link_kind.h"
#include "util/hash.h"
#include "util/pattern.h"

void host_free_ports(struct host_device *device)
{
	ARRAY_FOR_EACH(port, device->ports) {
		free(port->gids.items);
		free(port->pkeys.items);
		host_flaps_free(&port->flaps);
		host_sample_free(&port->sample);
	}
	free(device->ports.items);
	memset(&device->ports, 0, sizeof(device->ports));
}

void host_free(struct host *host)
{
	ARRAY_FOR_EACH(device, host->devices) {
		host_free_ports(device);
		free(device->listens.items);
	}
	free(host->devices.items);
	free(host->links.items);
	free(host->addresses.items);
	free(host->rules.items);
	free(host->routes.items);
	free(host->pci_devices.items);
	host_bridges_free(&host->bridges);
	host_nvmet_free(&host->nvmet);
	memset(host, 0, sizeof(*host));
}

void host_declare_rails(struct host *host, const struct config *config)
{
	if (rails_are_declared(&config->rails))
		host->rails = config->rails;
}

static bool matches_a_port(const struct host *host, const char *pattern)
{
	ARRAY_FOR_EACH(device, host->devices)
		ARRAY_FOR_EACH(port, device->ports)
			if (pattern_matches_port(pattern, device->name, port->number))
				return true;
	return false;
}

static bool matches_a_link(const struct host *host, const char *pattern)
{
	ARRAY_FOR_EACH(link, host->links)
		if (pattern_matches(pattern, link->name))
			return true;
	return false;
}

void host_list_unused_exclusions(const struct host *host, const struct config *config,
				 struct buffer *unused)
{
	CONFIG_FOR_EACH_WORD(pattern, &config->excluded_devices)
		if (!matches_a_port(host, pattern))
			buffer_printf(buffer_next_item(unused, ", "), "exclude-devices = %s",
				      pattern);
	CONFIG_FOR_EACH_WORD(pattern, &config->excluded_netdevs)
		if (!matches_a_link(host, pattern))
			buffer_printf(buffer_next_item(unused, ", "), "exclude-netdevs = %s",
				      pattern);
}

void host_sort(struct host *host)
{
	ARRAY_SORT_BY_NUMBER(host->links);
	ARRAY_SORT_BY_NUMBER(host->devices);
	ARRAY_FOR_EACH(device, host->devices) {
		ARRAY_SORT_BY_NUMBER(device->ports);
		ARRAY_FOR_EACH(port, device->ports) {
			ARRAY_SORT_BY_NUMBER(port->gids);
			ARRAY_SORT_BY_NUMBER(port->pkeys);
		}
	}
}

const struct host_link *host_find_link(const struct host *host, int32_t ifindex)
{
	return ARRAY_FIND_NUMBER(host->links, ifindex);
}

const struct host_link *host_find_link_by_name(const struct host *host, const char *name)
{
	ARRAY_FOR_EACH(link, host->links)
		if (strcmp(link->name, name) == 0)
			return link;
	return NULL;
}

const struct host_link *host_find_link_of_gid(const struct host *host, const struct host_gid *entry)
{
	if (!entry->ifindex && !entry->netdev[0])
		return NULL;

	const struct host_link *link = entry->ifindex ? host_find_link(host, entry->ifindex)
						      : host_find_link_by_name(host, entry->netdev);

	return link && (!entry->netdev[0] || strcmp(link->name, entry->netdev) == 0) ? link : NULL;
}

const struct host_device *host_find_device(const struct host *host, int32_t index)
{
	return ARRAY_FIND_NUMBER(host->devices, index);
}

const struct host_port *host_find_port(const struct host_device *device, int32_t number)
{
	return ARRAY_FIND_NUMBER(device->ports, number);
}

bool host_link_is(const struct host_link *link, const char *kind)
{
	return strcmp(link->kind, kind) == 0;
}

/* Returns the slot of the hash table that holds @address, or else the free slot for it. */
static uint32_t *find_slot(const struct host *host, uint32_t *slots, size_t mask,
			   const struct ip_address *address)
{
	size_t slot = hash_bytes(address->bytes, sizeof(address->bytes)) & mask;

	while (slots[slot] && memcmp(&host->addresses.items[slots[slot] - 1].address, address,
				     sizeof(*address)) != 0)
		slot = (slot + 1) & mask;
	return &slots[slot];
}

bool *host_find_shared_addresses(const struct host *host)
{
	const struct host_address *addresses = host->addresses.items;
	const size_t count = host->addresses.count;
	size_t size = 1;

	while (size <= 2 * count)
		size *= 2;

	/* A slot holds the position of the first of the equal addresses, plus one. */
	uint32_t *slots = calloc(size + count, sizeof(*slots));
	bool *shared = slots ? calloc(count + 1, sizeof(*shared)) : NULL;

	if (shared) {
		uint32_t *firsts = slots + size;

		for (uint32_t i = 0; i < count; i++) {
			uint32_t *slot = find_slot(host, slots, size - 1, &addresses[i].address);

			*slot = *slot ? *slot : i + 1;
			firsts[i] = *slot - 1;
			shared[firsts[i]] |= addresses[firsts[i]].ifindex != addresses[i].ifindex;
		}
		for (uint32_t i = 0; i < count; i++)
			shared[i] = shared[firsts[i]];
	}
	free(slots);
	return shared;
}

int host_merge_addresses(struct host *host, const host_address_list *added)
{
	host_address_list *addresses = &host->addresses;
	const size_t count = addresses->count + added->count;
	size_t old = addresses->count;

	if (count > addresses->capacity) {
		struct host_address *items = reallocarray(addresses->items, count, sizeof(*items));

		if (!items)
			return -ENOMEM;
		addresses->items = items;
		addresses->capacity = count;
	}
	addresses->count = count;
	for (size_t left = added->count; left; left--) {
		const struct host_address *last = &added->items[left - 1];
		const size_t end = old;

		while (old &&
		       host_address_place(&addresses->items[old - 1]) > host_address_place(last))
			old--;
		memmove(addresses->items + old + left, addresses->items + old,
			(end - old) * sizeof(*last));
		addresses->items[old + left - 1] = *last;
	}
	return 0;
}

const char *host_phys_state_name(int32_t phys_state)
{
	static const char *const names[] = { "",	 "sleep",   "polling",	      "disabled",
					     "training", "link-up", "error-recovery", "test" };

	return (size_t)phys_state < ARRAY_SIZE(names) ? names[phys_state] : "";
}

const char *host_qp_state_name(int32_t state)
{
	static const char *const names[] = { "",    "reset", "init", "rtr",    "rts",
					     "sqd", "sqe",   "err",  "missing" };

	return (size_t)state < ARRAY_SIZE(names) ? names[state] : "";
}

uint64_t host_port_subnet_prefix(const struct host_port *port)
{
	uint64_t prefix = 0;

	if (port->transport == RDMAMAP_TRANSPORT_IB && port->gids.count)
		memcpy(&prefix, port->gids.items[0].gid, sizeof(prefix));
	return be64toh(prefix);
}

bool host_port_lacks_roce(const struct host_port *port)
{
	return port->transport == RDMAMAP_TRANSPORT_ROCE && port->gid_table_size == 0;
}

const struct host_pkey *host_find_pkey(const struct host_port *port, int32_t pkey)
{
	const struct host_pkey *limited = NULL;

	ARRAY_FOR_EACH(entry, port->pkeys) {
		if ((entry->pkey ^ pkey) & PKEY_PARTITION)
			continue;
		if (entry->pkey & PKEY_FULL_MEMBER)
			return entry;
		limited = limited ? limited : entry;
	}
	return limited;
}

bool host_port_table_is_full(const struct host_port *port)
{
	return port->transport == RDMAMAP_TRANSPORT_ROCE && port->gid_table_size > 0 &&
	       port->gids.count >= (size_t)port->gid_table_size;
}

bool host_port_is_active(const struct host_port *port)
{
	return port->state == RDMAMAP_PORT_ACTIVE || port->state == RDMAMAP_PORT_ACTIVE_DEFER;
}

bool host_port_works_without_address(const struct host_port *port)
{
	return port->transport == RDMAMAP_TRANSPORT_IB ||
	       port->transport == RDMAMAP_TRANSPORT_OTHER;
}

int32_t host_gid_type(const struct host_port *port, bool v2)
{
	if (port->transport == RDMAMAP_TRANSPORT_ROCE)
		return v2 ? RDMAMAP_GID_ROCE_V2 : RDMAMAP_GID_ROCE_V1;
	return port->transport == RDMAMAP_TRANSPORT_IB ? RDMAMAP_GID_IB : RDMAMAP_GID_NONE;
}

bool host_address_is_alias(const struct host_address *address, const struct host_link *link)
{
	return address->secondary || address->deprecated ||
	       (address->label[0] && strcmp(address->label, link->name) != 0);
}

bool host_probe_chose_other(const struct host_address *address, int32_t device, int32_t port)
{
	return address->probe == HOST_PROBE_BOUND &&
	       (address->probe_device != device || address->probe_port != port);
}

bool host_link_is_on_parent(const struct host_link *link)
{
	return link->parent && (link_traits_of(link->kind) & LINK_ON_PARENT);
}

bool host_link_is_on_foreign_parent(const struct host_link *link)
{
	return link->parent_foreign && host_link_is_on_parent(link);
}

bool host_link_has_members(const struct host_link *link)
{
	return link_traits_of(link->kind) & LINK_HAS_MEMBERS;
}

bool host_link_is_bond(const struct host_link *link)
{
	return host_link_is(link, "bond") || host_link_is(link, "team");
}

const struct host_link *host_bond_above(const struct host *host, const struct host_link *link)
{
	const struct host_link *master = host_find_link(host, link->master);

	return master && host_link_is_bond(master) ? master : NULL;
}

bool host_link_is_ipoib(const struct host_link *link)
{
	return link->mac.length == MAC_MAX_BYTES && !host_link_has_members(link);
}

bool host_open_failed_with(const struct host_device *device, int err)
{
	return strcmp(device->open_error, strerror(err)) == 0;
}

int host_compare_cards(const char *a, const char *b)
{
	return strncmp(a, b, strcspn(a, ".") + 1);
}

bool host_same_card(const char *a, const char *b)
{
	return *a && host_compare_cards(a, b) == 0;
}

const char *host_bond_mode_name(const struct host_link *link)
{
	static const char *const names[] = { "balance-rr", "active-backup", "balance-xor",
					     "broadcast",  "802.3ad",	    "balance-tlb",
					     "balance-alb" };

	return (size_t)link->bond_mode < ARRAY_SIZE(names) ? names[link->bond_mode] : "";
}
