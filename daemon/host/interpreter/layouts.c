#include "host/interpreter/layouts.h"

#include "base/text.h"

#define PYTHON(runs, lines, ...)                                                                \
    {                                                                                           \
        INTERPRETER_PYTHON, .python = { PYTHON_RUNS_##runs, LINES_PYTHON_##lines, __VA_ARGS__ } \
    }
#define RUBY(...)                                 \
    {                                             \
        INTERPRETER_RUBY, .ruby = { __VA_ARGS__ } \
    }
#define PHP(...)                                \
    {                                           \
        INTERPRETER_PHP, .php = { __VA_ARGS__ } \
    }
#define V8(...)                               \
    {                                         \
        INTERPRETER_V8, .v8 = { __VA_ARGS__ } \
    }

/* The columns are the fields of the layouts in bpf/interpreter.h and bpf/v8.h. */
static const struct {
    const char *version;
    struct interpreter_layout layout;
} rows[] = {
    // clang-format off
    /*                           object  thread        frame                 code                                 string */
    {"3.8",   PYTHON(SINGLE, 3_8,   8,   176,  0, 24,  24, 32, 104,  0,  0,  104, 112, 120, 40,   0,   0, 176,  48, 72, 2)},
    {"3.9",   PYTHON(SINGLE, 3_8,   8,   176,  0, 24,  24, 32, 104,  0,  0,  104, 112, 120, 40,   0,   0, 176,  48, 72, 2)},
    {"3.10",  PYTHON(SINGLE, 3_10,  8,   176,  0, 24,  24, 32,  96,  0,  0,  104, 112, 120, 40,   0,   0, 176,  48, 72, 2)},
    {"3.11",  PYTHON(CFRAME, 3_11,  8,   152, 56,  8,  48, 32,  56,  0,  0,  112, 128, 136, 72,   0,   0, 184,  48, 72, 2)},
    {"3.12",  PYTHON(ENTRY,  3_11,  8,   136, 56,  0,   8,  0,  56, 70,  0,  112, 128, 136, 68,  92,   0, 192,  40, 56, 2)},
    {"3.13",  PYTHON(ENTRY,  3_11,  8,   152,  0, 72,   8,  0,  56, 70,  0,  112, 128, 136, 68,  92,   0, 200,  40, 56, 2)},
    {"3.13t", PYTHON(ENTRY,  3_11, 24,   152,  0, 72,   8,  0,  56, 70,  0,  128, 144, 152, 84, 108,   0, 216,  56, 72, 2)},
    {"3.14",  PYTHON(ENTRY,  3_11,  8,   152,  0, 72,   8,  0,  56, 74,  0,  112, 128, 136, 68,  92,   0, 208,  40, 56, 2)},
    {"3.14t", PYTHON(ENTRY,  3_11, 24,   152,  0, 72,   8,  0,  56, 78, 72,  128, 144, 152, 84, 108, 224, 232,  56, 72, 8)},

    {"3.1", RUBY(40, 64, 120, 16)},
    {"3.2", RUBY(48, 64, 112, 24)},
    {"3.3", RUBY(48, 56, 112, 24)},
    {"3.4", RUBY(48, 56, 112, 24)},
    {"4.0", RUBY(48, 56, 112, 24)},

    {"8.1", PHP(488, 68,  72, 144)},
    {"8.2", PHP(488, 80,  88, 152)},
    {"8.3", PHP(488, 76,  80, 144)},
    {"8.4", PHP(488, 96, 104, 168)},
    {"8.5", PHP(512, 96, 104, 168)},

    /* Node 18, 20, 22, 24, 25 and 26
     *           types                                                 function      scope  code              data   bytecode */
    {"10.2", V8({2065, 257, 170, 156, 256, 240, 240, 195, 194, 194},  24, 16, 32, 52,  32,  16, 128, 40, 48, 11,  2, 6,  32, 56, 0, 0, 0)},
    {"11.3", V8({2066, 262, 167, 153, 261, 245, 252, 191, 190, 190},  24, 16, 32, 52,  32,  16,  40, 56, 48, 11,  2, 6,  32, 54, 0, 0, 0)},
    {"12.4", V8({2066, 274, 167, 154, 272, 206, 210, 205, 212, 186},  32, 16, 32, 52,  32,   8,  40, 52, 48, 10,  2, 6,  24, 64, 0, 0, 1)},
    {"13.6", V8({2065, 282, 167, 154, 280, 187, 192, 186, 196, 196},  32, 24, 40, 60,  48,   8,  40, 56, 52, 10,  3, 7,  24, 64, 0, 4, 2)},
    {"14.1", V8({2065, 286, 165, 153, 284, 185, 191, 184, 195, 195},  32, 24, 40, 60,  48,   8,  40, 56, 52, 10,  3, 7,  24, 64, 2, 4, 2)},
    {"14.6", V8({2066, 288, 166, 153, 286, 186, 192, 185, 196, 196},  32, 24, 40, 60,  48,   8,  40, 56, 52, 11,  3, 7,  24, 64, 2, 4, 2)},
    // clang-format on
};

const struct interpreter_layout *interpreter_layout_find(enum interpreter_kind kind, const char *version)
{
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
        if (rows[i].layout.kind == kind && text_equal(rows[i].version, version))
            return &rows[i].layout;
    return NULL;
}
