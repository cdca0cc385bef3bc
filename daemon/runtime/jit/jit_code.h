/* The generated code of one program, as its runtime's files describe it. Private to this folder. */
#pragma once

#include "base/hash_map.h"
#include "host/host.h"
#include "runtime/jit/jit.h"
#include "runtime/jit/jit_file.h"

/* The samples at one address whose name may yet come, or change. They share a location in the store. */
struct open_question {
    uint64_t address;
    int64_t first, last;
    uint32_t token;  /* the hash of their label */
    uint32_t answer; /* the hash of the label that they have for now, or 0 */
};

struct jit_code {
    struct jit *jit;
    unsigned references; /* the process's, and those of the codes forked from it */
    uint32_t pid;
    struct binary *binary;
    struct jit_code *parent;
    int64_t forked;
    unsigned generation;

    bool active; /* it is in the list of those that are polled */
    bool ended;
    bool refused, was_late; /* a failure of this kind to open a file has been counted */
    int ticket;             /* from host_watch_runtime(), or negative */
    struct jit_file map, dump;
    int64_t last_change, last_sample, next_poll;

    VECTOR(struct open_question) questions;
    struct hash_map newest_questions; /* their positions from 1, by address */
    bool has_news;                    /* since they were last reviewed */
};

struct jit {
    struct trace_sink sink;
    bool of_recording; /* its pids are not this machine's */
    VECTOR(struct jit_code *) active;
    int64_t next_poll;
    size_t question_count;
    uint32_t last_token;

    struct hash_map labels; /* that were read from files */
    struct arena label_text;
    VECTOR(struct code_label) provisional; /* those of the current trace */
};

static inline bool jit_code_is_behind(const struct jit_code *code)
{
    return jit_file_is_behind(&code->map) || jit_file_is_behind(&code->dump);
}

/* Starts to follow the program's files, and reads them if they may lack what was written by time. */
void jit_code_catch_up(struct jit_code *code, int64_t time);

/* Tells the sink the names that have come or changed, and forgets the questions that are settled. */
void jit_code_review(struct jit_code *code);
void jit_code_forget_questions(struct jit_code *code);
