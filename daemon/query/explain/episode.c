#include "query/explain/episode.h"

#include "base/text.h"

void episode_free(struct episode *episode)
{
    vector_free(&episode->path);
    vector_free(&episode->below);
    string_vector_free(&episode->changes);
    VECTOR_FOREACH(host, &episode->hosts)
        free((char *)host->name);
    vector_free(&episode->hosts);
}

void findings_free(struct findings *findings)
{
    VECTOR_FOREACH(episode, &findings->episodes)
        episode_free(episode);
    vector_free(&findings->episodes);
    vector_free(&findings->moves);
    vector_free(&findings->sensitivities);
    vector_free(&findings->bursty);
}

#define APPEND(to, from) vector_splice(to, (to)->count, 0, (from)->items, (from)->count)

void findings_take(struct findings *findings, struct findings *more)
{
    APPEND(&findings->episodes, &more->episodes);
    APPEND(&findings->moves, &more->moves);
    APPEND(&findings->sensitivities, &more->sensitivities);
    APPEND(&findings->bursty, &more->bursty);
    more->episodes.count = 0;
    findings_free(more);
}

static bool is_on_path(const struct name *function, const name_vector *path)
{
    VECTOR_FOREACH(name, path)
        if (function && text_equal(name->text, function->text))
            return true;
    return false;
}

bool episodes_share_path(const struct episode *a, const struct episode *b)
{
    return is_on_path(episode_function(a), &b->path) || is_on_path(episode_function(b), &a->path);
}

void episode_trace(const struct trie *tree, uint32_t node, struct names *names, int64_t time,
                   name_vector *path)
{
    size_t depth = 0;

    for (uint32_t outer = node; outer > 0; outer = trie_node(tree, outer).parent)
        depth++;
    for (path->count = 0; node > 0; node = trie_node(tree, node).parent) {
        uint32_t name = (uint32_t)(names_at(names, trie_node(tree, node).label, time) - names->all.items);

        names_role(names, name);
        *vector_at(path, --depth) = names->all.items[name];
    }
}
