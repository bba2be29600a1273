/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Collects what doctor finds on each host, and reports each of its findings once for the whole
 * cluster. That shows the faults that no comparison can, such as one that all hosts share.
 */
#include <search.h>

#include "cluster/inventory.h"
#include "diag/symptoms.h"
#include "doctor/doctor.h"
#include "host/schema.h"
#include "util/text.h"

#define SENTENCES_SIZE 4096

/*
 * Hosts stand apart if their counters show different causes. These are taken from the evidence,
 * because that is all that a node of check sends.
 */
static void name_causes(struct findings *health)
{
	ARRAY_FOR_EACH(finding, health->list) {
		buffer_clear(&finding->cause);
		symptoms_list_described_causes(&finding->cause, buffer_text(&finding->evidence));
	}
}

int health_examine(struct inventory *inventory, struct node *node, const struct survey *survey,
		   struct error *error)
{
	const struct doctor_input input = { .survey = survey };
	struct doctor_result result = { 0 };
	int err = doctor_run(&result, &input);

	ARRAY_FOR_EACH(id, result.skipped)
		err = err ? err : inventory_mark_skipped(inventory, *id);
	if (err)
		error_format(error, "%s", err == -ENOMEM ? "out of memory" : result.why.message);
	node->health = result.findings;
	result.findings = (struct findings){ 0 };
	name_causes(&node->health);
	doctor_result_free(&result);
	return err;
}

/* The document of doctor --json. These functions start an error's text with ":" or ".MEMBER". */

struct told_finding {
	char id[64];
	char severity[16];
	char subject[FINDING_SUBJECT_SIZE];
};

#define OWNER struct told_finding
static const struct schema_member finding_members[] = {
	{ TEXT(id), .required = true },
	{ TEXT(severity), .required = true },
	{ TEXT(subject), .required = true },
	{ 0 },
};

#undef OWNER

/* A text that does not fit SENTENCES_SIZE is cut short. Any other value adds nothing. */
static void add_string(struct buffer *to, struct json_object *json)
{
	char text[SENTENCES_SIZE];

	if (!json_object_is_type(json, json_type_string))
		return;
	text_unescape(text, sizeof(text), json_object_get_string(json));
	buffer_add_text(to, text);
}

static size_t count_items(struct json_object *list)
{
	return json_object_is_type(list, json_type_array) ? json_object_array_length(list) : 0;
}

static void read_texts(struct findings *health, struct finding *finding, struct json_object *json)
{
	struct json_object *subjects = json_object_object_get(json, "subjects");
	struct json_object *commands = json_object_object_get(json, "commands");

	add_string(&finding->evidence, json_object_object_get(json, "evidence"));
	add_string(&finding->fix, json_object_object_get(json, "fix"));
	for (size_t i = 0; i < count_items(commands); i++) {
		add_string(&finding->commands, json_object_array_get_idx(commands, i));
		buffer_add_text(&finding->commands, "\n");
	}
	for (size_t i = 1; i < count_items(subjects); i++) {
		struct buffer *other = ARRAY_ADD(finding->others);

		health->failed |= !other;
		if (other)
			add_string(other, json_object_array_get_idx(subjects, i));
	}
}

static int read_finding(struct findings *health, struct json_object *json, struct error *error)
{
	struct told_finding told = { 0 };
	enum severity severity = SEVERITY_ERROR;
	const int err = schema_read(finding_members, json, &told, error);

	if (err)
		return err;

	const char *id = findings_find_id(health, told.id);

	if (!id)
		return error_set(error, -EINVAL,
				 ".id: this release does not know \"%s\". Use one release of "
				 "rdma-mapd on all hosts",
				 told.id);
	while (strcmp(severity_names[severity], told.severity) != 0)
		if (severity++ == SEVERITY_NOTE)
			return error_set(error, -EINVAL,
					 ".severity: \"%s\" is not error, warning or note",
					 told.severity);
	read_texts(health, finding_add(health, id, severity, "%s", told.subject), json);
	return 0;
}

static int read_findings(struct findings *health, struct json_object *root, const char *key,
			 struct error *error)
{
	struct json_object *list = json_object_object_get(root, key);

	if (!json_object_is_type(list, json_type_array))
		return error_set(error, -EINVAL, "doctor's %s: expected an array", key);
	for (size_t i = 0; i < count_items(list); i++)
		if (read_finding(health, json_object_array_get_idx(list, i), error))
			return error_set(error, -EINVAL, "doctor's %s[%zu]%s", key, i, error->text);
	return 0;
}

int health_read(struct inventory *inventory, struct node *node, struct json_object *root,
		struct error *error)
{
	struct json_object *skipped = json_object_object_get(root, "skipped");

	node->health.ids = doctor_ids;
	if (read_findings(&node->health, root, "findings", error) ||
	    read_findings(&node->health, root, "notes", error))
		return -EINVAL;
	name_causes(&node->health);
	for (size_t i = 0; i < count_items(skipped); i++) {
		const char *told = json_object_get_string(json_object_array_get_idx(skipped, i));
		const char *id = told ? findings_find_id(&node->health, told) : NULL;

		node->health.failed |= id && inventory_mark_skipped(inventory, id);
	}
	if (findings_ran_out_of_memory(&node->health))
		return error_set(error, -ENOMEM, "out of memory");
	return 0;
}

/* The report. */

