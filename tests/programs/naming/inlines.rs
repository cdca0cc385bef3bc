// outer() holds innermost(). It is looked at, never run.
#[inline(always)]
fn innermost() {
    unsafe { std::arch::asm!("mov eax, 0x5eed0001", out("eax") _) } /* mark: innermost */
}

#[inline(never)]
fn outer() {
    innermost(); /* mark: outer */
}

fn main() {
    outer();
}
