//! What a benchmark says about itself before it hands over its body.

use std::fmt;
use std::hint::black_box;
use std::marker::PhantomData;
use std::str::FromStr;

use rangemark::{ProfilerStubs, Stream, registry};

use crate::sample::{self, Body, Plan};
use crate::tag::kind::{Combine, Free, Timed, Untimed};
use crate::tag::{Flags, Tags};
use crate::{Error, Report, Settings, Timer};

/// Measures one benchmark, and prints nothing. The name is that of the range in a single run.
///
/// # Errors
/// The device failed, or the benchmark broke a rule.
///
/// ```
/// use rangemark_bench::{Settings, measure};
/// use std::time::Duration;
///
/// let quick = Settings::new().timeout(Duration::from_millis(20));
/// let report = measure("nap", quick, |state| {
///     state.exec(|| std::thread::sleep(Duration::from_millis(1)));
/// })?;
/// assert!(report.cold().unwrap().median() >= 1e-3 && report.hot().unwrap().median() >= 1e-3);
/// # Ok::<(), rangemark_bench::Error>(())
/// ```
pub fn measure(
    name: &str,
    settings: Settings,
    benchmark: impl FnOnce(State<'_>),
) -> Result<Report, Error> {
    Call { name, settings, flags: Flags::default(), parameters: &[], progress: &|| () }
        .run(benchmark)
}

/// One call of a benchmark's function.
pub(crate) struct Call<'a> {
    pub name: &'a str,
    pub settings: Settings,
    pub flags: Flags,
    pub parameters: &'a [(String, String)],
    /// Called between samples.
    pub progress: &'a dyn Fn(),
}

impl Call<'_> {
    pub(crate) fn run(self, benchmark: impl FnOnce(State<'_>)) -> Result<Report, Error> {
        let Call { name, settings, flags, parameters, progress } = self;
        let backend = registry::get("noop").expect("it is built in");
        let plan = Plan { name, settings, flags, backend, stream: Stream::HOST, progress };
        let mut outcome = Err(Error::NeverRan);
        let (report, kind) = (Report::EMPTY, PhantomData);
        benchmark(State { plan, parameters, report, outcome: &mut outcome, kind });
        outcome
    }
}

/// What a benchmark is given. It sets up, says what it measures, and ends with `exec` or `skip`.
///
/// `K` is always inferred. It follows the [`tags`](Self::tags), and decides what `exec` takes.
///
/// ```
/// fn sort(state: rangemark_bench::State<'_>) {
///     let input: Vec<u32> = (0..state.get("n")).rev().collect();
///     state.items(input.len()).exec(|| input.clone().sort());
/// }
///
/// rangemark_bench::Suite::new().bench("sort", sort).axis("n", [100, 10_000]);
/// ```
#[must_use = "nothing is measured until `exec` is called"]
pub struct State<'a, K = Free> {
    plan: Plan<'a>,
    parameters: &'a [(String, String)],
    report: Report,
    outcome: &'a mut Result<Report, Error>,
    kind: PhantomData<K>,
}

impl<'a, K> State<'a, K> {
    /// This run's value on an [axis](crate::Benchmark::axis), as any type that can parse it.
    ///
    /// # Panics
    /// There is no such axis, or the value doesn't parse. That fails only this benchmark.
    ///
    /// ```
    /// let mut suite = rangemark_bench::Suite::new();
    /// let zeros = suite.bench("zeros", |state| {
    ///     let n: usize = state.get("n");
    ///     state.exec(|| vec![0_u8; n]);
    /// });
    /// zeros.axis("n", [64, 4096]);
    /// ```
    #[must_use]
    #[track_caller]
    pub fn get<T: FromStr<Err: fmt::Display>>(&self, axis: &str) -> T {
        let Some((_, value)) = self.parameters.iter().find(|(name, _)| name == axis) else {
            let axes: Vec<_> = self.parameters.iter().map(|(name, _)| name).collect();
            panic!("there is no axis {axis:?}; this benchmark has {axes:?}");
        };
        match value.parse() {
            Ok(value) => value,
            Err(why) => {
                panic!("{value:?} on axis {axis:?} is no {}: {why}", std::any::type_name::<T>())
            }
        }
    }

