/* A flame graph as one HTML page that needs nothing else: client/web/flamegraph.html, with the styles, the
 * scripts and the data in place of its markers. */
#include "base/embed.h"
#include "base/text.h"
#include "export/flamegraph/flame_json.h"

EMBED_TEXT(page, "client/web/flamegraph.html");
EMBED_TEXT(theme_css, "client/web/theme.css");
EMBED_TEXT(viewer_css, "client/web/viewer.css");
EMBED_TEXT(dom_js, "client/web/dom.js");
EMBED_TEXT(units_js, "client/web/units.js");
EMBED_TEXT(theme_js, "client/web/theme.js");
EMBED_TEXT(tooltip_js, "client/web/tooltip.js");
EMBED_TEXT(profile_js, "client/web/profile.js");
EMBED_TEXT(boxes_js, "client/web/boxes.js");
EMBED_TEXT(painter_js, "client/web/painter.js");
EMBED_TEXT(flame_js, "client/web/flame.js");
EMBED_TEXT(table_js, "client/web/table.js");
EMBED_TEXT(viewer_js, "client/web/viewer.js");
EMBED_TEXT(flamegraph_js, "client/web/flamegraph.js");

/* Each after those that it imports. */
static const char *const modules[] = {units_js,   dom_js,   theme_js, tooltip_js, profile_js,   boxes_js,
                                      painter_js, flame_js, table_js, viewer_js,  flamegraph_js};

/* Without its imports, each of which is one line, a module can follow those that it imported from. */
static void add_module(struct buffer *buffer, const char *text)
{
    while (*text) {
        size_t length = strcspn(text, "\n");

        length += text[length] != '\0';
        if (!text_after(text, "import "))
            buffer_add(buffer, text, length);
        text += length;
    }
}

/* Copies the page up to a marker, and moves past that. */
static void copy_until(struct buffer *buffer, const char **rest, const char *marker)
{
    const char *found = strstr(*rest, marker);

    assert(found);
    buffer_add(buffer, *rest, (size_t)(found - *rest));
    *rest = found + strlen(marker);
}

static int flamegraph_write(const struct export_request *request, struct error *error)
{
    struct buffer *buffer = &request->output->buffer;
    const char *rest = page;

    copy_until(buffer, &rest, "/* STYLES */");
    buffer_add_text(buffer, theme_css);
    buffer_add_text(buffer, viewer_css);
    copy_until(buffer, &rest, "/* SCRIPTS */");
    for (size_t i = 0; i < ARRAY_SIZE(modules); i++)
        add_module(buffer, modules[i]);
    copy_until(buffer, &rest, "/* DATA */");

    int r = flame_json_write(request->cursor, request->base, request->params, request->output, error);
    buffer_add_text(buffer, rest);
    return r;
}

const struct format flamegraph_format = {
    .name = "flamegraph",
    .content_type = "text/html; charset=utf-8",
    .options = (const char *const[]){"per", "drift", NULL},
    .one_event = true,
    .reads_sums = true,
    .hides_thread_ids = true,
    .shows_heap = true,
    .compares = true,
    .write = flamegraph_write,
};
