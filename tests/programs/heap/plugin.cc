// A library for dlopen(), built with -DNAME=its_function.
#include "../workload.h"

extern "C" OWN_FRAME void *NAME(size_t size)
{
    return new char[size];
}
