/*
 * The daemon's log: the journal under systemd, else stderr. Either can block, so records wait
 * in a queue for the thread that log_start() starts; when it is full, they are dropped and counted.
 * The thread that signals never logs.
 */
#pragma once

#include <syslog.h>

#include "common/util.h"

int log_start(void);

/* Waits up to a second for the queue to drain. With no thread, it does the writing itself. */
void log_flush(void);

/* fields: NULL, or journal fields as "NAME=value\n" lines. */
void log_record(int priority, const char *message, const char *fields);

/* Appends the text of error, a -errno, unless that is 0. Returns error. */
int log_message(int priority, int error, const char *format, ...) PRINTF_LIKE(3, 4);

#define log_info(...) log_message(LOG_INFO, 0, __VA_ARGS__)
#define log_warning(...) log_message(LOG_WARNING, 0, __VA_ARGS__)
#define log_error(...) log_message(LOG_ERR, 0, __VA_ARGS__)
#define log_warning_errno(error, ...) log_message(LOG_WARNING, error, __VA_ARGS__)
#define log_errno(error, ...) log_message(LOG_ERR, error, __VA_ARGS__)
