//! A `cargo bench` harness that times a closure on the host or on a GPU, with caches cold and hot.
//!
//! In a `[[bench]]` target with `harness = false`:
//!
//! ```
//! use rangemark_bench::Suite;
//! use std::hint::black_box;
//!
//! fn main() -> std::process::ExitCode {
//!     let mut suite = Suite::new();
//!     suite
//!         .bench("sum", |state| {
//!             let data = vec![1_u64; state.get("n")];
//!             state.bytes(8 * data.len()).exec(|| black_box(&data).iter().sum::<u64>());
//!         })
//!         .axis("n", [1 << 10, 1 << 20]);
//!     suite.main()
//! }
//! ```
//!
//! `cargo bench` measures it, and `cargo bench -- --help` lists the options. `cargo test --benches`
//! runs each benchmark once.
//!
//! | Mode | One sample is |
//! |---|---|
//! | cold | one run, after the CPU's caches or the GPU's L2 have been emptied |
//! | hot | many runs back to back, between two time points |
//! | once | the only run, inside a range named for the benchmark: for profilers |
//!
//! Both cold and hot are measured unless a [`tag`] says otherwise, for as long as [`Settings`] says.
//! [`State::on`] moves the measurement to a device, through any [`rangemark::ProfilerStubs`].
//! [`measure`] returns the figures to a program that wants no harness.

mod error;
mod harness;
mod output;
mod report;
mod sample;
mod settings;
mod state;
mod suite;
pub mod tag;

pub use error::Error;
pub use report::{Measurement, Report};
pub use sample::Timer;
pub use settings::Settings;
pub use state::{State, measure};
pub use suite::{Benchmark, Suite};
