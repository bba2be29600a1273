/* SPDX-License-Identifier: BSD-2-Clause */
/* The results of ping from many hosts: addresses, and the paths that were tried between them. */
#ifndef CTL_COMMANDS_COMPARE_MESH_MESH_H
#define CTL_COMMANDS_COMPARE_MESH_MESH_H

#include "ctl/commands/compare/origin.h"
#include "diag/finding.h"

#define MESH_NONE SIZE_MAX

enum mesh_side {
	MESH_FROM,
	MESH_TO
};

/* The steps that ping may be unable to judge on a path that does not fail. */
enum mesh_step {
	MESH_STEP_MTU,
	MESH_STEP_RDMA,
	MESH_STEP_DATA,
	MESH_STEPS
};

/* Why the peer's ping --serve took no part in a test that asked for it. */
enum mesh_server {
	MESH_SERVER_FINE,
	MESH_SERVER_ABSENT,
	MESH_SERVER_FAILED,
};

/* How many paths have something at each side. */
struct mesh_counts {
	size_t working[2];
	size_t failing[2];
};

struct mesh_host {
	struct origin origin;
	const char *name;
	bool has_result;
	bool is_nameless;   /* a peer of which only an address is known */
	bool lacks_address; /* by the recording that ping was given */
	size_t first_end;   /* a list, through next */
	size_t unasked;	    /* paths that it could not probe */
	size_t why_unasked; /* a text */
	size_t unfinished;  /* paths that an interruption cut off */
	size_t group;	    /* the first of the hosts that working paths join it to */
	struct mesh_counts counts;
};

/* An address of a host. With no address, it is the source of the paths that no rail takes. */
struct mesh_end {
	struct ip_address address;
	int32_t prefix_len;
	int32_t state; /* 0 unless the host's own result tells it */
	int32_t port;
	char device[RDMAMAP_DEVICE_SIZE];
	char netdev[RDMAMAP_NETDEV_SIZE];
	bool is_no_rail;
	size_t host;
	size_t next;
	size_t port_end; /* the one that stands for all addresses of its port */
	size_t rail;
	size_t group; /* as that of a host, within a rail */
	struct mesh_counts counts;
};

struct mesh_path {
	size_t ends[2];
	struct ip_address peer;
	int32_t peer_port;
	/* Texts. */
	size_t peer_name;
	size_t peer_device;
	size_t cause; /* or else the step that failed */
	size_t message;
	size_t checks[2];
	enum mesh_server server; /* if that is the cause, the path has not failed */
	bool failed;
	bool is_unknown[MESH_STEPS];
	bool lacks_route;
	bool crosses_rails; /* and so cannot work on this fabric */
	bool explained;
};

struct mesh_loss {
	size_t paths;
	size_t failed;
};

struct mesh_rail {
	char name[RDMAMAP_DEVICE_SIZE + 24];
	struct mesh_loss loss;
};

/* A line of a result about ports that ping could not probe. */
struct mesh_left_out {
	size_t host;
	size_t text;
};

/* All zeros is the empty one. */
struct mesh {
	/* A host for each document and an end for each mention, until mesh_resolve(). */
	ARRAY(struct mesh_host) hosts;
	ARRAY(struct mesh_end) ends;
	ARRAY(struct mesh_path) paths;
	ARRAY(struct mesh_rail) rails;
	ARRAY(struct mesh_left_out) left_out;
	ARRAY(const char *) empty_files;
	struct buffer texts;
	size_t results;
	size_t failures;
	size_t unconfirmed; /* paths that did not fail, and on which only TCP answered */
	struct mesh_loss loss;
	bool failed; /* memory ran out */
};

/* Keeps a copy, and returns what mesh_text() needs. The empty text is 0. */
size_t mesh_keep_text(struct mesh *mesh, const char *text);
const char *mesh_text(const struct mesh *mesh, size_t kept);

/* These return NULL if memory ran out. The first takes over @origin. */
struct mesh_host *mesh_add_host(struct mesh *mesh, struct origin *origin, const char *hostname);
struct mesh_end *mesh_add_end(struct mesh *mesh, size_t host, const struct ip_address *address);

struct mesh_end *mesh_end_of(const struct mesh *mesh, const struct mesh_path *path,
			     enum mesh_side side);
struct mesh_host *mesh_host_of(const struct mesh *mesh, const struct mesh_path *path,
			       enum mesh_side side);
bool mesh_end_is_down(const struct mesh_end *end);

/* Counts anew, without the paths that cross rails. */
void mesh_count(struct mesh *mesh);
size_t mesh_working(const struct mesh_counts *counts);
size_t mesh_tried(const struct mesh_counts *counts, enum mesh_side side);
bool mesh_is_tried(const struct mesh_counts *counts);

/* "mlx5_0:1", or else the address. */
void mesh_write_port(struct buffer *out, const struct mesh_end *end);
/* The same after the host's name. */
void mesh_write_end(struct buffer *out, const struct mesh *mesh, const struct mesh_end *end);

void mesh_free(struct mesh *mesh);

#endif
