/* SPDX-License-Identifier: BSD-2-Clause */
/* The format of a recording: the tables of its keys, its writer, and its reader with the checks. */
#include "host/recording.h"

#include <linux/rtnetlink.h>

#include "host/parts.h"
#include "util/json_reader.h"

#define RECORDING_FORMAT "rdma-mapd-host"
#define RECORDING_VERSION 1

static const char *probe_name(int32_t probe)
{
	if (probe == HOST_PROBE_BOUND)
		return "bound";
	return probe == HOST_PROBE_REFUSED ? "refused" : "";
}

static const char *netns_name(int32_t netns)
{
	return netns == PROCESS_NETNS_OURS ? "ours" : "";
}

#define OWNER struct host_link
static const struct schema_member link_keys[] = {
	{ NUMBER(ifindex, 1, INT32_MAX), .required = true },
	{ TEXT(name), .required = true },
	{ TEXT(kind) },
	{ TEXT(pci) },
	{ AT(mac, SCHEMA_MAC) },
	{ AT(broadcast, SCHEMA_MAC) },
	{ NUMBER(mtu, 0, INT32_MAX), .required = true },
	{ FLAG(up), .required = true },
	{ FLAG(carrier), .required = true },
	{ IFINDEX(parent) },
	{ FLAG(parent_foreign) },
	{ IFINDEX(master) },
	{ FLAG(member_backup) },
	{ FLAG(member_failed) },
	{ UNKNOWN_OR(vlan_id, 4095) },
	{ UNKNOWN_OR(bond_mode, 255) },
	{ IFINDEX(bond_active) },
	{ UNKNOWN_OR(vrf_table, INT32_MAX) },
	{ UNKNOWN_OR(arp_ignore, INT32_MAX) },
	{ PART(qos, host_qos_keys) },
	{ 0 },
};
#undef OWNER

#define OWNER struct host_address
static const struct schema_member address_keys[] = {
	{ NUMBER(ifindex, 1, INT32_MAX), .required = true },
	{ AT(address, SCHEMA_IP), .required = true },
	{ NUMBER(prefix_len, 0, 128), .required = true },
	{ AT(peer, SCHEMA_IP) },
	{ TEXT(label) },
	{ FLAG(secondary) },
	{ FLAG(deprecated) },
	{ FLAG(tentative) },
	{ FLAG(duplicate) },
	{ CHOICE(probe, probe_name, HOST_PROBE_REFUSED) },
	{ UNKNOWN_OR(probe_device, INT32_MAX) },
	{ UNKNOWN_OR(probe_port, INT32_MAX) },
	{ 0 },
};
#undef OWNER

#define OWNER struct host_gid
static const struct schema_member gid_keys[] = {
	{ NUMBER(index, 0, INT32_MAX), .required = true },
	{ AT(gid, SCHEMA_GID), .required = true },
	{ CHOICE(type, rdmamap_gid_type_name, RDMAMAP_GID_ROCE_V2), .fallback = RDMAMAP_GID_NONE },
	{ IFINDEX(ifindex) },
	{ TEXT(netdev) },
	{ 0 },
};
#undef OWNER

#define OWNER struct host_pkey
static const struct schema_member pkey_keys[] = {
	{ NUMBER(index, 0, UINT16_MAX), .required = true },
	{ NUMBER(pkey, 0, UINT16_MAX), .required = true },
	{ 0 },
};
#undef OWNER

#define OWNER struct host_port
static const struct schema_member port_keys[] = {
	{ NUMBER(number, 0, INT32_MAX), .required = true },
	{ CHOICE(transport, rdmamap_transport_name, RDMAMAP_TRANSPORT_OTHER), .required = true },
	{ CHOICE(state, rdmamap_port_state_name, RDMAMAP_PORT_ACTIVE_DEFER), .required = true },
	{ IFINDEX(ifindex) },
	{ CHOICE(phys_state, host_phys_state_name, HOST_PHYS_TEST), .fallback = -1 },
	{ UNKNOWN_OR(rate_mbps, INT32_MAX) },
	{ UNKNOWN_OR(lid, INT32_MAX) },
	{ UNKNOWN_OR(sm_lid, INT32_MAX) },
	{ UNKNOWN_OR(active_mtu, INT32_MAX) },
	{ UNKNOWN_OR(max_mtu, INT32_MAX) },
	{ UNKNOWN_OR(gid_table_size, INT32_MAX) },
	{ CHOICE(cm_gid_type, rdmamap_gid_type_name, RDMAMAP_GID_ROCE_V2),
	  .fallback = RDMAMAP_GID_NONE },
	{ UNKNOWN_OR(cm_tos, UINT8_MAX) },
	{ UNKNOWN_OR(traffic_class, UINT8_MAX) },
	{ CHOICE(gsi_state, host_qp_state_name, HOST_QP_MISSING) },
	{ LIST(gids, gid_keys) },
	{ LIST(pkeys, pkey_keys) },
	{ PART(flaps, host_flaps_keys) },
	{ PART(sample, host_sample_keys) },
	{ 0 },
};
#undef OWNER

