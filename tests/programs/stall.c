/* Serves brief requests for about 17 seconds. In the middle, one of them waits for a second. */
#include "workload.h"

static OWN_FRAME void ask_database(int request)
{
    if (request % 20 == 0)
        usleep(request == 1000 ? 1000000 : 1000);
}

static OWN_FRAME void await_request(void)
{
    usleep(8000);
}

int main(void)
{
    for (int request = 0; request < 2000; request++) {
        await_request();
        BURN(20000);
        ask_database(request);
    }
    return 0;
}
