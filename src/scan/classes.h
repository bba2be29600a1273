/* SPDX-License-Identifier: BSD-2-Clause */
/* Polls the settings that decide a RoCE port's traffic class. */
#ifndef SCAN_CLASSES_H
#define SCAN_CLASSES_H

#include "host/host.h"

/*
 * These read again what can change a port's traffic class with no event, and return true if @host
 * has changed. The first reads two files for each port, and the second may have to ask the cards.
 */
bool scan_poll_classes(struct host *host);
bool scan_poll_qos(struct host *host);

/*
 * Like scan_poll_classes(), but skips the devices that have neither file. A driver may make its
 * file late, so one of those devices is read all the same, and @turn says which.
 */
bool scan_poll_class_files(struct host *host, uint32_t turn);

#endif
