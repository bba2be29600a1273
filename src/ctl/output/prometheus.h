/* SPDX-License-Identifier: BSD-2-Clause */
/* The Prometheus text format. A family's samples must follow it without a break. */
#ifndef CTL_OUTPUT_PROMETHEUS_H
#define CTL_OUTPUT_PROMETHEUS_H

#include "util/buffer.h"

struct prometheus_label {
	const char *name;
	const char *value; /* any text */
};

/* @type is "gauge" or "counter". */
void prometheus_family(struct buffer *out, const char *name, const char *type, const char *help);
void prometheus_sample(struct buffer *out, const char *name, const struct prometheus_label *labels,
		       size_t count, double value);
/* A family of one sample with no label. */
void prometheus_single(struct buffer *out, const char *name, const char *type, const char *help,
		       double value);

#endif
