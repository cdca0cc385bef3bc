/* Labels frames from a program's files, and keeps the questions that those cannot settle yet. */
#include "base/clock.h"
#include "base/hash.h"
#include "runtime/jit/jit_code.h"

#define LABEL_MEMORY (4 * MIB)
#define MAX_QUESTIONS (128 * KIB)
#define MAX_QUESTIONS_EACH (64 * KIB)

/* By then the segment that holds its samples has ended. */
#define QUESTION_LIFETIME HOUR

/* One change of code makes all of a question's samples ambiguous, so it takes no more after this. */
#define QUESTION_SPAN MINUTE

static const struct code_label ambiguous = {.hash = 1, .problem = PROBLEM_JIT_NAME_AMBIGUOUS};

struct finding {
    enum code_verdict verdict;
    struct code_piece piece;
    const struct jit_code *code;
    const struct jit_file *file;
};

static struct finding find_own(const struct jit_code *code, uint64_t address, int64_t first, int64_t last)
{
    struct finding dump = {.code = code, .file = &code->dump}, map = {.code = code, .file = &code->map};

    dump.verdict = code_index_find(&code->dump.index, address, first, last, &dump.piece);

    /* With exact times, what was loaded later was not there before. */
    if (dump.verdict == CODE_LATER && code->dump.header.has_times)
        dump.verdict = CODE_UNKNOWN;
    if (dump.verdict != CODE_UNKNOWN)
        return dump;
    map.verdict = code_index_find(&code->map.index, address, first, last, &map.piece);
    return map;
}

static struct finding find(const struct jit_code *code, uint64_t address, int64_t first, int64_t last)
{
    struct finding found = find_own(code, address, first, last);

    for (; code->parent && found.verdict != CODE_CERTAIN && found.verdict != CODE_AMBIGUOUS;
         code = code->parent) {
        struct finding inherited = find_own(code->parent, address, code->forked, code->forked);

        if (inherited.verdict <= CODE_LATER && inherited.verdict != CODE_AMBIGUOUS)
            continue;
        if (found.verdict == CODE_POSSIBLE && found.piece.name_hash != inherited.piece.name_hash)
            inherited.verdict = CODE_AMBIGUOUS;
        found = inherited;
    }
    return found;
}

/* NULL if nothing is known. */
static const struct code_label *label_of(const struct jit_code *code, uint64_t address, int64_t first,
                                         int64_t last)
{
    struct finding found = find(code, address, first, last);
    struct jit *jit = code->jit;

    if (found.verdict == CODE_UNKNOWN)
        return NULL;
    if (found.verdict == CODE_AMBIGUOUS)
        return &ambiguous;

    /* Only jitdump has lines, which differ from address to address. */
    uint64_t identity[] = {found.code->binary->serial, found.piece.offset, found.piece.name_hash,
                           found.piece.start, found.file->format == JIT_DUMP ? address : 0};
    struct hash_entry *entry = hash_map_put(&jit->labels, hash_bytes(identity, sizeof(identity), 0));
    if (!entry->pointer) {
        struct code_label *label = ARENA_NEW(&jit->label_text, struct code_label);

        if (!jit_file_label(found.file, &found.piece, address, &jit->label_text, label))
            *label = ambiguous;
        entry->pointer = label;
    }
    return entry->pointer;
}

static void trim_labels(struct jit *jit)
{
    if (jit->label_text.size < LABEL_MEMORY)
        return;
    hash_map_free(&jit->labels);
    arena_free(&jit->label_text);
}

/* The files have all that happened until this time. */
static int64_t complete_until(const struct jit_code *code)
{
    int64_t time = code->dump.fd >= 0 ? code->dump.complete : INT64_MAX;

    if (code->parent && jit_file_is_behind(&code->parent->map))
        return 0;
    return code->map.fd >= 0 ? MIN(time, code->map.complete) : time;
}

static struct code_label provisional_label(const struct code_label *label, uint32_t token)
{
    struct code_label provisional = label ? *label : (struct code_label){.problem = PROBLEM_NO_JIT_MAP};

