/* The commands by which an operator stops and resumes ranks. */
#pragma once

#include "control/parts.h"

answer_fn operator_hold, operator_release, operator_drill, operator_resume_all;
