/* The daemon's replies as text. Its strings are escaped already. */
#pragma once

#include "common/json.h"

void show_status(const json_t *reply);
void show_status_line(const json_t *reply);
void show_processes(const json_t *reply);
void show_job(const json_t *reply);

/* Each of these is one line, so that clush can fold the nodes that agree. */
void show_readiness(const json_t *reply);
void show_hold(const json_t *reply);
void show_release(const json_t *reply);
void show_resume_all(const json_t *reply);
void show_drill(const json_t *reply);
void show_mode(const json_t *reply);
void show_reload(const json_t *reply);
void show_clear(const json_t *reply);
void show_message(const json_t *reply);
