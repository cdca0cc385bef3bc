/* Steps from arm64 frames that no table describes. */
#pragma once

#include "unwind/walk.h"

/* The step of struct stepper. */
enum problem arm64_step(struct walk *walk, struct rule rule, struct frame *frame);
