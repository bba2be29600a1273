/* SPDX-License-Identifier: BSD-2-Clause */
#include "ctl/output/prometheus.h"

#include "util/text.h"

void prometheus_family(struct buffer *out, const char *name, const char *type, const char *help)
{
	buffer_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void write_value(struct buffer *out, const char *value)
{
	char valid[1024];

	for (const char *at = text_escape(valid, sizeof(valid), value, TEXT_PRINTABLE); *at; at++) {
		if (*at == '"' || *at == '\\')
			buffer_add(out, "\\", 1);
		buffer_add(out, at, 1);
	}
}

void prometheus_sample(struct buffer *out, const char *name, const struct prometheus_label *labels,
		       size_t count, double value)
{
	buffer_add_text(out, name);
	for (size_t i = 0; i < count; i++) {
		buffer_printf(out, "%c%s=\"", i ? ',' : '{', labels[i].name);
		write_value(out, labels[i].value);
		buffer_add_text(out, i + 1 < count ? "\"" : "\"}");
	}
	buffer_printf(out, " %.15g\n", value);
}

void prometheus_single(struct buffer *out, const char *name, const char *type, const char *help,
		       double value)
{
	prometheus_family(out, name, type, help);
	prometheus_sample(out, name, NULL, 0, value);
}
