/* SPDX-License-Identifier: BSD-2-Clause */
/* Tests the parts of <rdmamap/qp.h> that need no device. The lab tests cover the rest. */
#include <errno.h>
#include <rdmamap/qp.h>

#include "snapshot/answer.h"
#include "unit.h"
#include "util/array.h"
#include "util/text.h"

const char unit_name[] = "qp";

static struct rdmamap_why why;

#define REFUSED(call, err, word)                    \
	do {                                        \
		ck_assert_int_eq(call, err);        \
		ck_assert_str_eq(why.reason, word); \
	} while (0)

static struct rdmamap_answer active(int32_t transport, int32_t gid_type, const char *gid)
{
	struct rdmamap_answer answer;

	answer_clear(&answer);
	answer.state = RDMAMAP_STATE_ACTIVE;
	answer.transport = transport;
	answer.gid_type = gid_type;
	answer.port = answer.gid_index = 1;
	TEXT_COPY(answer.device, "hca0");
	TEXT_COPY(answer.gid, gid);
	ck_assert(gid_parse(answer.gid_bytes, gid));
	return answer;
}

static struct rdmamap_answer roce(void)
{
	return active(RDMAMAP_TRANSPORT_ROCE, RDMAMAP_GID_ROCE_V2, "::ffff:10.0.0.1");
}

static int vector(const struct rdmamap_answer *answer, const char *gid, struct rdmamap_peer peer)
{
	struct ibv_ah_attr attr;

	ck_assert(gid_parse(peer.gid.raw, gid));
	return rdmamap_ah_attr(NULL, answer, &peer, &attr, &why);
}

#define VECTOR(answer, gid, ...) vector(answer, gid, (struct rdmamap_peer){ __VA_ARGS__ })

static const struct {
	int32_t transport, path_mtu, rdma_mtu, netdev_mtu;
	enum ibv_mtu expected;
} mtus[] = {
	{ RDMAMAP_TRANSPORT_ROCE, 256, 4096, 9000, IBV_MTU_256 },
	{ RDMAMAP_TRANSPORT_ROCE, 512, 4096, 9000, IBV_MTU_512 },
	{ RDMAMAP_TRANSPORT_ROCE, 4096, 4096, 9000, IBV_MTU_4096 },
	{ RDMAMAP_TRANSPORT_IB, 4096, 4096, 2044, IBV_MTU_4096 },
};

START_TEST(the_mtu_is_the_paths)
{
	struct rdmamap_answer answer = roce();
	enum ibv_mtu mtu;

	answer.transport = mtus[_i].transport;
	answer.path_mtu = mtus[_i].path_mtu;
	answer.rdma_mtu = mtus[_i].rdma_mtu;
	answer.mtu = mtus[_i].netdev_mtu;
	ck_assert_int_eq(rdmamap_path_mtu(&answer, &mtu, NULL), 0);
	ck_assert_int_eq(mtu, mtus[_i].expected);
}

START_TEST(an_mtu_is_not_guessed_or_read_past_the_answers_end)
{
	struct rdmamap_answer answer = roce();
	enum ibv_mtu mtu;

	answer.mtu = 9000;
	REFUSED(rdmamap_path_mtu(&answer, &mtu, &why), -ENODATA, RDMAMAP_REASON_NO_MTU);
	answer.rdma_mtu = 4096;
	answer.path_mtu = 256;
	ck_assert_int_eq(rdmamap_path_mtu_sized(&answer, ANSWER_LEAST_SIZE, &mtu, NULL, 0),
			 -ENODATA);
	ck_assert_int_eq(rdmamap_path_mtu_sized(&answer, 8, &mtu, NULL, 0), -EINVAL);
}

START_TEST(an_answer_that_is_not_active_gives_its_reason)
{
	struct rdmamap_answer answer = roce();
	struct ibv_context *verbs;
	enum ibv_mtu mtu;

	answer.state = RDMAMAP_STATE_STANDBY;
	TEXT_COPY(answer.reason, RDMAMAP_REASON_BACKUP_MEMBER);
	REFUSED(rdmamap_path_mtu(&answer, &mtu, &why), -ENETDOWN, "backup-member");
	REFUSED(VECTOR(&answer, "::ffff:10.0.0.2", .sl = 0), -ENETDOWN, "backup-member");
	ck_assert_ptr_nonnull(strstr(why.message, "reaches hca0:1"));
	answer.device[0] = '\0';
	TEXT_COPY(answer.reason, RDMAMAP_REASON_NO_RDMA_DEVICE);
	REFUSED(rdmamap_open_device(&answer, &verbs, &why), -ENODEV, "no-rdma-device");
	ck_assert_ptr_null(verbs);
}

