#include "heap/heap_quota.h"

#include "base/memory.h"

#define USER_SHARE 4
#define MAX_MEMORY (128 * MIB)
#define MAX_FILES 8192
#define TRUSTED_FACTOR 64

struct heap_account {
    struct heap_quotas *quotas;
    uint32_t uid;
    bool trusted;
    size_t openings;
    size_t memory;
    struct hash_map files; /* how often each was taken */
};

struct heap_account *heap_account_open(struct heap_quotas *quotas, uint32_t uid, bool trusted)
{
    struct heap_account *account = hash_map_pointer(&quotas->accounts, uid);

    if (!account) {
        account = hash_map_put(&quotas->accounts, uid)->pointer = NEW(struct heap_account);
        *account = (struct heap_account){.quotas = quotas, .uid = uid, .trusted = trusted};
    }
    account->openings++;
    return account;
}

void heap_account_close(struct heap_account *account)
{
    struct hash_map *accounts = &account->quotas->accounts;

    if (--account->openings > 0)
        return;
    hash_map_remove(accounts, account->uid);
    if (accounts->count == 0)
        hash_map_free(accounts);
    hash_map_free(&account->files);
    free(account);
}

/* What a trusted user holds is not in the total. */
static size_t share_of(const struct heap_account *account, size_t limit, size_t total, size_t own)
{
    return account->trusted ? limit * TRUSTED_FACTOR : (limit - (total - own)) / USER_SHARE;
}

bool heap_account_take(struct heap_account *account, size_t bytes)
{
    if (account->memory + bytes > share_of(account, MAX_MEMORY, account->quotas->memory, account->memory))
        return false;
    account->memory += bytes;
    account->quotas->memory += account->trusted ? 0 : bytes;
    return true;
}

void heap_account_return(struct heap_account *account, size_t bytes)
{
    account->memory -= bytes;
    account->quotas->memory -= account->trusted ? 0 : bytes;
}

bool heap_account_take_file(struct heap_account *account, uint64_t file)
{
    size_t own = account->files.count;

    if (!hash_map_find(&account->files, file)) {
        if (own >= share_of(account, MAX_FILES, account->quotas->files, own))
            return false;
        account->quotas->files += !account->trusted;
    }
    hash_map_put(&account->files, file)->number++;
    return true;
}

void heap_account_return_file(struct heap_account *account, uint64_t file)
{
    if (--hash_map_put(&account->files, file)->number > 0)
        return;
    hash_map_remove(&account->files, file);
    account->quotas->files -= !account->trusted;
}
