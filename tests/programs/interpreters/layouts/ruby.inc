#include JIT_HEADER

/* That header has expanded the C library's, which cannot be included a second time. */
#define _STDIO_H
#include "compare.h"

int main(void)
{
    const struct ruby_layout *row = &interpreter_layout_find(INTERPRETER_RUBY, VERSION)->ruby;

    OFFSET(row->thread_context, rb_thread_t, ec);
    COMPARE_WITH(row->frame_size, sizeof(rb_control_frame_t));
    OFFSET(row->body_lines, struct rb_iseq_constant_body, insns_info.body);
    OFFSET(row->body_lines + OUR_LINES_COUNT, struct rb_iseq_constant_body, insns_info.size);
    OFFSET(row->body_lines + OUR_LINES_RANKS, struct rb_iseq_constant_body, insns_info.succ_index_table);
    OFFSET(row->short_text, struct RString, as.embed.ary);
    OFFSET(OUR_CONTEXT_STACK, rb_execution_context_t, vm_stack);
    OFFSET(OUR_CONTEXT_STACK_WORDS, rb_execution_context_t, vm_stack_size);
    OFFSET(OUR_CONTEXT_FRAME, rb_execution_context_t, cfp);
    OFFSET(OUR_CONTEXT_THREAD, rb_execution_context_t, thread_ptr);
    OFFSET(OUR_FRAME_PC, rb_control_frame_t, pc);
    OFFSET(OUR_FRAME_ISEQ, rb_control_frame_t, iseq);
    OFFSET(OUR_FRAME_ENVIRONMENT, rb_control_frame_t, ep);
    COMPARE_WITH(OUR_FRAME_FINISHES_RUN, VM_FRAME_FLAG_FINISH);
    COMPARE_WITH(OUR_FRAME_OF_C, VM_FRAME_FLAG_CFRAME);
    COMPARE_WITH(OUR_FRAME_TYPE_METHOD, VM_FRAME_MAGIC_METHOD >> 16);
    COMPARE_WITH(OUR_FRAME_TYPE_BLOCK, VM_FRAME_MAGIC_BLOCK >> 16);
    COMPARE_WITH(OUR_RUBY_STRING, RUBY_T_STRING);
    COMPARE_WITH(OUR_RUBY_ARRAY, RUBY_T_ARRAY);
    COMPARE_WITH(OUR_STRING_IS_ELSEWHERE, RSTRING_NOEMBED);
    COMPARE_WITH(OUR_ARRAY_IS_EMBEDDED, RARRAY_EMBED_FLAG);
    OFFSET(OUR_ISEQ_BODY, rb_iseq_t, body);
    OFFSET(OUR_BODY_WORDS, struct rb_iseq_constant_body, iseq_size);
    OFFSET(OUR_BODY_BYTECODE, struct rb_iseq_constant_body, iseq_encoded);
    OFFSET(OUR_BODY_PATH, struct rb_iseq_constant_body, location.pathobj);
    OFFSET(OUR_BODY_LABEL, struct rb_iseq_constant_body, location.label);
    COMPARE_WITH(OUR_LINE_ENTRY_SIZE, sizeof(struct iseq_insn_info_entry));
    return 0;
}
