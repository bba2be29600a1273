/* SPDX-License-Identifier: BSD-2-Clause */
/* Reads the variables with which launchers tell a process its place in a job. */
#include "check/launcher.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#include "probe/peer.h"
#include "util/hash.h"
#include "util/text.h"

#define MOST_PROCESSES 1000000
#define SUFFIX_SIZE sizeof("-12345678")

/* The names of a launcher's variables. The last four may be NULL. */
struct launcher {
	const char *name;
	const char *sign; /* only this launcher sets it */
	const char *rank;
	const char *size;
	const char *local_rank;
	const char *ids[2]; /* together they tell one job from another */
	const char *nodes;
	const char *node;
};

/*
 * One launcher can run inside another, so the inner ones come first. Slurm also gives a batch
 * script a rank and a size, but only srun sets those of a step. Job scripts often export RANK and
 * WORLD_SIZE for a later command, so those alone count only outside the other launchers.
 */
static const struct launcher launchers[] = {
	{ "torchrun", "TORCHELASTIC_RUN_ID", "RANK", "WORLD_SIZE", "LOCAL_RANK",
	  .ids = { "TORCHELASTIC_RUN_ID", "SLURM_JOB_ID" } },
	{ "mpi", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE",
	  "OMPI_COMM_WORLD_LOCAL_RANK", .ids = { "PMIX_NAMESPACE" } },
	{ "mpi", "MPI_LOCALRANKID", "PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID",
	  .ids = { "SLURM_JOB_ID" } },
	{ "slurm",
	  "SLURM_STEP_NUM_TASKS",
	  "SLURM_PROCID",
	  "SLURM_STEP_NUM_TASKS",
	  "SLURM_LOCALID",
	  { "SLURM_JOB_ID", "SLURM_STEP_ID" },
	  "SLURM_STEP_NODELIST",
	  "SLURMD_NODENAME" },
	{ "job", "RANK", "RANK", "WORLD_SIZE", .local_rank = "LOCAL_RANK" },
};

void check_clean_name(char *name)
{
	for (char *at = name; *at; at++)
		if (!isalnum((unsigned char)*at) && *at != '-' && (*at != '.' || at == name))
			*at = '_';
}

static const char *value_of(const char *variable)
{
	const char *value = variable ? getenv(variable) : NULL;

	return value && *value ? value : NULL;
}

/* Leaves @number as it is if the variable is not set. */
static int read_number(const char *variable, int64_t least, int64_t most, int64_t *number,
		       struct error *error)
{
	const char *value = value_of(variable);

	if (!value || text_to_number(value, least, most, number))
		return 0;
	return error_set(error, -EINVAL, "%s must be a number from %jd to %jd, not \"%s\"",
			 variable, (intmax_t)least, (intmax_t)most, value);
}

static const struct launcher *find_launcher(void)
{
	for (const struct launcher *each = launchers; each < launchers + ARRAY_SIZE(launchers);
	     each++)
		if (value_of(each->sign) && value_of(each->rank) && value_of(each->size))
			return each;
	return NULL;
}

static int read_launcher(struct check_job *job, const struct launcher *launcher,
			 struct error *error)
{
	const char *nodes = value_of(launcher->nodes);
	int64_t size = 1, local_rank = 0;

	if (read_number(launcher->size, 1, MOST_PROCESSES, &size, error) ||
	    read_number(launcher->rank, 0, size - 1, &job->rank, error) ||
	    read_number(launcher->local_rank, 0, MOST_PROCESSES, &local_rank, error))
		return -EINVAL;
	job->size = (size_t)size;
	job->origin = launcher->size;
	job->is_extra = local_rank > 0;
	job->node = value_of(launcher->node);
	snprintf(job->name, sizeof(job->name), "%s-%zu", launcher->name, job->size);
	for (size_t i = 0; i < ARRAY_SIZE(launcher->ids); i++)
		if (value_of(launcher->ids[i]))
			snprintf(job->name + strlen(job->name),
				 sizeof(job->name) - strlen(job->name), "-%s",
				 value_of(launcher->ids[i]));
	check_clean_name(job->name);
	return nodes ? hostlist_expand(&job->nodes, nodes, error) : 0;
}

