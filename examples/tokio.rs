//! Counts primes on tokio: several requests at once, which report to one collector.
//!
//! ```text
//! RANGEMARK_TRACE=run.pftrace cargo run --release --example tokio --features macros
//! ```

use std::ops::Range;

use rangemark::{FutureExt, annotate, counter, mark, span};
use tokio::sync::mpsc;

const REQUESTS: u32 = 4;
const BLOCKS: u32 = 5;
const BLOCK: u32 = 50_000;

fn main() -> std::io::Result<()> {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).build()?;
    let (results, mut received) = mpsc::unbounded_channel();
    for id in 0..REQUESTS {
        runtime.spawn(request(id, results.clone()));
    }
    drop(results);

    let collect = async {
        let mut total = 0;
        while let Some(primes) = received.recv().await {
            total += primes;
            counter!("primes", total);
        }
        total
    };
    let total = runtime.block_on(collect.in_span(span!("collect")));
    println!("there are {total} primes below {}", REQUESTS * BLOCKS * BLOCK);
    Ok(())
}

/// A span for its whole life, and a task on whichever worker polls it.
#[annotate(; id)]
async fn request(id: u32, results: mpsc::UnboundedSender<usize>) {
    for block in id * BLOCKS..(id + 1) * BLOCKS {
        if results.send(sieve(block * BLOCK..(block + 1) * BLOCK)).is_err() {
            return;
        }
        tokio::task::yield_now().await;
    }
    mark!("answered"; id);
}

/// The number of primes in the range.
#[annotate(; from = numbers.start)]
fn sieve(numbers: Range<u32>) -> usize {
    let start = numbers.start.max(2);
    let mut is_prime = vec![true; (start..numbers.end).len()];
    for factor in 2..=numbers.end.isqrt() {
        let first = start.next_multiple_of(factor).max(factor * factor);
        for multiple in (first..numbers.end).step_by(factor as usize) {
            is_prime[(multiple - start) as usize] = false;
        }
    }
    is_prime.into_iter().filter(|&prime| prime).count()
}
