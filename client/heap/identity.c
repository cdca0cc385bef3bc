#include "client/heap/identity.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/hash.h"
#include "client/heap/number.h"

static long open_file(const char *path)
{
    return syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
}

/* Returns how many bytes there are. */
static size_t read_file(const char *path, char *text, size_t limit)
{
    long fd = open_file(path), size = fd < 0 ? 0 : syscall(SYS_read, fd, text, limit);

    if (fd >= 0)
        syscall(SYS_close, fd);
    return size > 0 ? (size_t)size : 0;
}

void identity_begin(struct identity *identity, struct channel *channel, uint64_t interval)
{
    struct heap_begin begin = {interval, (uint64_t)getpid(), ""};
    size_t length = read_file("/proc/self/comm", begin.name, sizeof(begin.name));
    char *arguments = identity->text;

    if (length > 0)
        begin.name[length - 1] = '\0';
    else
        memcpy(begin.name, program_invocation_short_name,
               strnlen(program_invocation_short_name, sizeof(begin.name) - 1));

    length = read_file("/proc/self/cmdline", arguments, HEAP_MAX_TEXT - 1);
    while (length > 0 && arguments[length - 1] == '\0')
        length--;
    for (size_t i = 0; i < length; i++)
        if (arguments[i] == '\0')
            arguments[i] = ' ';
    arguments[length] = '\0';
    channel_send(channel, HEAP_BEGIN, &begin, sizeof(begin), arguments, length + 1);
    identity_forget_mappings(identity);
}

/* START-END rwxp OFFSET MAJOR:MINOR INODE PATH */
static bool send_line(struct identity *identity, struct channel *channel, const char *line)
{
    const char *space = strchr(line, ' ');
    struct heap_mapping mapping;
    uint64_t key = 0;
    const char *next;

    if (!space || strnlen(space, 6) < 6 || space[3] != 'x')
        return true;
    for (next = line; *next; next++)
        key = hash_u64(key + (uint8_t)*next);
    if (table_find(&identity->sent, key | 1))
        return true;

    next = line;
    mapping.start = take_number(&next, 16);
    next += strspn(next, "-");
    mapping.size = take_number(&next, 16) - mapping.start;
    next = space + strlen(" rwxp");
    mapping.offset = take_number(&next, 16);

    const unsigned major = (unsigned)take_number(&next, 16);
    next += strspn(next, ":");

    const unsigned minor = (unsigned)take_number(&next, 16);
    mapping.device = makedev(major, minor);
    mapping.inode = take_number(&next, 10);
    next += strspn(next, " ");

    const char *path = *next && strlen(next) < HEAP_MAX_TEXT ? next : "//anon";
    if (!channel_send(channel, HEAP_MAPPING, &mapping, sizeof(mapping), path, strlen(path) + 1))
        return false;
    table_put(&identity->sent, key | 1);
    return true;
}

bool identity_send_mappings(struct identity *identity, struct channel *channel)
{
    long fd = open_file("/proc/thread-self/maps"), added;
    char *text = identity->text;
    size_t size = 0;
    bool fits = true;

    if (fd < 0)
        return channel_send(channel, HEAP_READ_MAPPINGS, NULL, 0, NULL, 0);
    while (fits && (added = syscall(SYS_read, fd, text + size, sizeof(identity->text) - size)) > 0) {
        char *line = text, *limit = text + size + added, *end;

        for (; fits && (end = memchr(line, '\n', (size_t)(limit - line))); line = end + 1) {
            *end = '\0';
            fits = send_line(identity, channel, line);
        }
        size = (size_t)(limit - line);
        memmove(text, line, size);
    }
    syscall(SYS_close, fd);
    return fits;
}

void identity_forget_mappings(struct identity *identity)
{
    table_free(&identity->sent);
    identity->sent.entry_size = sizeof(uint64_t);
}
