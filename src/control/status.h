/* The commands that list ranks. Other users see the counts, and their own jobs and processes. */
#pragma once

#include "control/parts.h"

answer_fn status_summary, status_processes;
