#include "client/hint.h"

#include <errno.h>
#include <stdio.h>

#include "base/buffer.h"
#include "base/log.h"
#include "base/text.h"

static void add_shell_word(struct buffer *line, const char *word)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./:,@%";
    const char *quote = word[strspn(word, plain)] ? "'" : "";

    buffer_add_text(line, quote);
    for (; *word; word++)
        buffer_add_text(line, *word == '\'' ? "'\\''" : (char[]){*word, '\0'});
    buffer_add_text(line, quote);
}

void hint_print(const char *verb, long long samples, const char *store, long long run, bool has_heap)
{
    CLEANUP(buffer_free) struct buffer line = {0};

    add_shell_word(&line, program_invocation_name);
    buffer_add_text(&line, " --store ");
    add_shell_word(&line, store);
    text_make_printable(buffer_text(&line));
    log_info("%s %lld sample%s as run %lld; to see it, or export it:", verb, samples, samples == 1 ? "" : "s",
             run);
    fprintf(stderr, "  %s top --run %lld\n", buffer_text(&line), run);
    fprintf(stderr, "  %s ui --run %lld\n", buffer_text(&line), run);
    fprintf(stderr, "  %s export --run %lld --format heaptrack -o heaptrack.run%lld.gz\n", buffer_text(&line),
            run, run);
    if (has_heap)
        fprintf(stderr, "  %s export --run %lld --event heap --format heaptrack -o heaptrack.heap%lld.gz\n",
                buffer_text(&line), run, run);
}