START_TEST(what_is_missing_is_refused)
{
	const struct rdmamap_answer answer = roce();
	struct ibv_context *verbs;
	struct ibv_ah_attr attr;

	REFUSED(rdmamap_open_device(NULL, &verbs, &why), -EINVAL, "bad-argument");
	REFUSED(rdmamap_open_device(&(struct rdmamap_answer){ 0 }, &verbs, &why), -EINVAL,
		"bad-argument");
	ck_assert_int_eq(rdmamap_open_device(&answer, NULL, NULL), -EINVAL);
	ck_assert_int_eq(rdmamap_path_mtu(&answer, NULL, NULL), -EINVAL);
	ck_assert_int_eq(rdmamap_ah_attr(NULL, &answer, NULL, &attr, NULL), -EINVAL);
	ck_assert_int_eq(rdmamap_ah_attr(NULL, &answer, &(struct rdmamap_peer){ 0 }, NULL, NULL),
			 -EINVAL);
	REFUSED(VECTOR(&answer, "::ffff:10.0.0.2", .sl = 15), -EINVAL, "bad-argument");
	ck_assert_ptr_nonnull(strstr(why.message, "The context is NULL"));
}

START_TEST(a_source_that_no_vector_can_name)
{
	struct rdmamap_answer answer = roce();

	answer.gid_index = 256;
	REFUSED(VECTOR(&answer, "::ffff:10.0.0.2", .sl = 0), -ERANGE, "gid-index-too-high");
	answer.gid_index = -1;
	REFUSED(VECTOR(&answer, "::ffff:10.0.0.2", .sl = 0), -EADDRNOTAVAIL, "no-gid");
	answer.transport = RDMAMAP_TRANSPORT_OTHER;
	REFUSED(VECTOR(&answer, "::ffff:10.0.0.2", .sl = 0), -EOPNOTSUPP, "bad-transport");
}

START_TEST(a_peer_that_would_never_answer)
{
	static const char *const no_ports[] = { "::", "::ffff:0.0.0.0", "::ffff:127.0.0.1",
						"::ffff:239.1.1.1", "ff12::1" };
	const struct rdmamap_answer answer = roce();

	for (size_t i = 0; i < ARRAY_SIZE(no_ports); i++) {
		REFUSED(VECTOR(&answer, no_ports[i], .sl = 0), -EINVAL, "bad-argument");
		ck_assert_ptr_nonnull(strstr(why.message, "is not that of a port"));
	}
	REFUSED(VECTOR(&answer, "fd00::2", .sl = 0), -EAFNOSUPPORT, "family-mismatch");
	REFUSED(VECTOR(&answer, "::ffff:10.0.0.2", .gid_type = RDMAMAP_GID_ROCE_V1), -EPROTOTYPE,
		"gid-type-mismatch");
}

START_TEST(infiniband_needs_a_unicast_lid_of_this_subnet)
{
	const struct rdmamap_answer answer =
		active(RDMAMAP_TRANSPORT_IB, RDMAMAP_GID_IB, "fec0::1");

	REFUSED(VECTOR(&answer, "fec0::2", .router_lid = 9), -EDESTADDRREQ, "no-lid");
	REFUSED(VECTOR(&answer, "fec0::2", .lid = -1), -EDESTADDRREQ, "no-lid");
	REFUSED(VECTOR(&answer, "fec0::2", .lid = 0xc000), -EDESTADDRREQ, "no-lid");
	REFUSED(VECTOR(&answer, "fec0:0:0:1::2", .lid = 9), -ENETUNREACH, "other-subnet");
	REFUSED(VECTOR(&answer, "::ffff:10.0.0.2", .lid = 9), -EAFNOSUPPORT, "family-mismatch");
}

START_TEST(no_setting_is_cut_short_or_ignored)
{
	static const struct rdmamap_peer too_large[] = { { .sl = 16 },
							 { .traffic_class = 256 },
							 { .flow_label = 1 << 20 },
							 { .hop_limit = 256 } };
	const struct rdmamap_answer answer = roce();
	const struct rdmamap_peer later[2] = { [1].gid.raw = { 1 } };
	struct ibv_ah_attr attr;

	for (size_t i = 0; i < ARRAY_SIZE(too_large); i++) {
		REFUSED(vector(&answer, "::ffff:10.0.0.2", too_large[i]), -EINVAL, "bad-argument");
		ck_assert_ptr_nonnull(strstr(why.message, "Their limits are"));
	}
	REFUSED(VECTOR(&answer, "::ffff:10.0.0.2", .reserved = 1), -E2BIG, "bad-argument");
	ck_assert_int_eq(rdmamap_ah_attr_sized(NULL, &answer, sizeof(answer), later, sizeof(later),
					       &attr, NULL, 0),
			 -E2BIG);
}

void unit_add_tests(TCase *tests)
{
	tcase_add_loop_test(tests, the_mtu_is_the_paths, 0, ARRAY_SIZE(mtus));
	tcase_add_test(tests, an_mtu_is_not_guessed_or_read_past_the_answers_end);
	tcase_add_test(tests, an_answer_that_is_not_active_gives_its_reason);
	tcase_add_test(tests, what_is_missing_is_refused);
	tcase_add_test(tests, a_source_that_no_vector_can_name);
	tcase_add_test(tests, a_peer_that_would_never_answer);
	tcase_add_test(tests, infiniband_needs_a_unicast_lid_of_this_subnet);
	tcase_add_test(tests, no_setting_is_cut_short_or_ignored);
}
