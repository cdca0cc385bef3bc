/* Spends its time in libraries: half in std::sort, which calls back into is_less, and half in the C library
 * and the kernel. */
#include <algorithm>
#include <fcntl.h>
#include <vector>

#include "workload.h"

static inline __attribute__((always_inline)) bool is_less(unsigned a, unsigned b)
{
    BURN(a % 4);
    return a < b;
}

struct order {
    bool operator()(unsigned a, unsigned b) const
    {
        return is_less(a, b);
    }
};

OWN_FRAME static void sort_numbers(std::vector<unsigned> &numbers)
{
    std::sort(numbers.begin(), numbers.end(), order()); /* mark: sort */
}

OWN_FRAME static void read_zeros(int file)
{
    static char zeros[1 << 20];

    if (read(file, zeros, sizeof(zeros)) < 0)
        exit(1);
}

int main(int argc, char **argv)
{
    long half = workload_begin(argc, argv) / 2;
    std::vector<unsigned> numbers(20000);
    int file = open("/dev/zero", O_RDONLY);

    for (long end = thread_milliseconds() + half; thread_milliseconds() < end;) {
        for (size_t i = 0; i < numbers.size(); i++)
            numbers[i] = i * 2654435761U;
        sort_numbers(numbers);
    }
    for (long end = thread_milliseconds() + half; thread_milliseconds() < end;)
        read_zeros(file);
    return 0;
}
