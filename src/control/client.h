/* Calls to the daemon, each with its own deadline. */
#pragma once

#include <stdint.h>

#include "common/json.h"
#include "common/limits.h"

/*
 * Takes the request, and returns 0 with a new *reply, which may have an "error" or a "body".
 * -ENOENT: no daemon is running. -ETIMEDOUT: it did not answer in time.
 */
int client_call(json_t *request, uint64_t limit_usec, json_t **reply);

/* The first half of that: returns the connection, for the caller to read and close. */
int client_send(json_t *request, uint64_t limit_usec);

/* Escaped text from any bytes. False if it is empty or too long. */
bool client_text(const char *given, char *out, size_t size);

/* The same for a job ID, as the daemon knows it. */
bool client_job_id(const char *given, char *id, size_t size);
