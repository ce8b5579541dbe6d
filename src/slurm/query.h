/*
 * Reads Slurm's state. Nothing here asks for a field that a job's owner can write, so no name or
 * comment can pass for anything else. Failures are -errno, explained by command_failure().
 */
#pragma once

#include "common/json.h"

#define QUERY_NO_LIMIT (-1)

/*
 * Runs squeue or sinfo with --Format=FIELDS. *rows is a new array of objects, whose members are
 * the fields as text, byte for byte. A field that Slurm has not set is empty.
 */
int query_table(const char *const *words, const char *const *fields, json_t **rows);

/*
 * A job, or an array's task, as one row; a heterogeneous job as a row for each component, with the
 * leader first. id is the raw ID or SLUID of any of them. -ESRCH: Slurm does not know it.
 */
int query_job(const char *id, json_t **rows);

/* The running and suspended jobs and components that have any of these nodes. */
int query_jobs_on(const char *nodes, json_t **rows);

/* A new object that maps the number of each step with a time limit to that limit in minutes. */
int query_step_limits(const json_t *job, json_t **limits);

long long query_number(const json_t *row, const char *field);

/* The row's TimeLimit in minutes, or QUERY_NO_LIMIT. */
long long query_limit(const json_t *row);

/* Whether the job holds its nodes, and its time limit can be changed. */
bool query_is_running(const json_t *job);

/* The raw ID of a heterogeneous job's leader, and of any other job its own. */
const char *query_leader(const json_t *job);

/* A new copy of the value of KEY=VALUE in a line of "scontrol --oneliner show"; "" if absent. */
char *query_value(const char *line, const char *key);

/* This host's name in Slurm. */
const char *query_own_node(void);