/*
 * With --hosts, the nodes may have been started one by one, so nothing of a launcher names the job.
 * A Kubernetes Job tells each pod its index, but not the number of pods.
 */
static int read_hosts(struct check_job *job, const char *hosts, struct error *error)
{
	uint64_t hash = 0;
	int64_t count = 0;
	int err = 0;

	if (job->is_extra)
		return error_set(
			error, -EINVAL,
			"--hosts needs one process on each node, and the launcher has started "
			"several here. Leave out --hosts, or start one on each node");
	hostlist_free(&job->nodes);
	if (!strchr(hosts, '/') && hosts[strspn(hosts, "0123456789+-" TEXT_WHITE_SPACE)])
		err = hostlist_expand(&job->nodes, hosts, error);
	else if (!text_to_number(hosts, 1, HOSTLIST_MOST_NAMES, &count))
		err = error_set(error, -EINVAL,
				"--hosts needs a number from 1 to %d, or names as in node[01-16], "
				"not \"%s\"",
				HOSTLIST_MOST_NAMES, hosts);
	hostlist_sort(&job->nodes);
	ARRAY_FOR_EACH(name, job->nodes)
		hash = hash_step(hash, hash_bytes(*name, strlen(*name)));
	if (job->size != MAX((size_t)count, job->nodes.count))
		job->rank = -1;
	job->size = count ? (size_t)count : job->nodes.count;
	job->origin = "--hosts";
	snprintf(job->name, sizeof(job->name), count ? "hosts-%zu" : "hosts-%zu-%08" PRIx32,
		 job->size, (uint32_t)hash);
	return err ? err
		   : read_number("JOB_COMPLETION_INDEX", 0, MOST_PROCESSES, &job->rank, error);
}

int check_job_read(struct check_job *job, const char *hosts, struct error *error)
{
	const struct launcher *launcher = find_launcher();

	*job = (struct check_job){ .size = 1, .rank = -1 };

	int err = launcher ? read_launcher(job, launcher, error) : 0;
	/* A launcher without ids may be a job script that has only exported the variables. */
	const size_t started = launcher && launcher->ids[0] ? job->size : 1;

	if (!err && hosts)
		err = read_hosts(job, hosts, error);
	if (!err && job->size == 1 && started > 1)
		return error_set(
			error, -EINVAL,
			"--hosts \"%.200s\" stands for one node, but the launcher has started %zu "
			"processes, so no path would be tested. Leave out --hosts",
			hosts, started);
	job->name_length = MIN(strlen(job->name), sizeof(job->name) - SUFFIX_SIZE);
	return err;
}

void check_job_distinguish(struct check_job *job, const char *text)
{
	const uint64_t hash =
		hash_step(hash_bytes(job->name, strlen(job->name)), hash_bytes(text, strlen(text)));

	snprintf(job->name + job->name_length, SUFFIX_SIZE, "-%08" PRIx32, (uint32_t)hash);
}

int check_job_confirm_alone(const struct check_job *job, const char *hostname, struct error *error)
{
	const char *node = value_of("SLURMD_NODENAME");

	if (job->nodes.count != 1)
		return 0;

	const char *given = job->nodes.items[0];

	if (peer_is_this_host(given, hostname) || (node && hostlist_same_host(given, node)))
		return 0;
	if (access(given, F_OK) == 0)
		return error_set(error, -EINVAL,
				 "--hosts reads no file, and \"%.200s\" is not this host. Give the "
				 "number of nodes, or their names as in node[01-16]",
				 given);
	return error_set(
		error, -EINVAL,
		"--hosts names only \"%.200s\", which is not this host. Give the number of "
		"nodes, or all their names as in node[01-16],gpu7",
		given);
}

void check_job_free(struct check_job *job)
{
	hostlist_free(&job->nodes);
}
