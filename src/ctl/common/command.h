/* SPDX-License-Identifier: BSD-2-Clause */
/* Describes a command of rdma-mapctl, its options, and the parsed command line that it gets. */
#ifndef CTL_COMMON_COMMAND_H
#define CTL_COMMON_COMMAND_H

#include "ctl/common/source.h"
#include "ctl/common/status.h"
#include "query/run.h"

struct description;

/* The groups of shared options that a command takes, and what else it does. */
enum command_takes {
	TAKES_JSON = 1 << 0,
	TAKES_FIELDS = 1 << 1,	/* -o */
	TAKES_FILTERS = 1 << 2, /* --netdev, --device and so on */
	TAKES_EXPECT = 1 << 3,
	TAKES_NEAR = 1 << 4,	/* --near, --gpu and --numa */
	TAKES_COMMAND = 1 << 5, /* the words after "--" are a command, not arguments */
	TAKES_TARGETS = 1 << 6, /* its arguments are targets, and are passed on untrimmed */
	TAKES_ANSWER_OPTIONS = TAKES_JSON | TAKES_FIELDS | TAKES_FILTERS,
};

/* The kinds of name that only the shell can list. */
enum offer_names {
	OFFER_NO_NAMES,
	OFFER_FILES,
	OFFER_DIRECTORIES,
	OFFER_PROGRAMS,
	OFFER_HOSTS,
};

/* What shell completion offers for a value or an argument. Each member is optional. */
struct offer {
	const char *words;		    /* each after a space; --help lists an option's */
	void (*list)(struct buffer *words); /* appends words in the same form */
	const char *title;		    /* if it is set, --help shows that list under it */
	const char *fields;		    /* offers what the map has in these fields */
	enum offer_names names;
};

/* An option may come before its command, so one name takes a value in every command or in none. */
struct command_option {
	const char *name;  /* with its dashes */
	const char *value; /* a placeholder such as "ADDR", or NULL for a flag */
	const char *help;  /* NULL hides it from --help and completion */
	struct offer offer;
	const struct description *columns; /* replaces the command's, if the option is given */
	uint32_t group;			   /* for a shared option: enum command_takes */
	bool repeats;			   /* the command reads each value, not only the last */
};

/* A row of an option table. More members of struct command_option may follow @help. */
#define OPTION(option, placeholder, ...)                                      \
	{                                                                     \
		.name = (option), .value = (placeholder), .help = __VA_ARGS__ \
	}

struct given_option {
	const char *name;
	const char *value; /* "" for a flag */
};

struct invocation {
	const struct command *command;
	ARRAY(const char *) arguments; /* the words after the command's name */
	ARRAY(struct given_option) options;
	char **rest;		 /* with TAKES_COMMAND: the words after "--", or NULL */
	struct selector filters; /* with no target */
	struct source source;
	struct buffer fields; /* the fields of every -o, as one list */
	bool json;
	bool lacks_command; /* the first word is taken for lookup's target */
};

#define ANY_NUMBER SIZE_MAX

struct command {
	const char *name;
	const char *arguments; /* for the usage line */
	const char *summary;
	const struct command_option *options;	   /* optional; the last row has no name */
	const struct description *columns;	   /* with TAKES_FIELDS: what -o chooses from */
	int (*run)(struct invocation *invocation); /* returns the exit status */
	size_t min_arguments;
	size_t max_arguments;
	struct offer first;  /* for the first argument, if it differs from the others */
	struct offer others; /* with TAKES_TARGETS, the targets by default */
	uint32_t takes;	     /* enum command_takes */
	const char *refuses; /* those of --replay, --direct and --runtime-dir that it cannot use */
	const char *because; /* the reason for that, as a clause */
	int usage_status;    /* if not STATUS_BAD_INPUT */
};

/* The last value given for "--name": "" for a flag, NULL if it was not given. */
const char *option_value(const struct invocation *invocation, const char *name);

/* These leave @number as it is if the option was not given, and return an exit status. */
int option_number(const struct invocation *invocation, const char *name, int64_t min, int64_t max,
		  int64_t *number);
/* Reads seconds, which may have a fraction, as nanoseconds. */
int option_seconds(const struct invocation *invocation, const char *name, int64_t *nanoseconds);

/* These two return an exit status. @known lists the right words, each after a space. */

/* Complains that @word is an unknown @kind, such as "field". @option gave the word, or is NULL. */
int command_refuse_word(const char *word, const char *known, const char *kind, const char *option);
/* Appends the words of @list to the list @chosen, spelled as in @known, and refuses any other. */
int command_choose(struct buffer *chosen, const char *list, const char *known, const char *kind,
		   const char *option);

/* Complains that @program failed to start with @err, and returns an enum exec_status. */
int command_cannot_run(const char *program, int err);
/* Replaces this process with @program. If that fails, it returns command_cannot_run(). */
int command_become(const char *program, char *const *argv);

#endif
