//! A walk over an array that fits a cache, which must be clearly slower cold than hot.

use std::hint::black_box;
use std::process::ExitCode;
use std::time::Duration;

use rangemark_bench::{Settings, State, Suite};

/// One cache line, with the index of the next.
#[derive(Clone)]
#[repr(align(64))]
struct Line(usize);

fn walk(state: State<'_>) {
    let count = state.get::<usize>("KiB") * 1024 / size_of::<Line>();
    // A generator of full period: the walk visits every line, in an order that can't be prefetched.
    let lines: Vec<_> = (0..count).map(|at| Line((at * 1021 + 12345) % count)).collect();
    state.items(count).bytes(size_of_val(&lines[..])).exec(|| {
        let lines = black_box(&lines);
        (0..count).fold(0, |at, _| lines[at].0)
    });
}

fn main() -> ExitCode {
    let mut suite = Suite::new();
    let brief = Settings::new().min_time(Duration::from_millis(10));
    suite.bench("walk", walk).axis("KiB", [32, 512, 4096]).settings(brief);
    suite.main()
}