    provisional.hash = token;
    provisional.provisional = true;
    return provisional;
}

/* The question that a sample belongs to, or NULL if there is no room for another. */
static const struct open_question *ask(struct jit_code *code, uint64_t address, int64_t time, uint32_t answer)
{
    const struct hash_entry *entry = hash_map_find(&code->newest_questions, address);
    struct jit *jit = code->jit;

    if (entry) {
        struct open_question *question = &code->questions.items[entry->number - 1];

        if (question->answer == answer && (answer == 0 || time - question->first < QUESTION_SPAN ||
                                           complete_until(code) < question->first)) {
            question->last = time;
            return question;
        }
    }
    if (jit->question_count == MAX_QUESTIONS || code->questions.count == MAX_QUESTIONS_EACH)
        return NULL;
    jit->last_token = MAX(jit->last_token + 1, ambiguous.hash + 1);
    jit->question_count++;
    vector_push(&code->questions, (struct open_question){address, time, time, jit->last_token, answer});
    hash_map_put(&code->newest_questions, address)->number = code->questions.count;
    return &code->questions.items[code->questions.count - 1];
}

static const struct code_label *label_frame(struct jit_code *code, uint64_t address, int64_t time)
{
    struct jit *jit = code->jit;

    /* What is still to be read may replace any name, and there can be much of it. */
    const struct code_label *label = jit_code_is_behind(code) ? NULL : label_of(code, address, time, time);

    if (code->map.format == JIT_RECORDED || (label && time <= complete_until(code)))
        return label;

    const struct open_question *question = ask(code, address, time, label ? label->hash : 0);
    if (!question)
        return label;
    vector_push(&jit->provisional, provisional_label(label, question->token));
    return &jit->provisional.items[jit->provisional.count - 1];
}

void jit_code_label(struct jit_code *code, int64_t time, frame_vector *frames)
{
    struct jit *jit = code->jit;
    bool prepared = false;

    VECTOR_FOREACH(frame, frames) {
        if (!frame->binary->generated || frame->label)
            continue;
        if (!prepared) {
            code->last_sample = time;
            jit_code_catch_up(code, time);
            if (code->parent)
                jit_code_catch_up(code->parent, code->forked);
            trim_labels(jit);
            jit->provisional.count = 0;
            vector_reserve(&jit->provisional, frames->count); /* frames point into it */
            prepared = true;
        }
        frame->binary = code->binary; /* an inherited mapping has the parent's */
        frame->label = label_frame(code, frame->address, time);
    }
}

/* Returns whether the question is settled. */
static bool answer(struct jit_code *code, struct open_question *question)
{
    struct jit *jit = code->jit;

    trim_labels(jit);
    const struct code_label *label = label_of(code, question->address, question->first, question->last);
    if (label && label->hash != question->answer) {
        struct code_label replacement = provisional_label(label, question->token);

        question->answer = label->hash;
        jit->sink.relabel(jit->sink.context,
                          &(struct frame){code->binary, question->address, .label = &replacement});
    }
    return question->answer && question->last <= complete_until(code);
}

void jit_code_review(struct jit_code *code)
{
    int64_t now = clock_monotonic();
    bool has_news = code->has_news || (code->parent && now - code->parent->last_change < SECOND);
    size_t kept = 0;

    code->has_news = false;
    VECTOR_FOREACH(question, &code->questions)
        if (!(has_news && answer(code, question)) && !code->ended && now - question->last < QUESTION_LIFETIME)
            code->questions.items[kept++] = *question;
    if (kept == code->questions.count)
        return;

    code->jit->question_count -= code->questions.count - kept;
    code->questions.count = kept;
    hash_map_free(&code->newest_questions);
    for (size_t i = 0; i < kept; i++)
        hash_map_put(&code->newest_questions, code->questions.items[i].address)->number = i + 1;
}

void jit_code_forget_questions(struct jit_code *code)
{
    code->jit->question_count -= code->questions.count;
    vector_free(&code->questions);
    hash_map_free(&code->newest_questions);
}
