/* Serves brief requests for five seconds. In the middle, one of them waits for a second and a half. */
#include "workload.h"

static OWN_FRAME void ask_database(int request)
{
    usleep(request == 200 ? 1500000 : 1000);
}

static OWN_FRAME void await_request(void)
{
    usleep(8000);
}

int main(void)
{
    for (int request = 0; request < 400; request++) {
        await_request();
        BURN(200000);
        ask_database(request);
    }
    return 0;
}
