/* Shares out what heap senders can make the daemon hold. A user may have a quarter of what the others have
 * left, so there is always room for another. A zeroed table is empty. */
#pragma once

#include "base/hash_map.h"

struct heap_quotas {
    struct hash_map accounts; /* by uid */
    size_t memory, files;
};

struct heap_account;

/* Each opening needs a closing. A trusted user has limits of its own, and far higher. */
struct heap_account *heap_account_open(struct heap_quotas *quotas, uint32_t uid, bool trusted);
void heap_account_close(struct heap_account *account);

/* False, and takes nothing, if that would be more than the user's share. */
bool heap_account_take(struct heap_account *account, size_t bytes);
void heap_account_return(struct heap_account *account, size_t bytes);

/* Likewise for the descriptor of a mapped file, which counts once however many processes have it. */
bool heap_account_take_file(struct heap_account *account, uint64_t file);
void heap_account_return_file(struct heap_account *account, uint64_t file);
