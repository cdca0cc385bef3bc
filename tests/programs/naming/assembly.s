# Functions without sizes, each with an instruction that a test can find by its bytes.
        .text
        .globl described, undescribed, sized, __sized_alias

described:
        .cfi_startproc
        nop
        movl $0x5eed0002, %eax
        ret
        .cfi_endproc

        # No symbol at all, like a stripped neighbour.
        .cfi_startproc
        movl $0x5eed0003, %eax
        ret
        .cfi_endproc

undescribed:
        nop
        movl $0x5eed0004, %eax
        ret

        .type sized, @function
        .type __sized_alias, @function
__sized_alias:
sized:
        nop
inner_label:
        movl $0x5eed0005, %eax
        ret
        .size sized, . - sized
        .size __sized_alias, . - sized
        movl $0x5eed0006, %eax

        .section .note.GNU-stack, "", @progbits
