/* SPDX-License-Identifier: BSD-2-Clause */
/* Defines the question about a host's rails and its result, and the steps that rails.c calls. */
#ifndef RAILS_MODEL_H
#define RAILS_MODEL_H

#include "query/selector.h"
#include "rails/near.h"
#include "rails/port.h"

/* The user's command as shell words, from which a refusal builds a command that would work. */
struct command_line {
	const char *head;    /* "rdma-mapctl exec nccl"; NULL if no commands are wanted */
	const char *targets; /* each of these three is empty, or starts with a space */
	const char *options; /* all but --expect */
	const char *tail;
};

/* All zeros asks for the host's own rails, with no particular consumer in mind. */
struct rails_question {
	member_list targets; /* these override [rails] in the configuration */
	struct selector filters;
	struct place place;
	int32_t expect;
	bool allow_degraded;
	struct command_line command;

	/* The rest says what the job's programs can do, and what they have inherited. */
	uint32_t unusable_kinds; /* the kinds of port that some of them cannot use */
	uint32_t mixes;		 /* the kinds of port that they can use together */
	bool needs_address;	 /* they need an IP address on each port, except on EFA */
	bool has_partition;	 /* they have inherited a partition setting */
	bool ignores_place;	 /* they need all rails, so @place is only checked for errors */
	bool is_chosen;		 /* the inherited list is from an earlier exec, and is kept */
	/* Returns the name of the inherited setting that keeps them off @answer, or NULL. */
	const char *(*excluded_by)(const void *context, const struct rail_port *port,
				   const struct rdmamap_answer *answer);
	/* Returns the program that caused the port's OUT_TRANSPORT or OUT_NO_ADDRESS. */
	const char *(*blame_program)(const void *context, const struct rail_port *port);
	const void *context; /* for the two optional functions above */
};

typedef ARRAY(const struct rdmamap_answer *) accepted_answers;

/* The result of rails_choose(). */
struct rails {
	const struct survey *survey;
	const struct rails_question *question;
	port_list ports;	   /* every port of the host, each with its role */
	port_list chosen;	   /* the job's ports, best first; not valid after a refusal */
	accepted_answers accepted; /* every answer that would meet the question */
	bool is_declared;	   /* targets or the configuration name the rails */
	bool names_partition;	   /* the question names a partition */
	bool names_subnet;	   /* one of the targets is a subnet */
	size_t fabrics;		   /* how many fabrics were inferred; more than one is a tie */
	struct buffer missing;	   /* declared rails that have no port */
	struct rdmamap_why first_missing;
	struct buffer left_out; /* a line for each reason why ports were skipped */
	struct buffer notes;	/* a line for each note */
	struct buffer choices;	/* a line for each command that avoids the refusal */
	enum reason reason;	/* of the first refusal, or REASON_NONE */
	struct rdmamap_why why; /* that refusal's reason and message */
	bool failed;		/* memory ran out */
};

/*
 * In match.c. Applies the targets, filters and inherited lists, and gives each port an answer, a
 * fault, or the cause for which it has neither. If @targets is empty, every port is a candidate.
 * Returns 0, -ENOMEM, or -EINVAL with rails->why set if the question is malformed.
 */
int rails_match(struct rails *rails, const member_list *targets);

/* In fabric.c. Sets the fabric of each port that works. */
void fabric_group(struct rails *rails);

/*
 * In fabric.c, after both of the above. Gives the roles "rail" and "lost", and a cause to every
 * other port that has an answer. On a tie, the ports of all the tied fabrics get those roles.
 */
void fabric_choose(struct rails *rails);

#endif
