/* SPDX-License-Identifier: BSD-2-Clause */
/* Tests the parts of the engine in src/cluster/ that the command compare does not reach. */
#include "ctl/common/status.h"
#include "ctl/output/cluster.h"
#include "unit.h"
#include "util/json_reader.h"

#define HEALTHY "{'findings': [], 'notes': []}"

const char unit_name[] = "cluster";

static const struct cluster_source source = { .path = "file" };
static struct config config;
static struct cluster *cluster;
static struct findings findings;
static struct buffer report;
static struct error error;

static void set_up(void)
{
	cluster = cluster_new(&config);
	findings.ids = cluster_finding_ids();
}

static void tear_down(void)
{
	buffer_free(&report);
	findings_free(&findings);
	cluster_free(cluster);
}

/* Adds a host without devices. Only @doctor can say that this is a fault, unless it is NULL. */
static int add_host(const char *doctor)
{
	struct json_object *told = doctor ? json_tokener_parse(doctor) : NULL;
	struct host host = { .hostname = "node1" };
	const int err = cluster_add_host(cluster, &source, &host, told, &error);

	ck_assert(!doctor || told);
	json_object_put(told);
	return err;
}

/* Adds the result of node @number, whose path to node 4 ends with @cause. The other paths work. */
static void add_result(int number, const char *cause)
{
	struct buffer text = { 0 };

	buffer_printf(&text, "{'ping': 1, 'hostname': 'node%d', 'rails': [], 'paths': [", number);
	for (int peer = 1; peer <= 4; peer++)
		if (peer != number)
			buffer_printf(
				&text,
				"{'address': '10.0.0.%d', 'prefix_len': 24, 'peer': '10.0.0.%d', "
				"'peer_name': 'node%d', 'failed_step': %s, 'cause': '%s'},",
				number, peer, peer, peer == 4 ? "'rdma'" : "null",
				peer == 4 ? cause : "");
	buffer_add_text(&text, "]}");

	struct json_object *root = json_tokener_parse(buffer_text(&text));

	ck_assert_msg(!cluster_add_result(cluster, &source, root, &error), "%s", error.text);
	json_object_put(root);
	buffer_free(&text);
}

/* Returns the exit status. */
static int run(void)
{
	const struct cluster_summary *summary = cluster_run(cluster, &findings);

	cluster_write_report(&report, summary, &findings, false);
	ck_assert(!report.failed);
	return cluster_status(summary, &findings);
}

static void assert_only_finding(const char *id, const char *line)
{
	ck_assert_int_eq(run(), STATUS_NO_ANSWER);
	ck_assert_msg(findings.list.count == 1 && strstr(buffer_text(&report), line), "%s",
		      buffer_text(&report));
	ck_assert_str_eq(findings.list.items->id, id);
}

START_TEST(doctor_runs_on_the_recording)
{
	ck_assert_int_eq(add_host(NULL), 0);
	assert_only_finding("no-rdma-device", "this namespace: node1\n");
}

START_TEST(a_hosts_own_findings_replace_those_of_its_recording)
{
	ck_assert_int_eq(add_host("{'notes': [], 'findings': [{'id': 'env-device', 'severity': "
				  "'error', 'subject': 'A', 'subjects': ['A', 'B'], 'evidence': "
				  "'Wrong.', 'fix': 'Unset it.', 'commands': ['unset A']}]}"),
			 0);
	assert_only_finding("env-device", "On node1 (A): Wrong.\n    A: node1\n    B: node1\n"
					  "  Fix: Unset it.\n    unset A\n");
}

START_TEST(a_host_that_finds_nothing_is_believed)
{
	ck_assert_int_eq(add_host(HEALTHY), 0);
	ck_assert_int_eq(run(), STATUS_OK);
}

static const char *const bad_documents[][2] = {
	{ "{}", "doctor's findings: expected an array" },
	{ "{'findings': [], 'notes': [7]}", "doctor's notes[0]" },
	{ "{'findings': [{'id': 'colds', 'severity': 'note', 'subject': 'A'}]}", "\"colds\"" },
	{ "{'findings': [{'id': 'port-down', 'severity': 'grave', 'subject': 'A'}]}", "\"grave\"" },
};

START_TEST(a_bad_document_of_doctor_is_refused)
{
	ck_assert_int_eq(add_host(bad_documents[_i][0]), -EINVAL);
	ck_assert_msg(strstr(error.text, bad_documents[_i][1]), "%s", error.text);
}

static const char *const causes[] = { "no-neighbour", "no-server" };

START_TEST(an_absent_host_explains_the_paths_to_it)
{
	for (int number = 1; number <= 3; number++)
		add_result(number, causes[_i]);
	ck_assert_int_eq(cluster_add_absent_host(cluster, "node4", "gave up"), 0);
	assert_only_finding("node-missing", "gave up: node4\n");
}

START_TEST(absent_hosts_are_reported_without_any_result)
{
	ck_assert_int_eq(cluster_add_absent_host(cluster, "node2", "never arrived"), 0);
	ck_assert_int_eq(cluster_add_absent_host(cluster, "node3", "gave up"), 0);
	ck_assert_int_eq(cluster_add_absent_host(cluster, "node4", "never arrived"), 0);
	assert_only_finding("node-missing", "never arrived: node2, node4\n    gave up: node3\n");
}

START_TEST(a_host_whose_result_is_lost_needs_no_server)
{
	for (int number = 1; number <= 3; number++)
		add_result(number, "no-server");
	ck_assert_int_eq(cluster_add_lost_result(cluster, "node4", "timed out"), 0);
	assert_only_finding("no-result", "timed out: node4\n");
}

void unit_add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, set_up, tear_down);
	tcase_add_test(tests, doctor_runs_on_the_recording);
	tcase_add_test(tests, a_hosts_own_findings_replace_those_of_its_recording);
	tcase_add_test(tests, a_host_that_finds_nothing_is_believed);
	tcase_add_loop_test(tests, a_bad_document_of_doctor_is_refused, 0,
			    ARRAY_SIZE(bad_documents));
	tcase_add_loop_test(tests, an_absent_host_explains_the_paths_to_it, 0, ARRAY_SIZE(causes));
	tcase_add_test(tests, absent_hosts_are_reported_without_any_result);
	tcase_add_test(tests, a_host_whose_result_is_lost_needs_no_server);
}
