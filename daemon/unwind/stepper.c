#include "unwind/stepper.h"

#include <stdlib.h>

const struct stepper *stepper_of(const struct arch *arch)
{
    static const struct stepper *const steppers[] = {&stepper_x86_64, &stepper_i386, &stepper_arm64};

    for (size_t i = 0; i < ARRAY_SIZE(steppers); i++)
        if (steppers[i]->arch == arch)
            return steppers[i];
    abort();
}
