/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads a worker's selector from options or arguments, and matches answers against it. */
#include "listen/selector.h"

#include <rdmamap/listen.h>
#include <stdio.h>

#include "query/target.h"
#include "util/text.h"

static int parse_port(struct share_settings *settings, const char *text, struct error *error)
{
	int64_t port;

	if (!text_to_number(text, 1, UINT16_MAX, &port))
		return error_set(error, -EINVAL, "\"%.80s\" is not a port from 1 to 65535", text);
	settings->port = (int32_t)port;
	return 0;
}

static int parse_device(struct share_settings *settings, const char *text, struct error *error)
{
	struct wire_selector *selector = &settings->selector;
	char name[SELECTOR_TARGET_SIZE];
	const int32_t port = target_split_device(name, text, NULL);

	if (!port || !*name || strpbrk(name, port < 0 ? ":/" : "/") ||
	    !TEXT_COPY(selector->device, name))
		return error_set(
			error, -EINVAL,
			"\"%.80s\" is not DEVICE[:PORT], such as mlx5_0, mlx5_0:1 or mlx5_0/1",
			text);
	selector->device_port = port < 0 ? 0 : port;
	return 0;
}

static int parse_netdev(struct share_settings *settings, const char *text, struct error *error)
{
	if (strpbrk(text, ":/") || !TEXT_COPY(settings->selector.netdev, text))
		return error_set(error, -EINVAL, "\"%.80s\" cannot be the name of a netdev", text);
	return 0;
}

static int parse_subnet(struct share_settings *settings, const char *text, struct error *error)
{
	struct lookup lookup = { 0 };
	struct rdmamap_why why;

	if (target_resolve_subnet(text, NULL, &lookup, &why))
		return error_set(error, -EINVAL, "%s", why.message);
	settings->selector.subnet = lookup.subnet;
	settings->selector.prefix_len = lookup.filter.prefix_len;
	return 0;
}

const struct share_key share_keys[] = {
	{ "--port", "RDMAMAP_SHARE_PORT", parse_port },
	{ "--device", "RDMAMAP_SHARE_DEVICE", parse_device },
	{ "--netdev", "RDMAMAP_SHARE_NETDEV", parse_netdev },
	{ "--subnet", "RDMAMAP_SHARE_SUBNET", parse_subnet },
	{ 0 },
};

int wire_selector_of_join(struct wire_selector *selector, const struct rdmamap_join *join)
{
	const struct rdmamap_filter filter = { .subnet = join->subnet,
					       .prefix_len = join->prefix_len };
	struct lookup lookup;

	if (!TEXT_COPY(selector->device, join->device ? join->device : "") ||
	    !TEXT_COPY(selector->netdev, join->netdev ? join->netdev : ""))
		return -ENAMETOOLONG;

	const int err = lookup_init(&lookup, NULL, &filter, sizeof(filter));

	if (err)
		return err;
	selector->device_port = join->device_port;
	selector->subnet = lookup.subnet;
	selector->prefix_len = lookup.filter.prefix_len;
	return wire_selector_is_valid(selector) ? 0 : -EINVAL;
}

bool wire_selector_matches(const struct wire_selector *selector,
			   const struct rdmamap_answer *answer)
{
	const struct lookup lookup = {
		.filter = { .flags = LOOKUP_EVERYTHING,
			    .device = selector->device[0] ? selector->device : NULL,
			    .port = selector->device_port,
			    .netdev = selector->netdev[0] ? selector->netdev : NULL,
			    .prefix_len = selector->prefix_len },
		.subnet = selector->subnet,
	};

	return lookup_matches_answer(&lookup, answer);
}

uint32_t wire_selector_rank(const struct wire_selector *selector)
{
	const uint32_t prefix = selector->subnet.family ? (uint32_t)selector->prefix_len + 1 : 0;
	const bool one_address = prefix > 8 * ip_length(&selector->subnet);

	return (uint32_t)one_address << 11 | (uint32_t)(selector->netdev[0] != 0) << 10 |
	       (uint32_t)(selector->device_port != 0) << 9 |
	       (uint32_t)(selector->device[0] != 0) << 8 | prefix;
}

const char *wire_selector_subnet(const struct wire_selector *selector, char text[WIRE_SUBNET_SIZE])
{
	text[0] = '\0';
	if (selector->subnet.family)
		snprintf(text, WIRE_SUBNET_SIZE, "%s/%d", IP_TEXT(&selector->subnet),
			 selector->prefix_len);
	return text;
}