/* The findings of doctor that describe the same fault as a finding of the comparison can. */
static const struct {
	uint32_t topics;
	const char *ids;
} overlaps[] = {
	{ TOPIC_PRESENCE,
	  "no-rdma-device,port-down,roce-disabled,netdev-down,address-without-gid,pkey-missing,"
	  "port-without-gids,link-local-only,rail-down,no-active-port,too-few-ports,no-verbs-"
	  "access" },
	{ TOPIC_PRESENCE | TOPIC_ROUTE, "rail-without-route" },
	{ TOPIC_DUPLICATE, "duplicate-address" },
	{ TOPIC_MTU, "mtu-lowers-rdma-mtu" },
	{ TOPIC_GID_INDEX, "gid-index-differs" },
	{ TOPIC_RATE, "rate-differs" },
	{ TOPIC_CLASS, "lossless-differs" },
};

static bool is_covered(const struct node *node, const char *id)
{
	for (size_t i = 0; i < ARRAY_SIZE(overlaps); i++)
		if (node->reported & overlaps[i].topics && text_list_has(overlaps[i].ids, id))
			return true;
	return false;
}

/* The hosts on which doctor reports one id with one severity and one cause. */
struct sightings {
	const char *id;
	enum severity severity;
	const char *cause;
	struct grouping grouping; /* by subject */
	void *subjects; /* those of the host that is being added, as a tree of tsearch() */
	size_t hosts;
	/* The first such host is the example. */
	const struct node *node;
	const struct finding *finding;
	const char *subject;
};

static void add_subject(struct sightings *seen, struct findings *findings, const struct node *node,
			const struct finding *finding, const struct buffer *subject)
{
	if (findings_ignore(findings, seen->id, buffer_text(subject)))
		return;

	const struct buffer *const *known = tsearch(subject, &seen->subjects, compare_buffers);

	findings->failed |= !known;
	if (!known || *known != subject)
		return;
	buffer_add_text(grouping_add(&seen->grouping, node->name), buffer_text(subject));
	if (seen->node)
		return;
	seen->node = node;
	seen->finding = finding;
	seen->subject = buffer_text(subject);
}

static bool has_id_and_severity(const struct finding *finding, const char *id,
				enum severity severity)
{
	return finding->severity == severity && strcmp(finding->id, id) == 0;
}

static void keep_subject(void *subject)
{
	(void)subject;
}

static void add_node(struct sightings *seen, struct findings *findings, const struct node *node)
{
	const size_t before = seen->grouping.entries.count;

	ARRAY_FOR_EACH(finding, node->health.list) {
		if (!has_id_and_severity(finding, seen->id, seen->severity) ||
		    strcmp(buffer_text(&finding->cause), seen->cause) != 0 ||
		    is_covered(node, finding->id))
			continue;
		add_subject(seen, findings, node, finding, &finding->subject);
		ARRAY_FOR_EACH(other, finding->others)
			add_subject(seen, findings, node, finding, other);
	}
	tdestroy(seen->subjects, keep_subject);
	seen->subjects = NULL;
	seen->hosts += seen->grouping.entries.count > before;
}

static void list_other_subjects(struct findings *findings, struct finding *finding)
{
	ARRAY_FOR_EACH(group, finding->groups) {
		if (compare_buffers(&group->value, &finding->subject) == 0)
			continue;

		struct buffer *other = ARRAY_ADD(finding->others);

		findings->failed |= !other;
		if (other)
			buffer_add_text(other, buffer_text(&group->value));
	}
}

static void report(const struct inventory *inventory, struct sightings *seen)
{
	struct findings *findings = inventory->findings;
	struct finding *finding =
		finding_add(findings, seen->id, seen->severity, "%s", seen->subject);

	buffer_printf(&finding->evidence, "doctor finds this on %zu of %zu host%s. On %s (%s): %s",
		      seen->hosts, inventory->nodes.count, plural(inventory->nodes.count),
		      seen->node->name, buffer_text(&seen->finding->subject),
		      buffer_text(&seen->finding->evidence));
	buffer_add_text(&finding->fix, buffer_text(&seen->finding->fix));
	buffer_add_text(&finding->commands, buffer_text(&seen->finding->commands));
	grouping_finish(&seen->grouping, findings, finding);
	list_other_subjects(findings, finding);
}

typedef ARRAY(const char *) cause_list;

static int add_cause(cause_list *causes, const char *cause)
{
	ARRAY_FOR_EACH(known, *causes)
		if (strcmp(*known, cause) == 0)
			return 0;
	return ARRAY_APPEND(*causes, cause);
}

static void report_each_cause(const struct inventory *inventory, const char *id,
			      enum severity severity)
{
	cause_list causes = { 0 };

	ARRAY_FOR_EACH(node, inventory->nodes)
		ARRAY_FOR_EACH(finding, node->health.list)
			if (has_id_and_severity(finding, id, severity) &&
			    add_cause(&causes, buffer_text(&finding->cause)))
				inventory->findings->failed = true;
	ARRAY_FOR_EACH(cause, causes) {
		struct sightings seen = { .id = id, .severity = severity, .cause = *cause };

		ARRAY_FOR_EACH(node, inventory->nodes)
			add_node(&seen, inventory->findings, node);
		if (seen.node)
			report(inventory, &seen);
	}
	free(causes.items);
}

void health_report(const struct inventory *inventory)
{
	for (const char *const *id = doctor_ids; *id; id++)
		for (enum severity severity = SEVERITY_ERROR; severity <= SEVERITY_NOTE; severity++)
			report_each_cause(inventory, *id, severity);
}