    /// Times this stream, on which the body must queue its work, instead of the host.
    ///
    /// ```
    /// use rangemark::{Stream, registry};
    /// # fn launch_kernel() {}
    ///
    /// rangemark_bench::Suite::new().bench("kernel", |state| {
    ///     state.on(registry::get("nvtx").unwrap(), Stream::CUDA_DEFAULT).exec(launch_kernel);
    /// });
    /// ```
    pub fn on(self, backend: &'a dyn ProfilerStubs, stream: Stream<'a>) -> Self {
        State { plan: Plan { backend, stream, ..self.plan }, ..self }
    }

    /// How many items each run handles, for items per second.
    ///
    /// ```
    /// rangemark_bench::Suite::new().bench("count", |state| state.items(5).exec(|| (0..5).count()));
    /// ```
    pub fn items(mut self, per_run: usize) -> Self {
        self.report.items = Some(per_run);
        self
    }

    /// How many bytes each run moves, for bytes per second.
    ///
    /// ```
    /// rangemark_bench::Suite::new().bench("fill", |state| state.bytes(4096).exec(|| [1_u8; 4096]));
    /// ```
    pub fn bytes(mut self, per_run: usize) -> Self {
        self.report.bytes = Some(per_run);
        self
    }

    /// Adds [execution tags](crate::tag).
    ///
    /// ```
    /// use rangemark_bench::{Suite, tag};
    ///
    /// Suite::new().bench("add", |state| state.tags(tag::HOT | tag::NO_BLOCK).exec(|| 1 + 1));
    /// ```
    pub fn tags<R>(self, tags: Tags<R>) -> State<'a, K::Both>
    where
        K: Combine<R>,
    {
        let State { mut plan, parameters, report, outcome, .. } = self;
        plan.flags = plan.flags.with(tags.flags);
        State { plan, parameters, report, outcome, kind: PhantomData }
    }

    /// Measures nothing, and reports why. That is no failure.
    ///
    /// ```
    /// let report = rangemark_bench::measure("gpu", Default::default(), |state| state.skip("no GPU"))?;
    /// assert_eq!(report.skipped(), Some("no GPU"));
    /// # Ok::<(), rangemark_bench::Error>(())
    /// ```
    pub fn skip(self, reason: impl fmt::Display) {
        *self.outcome = Ok(Report { skipped: Some(reason.to_string()), ..self.report });
    }

    fn finish(mut self, body: Body<'_>) {
        *self.outcome = sample::take(self.plan, body, &mut self.report).map(|()| self.report);
    }
}

impl<K: Untimed> State<'_, K> {
    /// Measures the body. Its result is kept from the optimiser, and dropped inside the time.
    ///
    /// ```
    /// rangemark_bench::Suite::new().bench("format", |state| state.exec(|| 42.to_string()));
    /// ```
    pub fn exec<T>(self, mut body: impl FnMut() -> T) {
        self.finish(Body::Whole(&mut |runs| {
            for _ in 0..runs {
                black_box(body());
            }
        }));
    }
}

impl State<'_, Timed> {
    /// Measures what the body does between starting and stopping the [`Timer`].
    ///
    /// ```
    /// use rangemark_bench::{Suite, tag};
    ///
    /// Suite::new().bench("sort", |state| {
    ///     state.tags(tag::TIMER).exec(|timer| {
    ///         let mut input = vec![3, 1, 2];
    ///         timer.start();
    ///         input.sort();
    ///         timer.stop();
    ///         input
    ///     });
    /// });
    /// ```
    pub fn exec<T>(self, mut body: impl FnMut(&mut Timer<'_>) -> T) {
        self.finish(Body::Timed(&mut |timer| drop(black_box(body(timer)))));
    }
}

impl<K> fmt::Debug for State<'_, K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("State").field("name", &self.plan.name).finish_non_exhaustive()
    }
}
