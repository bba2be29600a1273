/* SPDX-License-Identifier: BSD-2-Clause */
/* What should be the same on every host of a subnet. */
#ifndef CTL_COMMANDS_COMPARE_PROPERTIES_H
#define CTL_COMMANDS_COMPARE_PROPERTIES_H

#include "ctl/commands/compare/subnet.h"

struct property {
	const char *id;
	const char *name;
	void (*write)(struct buffer *text, const struct attachment *rail); /* may write nothing */
	const char *fix;
	enum severity severity;
	uint32_t scopes;
	/* Where values differ: sets the severity, or returns false if that is as it should be. */
	bool (*assess)(const struct cluster *cluster, const struct subnet *subnet,
		       enum severity *severity);
	bool (*is_unknown)(const struct attachment *rail);
	bool often_unknown; /* if no host has it, that is no skipped check */
	bool whole_hosts;   /* a host that lacks a rail lacks its name too, and that is no news */
	bool counted;	    /* how many of a host's ports are below its highest value matters */
};

/* Up to one with no id. */
extern const struct property properties[];

#endif
