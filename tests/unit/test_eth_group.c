/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Tests the addresses of multicast groups and the limits on UD messages, also for ports that the
 * lab lacks.
 */
#include <errno.h>

#include "ulp/eth/frame.h"
#include "ulp/eth/group.h"
#include "unit.h"
#include "util/array.h"

const char unit_name[] = "eth_group";

static const struct sockaddr *parse(const char *text)
{
	static struct sockaddr_storage storage;
	struct ip_address address;

	ck_assert(ip_parse(&address, text));
	ip_to_sockaddr(&address, 0, 0, &storage);
	return (const struct sockaddr *)&storage;
}

static const char *const macs[][2] = {
	{ "224.0.0.1", "01:00:5e:00:00:01" },
	{ "239.129.2.3", "01:00:5e:01:02:03" },
	{ "::ffff:239.255.255.250", "01:00:5e:7f:ff:fa" },
	{ "ff02::1", "33:33:00:00:00:01" },
	{ "ff3e::1:8765:4321", "33:33:87:65:43:21" },
};

START_TEST(group_mac)
{
	uint8_t mac[RDMAMAP_ETH_MAC_BYTES];
	char text[MAC_TEXT_SIZE];

	ck_assert_int_eq(rdmamap_eth_group_mac(parse(macs[_i][0]), mac), 0);
	ck_assert_str_eq(mac_format(mac, sizeof(mac), text), macs[_i][1]);
}
END_TEST

static const struct {
	const char *group;
	int32_t gid_type;
	int32_t pkey;
	uint32_t flags;
	const char *gid;
} gids[] = {
	{ "239.1.2.3", RDMAMAP_GID_ROCE_V2, -1, 0, "::ffff:239.1.2.3" },
	{ "239.1.2.3", RDMAMAP_GID_ROCE_V1, -1, 0, "ff0e::ffff:ef01:203" },
	{ "ff05::7", RDMAMAP_GID_ROCE_V1, -1, 0, "ff05::7" },
	{ "ff05::7", RDMAMAP_GID_ROCE_V2, -1, 0, "ff05::7" },
	{ "224.0.0.2", RDMAMAP_GID_IB, 0x8000, RDMAMAP_ETH_PS_IPOIB, "ff12:401b:8000::2" },
	{ "ff02::2", RDMAMAP_GID_IB, 0x8000, RDMAMAP_ETH_PS_IPOIB, "ff12:601b:8000::2" },
	{ "239.129.2.3", RDMAMAP_GID_IB, 0xffff, 0, "ff12:4001:ffff::f81:203" },
	{ "239.129.2.3", RDMAMAP_GID_IB, 0x0002, 0, "ff12:4001:8002::f81:203" },
	{ "ff05:1:2:3:4:5:6:7", RDMAMAP_GID_IB, 0xffff, 0, "ff12:6001:ffff:3:4:5:6:7" },
	{ "ff15:a01b:8001::9", RDMAMAP_GID_IB, 0xffff, 0, "ff15:a01b:8001::9" },
};

START_TEST(group_gid)
{
	char text[INET6_ADDRSTRLEN];
	uint8_t gid[GID_BYTES];

	ck_assert_int_eq(rdmamap_eth_group_gid(parse(gids[_i].group), gids[_i].gid_type,
					       gids[_i].pkey, gids[_i].flags, gid),
			 0);
	ck_assert_str_eq(gid_format(gid, text), gids[_i].gid);
}
END_TEST

START_TEST(ipoib_broadcast_address_gives_scope_and_pkey)
{
	struct mac_address broadcast;

	ck_assert(mac_parse(&broadcast,
			    "00:ff:ff:ff:ff:15:40:1b:80:02:00:00:00:00:00:00:ff:ff:ff:ff"));
	ck_assert_int_eq(eth_partition_of(broadcast.bytes).pkey, 0x8002);
	ck_assert_int_eq(eth_partition_of(broadcast.bytes).scope, 5);
}
END_TEST

START_TEST(what_is_no_group_is_refused)
{
	const struct sockaddr other = { .sa_family = AF_UNIX };
	uint8_t out[GID_BYTES];

	ck_assert_int_eq(rdmamap_eth_group_mac(parse("240.0.0.1"), out), -EINVAL);
	ck_assert_int_eq(rdmamap_eth_group_mac(parse("fe80::1"), out), -EINVAL);
	ck_assert_int_eq(rdmamap_eth_group_mac(NULL, out), -EINVAL);
	ck_assert_int_eq(rdmamap_eth_group_mac(&other, out), -EAFNOSUPPORT);

	const struct sockaddr *group = parse("239.1.2.3");

	ck_assert_int_eq(rdmamap_eth_group_gid(group, RDMAMAP_GID_NONE, 0, 0, out), -EOPNOTSUPP);
	ck_assert_int_eq(rdmamap_eth_group_gid(group, 0, 0, 0, out), -EINVAL);
	ck_assert_int_eq(rdmamap_eth_group_gid(group, RDMAMAP_GID_IB, -1, 0, out), -EINVAL);
	ck_assert_int_eq(rdmamap_eth_group_gid(group, RDMAMAP_GID_IB, 1, 1, out), -EINVAL);
}
END_TEST

static int32_t ud_limit(int32_t transport, int32_t mtu, int32_t rdma_mtu)
{
	const struct rdmamap_answer answer = { .state = RDMAMAP_STATE_ACTIVE,
					       .transport = transport,
					       .mtu = mtu,
					       .rdma_mtu = rdma_mtu };

	return eth_max_ud_payload(&answer);
}

START_TEST(ud_limit_follows_the_port_and_the_netdev)
{
	ck_assert_int_eq(ud_limit(RDMAMAP_TRANSPORT_ROCE, 9000, 4096), 4096);
	ck_assert_int_eq(ud_limit(RDMAMAP_TRANSPORT_ROCE, 1500, 4096), 1024);
	ck_assert_int_eq(ud_limit(RDMAMAP_TRANSPORT_ROCE, 300, 256), -1);
	ck_assert_int_eq(ud_limit(RDMAMAP_TRANSPORT_IB, 2044, 4096), 4096);
	ck_assert_int_eq(ud_limit(RDMAMAP_TRANSPORT_IWARP, 1500, 1024), -1);
}
END_TEST

void unit_add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, group_mac, 0, ARRAY_SIZE(macs));
	tcase_add_loop_test(tests, group_gid, 0, ARRAY_SIZE(gids));
	tcase_add_test(tests, ipoib_broadcast_address_gives_scope_and_pkey);
	tcase_add_test(tests, what_is_no_group_is_refused);
	tcase_add_test(tests, ud_limit_follows_the_port_and_the_netdev);
}