#define OWNER struct host_listen
static const struct schema_member listen_keys[] = {
	{ NUMBER(port, 0, INT32_MAX), .required = true },
	{ AT(address, SCHEMA_IP), .required = true },
	{ NUMBER(service_port, 0, UINT16_MAX), .required = true },
	{ IFINDEX(scope) },
	{ KEY_AT("pid", owner.process.pid, SCHEMA_NUMBER), .max = INT32_MAX },
	{ KEY_AT("command", owner.process.name, SCHEMA_TEXT), .size = PROCESS_NAME_SIZE },
	{ KEY_AT("kernel", owner.is_kernel, SCHEMA_FLAG) },
	{ KEY_AT("netns", owner.process.netns, SCHEMA_CHOICE), .name_of = netns_name,
	  .max = PROCESS_NETNS_OURS },
	{ 0 },
};
#undef OWNER

static const char *library_name(int32_t state)
{
	static const char *const names[] = { "", "found", "unsure", "missing" };

	return (size_t)state < ARRAY_SIZE(names) ? names[state] : "";
}

#define OWNER struct host_device
static const struct schema_member device_keys[] = {
	{ NUMBER(index, 0, INT32_MAX), .required = true },
	{ TEXT(name), .required = true },
	{ TEXT(node_guid) },
	{ TEXT(firmware) },
	{ TEXT(pci) },
	{ TEXT(pci_path) },
	{ UNKNOWN_OR(pci_device_id, UINT16_MAX) },
	{ UNKNOWN_OR(numa_node, INT32_MAX) },
	{ UNKNOWN_OR(max_qp_rd_atom, INT32_MAX) },
	{ UNKNOWN_OR(max_qp_init_rd_atom, INT32_MAX) },
	{ UNKNOWN_OR(max_res_rd_atom, INT32_MAX) },
	{ CHOICE(function, rdmamap_function_name, RDMAMAP_FUNCTION_SF),
	  .fallback = RDMAMAP_FUNCTION_NONE },
	{ TEXT(physfn) },
	{ FLAG(management_only) },
	{ TEXT(open_error) },
	{ TEXT(board_id) },
	{ TEXT(part_number) },
	{ TEXT(description) },
	{ UNKNOWN_OR(pcie_speed, INT32_MAX) },
	{ UNKNOWN_OR(pcie_width, UINT8_MAX) },
	{ UNKNOWN_OR(pcie_max_speed, INT32_MAX) },
	{ UNKNOWN_OR(pcie_max_width, UINT8_MAX) },
	{ FLAG(soft_roce) },
	{ LIST(ports, port_keys), .required = true },
	{ FLAG(has_listens) },
	{ LIST(listens, listen_keys) },
	{ CHOICE(library, library_name, HOST_LIBRARY_MISSING) },
	{ TEXT(library_why) },
	{ 0 },
};
#undef OWNER

#define OWNER struct host_rule
static const struct schema_member rule_keys[] = {
	{ CHOICE(family, ip_family_name, AF_INET6), .required = true },
	{ UNKNOWN_OR(priority, INT32_MAX) },
	{ UNKNOWN_OR(table, INT32_MAX) },
	{ AT(source, SCHEMA_IP) },
	{ NUMBER(source_len, 0, 128) },
	{ TEXT(oif) },
	{ 0 },
};
#undef OWNER

#define OWNER struct host_route
static const struct schema_member route_keys[] = {
	{ NUMBER(table, 0, INT32_MAX), .fallback = RT_TABLE_MAIN },
	{ AT(destination, SCHEMA_IP), .required = true },
	{ NUMBER(prefix_len, 0, 128), .required = true },
	{ AT(gateway, SCHEMA_IP) },
	{ IFINDEX(ifindex) },
	{ NUMBER(metric, 0, INT32_MAX) },
	{ 0 },
};
#undef OWNER

