//! Execution tags: they say what a body does, and so how it can be measured. They combine with `|`.
//!
//! ```
//! use rangemark_bench::{Settings, measure, tag};
//!
//! let report = measure("nap", Settings::new(), |state| {
//!     state.tags(tag::SYNC | tag::RUN_ONCE).exec(std::thread::yield_now);
//! })?;
//! assert!(report.hot().is_none());
//! # Ok::<(), rangemark_bench::Error>(())
//! ```
//!
//! [`HOT`] can't be combined with a tag that times one run at a time:
//!
//! ```compile_fail,E0277
//! let _ = rangemark_bench::tag::HOT | rangemark_bench::tag::SYNC;
//! ```
//! ```compile_fail,E0277
//! # use rangemark_bench::tag::*;
//! let _ = TIMER | NO_BLOCK | HOT;
//! ```
//! ```compile_fail,E0277
//! # use rangemark_bench::tag::*;
//! let _ = HOT | COLD | NO_BATCH;
//! ```
//! ```compile_fail,E0277
//! # use rangemark_bench::{State, tag::*};
//! fn twice(state: State<'_>) {
//!     let _ = state.tags(HOT).tags(RUN_ONCE);
//! }
//! ```

use std::marker::PhantomData;
use std::ops::BitOr;

use kind::{Batched, Combine, Free, Single, Timed};

/// A set of tags. `K` is always inferred: it keeps impossible sets from compiling.
///
/// ```
/// use rangemark_bench::tag;
///
/// let tags = tag::TIMER | tag::SYNC;
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Tags<K> {
    pub(crate) flags: Flags,
    kind: PhantomData<K>,
}

/// Measures cold: caches emptied, one run timed at a time. Alone, it leaves out hot.
///
/// ```
/// # use rangemark_bench::{State, tag};
/// fn first_touch(state: State<'_>) {
///     let table = vec![1_u64; 4096];
///     state.tags(tag::COLD).exec(|| std::hint::black_box(&table).iter().sum::<u64>());
/// }
/// ```
pub const COLD: Tags<Free> = Tags::new(Flags::COLD);

/// Measures hot: many runs back to back. Alone, it leaves out cold.
///
/// ```
/// # use rangemark_bench::{State, tag};
/// fn root(state: State<'_>) {
///     state.tags(tag::HOT).exec(|| std::hint::black_box(2_f64).sqrt());
/// }
/// ```
pub const HOT: Tags<Batched> = Tags::new(Flags::HOT);

/// The body takes a [`Timer`](crate::Timer), and starts and stops it. Cold only.
///
/// ```
/// # use rangemark_bench::{State, tag};
/// fn sort(state: State<'_>) {
///     state.tags(tag::TIMER).exec(|timer| {
///         let mut input = vec![3, 1, 2];
///         timer.start();
///         input.sort();
///         timer.stop();
///         input
///     });
/// }
/// ```
pub const TIMER: Tags<Timed> = Tags::new(Flags::COLD);

/// The body waits for the device, so its stream is not held. Cold only.
///
/// ```
/// # fn copy_to_host() {}
/// # use rangemark_bench::{State, tag};
/// fn download(state: State<'_>) {
///     state.tags(tag::SYNC).exec(copy_to_host);
/// }
/// ```
pub const SYNC: Tags<Single> = Tags::new(Flags::COLD.with(Flags::NO_BLOCK));

/// The body can't run back to back. Cold only.
///
/// ```
/// # use rangemark_bench::{State, tag};
/// fn nap(state: State<'_>) {
///     state.tags(tag::NO_BATCH).exec(std::thread::yield_now);
/// }
/// ```
pub const NO_BATCH: Tags<Single> = Tags::new(Flags::COLD);

/// The stream is not held while the body queues its work, so launch latency is measured too.
///
/// ```
/// # fn launch_kernel() {}
/// # use rangemark_bench::{State, tag};
/// fn launch(state: State<'_>) {
///     state.tags(tag::NO_BLOCK).exec(launch_kernel);
/// }
/// ```
pub const NO_BLOCK: Tags<Free> = Tags::new(Flags::NO_BLOCK);

/// One run, with no warm-up, inside a range named for the benchmark. `--profile` does this to every
/// benchmark, and so does an attached ITT or NVTX tool.
///
/// ```
/// # fn train() {}
/// # use rangemark_bench::{State, tag};
/// fn epoch(state: State<'_>) {
///     state.tags(tag::RUN_ONCE).exec(train);
/// }
/// ```
pub const RUN_ONCE: Tags<Single> = Tags::new(Flags::ONCE);

impl<K> Tags<K> {
    const fn new(flags: Flags) -> Self {
        Tags { flags, kind: PhantomData }
    }
}

impl<K: Combine<R>, R> BitOr<Tags<R>> for Tags<K> {
    type Output = Tags<K::Both>;

    fn bitor(self, other: Tags<R>) -> Self::Output {
        Tags::new(self.flags.with(other.flags))
    }
}

/// What is left of tags at run time.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Flags(u8);

impl Flags {
    pub(crate) const COLD: Flags = Flags(1);
    pub(crate) const HOT: Flags = Flags(2);
    pub(crate) const NO_BLOCK: Flags = Flags(4);
    pub(crate) const ONCE: Flags = Flags(8);

    pub(crate) const fn with(self, other: Flags) -> Flags {
        Flags(self.0 | other.0)
    }

    pub(crate) fn has(self, other: Flags) -> bool {
        self.0 & other.0 != 0
    }
}

/// The types that sort sets of tags. Other crates can't name them.
pub(crate) mod kind {
    /// Goes with anything.
    #[derive(Clone, Copy, Debug)]
    pub enum Free {}

    /// Needs runs back to back.
    #[derive(Clone, Copy, Debug)]
    pub enum Batched {}

    /// Needs one run at a time.
    #[derive(Clone, Copy, Debug)]
    pub enum Single {}

    /// As `Single`, and the body takes a timer.
    #[derive(Clone, Copy, Debug)]
    pub enum Timed {}

    /// The kinds whose body takes no timer.
    pub trait Untimed {}
    impl Untimed for Free {}
    impl Untimed for Batched {}
    impl Untimed for Single {}

    #[diagnostic::on_unimplemented(
        message = "HOT can't be combined with TIMER, SYNC, NO_BATCH or RUN_ONCE",
        label = "HOT runs the body back to back, and the others time one run at a time"
    )]
    pub trait Combine<Other> {
        type Both;
    }

    macro_rules! combine {
        ($($left:ident: $($right:ident => $both:ident),*;)*) => {$($(
            impl Combine<$right> for $left {
                type Both = $both;
            }
        )*)*};
    }

    combine! {
        Free: Free => Free, Batched => Batched, Single => Single, Timed => Timed;
        Batched: Free => Batched, Batched => Batched;
        Single: Free => Single, Single => Single, Timed => Timed;
        Timed: Free => Timed, Single => Timed, Timed => Timed;
    }
}
