/* The assembly of odd_stacks.c. Each function takes a function to call or a count of steps, in that order. */
#define FUNCTION(name) .globl name; .type name, @function; name:
#define END(name) .size name, . - name
#define SPIN 1: imul %rax, %rax; dec %rsi; jnz 1b

    .text

/* Without tables, and without aligning the stack for the next. */
FUNCTION(codec)
    call codec_row
    add $1, %eax
    ret
END(codec)

FUNCTION(codec_row)
    call codec_block
    add $1, %eax
    ret
END(codec_row)

FUNCTION(codec_block)
    SPIN
    ret
END(codec_block)

/* Keeps the old stack pointer below the new one, which is at the start of a page. */
FUNCTION(in_red_zone)
    .cfi_startproc
    mov %rsp, %rdx
    .cfi_def_cfa_register %rdx
    sub $16, %rsp
    and $-4096, %rsp
    mov %rdx, -8(%rsp)
    .cfi_escape 0x0f, 5, 0x77, 0x78, 0x06, 0x23, 8 /* the CFA is *(rsp - 8) + 8 */
    SPIN
    mov -8(%rsp), %rsp
    .cfi_def_cfa %rsp, 8
    ret
    .cfi_endproc
END(in_red_zone)

/* Its tables count from a register that is neither the stack pointer nor the frame pointer. */
FUNCTION(based_on_rbx)
    .cfi_startproc
    push %rbx
    .cfi_def_cfa_offset 16
    .cfi_offset %rbx, -16
    mov %rsp, %rbx
    .cfi_def_cfa_register %rbx
    and $-64, %rsp
    call *%rdi
    mov %rbx, %rsp
    pop %rbx
    .cfi_def_cfa %rsp, 8
    ret
    .cfi_endproc
END(based_on_rbx)

/* Its tables leave out most of its frame, so they take a 0 for its return address. */
FUNCTION(with_wrong_tables)
    .cfi_startproc
    push %rbx
    .cfi_def_cfa_offset 16
    push $0
    push $1
    SPIN
    add $24, %rsp
    ret
    .cfi_endproc
END(with_wrong_tables)

/* The rest take the top of a new stack second. This one's tables lead back to the old stack. */
FUNCTION(on_new_stack)
    .cfi_startproc
    push %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset %rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register %rbp
    mov %rsi, %rsp
    call *%rdi
    leave
    .cfi_def_cfa %rsp, 8
    ret
    .cfi_endproc
END(on_new_stack)

/* Four ways in which libraries begin a fiber, whose function must not return. */
FUNCTION(start_with_zero)
    mov %rsi, %rsp
    push $0
    jmp *%rdi
END(start_with_zero)

FUNCTION(start_with_finisher)
    mov %rsi, %rsp
    lea 1f(%rip), %rax
    push %rax
    jmp *%rdi
1:  xor %edi, %edi
    call _exit@plt
    hlt
END(start_with_finisher)

FUNCTION(start_with_call)
    mov %rsi, %rsp
    call *%rdi
    ud2
END(start_with_call)

FUNCTION(start_with_empty_tables)
    .cfi_startproc
    mov %rsi, %rsp
    call *%rdi
    ud2
    .cfi_endproc
END(start_with_empty_tables)

    .section .note.GNU-stack, "", @progbits