#define OWNER struct host_pci
static const struct schema_member pci_keys[] = {
	{ TEXT(address), .required = true },
	{ TEXT(path), .required = true },
	{ UNKNOWN_OR(numa_node, INT32_MAX) },
	{ UNKNOWN_OR(class_code, 0xffffff) },
	{ UNKNOWN_OR(vendor, UINT16_MAX) },
	{ FLAG(hidden) },
	{ 0 },
};
#undef OWNER

#define OWNER struct host
static const struct schema_member host_keys[] = {
	{ TEXT(hostname) },
	{ TEXT(kernel) },
	{ TEXT(recorded_at) },
	{ FLAG(synthetic) },
	{ TEXT(note) },
	{ LIST(links, link_keys), .required = true },
	{ LIST(addresses, address_keys), .required = true },
	{ LIST(devices, device_keys), .required = true },
	{ KEY_AT("rails_use", rails.use, SCHEMA_TEXT), .size = MEMBER_SIZE(rails.use) },
	{ KEY_AT("rails_expect", rails.expect, SCHEMA_NUMBER), .max = INT32_MAX },
	{ FLAG(has_details) },
	{ NUMBER(arp_ignore_all, 0, INT32_MAX) },
	{ LIST(rules, rule_keys) },
	{ LIST(pci_devices, pci_keys) },
	{ PART(bridges, host_bridges_keys) },
	{ FLAG(has_routes) },
	{ LIST(routes, route_keys) },
	{ UNKNOWN_OR(memlock_kib, INT32_MAX) },
	{ UNKNOWN_OR(memlock_max_kib, INT32_MAX) },
	{ UNKNOWN_OR(peer_memory, 1) },
	{ FLAG(has_qp_states) },
	{ FLAG(rdma_cm_tried) },
	{ TEXT(rdma_cm_error) },
	{ FLAG(own_providers) },
	{ PART(nvmet, host_nvmet_keys) },
	{ 0 },
};
#undef OWNER

struct address_part {
	host_address_list addresses;
};

#define OWNER struct address_part
static const struct schema_member address_part_keys[] = {
	{ LIST(addresses, address_keys), .required = true },
	{ 0 },
};
#undef OWNER

void recording_write_addresses(const host_address_list *addresses, struct buffer *out)
{
	struct json_writer json = { .buffer = out };

	json_begin_object(&json, NULL);
	schema_write(&json, address_part_keys, &(const struct address_part){ *addresses });
	json_end_object(&json);
}

void recording_write(const struct host *host, struct buffer *out, bool indented)
{
	struct json_writer json = { .buffer = out, .indent_depth = indented };

	json_begin_object(&json, NULL);
	json_add_text(&json, "format", RECORDING_FORMAT);
	json_add_number(&json, "version", RECORDING_VERSION);
	schema_write(&json, host_keys, host);
	json_end_object(&json);
	buffer_add(out, "\n", 1);
}

static int check_format(struct json_object *root, struct error *error)
{
	const char *format = json_text_of(json_object_object_get(root, "format"));
	struct json_object *version = json_object_object_get(root, "version");

	if (!format || strcmp(format, RECORDING_FORMAT) != 0)
		return error_set(error, -EINVAL,
				 "not a recording: \"format\" is not \"" RECORDING_FORMAT
				 "\". Make one with rdma-mapctl record");
	if (!json_object_is_type(version, json_type_int) || json_object_get_int64(version) < 1)
		return error_set(error, -EINVAL, "version: expected a whole number from 1");
	if (json_object_get_int64(version) > RECORDING_VERSION)
		return error_set(error, -EINVAL,
				 "the recording has version %s, and this release reads up to %d. "
				 "Use a later rdma-mapd",
				 json_object_get_string(version), RECORDING_VERSION);
	return 0;
}

static int check_device(const struct host_device *device, struct error *error)
{
	ARRAY_FOR_EACH(port, device->ports) {
		if (port > device->ports.items && port[-1].number == port->number)
			return error_set(error, -EINVAL, "devices: %s has port %d twice",
					 device->name, port->number);
		for (size_t i = 1; i < port->gids.count; i++)
			if (port->gids.items[i - 1].index == port->gids.items[i].index)
				return error_set(
					error, -EINVAL, "devices: %s:%d has GID index %d twice",
					device->name, port->number, port->gids.items[i].index);
	}
	ARRAY_FOR_EACH(listen, device->listens)
		if (!host_find_port(device, listen->port))
			return error_set(
				error, -EINVAL,
				"devices: %s has a listen on port %d, which is not among its ports",
				device->name, listen->port);
	return 0;
}

