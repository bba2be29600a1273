/* SPDX-License-Identifier: BSD-2-Clause */
#include "ctl/commands/doctor/env_review.h"

#include <stdarg.h>
#include <stdio.h>

#include "ctl/output/wrap.h"
#include "diag/fabric.h"
#include "util/text.h"

#define MAX_FAULTS_TOLD 3

struct review review_start(struct doctor *doctor, enum consumer_id id)
{
	const struct consumer_variables *names = consumers[id].variables;

	return (struct review){ .doctor = doctor,
				.consumer = &consumers[id],
				.names = names,
				.list = device_list_read(names->list, names->dialect) };
}

void review_end(struct review *review)
{
	review->doctor->findings.failed |= review->faults.failed;
	buffer_free(&review->faults);
}

enum port_kind review_kind_of(const struct doctor_port *port)
{
	return port_kind_of(port->device, port->port);
}

/* Before 2.6 libfabric takes the name as a prefix. */
static bool names_interface(const struct host *host, const char *name,
			    const struct rdmamap_answer *answer)
{
	const char *interface = answer->label[0] ? answer->label : answer->netdev;

	if (host_find_link_by_name(host, name))
		return strcmp(interface, name) == 0;
	return strncmp(interface, name, strlen(name)) == 0;
}

bool review_has_interface(const struct doctor *doctor, const struct doctor_port *port,
			  const char *list)
{
	const struct lookup lookup = { .filter = { .device = port->device->name,
						   .port = port->port->number } };

	for (char name[64]; text_list_next(&list, name, sizeof(name));)
		LOOKUP_FOR_EACH(answer, doctor->map, &lookup)
			if (answer->address[0] && names_interface(doctor->host, name, answer))
				return true;
	return false;
}

static bool has_mooncake_port(const struct doctor_port *port)
{
	const int32_t number = variable_number("MC_IB_PORT");

	return port->port->number == (number > 0 ? number : 1);
}

bool review_selects(const struct review *review, const struct doctor_port *port)
{
	const char *interfaces = variable_text("FI_VERBS_IFACE");
	const struct device_list exclusion = consumer_exclusion(review->consumer);
	const struct device_list *list = *review->list.items ? &review->list : &exclusion;

	if (review->consumer->id == CONSUMER_MOONCAKE && !has_mooncake_port(port))
		return false;
	if (review->consumer->id == CONSUMER_LIBFABRIC && interfaces &&
	    review_kind_of(port) != PORT_EFA &&
	    !review_has_interface(review->doctor, port, interfaces))
		return false;
	return device_list_selects(list, port->device->name, port->port->number);
}

bool review_uses(const struct review *review, const struct doctor_port *port)
{
	return answer_is_active(port->best) && !port->device->open_error[0] &&
	       review_selects(review, port);
}

void review_fault(struct review *review, const char *format, ...)
{
	char sentence[512];
	va_list arguments;

	if (review->fault_count++ >= MAX_FAULTS_TOLD)
		return;
	va_start(arguments, format);
	vsnprintf(sentence, sizeof(sentence), format, arguments);
	va_end(arguments);
	buffer_add_text(buffer_next_item(&review->faults, " "), sentence);
}

struct finding *review_report(struct review *review, const char *id, enum severity severity,
			      const char *variable)
{
	if (!review->fault_count)
		return NULL;

	struct finding *finding =
		finding_add(&review->doctor->findings, id, severity, "%s", variable);
	const char *file = nccl_file_of(&review->doctor->origins, variable);

	if (getenv(variable))
		buffer_printf(&finding->evidence, "It is set to \"%s\"%s%s. ", getenv(variable),
			      file ? " in " : "", file ? file : "");
	else
		buffer_add_text(&finding->evidence, "It is not set. ");
	buffer_add_text(&finding->evidence, buffer_text(&review->faults));
	if (review->fault_count > MAX_FAULTS_TOLD)
		buffer_printf(&finding->evidence, " And %u more of the kind.",
			      review->fault_count - MAX_FAULTS_TOLD);
	review->doctor->findings.failed |= review->faults.failed;
	buffer_clear(&review->faults);
	review->fault_count = 0;
	return finding;
}

