// Spends its time in main -> a -> b.
#[inline(never)]
fn b(mut state: u64) -> u64 {
    for _ in 0..200_000_000u64 {
        state = state.wrapping_mul(unsafe { std::ptr::read_volatile(&state) });
    }
    state
}

#[inline(never)]
fn a(state: u64) -> u64 {
    b(state) + 1
}

fn main() {
    println!("{}", a(std::env::args().count() as u64));
}