static int check_consistency(const struct host *host, struct error *error)
{
	size_t ports = 0;

	ARRAY_FOR_EACH(link, host->links) {
		if (link > host->links.items && link[-1].ifindex == link->ifindex)
			return error_set(error, -EINVAL, "links: ifindex %d is there twice",
					 link->ifindex);
		if (!host_qos_map_is_valid(&link->qos))
			return error_set(error, -EINVAL,
					 "links: qos.dscp of ifindex %d must have %d characters, "
					 "each from 0 to 7, - or *",
					 link->ifindex, QOS_DSCPS);
	}
	ARRAY_FOR_EACH(address, host->addresses) {
		if (!host_find_link(host, address->ifindex))
			return error_set(
				error, -EINVAL,
				"addresses: %s is on ifindex %d, which is not among the links",
				IP_TEXT(&address->address), address->ifindex);
		if ((size_t)address->prefix_len > 8 * ip_length(&address->address))
			return error_set(error, -EINVAL, "addresses: %s cannot have prefix_len %d",
					 IP_TEXT(&address->address), address->prefix_len);
	}
	ARRAY_FOR_EACH(device, host->devices) {
		if (device > host->devices.items && device[-1].index == device->index)
			return error_set(error, -EINVAL, "devices: index %d is there twice",
					 device->index);
		if (check_device(device, error))
			return -EINVAL;
		ports += device->ports.count;
	}
	if (ports > RECORDING_MAX_PORTS)
		return error_set(error, -EINVAL,
				 "devices: more than %d ports, the limit for a recording",
				 RECORDING_MAX_PORTS);
	return 0;
}

static int read_host(struct host *host, struct json_object *root, struct error *error)
{
	int err = check_format(root, error);

	if (err)
		return err;
	err = schema_read(host_keys, root, host, error);
	if (err)
		return error_set(error, err, "%s", error->text + 1);
	host_sort(host);
	return check_consistency(host, error);
}

int recording_read(struct host *host, struct json_object *root, struct error *error)
{
	const int err = read_host(host, root, error);

	if (err)
		host_free(host);
	return err;
}

static int parse(struct host *host, const char *text, size_t length,
		 int (*take)(struct host *host, struct json_object *root, struct error *error),
		 struct error *error)
{
	struct json_tokener *reader = json_reader_new();

	if (!reader)
		return error_set(error, -ENOMEM, "out of memory");

	struct json_object *root = json_read_object(reader, text, length, error);
	const int err = root ? take(host, root, error) : -EINVAL;

	json_object_put(root);
	json_tokener_free(reader);
	return err;
}

int recording_parse(struct host *host, const char *text, size_t length, struct error *error)
{
	return parse(host, text, length, recording_read, error);
}

static int add_addresses(struct host *host, struct json_object *root, struct error *error)
{
	struct address_part part = { 0 };
	int err = schema_read(address_part_keys, root, &part, error);

	if (!err && host_merge_addresses(host, &part.addresses))
		err = error_set(error, -ENOMEM, "out of memory");
	free(part.addresses.items);
	return err ? err : check_consistency(host, error);
}

int recording_add_addresses(struct host *host, const char *text, size_t length, struct error *error)
{
	return parse(host, text, length, add_addresses, error);
}

static int load(struct host *host, const char *path, struct buffer *text, struct error *error)
{
	int err = json_file_read(text, path, RECORDING_MAX_SIZE, &(bool){ false });

	if (err == -EFBIG)
		return error_set(error, err, RECORDING_TOO_LARGE);
	if (err)
		return error_wrap(error, err, "cannot read the recording");
	if (!text->length)
		return error_set(error, -EINVAL, "the file is empty");
	err = recording_parse(host, text->data, text->length, error);
	if (err == -EINVAL)
		json_file_add_hint(error);
	return err;
}

int recording_load(struct host *host, const char *path, struct error *error)
{
	struct buffer text = { 0 };
	const int err = load(host, path, &text, error);

	buffer_free(&text);
	return err ? error_set(error, err, "%s: %s", path, error->text) : 0;
}
