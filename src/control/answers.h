/* What the daemon does for each request. */
#pragma once

#include "control/parts.h"

answer_fn answers_run;