void review_unset(const struct doctor *doctor, struct finding *finding, const char *variable)
{
	const char *file = nccl_file_of(&doctor->origins, variable);

	if (!file) {
		buffer_printf(&finding->commands, "unset %s\n", variable);
		return;
	}
	buffer_printf(&finding->commands, "sed -i -- '/^%s=/d' ", variable);
	wrap_add_word(&finding->commands, file);
	buffer_add_text(&finding->commands, "\n");
}

/* For a consumer that takes one port number and one GID index. */
static bool shares_index(const struct rail *rail, const void *other)
{
	const struct rail *like = other;

	return rail_is_on_fabric(rail, like) && rail->answer->port == like->answer->port &&
	       rail->answer->gid_index == like->answer->gid_index;
}

static bool is_named(const struct rail *rail, const void *list)
{
	return device_list_names(list, rail->answer->device, rail->answer->port);
}

/* The ports that a faulty exclusion names in full stay out, by an option in its place. */
static void keep_exclusion(const struct device_list *exclusion, rail_list *rails,
			   struct buffer *options)
{
	char name[RDMAMAP_DEVICE_SIZE + 16];

	if (!exclusion->negated || rails_count(rails, is_named, exclusion) == rails->count)
		return;
	ARRAY_FOR_EACH(rail, *rails) {
		if (!is_named(rail, exclusion))
			continue;
		snprintf(name, sizeof(name), "%s:%d", rail->answer->device, rail->answer->port);
		buffer_printf(options, " --exclude %s", TEXT_WORD(name));
	}
	rails_drop(rails, is_named, exclusion, NULL, "");
}

/* What exec would choose with @options, once @variable is unset. Returns false if nothing. */
static bool choose(const struct review *review, const char *variable, rail_list *rails,
		   struct buffer *options)
{
	const struct doctor *doctor = review->doctor;
	const struct consumer_list users = { { *review->consumer }, 1 };
	const struct device_list exclusion = consumer_exclusion(review->consumer);
	const struct lookup active = { 0 };

	if (fabric_collect(rails, doctor->host, doctor->map, &active) ||
	    fabric_keep_usable(rails, &users, NULL))
		return false;
	if (strcmp(variable, exclusion.variable) == 0)
		keep_exclusion(&exclusion, rails, options);
	else
		rails_drop_excluded(rails, review->consumer, NULL);
	fabric_keep_compute(rails, doctor->host, doctor->map, &active, NULL);
	return rails->count;
}

void review_suggest_exec(const struct review *review, struct finding *finding, const char *variable)
{
	const rail_filter fits = review->consumer->needs_index ? shares_index : rail_is_on_fabric;
	struct buffer options = { 0 };
	rail_list rails = { 0 };

	buffer_add_text(&finding->fix, "Have each node work out its own settings.");
	if (getenv(variable))
		review_unset(review->doctor, finding, variable);
	if (choose(review, variable, &rails, &options)) {
		buffer_printf(&finding->commands, "rdma-mapctl exec %s", review->consumer->name);
		if (rails_count(&rails, fits, rails.items) < rails.count) {
			buffer_add_text(&finding->fix,
					" Not all ports of this host go together, so "
					"check that these are the ones you mean.");
			fabric_write_targets(&finding->commands, &rails, fits, rails.items);
		}
		buffer_printf(&finding->commands, "%s -- COMMAND\n", buffer_text(&options));
	}
	review->doctor->findings.failed |= options.failed;
	buffer_free(&options);
	free(rails.items);
}

void review_report_error(struct review *review, const char *id, const char *variable)
{
	struct finding *finding = review_report(review, id, SEVERITY_ERROR, variable);

	if (finding)
		review_suggest_exec(review, finding, variable);
}
