#include "query/analyze/function_choice.h"

#include <ctype.h>

#include "base/text.h"
#include "query/filter.h"
#include "query/function_name.h"

#define MOST_CANDIDATES 10
#define MOST_SUGGESTIONS 5
#define ROOM_FOR_NAMES 750 /* in a message */
#define LONGEST_SHOWN 350
#define LONGEST_MISSPELT 128
#define MOST_TYPOS 3

enum closeness {
    SAME_NAME,
    SAME_SHORT_NAME,
    SAME_LAST_PARTS,
    MATCHES_GLOB,
    UNRELATED,
};

/* A function to offer. */
struct offer {
    const struct function *function;
    unsigned distance;
    double cost;
};

typedef VECTOR(struct offer) offer_vector;

static void offers_free(offer_vector *offers)
{
    vector_free(offers);
}

static const char *shorten(struct buffer *scratch, const struct function *function)
{
    if (function->kind != CODE_NATIVE || !function->named)
        return function->name;
    scratch->size = 0;
    function_name_shorten(scratch, function->name);
    return buffer_text(scratch);
}

/* Whether text ends with these whole parts. */
static bool ends_with_parts(const char *text, const char *end, const char *separators)
{
    size_t length = strlen(text), tail = strlen(end);

    return text_ends_with(text, end) && (length == tail || strchr(separators, text[length - tail - 1]));
}

static enum closeness compare_name(const struct function *function, const char *short_name,
                                   const char *wanted)
{
    if (text_equal(wanted, function->name) || text_equal(wanted, function->full_name) ||
        text_equal(wanted, function->linkage_name))
        return SAME_NAME;
    if (text_equal(wanted, short_name))
        return SAME_SHORT_NAME;
    if (ends_with_parts(short_name, wanted, ":.#\\/"))
        return SAME_LAST_PARTS;
    return strpbrk(wanted, "*?[") &&
                   (filter_matches(wanted, function->full_name) || filter_matches(wanted, short_name))
               ? MATCHES_GLOB
               : UNRELATED;
}

static bool is_in(const struct function *function, const char *place)
{
    return ends_with_parts(function->file, place, "/") ||
           ends_with_parts(function->binary->path, place, "/") ||
           text_equal(function->binary->build_id, place);
}

static enum closeness measure_closeness(const struct function *function, const char *wanted,
                                        struct buffer *scratch)
{
    const char *short_name = shorten(scratch, function);
    enum closeness best = compare_name(function, short_name, wanted);

    if (!text_ends_with(wanted, ")"))
        return best;

    AUTO_FREE char *name = xstrndup(wanted, strlen(wanted) - 1);
    for (char *gap = name; (gap = strstr(gap, " (")); *gap++ = ' ') {
        *gap = '\0';
        if (gap[2] && is_in(function, gap + 2))
            best = MIN(best, compare_name(function, short_name, name));
    }
    return best;
}

void function_choice_spell(struct buffer *text, const struct function *function)
{
    const struct stored_binary *binary = function->binary;

    buffer_add_text(text, function->name);
    if (function->named && code_kind_is_script(function->kind) && *function->file)
        buffer_printf(text, " (%s)", function->file);
    else if (!function->named && binary->address_kind != ADDRESS_NONE)
        buffer_printf(text, " (%s)", *binary->build_id ? binary->build_id : binary->path);
}

/* Letters that were added, dropped, changed or swapped, whatever their case. */
static unsigned count_typos(const char *a, const char *b)
{
    size_t a_length = strlen(a), b_length = strlen(b);
    unsigned rows[3][LONGEST_MISSPELT + 1];

    if (MAX(a_length, b_length) > MIN(MIN(a_length, b_length) + MOST_TYPOS, LONGEST_MISSPELT))
        return LONGEST_MISSPELT;
    for (size_t i = 0; i <= a_length; i++) {
        unsigned *row = rows[i % 3], *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];

        for (size_t j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                row[j] = (unsigned)(i + j);
                continue;
            }
            bool differ = tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]);
            row[j] = MIN(MIN(above[j], row[j - 1]) + 1, above[j - 1] + differ);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                row[j] = MIN(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a_length % 3][b_length];
}

