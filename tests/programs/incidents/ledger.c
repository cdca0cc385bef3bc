/* Eight tellers post entries, and have each one audited while they hold the ledger's lock. A slow auditor
 * therefore makes a convoy. Twelve more threads are idle. Its stdin is the socket to the auditor. */
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

static pthread_mutex_t ledger_lock = PTHREAD_MUTEX_INITIALIZER;
static long balance;

static void audit(long amount)
{
    if (send(STDIN_FILENO, &amount, sizeof(amount), 0) < 0)
        exit(1);
    if (recv(STDIN_FILENO, &amount, sizeof(amount), MSG_WAITALL) <= 0)
        exit(1);
}

static void post_entry(long amount)
{
    pthread_mutex_lock(&ledger_lock);
    balance += amount;
    audit(amount);
    pthread_mutex_unlock(&ledger_lock);
}

static long next_customer(void)
{
    usleep(100000);
    return 100;
}

static void *teller(void *unused)
{
    for (;;)
        post_entry(next_customer());
    return unused;
}

static void *idle_worker(void *unused)
{
    poll(NULL, 0, -1);
    return unused;
}

int main(void)
{
    pthread_t thread;

    for (int i = 0; i < 20; i++)
        if (pthread_create(&thread, NULL, i < 8 ? teller : idle_worker, NULL))
            return 1;
    return pthread_join(thread, NULL);
}
