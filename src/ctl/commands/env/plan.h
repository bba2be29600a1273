/* SPDX-License-Identifier: BSD-2-Clause */
/* The ports that were asked for, and the settings that make one consumer use just those. */
#ifndef CTL_COMMANDS_ENV_PLAN_H
#define CTL_COMMANDS_ENV_PLAN_H

#include "ctl/common/command.h"
#include "diag/predict.h"
#include "snapshot/reason.h"

/* The best answer on one port. */
struct rail {
	const struct rdmamap_answer *answer;
	const struct host_port *port;
	int32_t prefix_len; /* of the subnet that was asked for, else the address's own */
};

struct setting {
	const char *name; /* NULL for a word of the command line */
	struct buffer value;
};

enum gid_by {
	GID_BY_ANY,
	GID_BY_INDEX,
	GID_BY_RANGE,
};

struct env_plan {
	const struct consumer *consumer;
	const struct host *host;
	char **command; /* what exec will run, or NULL */
	enum gid_by gid_by;
	answer_list answers; /* the active ones that the targets have */
	ARRAY(struct rail) rails;
	ARRAY(struct setting) settings;
	struct buffer notes;	/* one a line */
	struct rdmamap_why why; /* the first refusal; then the settings do not count */
	struct setting spare;
	bool failed; /* memory ran out */
};

struct consumer {
	const char *name;
	void (*plan)(struct env_plan *plan);
	uint32_t transports; /* a bit for each that it can use */
	bool takes_range;
};

void env_nccl(struct env_plan *plan);
void env_nvshmem(struct env_plan *plan);
void env_ucx(struct env_plan *plan);
void env_libfabric(struct env_plan *plan);
void env_mooncake(struct env_plan *plan);
void env_perftest(struct env_plan *plan);

/* rails.c: fills in answers and rails, or refuses. Returns an exit status. */
int env_find_rails(struct env_plan *plan, const struct invocation *invocation);

void env_free(struct env_plan *plan);
bool env_failed(const struct env_plan *plan);

#define env_refuse(plan, ...) ((plan)->why.reason[0] ? (void)0 : why_set(&(plan)->why, __VA_ARGS__))
/* Refuses the inherited variable @name, under which the consumer @would do something else. */
void env_refuse_inherited(struct env_plan *plan, const char *name, const char *would);

/* Adds a setting and returns its empty value. */
struct buffer *env_add(struct env_plan *plan, const char *name);
#define env_set(plan, name, ...) buffer_printf(env_add(plan, name), __VA_ARGS__)

/* Adds @name to a comma-separated list, unless it is there. Refuses one that lists cannot hold. */
void env_list_name(struct env_plan *plan, struct buffer *list, const char *name);
/* Appends DEVICE:PORT,... */
void env_list_ports(struct env_plan *plan, struct buffer *list);

typedef bool (*rail_test)(const struct rail *rail);
bool rail_is_roce(const struct rail *rail);
bool env_has(const struct env_plan *plan, rail_test test);

/*
 * The GID index of the rails that pass @test (NULL: all). It refuses unless they have one in
 * common, up to @max; @advice ends the message.
 */
int32_t env_pin(struct env_plan *plan, rail_test test, int32_t max, const char *advice);

/* Whether the targets name an InfiniBand partition, as an IPoIB address does. */
bool env_names_partition(const struct env_plan *plan);
/* The P_Key index of all rails; it refuses if they differ. */
int32_t env_pkey_index(struct env_plan *plan);

/* Whether @entry of @rail's port is an answer to the question, if not the best. */
bool env_accepts(const struct env_plan *plan, const struct rail *rail,
		 const struct host_gid *entry);

#endif
