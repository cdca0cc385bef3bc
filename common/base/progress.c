#include "base/progress.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"

#define DRAW_INTERVAL (100 * MILLISECOND)
#define ERASE_LINE "\r\033[K"

struct progress progress_create(void)
{
    return (struct progress){.enabled = isatty(STDERR_FILENO) && !text_equal(getenv("TERM") ?: "", "dumb")};
}

void progress_show(struct progress *progress, uint64_t bytes, uint64_t total, uint64_t samples)
{
    static const char full[] = "##############################";
    const int width = sizeof(full) - 1;
    struct winsize window = {0};
    char bar[64] = "", line[160];

    if (!progress->enabled || clock_monotonic() - progress->last_drawn < DRAW_INTERVAL)
        return;
    progress->last_drawn = clock_monotonic();
    progress->shown = true;
    if (total > 0) {
        double share = (double)MIN(bytes, total) / (double)total;

        snprintf(bar, sizeof(bar), "[%-*.*s] %3d%%  ", width, (int)(share * width), full, (int)(share * 100));
    }
    snprintf(line, sizeof(line), "%s%s, %" PRIu64 " samples", bar, format_size(bytes).text, samples);

    /* A line that wraps could not be erased. */
    (void)ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    fprintf(stderr, ERASE_LINE "%.*s", window.ws_col > 0 ? window.ws_col - 1 : (int)sizeof(line), line);
}

void progress_clear(struct progress *progress)
{
    if (progress->shown)
        fputs(ERASE_LINE, stderr);
    progress->shown = false;
}
