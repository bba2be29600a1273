/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * The interface of the engine that compares the hosts of a cluster. In recordings it finds where
 * hosts differ. In the results of ping it finds the port, host or rail that makes paths fail.
 *
 * Create a cluster, add hosts and results or load them from files, and call cluster_run() once.
 * Only cluster_load_files() does any I/O. Functions that return int give 0 or a negative errno.
 */
#ifndef CLUSTER_CLUSTER_H
#define CLUSTER_CLUSTER_H

#include "config/config.h"
#include "diag/finding.h"
#include "host/host.h"
#include "util/address.h"

struct cluster;
struct json_object;

/* Where a recording or a result came from. It names a host that has no unique hostname. */
struct cluster_source {
	const char *path;
	size_t line; /* where the document starts, or 0 if the file holds no other */
};

/* A file, or a document in it, that could not be used. */
struct cluster_bad_file {
	struct cluster_source source;
	struct error error;
};

/* What cluster_load_files() has to say about the files. */
struct cluster_files {
	ARRAY(struct cluster_bad_file) bad;
	size_t banners; /* the number of files in which text before the JSON was skipped */
	const char *first_banner; /* the path of the first such file */
	ARRAY(char *) listed;	  /* the paths that were found in directories */
};

/* A host that was added as a recording. */
struct cluster_host {
	const char *name;
	const char *file;
	int32_t active_ports; /* without the Ethernet ports that have only link-local addresses */
};

/* A host that wrote a ping result. The counts leave out paths between rails that are not joined. */
struct cluster_result {
	const char *name;
	const char *file;
	size_t paths;
	size_t failed;
	size_t unproved;
};

#define CLUSTER_MATRIX_HOSTS 12

/* The paths from one host to another. */
struct cluster_cell {
	size_t paths;
	size_t failed;
	size_t unproved;
};

/* Which host reaches which. It is empty if there are no paths, or too many hosts. */
struct cluster_matrix {
	size_t count;
	const char *names[CLUSTER_MATRIX_HOSTS];			       /* sorted */
	struct cluster_cell cells[CLUSTER_MATRIX_HOSTS][CLUSTER_MATRIX_HOSTS]; /* [from][to] */
	bool omits_crossings; /* paths between rails that are not joined were left out */
};

/* What was compared, and what could not be. */
struct cluster_summary {
	ARRAY(struct cluster_host) hosts;
	finding_id_list skipped; /* the ids of checks for which some recording lacks the data */
	size_t uncompared_rails; /* rails that match no rail of another host */

	ARRAY(struct cluster_result) results;
	size_t paths;
	size_t failed_paths;
	size_t unproved_paths;	 /* paths that did not fail, but were not shown to work either */
	bool has_left_out_ports; /* ping left out some port that it could not probe */
	struct cluster_matrix matrix;
};

/* Returns the id of every finding that cluster_run() can add. The list ends with NULL. */
const char *const *cluster_finding_ids(void);

/* Applies @config to every host. It must outlive the cluster. Returns NULL if memory ran out. */
struct cluster *cluster_new(const struct config *config);
void cluster_free(struct cluster *cluster);

/* Treats all addresses in @range as one subnet. Call it before any host is added. */
int cluster_join_subnet(struct cluster *cluster, const struct range *range);

/*
 * Compares only the rails that a job would get through exec, with the addresses that it would use.
 * Call it before any host is added.
 */
void cluster_limit_to_rails(struct cluster *cluster);
/* Says that this job has one GID index in its settings, so that the indices must agree. */
void cluster_pin_gid_index(struct cluster *cluster);

/*
 * Copies what the comparison needs from @host, after giving it the [rails] of the configuration.
 * @doctor is the document that "rdma-mapctl doctor --json" wrote on that host. If it is NULL,
 * doctor's rules are run on the recording, without those that need a job's settings. Fails with
 * -EINVAL if the declared rails or that document are not valid.
 */
int cluster_add_host(struct cluster *cluster, const struct cluster_source *source,
		     struct host *host, struct json_object *doctor, struct error *error);

/* Adds one document that "rdma-mapctl ping --json" wrote. */
int cluster_add_result(struct cluster *cluster, const struct cluster_source *source,
		       struct json_object *root, struct error *error);

/* Notes that a host left its result file empty. */
int cluster_add_empty_result(struct cluster *cluster, const char *path);

/*
 * These two copy their texts, and their findings group the hosts by @why. @name is what findings
 * call the host: its hostname, or the path of its source if the hostname is missing or not unique.
 *
 * An absent host never took part, or gave up. It is reported as node-missing, and that explains the
 * paths to it that failed. A host with a lost result wrote no result of ping, which is no-result.
 */
int cluster_add_absent_host(struct cluster *cluster, const char *name, const char *why);
int cluster_add_lost_result(struct cluster *cluster, const char *name, const char *why);

/*
 * Adds every recording and ping result in the files. A directory stands for its files, "-" is
 * standard input, and a file that is named twice is read once. It fills an empty @notes, and
 * returns -EINVAL if that lists a bad file. Any other error means that loading stopped early.
 */
int cluster_load_files(struct cluster *cluster, const char *const *paths, size_t count,
		       struct cluster_files *notes);
void cluster_files_free(struct cluster_files *notes);

/*
 * Compares all that was added. Do not call it after a failure to add something. The member ids of
 * @findings must be cluster_finding_ids(), and its member failed is set if memory runs out. The
 * findings and the summary point into the cluster, so they are valid until cluster_free().
 */
const struct cluster_summary *cluster_run(struct cluster *cluster, struct findings *findings);

#endif
