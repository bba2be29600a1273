/* SPDX-License-Identifier: BSD-2-Clause */
/* What the checks of doctor's own environment share: one consumer, and the ports that it selects.
 */
#ifndef CTL_COMMANDS_DOCTOR_ENV_REVIEW_H
#define CTL_COMMANDS_DOCTOR_ENV_REVIEW_H

#include "ctl/commands/doctor/context.h"
#include "diag/consumer.h"

struct review {
	struct doctor *doctor;
	const struct consumer *consumer;
	const struct consumer_variables *names;
	struct device_list list;
	struct buffer faults; /* those of the variable at hand */
	uint32_t fault_count;
};

struct review review_start(struct doctor *doctor, enum consumer_id id);
void review_end(struct review *review);

enum port_kind review_kind_of(const struct doctor_port *port);
/* Whether the consumer's settings let it take the port, in whatever state that is. */
bool review_selects(const struct review *review, const struct doctor_port *port);
/* The same, and it would: the port is active, and this process can open it. */
bool review_uses(const struct review *review, const struct doctor_port *port);
/* Whether a netdev or label of the list in FI_VERBS_IFACE is on the port. */
bool review_has_interface(const struct doctor *doctor, const struct doctor_port *port,
			  const char *list);

/* Adds a sentence to the faults. Beyond a few, they are only counted. */
void review_fault(struct review *review, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
/* Turns the faults so far into a finding that has no fix yet, or returns NULL if there are none. */
struct finding *review_report(struct review *review, const char *id, enum severity severity,
			      const char *variable);
/* The same as an error, whose fix is to leave the variable to rdma-mapctl exec. */
void review_report_error(struct review *review, const char *id, const char *variable);
/* Gives @finding that fix. */
void review_suggest_exec(const struct review *review, struct finding *finding,
			 const char *variable);

/* Adds the command that takes @variable away, from wherever it came. */
void review_unset(const struct doctor *doctor, struct finding *finding, const char *variable);

/* The checks. The first ones are made for each consumer that has variables of its own. */
void review_devices(struct review *review);
void review_fabrics(struct review *review);
void review_gids(struct review *review);
void review_partition(struct review *review);
void review_traffic_class(struct review *review);
void review_default_partition(struct doctor *doctor);
void review_socket_interface(struct doctor *doctor);

#endif
