//! Empties the CPU's caches, by reading a buffer that is much larger than they are.
//!
//! Writing it would leave dirty lines, and the body would pay for storing them.

use std::hint::black_box;
use std::sync::LazyLock;

const LINE: usize = 64;

/// Where the system doesn't say.
const ASSUMED_BYTES: usize = 64 << 20;

pub(super) fn evict() {
    // Not zeros, whose pages would all be the same page.
    static BUFFER: LazyLock<Vec<u8>> = LazyLock::new(|| vec![1; 3 * largest_cache()]);
    let (buffer, mut at, mut sum) = (black_box(&BUFFER[..]), 0, 0);
    while at < buffer.len() {
        sum ^= buffer[at];
        at += LINE;
    }
    black_box(sum);
}

fn largest_cache() -> usize {
    let sizes = (0..8).filter_map(|index| {
        let path = format!("/sys/devices/system/cpu/cpu0/cache/index{index}/size");
        std::fs::read_to_string(path).ok()?.trim().strip_suffix('K')?.parse::<usize>().ok()
    });
    sizes.max().map_or(ASSUMED_BYTES, |kibibytes| kibibytes << 10)
}
