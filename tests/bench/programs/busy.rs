// Threads, maps, sorting and formatting, for about three seconds.
use std::collections::HashMap;
use std::thread;

fn round(seed: u64) -> usize {
    let mut counts: HashMap<String, u64> = HashMap::new();
    for i in 0..20_000 {
        *counts.entry(format!("key {}", (i * 31 + seed) % 4999)).or_default() += 1;
    }
    let mut keys: Vec<_> = counts.into_keys().collect();
    keys.sort();
    keys.len()
}

fn main() {
    let workers: Vec<_> = (0..2).map(|_| thread::spawn(|| (0..600).map(round).sum::<usize>())).collect();
    println!("{}", workers.into_iter().map(|worker| worker.join().unwrap()).sum::<usize>());
}