static int compare_offers(const void *left, const void *right)
{
    const struct offer *a = left, *b = right;

    return COMPARE(a->distance, b->distance) ?: COMPARE(b->cost, a->cost) ?: COMPARE(a->function->id, b->function->id);
}

/* False if there is no room. A name that is cut ends with *, so it still finds its function. */
static bool add_to_list(struct buffer *list, const char *name)
{
    if (list->size + MIN(strlen(name), LONGEST_SHOWN) > ROOM_FOR_NAMES)
        return false;
    buffer_printf(list, "%s'%.*s%s'", list->size > 0 ? ", " : "", LONGEST_SHOWN, name,
                  strlen(name) > LONGEST_SHOWN ? "*" : "");
    return true;
}

static void find_near_names(const struct function_choice *choice, const cost_rows *costs, const char *wanted,
                            offer_vector *ret)
{
    CLEANUP(buffer_free) struct buffer scratch = {0};
    unsigned most = (unsigned)MIN(strlen(wanted) / 4 + 1, MOST_TYPOS);

    for (size_t row = 0; row < choice->functions.count; row++) {
        const struct function *function = choice->functions.items[row];
        const char *name = shorten(&scratch, function);
        unsigned typos = MIN(count_typos(wanted, name), count_typos(wanted, function->full_name));

        for (const char *part = name; (part = strpbrk(part, ":.#")); part++)
            typos = MIN(typos, count_typos(wanted, part + 1));
        if (typos <= most || strcasestr(name, wanted))
            vector_push(ret, (struct offer){function, MIN(typos, most + 1), costs->items[row].total.weight});
    }
    vector_sort(ret, compare_offers);
}

static int suggest(const struct function_choice *choice, const cost_rows *costs, const char *wanted,
                   struct error *error)
{
    CLEANUP(offers_free) offer_vector offers = {0};
    CLEANUP(buffer_free) struct buffer list = {0}, scratch = {0};
    CLEANUP(string_table_free) struct string_table shown = {0};

    find_near_names(choice, costs, wanted, &offers);
    VECTOR_FOREACH(offer, &offers) {
        const struct function *function = offer->function;
        const char *name =
            code_kind_is_script(function->kind) ? function->full_name : shorten(&scratch, function);
        bool is_new;

        if (string_table_intern(&shown, name, &is_new) > MOST_SUGGESTIONS ||
            (is_new && !add_to_list(&list, name)))
            break;
    }
    if (list.size == 0)
        return error_set(error, -ENODATA, "no stack of the selection holds '%.100s'; top lists the functions",
                         wanted);
    return error_set(error, -ENODATA, "no stack of the selection holds '%.100s'; did you mean %s?", wanted,
                     buffer_text(&list));
}

static bool are_instances_of_one(const offer_vector *candidates)
{
    CLEANUP(buffer_free) struct buffer first_name = {0}, name = {0};
    const struct function *first = candidates->items[0].function;
    const char *short_name = shorten(&first_name, first);

    for (size_t i = 1; i < candidates->count; i++) {
        const struct function *function = candidates->items[i].function;

        if (function->line == 0 || function->line != first->line ||
            !text_equal(function->file, first->file) || !text_equal(shorten(&name, function), short_name))
            return false;
    }
    return true;
}

/* By its short name where that is enough. Then its other instances are marked as offered too. */
static void spell_candidate(offer_vector *candidates, const struct function *function, struct buffer *ret)
{
    CLEANUP(offers_free) offer_vector namesakes = {0};
    CLEANUP(buffer_free) struct buffer own = {0}, other = {0};
    const char *short_name = shorten(&own, function);

    vector_push(&namesakes, (struct offer){.function = function});
    VECTOR_FOREACH(candidate, candidates)
        if (candidate->function && candidate->function != function &&
            text_equal(shorten(&other, candidate->function), short_name))
            vector_push(&namesakes, *candidate);
    if (text_equal(short_name, function->name) || !are_instances_of_one(&namesakes)) {
        function_choice_spell(ret, function);
        return;
    }
    buffer_add_text(ret, short_name);
    VECTOR_FOREACH(candidate, candidates)
        if (candidate->function && text_equal(shorten(&other, candidate->function), short_name))
            candidate->function = NULL;
}

