/* SPDX-License-Identifier: BSD-2-Clause */
/* Finds out which processes take part in a check, from --hosts or from a launcher's variables. */
#ifndef CHECK_LAUNCHER_H
#define CHECK_LAUNCHER_H

#include <stdint.h>

#include "util/hostlist.h"

#define JOB_NAME_SIZE 96

struct check_job {
	char name[JOB_NAME_SIZE]; /* the same in all its processes, and fit for a file name */
	const char *origin;	  /* where @size comes from: "--hosts" or a variable's name */
	size_t size;		  /* the number of processes; 1 if this one is alone */
	int64_t rank;		  /* of this process, from 0; or -1 */
	bool is_extra;		  /* another process of the job checks this node */
	const char *node;	  /* the launcher's name for this node, or NULL */
	size_t name_length;	  /* of the part of @name that check_job_distinguish() keeps */
	hostlist nodes;		  /* the names of all the nodes, if they are known */
};

/*
 * Fills in a zeroed @job, which must be freed in any case. @hosts is the value of --hosts, or NULL.
 * Returns 0, -ENOMEM, or -EINVAL with a message in @error.
 */
int check_job_read(struct check_job *job, const char *hosts, struct error *error);
/* Changes the job's name, so that this process meets only those that gave the same texts. */
void check_job_distinguish(struct check_job *job, const char *text);
/* For a job of one process: fails with -EINVAL if --hosts names a host other than @hostname. */
int check_job_confirm_alone(const struct check_job *job, const char *hostname, struct error *error);
void check_job_free(struct check_job *job);

/* Replaces each byte of @name that is not a letter, a digit, "-" or an inner "." with "_". */
void check_clean_name(char *name);

#endif
