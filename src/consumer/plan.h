/* SPDX-License-Identifier: BSD-2-Clause */
/* Holds the plan of a job, and the functions with which consumers add their settings to it. */
#ifndef CONSUMER_PLAN_H
#define CONSUMER_PLAN_H

#include "consumer/consumer.h"
#include "rails/rails.h"

struct setting {
	const char *name;
	struct buffer value;
};

/* True if the setting is an option of the command, and not a variable. */
static inline bool setting_is_option(const struct setting *setting)
{
	return setting->name[0] == '-';
}

enum gid_by {
	GID_BY_ANY,
	GID_BY_INDEX,
	GID_BY_RANGE,
};

struct job_plan {
	/* The caller of job_make_plan() sets these five. */
	const struct survey *survey;
	client_list clients;
	struct rails_question question;
	enum gid_by gid_by;
	char *const *command; /* NULL if it is not known */

	/* The command as it will be run or, if there is no command, the options to add to one. */
	ARRAY(struct buffer) words;
	struct rails rails; /* also holds the refusal and the notes */
	ARRAY(struct setting) settings;
	/* The variables of an earlier exec that do not suit these rails. */
	ARRAY(const char *) withdrawn;
	struct setting spare;		    /* absorbs a value when memory has run out */
	const struct job_client *overruled; /* the client whose list the command line overrides */
	/* The client whose settings are being made, its environment, and its consumer's title. */
	const struct job_client *client;
	const struct environment *environment;
	const char *title;
};

#define plan_refuse(plan, ...) rails_refuse(&(plan)->rails, __VA_ARGS__)
#define plan_note(plan, ...) buffer_add_line(&(plan)->rails.notes, __VA_ARGS__)
/*
 * Refuses because of the inherited variable @name. @would completes the sentence "NCCL would ...".
 */
void plan_refuse_inherited(struct job_plan *plan, const char *name, const char *would);
/* Appends the command that deletes the line of @variable from its file. */
void write_line_removal(struct buffer *out, const struct variable *variable);

/* True if the job has the consumer called @name. */
bool plan_serves(const struct job_plan *plan, const char *name);
/* True if the job has a rail of one of these @kinds. */
bool plan_has(const struct job_plan *plan, uint32_t kinds);
/* True if one of the settings is an option of the command. */
bool plan_has_options(const struct job_plan *plan);
/* True if a netdev makes the rail's path MTU smaller than its port's MTU. */
bool rail_has_lowered_mtu(const struct rail_port *rail);
/* True if the job has a rail on @device. */
bool plan_has_device(const struct job_plan *plan, const struct host_device *device);
/* Returns an active device that the job could open, but on which it has no rail, or NULL. */
const struct host_device *plan_find_other_device(const struct job_plan *plan);
/* True if @list selects every rail of the job and no other port. */
bool plan_equals_list(const struct job_plan *plan, struct device_list list);
/* Returns the answer at GID @index of @rail, or NULL if the question does not accept it. */
const struct rdmamap_answer *plan_answer_at(const struct job_plan *plan,
					    const struct rail_port *rail, int32_t index);

/* Adds the setting @name, or replaces an earlier one. Returns its value, which starts empty. */
struct buffer *plan_add(struct job_plan *plan, const char *name);
#define plan_set(plan, name, ...) buffer_printf(plan_add(plan, name), __VA_ARGS__)
/* Takes back the setting @name. */
void plan_remove(struct job_plan *plan, const char *name);

/* True if an earlier exec has set @name, and the job stays on the rails that it chose. */
bool plan_keeps_earlier(const struct job_plan *plan, const char *name);
/*
 * Sets @name unless the user has. A negative @value means that the rails call for none, and then
 * withdraws a value that an earlier exec set for other rails.
 */
void plan_set_default(struct job_plan *plan, const char *name, int32_t value);

/* Appends a word to the command. If memory runs out, it sets plan->rails.failed. */
void plan_add_word(struct job_plan *plan, const char *text);

/*
 * Adds @name to a comma-separated list, unless it is there. Refuses a name that would be misread.
 */
void plan_list_name(struct job_plan *plan, struct buffer *list, const char *name);
/* Sets the variable @name to the list of the rails' devices. */
void plan_set_devices(struct job_plan *plan, const char *name);
/* Refuses if the job has more than @max rails. */
void plan_limit_ports(struct job_plan *plan, size_t max);
/* Refuses unless all rails have the same port number, and offers the groups of @together. */
void plan_require_one_port_number(struct job_plan *plan, port_grouping together);
/*
 * Appends DEVICE:PORT for each rail, and keeps any further fields that the inherited list gives it.
 */
void plan_list_ports(struct job_plan *plan, struct buffer *list);

/* True if the consumer has inherited a GID index that is right on every rail of these @kinds. */
bool plan_keeps_pin(const struct job_plan *plan, uint32_t kinds);
/*
 * Returns the GID index that all rails of these @kinds share. Refuses if it is above @max. If they
 * share none, it returns -1 and refuses with a message that ends in @advice.
 */
int32_t plan_pin(struct job_plan *plan, uint32_t kinds, int32_t max, const char *advice);

/*
 * Handles a RoCE rail whose netdev makes the path MTU smaller than the port's. It sets @name to the
 * path MTU, unless a smaller value is inherited. Pass NULL if the consumer has no such setting; the
 * job is then refused.
 */
void plan_limit_mtu(struct job_plan *plan, const char *name);

/* True if the consumer must be told which partition to use. Refuses a wrong inherited partition. */
bool plan_wants_partition(struct job_plan *plan);
/* Sets the consumer's P_Key index if it needs one. Refuses if the rails have different indices. */
void plan_set_pkey_index(struct job_plan *plan);

#endif