static int list_candidates(offer_vector *candidates, const char *wanted, struct error *error)
{
    CLEANUP(buffer_free) struct buffer list = {0}, name = {0};
    size_t shown = 0;

    VECTOR_FOREACH(candidate, candidates) {
        if (!candidate->function)
            continue;
        name.size = 0;
        spell_candidate(candidates, candidate->function, &name);
        if (shown++ == MOST_CANDIDATES || !add_to_list(&list, buffer_text(&name))) {
            buffer_add_text(&list, " and more");
            break;
        }
    }
    return error_set(error, -EINVAL, "'%.100s' is ambiguous; give one of these, the costliest first: %s",
                     wanted, buffer_text(&list));
}

/* Gives each subject its row. Those that match get rows apart from their namesakes that do not. Returns the
 * closest match. */
static enum closeness number_rows(const struct cost_tree *tree, const char *wanted,
                                  struct function_choice *choice, u32_vector *closeness_of_row)
{
    CLEANUP(key_table_free) struct key_table keys = KEY_TABLE(2);
    CLEANUP(u32_vector_free) u32_vector known = {0}; /* by the function's id: its row plus one */
    CLEANUP(buffer_free) struct buffer scratch = {0};
    enum closeness best = UNRELATED;

    VECTOR_FOREACH(subject, &tree->subjects) {
        const struct function *function = subject->function;
        uint32_t *number = vector_at(&known, function->id);

        if (*number == 0) {
            enum closeness closeness = measure_closeness(function, wanted, &scratch);
            uint64_t key[] = {(uint64_t)function->name_id << 32 | closeness, function_scope(function)};
            bool added;

            *number = key_table_intern(&keys, key, &added);
            if (added) {
                vector_push(&choice->functions, function);
                vector_push(closeness_of_row, closeness);
            }
            best = MIN(best, closeness);
        }
        vector_push(&choice->row_of_subject, *number - 1);
    }
    return best;
}

int function_choose(const struct cost_tree *tree, const char *wanted, struct function_choice *ret,
                    struct error *error)
{
    CLEANUP(u32_vector_free) u32_vector closeness = {0};
    CLEANUP(cost_rows_free) cost_rows costs = {0};
    CLEANUP(offers_free) offer_vector candidates = {0};
    enum closeness best = number_rows(tree, wanted, ret, &closeness);

    vector_at(&costs, closeness.count);
    cost_tree_sum(tree, ret->row_of_subject.items, &costs);
    for (uint32_t row = 0; row < closeness.count && best != UNRELATED; row++)
        if (closeness.items[row] == best) {
            vector_push(&candidates,
                        (struct offer){ret->functions.items[row], 0, costs.items[row].total.weight});
            ret->chosen = row;
        }
    if (candidates.count == 0)
        return suggest(ret, &costs, wanted, error);
    vector_sort(&candidates, compare_offers);
    if (!are_instances_of_one(&candidates))
        return list_candidates(&candidates, wanted, error);

    ret->instances = candidates.count;
    if (candidates.count > 1) {
        VECTOR_FOREACH(row, &ret->row_of_subject)
            *row = closeness.items[*row] == best ? ret->chosen : *row;
        costs.items[ret->chosen] = (struct cost_row){0};
        cost_tree_sum(tree, ret->row_of_subject.items, &costs);
    }
    ret->cost = costs.items[ret->chosen];
    return 0;
}

void function_choice_free(struct function_choice *choice)
{
    vector_free(&choice->row_of_subject);
    vector_free(&choice->functions);
}
