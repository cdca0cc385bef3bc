#include "client/ui_files.h"

#include "base/embed.h"
#include "base/text.h"

#define HTML "text/html; charset=utf-8"
#define CSS "text/css; charset=utf-8"
#define JS "text/javascript; charset=utf-8"
#define SVG "image/svg+xml"

EMBED_TEXT(ui_html, "client/web/ui.html");
EMBED_TEXT(theme_css, "client/web/theme.css");
EMBED_TEXT(viewer_css, "client/web/viewer.css");
EMBED_TEXT(ui_css, "client/web/ui.css");
EMBED_TEXT(detail_css, "client/web/detail.css");
EMBED_TEXT(icon_svg, "client/web/icon.svg");
EMBED_TEXT(api_js, "client/web/api.js");
EMBED_TEXT(boxes_js, "client/web/boxes.js");
EMBED_TEXT(controls_js, "client/web/controls.js");
EMBED_TEXT(detail_js, "client/web/detail.js");
EMBED_TEXT(dom_js, "client/web/dom.js");
EMBED_TEXT(downloads_js, "client/web/downloads.js");
EMBED_TEXT(episodes_js, "client/web/episodes.js");
EMBED_TEXT(filters_js, "client/web/filters.js");
EMBED_TEXT(flame_js, "client/web/flame.js");
EMBED_TEXT(groups_js, "client/web/groups.js");
EMBED_TEXT(heatmap_js, "client/web/heatmap.js");
EMBED_TEXT(painter_js, "client/web/painter.js");
EMBED_TEXT(profile_js, "client/web/profile.js");
EMBED_TEXT(selections_js, "client/web/selections.js");
EMBED_TEXT(state_js, "client/web/state.js");
EMBED_TEXT(table_js, "client/web/table.js");
EMBED_TEXT(theme_js, "client/web/theme.js");
EMBED_TEXT(timeline_js, "client/web/timeline.js");
EMBED_TEXT(timeline_chart_js, "client/web/timeline_chart.js");
EMBED_TEXT(tooltip_js, "client/web/tooltip.js");
EMBED_TEXT(ui_js, "client/web/ui.js");
EMBED_TEXT(units_js, "client/web/units.js");
EMBED_TEXT(viewer_js, "client/web/viewer.js");

static const struct ui_file files[] = {
    {"/", HTML, ui_html},
    {"/theme.css", CSS, theme_css},
    {"/viewer.css", CSS, viewer_css},
    {"/ui.css", CSS, ui_css},
    {"/detail.css", CSS, detail_css},
    {"/icon.svg", SVG, icon_svg},
    {"/api.js", JS, api_js},
    {"/boxes.js", JS, boxes_js},
    {"/controls.js", JS, controls_js},
    {"/detail.js", JS, detail_js},
    {"/dom.js", JS, dom_js},
    {"/downloads.js", JS, downloads_js},
    {"/episodes.js", JS, episodes_js},
    {"/filters.js", JS, filters_js},
    {"/flame.js", JS, flame_js},
    {"/groups.js", JS, groups_js},
    {"/heatmap.js", JS, heatmap_js},
    {"/painter.js", JS, painter_js},
    {"/profile.js", JS, profile_js},
    {"/selections.js", JS, selections_js},
    {"/state.js", JS, state_js},
    {"/table.js", JS, table_js},
    {"/theme.js", JS, theme_js},
    {"/timeline.js", JS, timeline_js},
    {"/timeline_chart.js", JS, timeline_chart_js},
    {"/tooltip.js", JS, tooltip_js},
    {"/ui.js", JS, ui_js},
    {"/units.js", JS, units_js},
    {"/viewer.js", JS, viewer_js},
};

const struct ui_file *ui_file_find(const char *path)
{
    for (size_t i = 0; i < ARRAY_SIZE(files); i++)
        if (text_equal(files[i].path, path))
            return &files[i];
    return NULL;
}
