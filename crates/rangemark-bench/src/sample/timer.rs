//! The clock around one sample.
//!
//! Nothing waits for the device while this holds its stream, and a panic releases the stream.

use std::time::{Duration, Instant};
use std::{fmt, mem};

use rangemark::{Hold, TimePoint};

use super::{Plan, cpu_cache};
use crate::Error;

/// What happens before the clock starts.
#[derive(Clone, Copy)]
pub(super) struct Setup {
    pub evict: bool,
    pub hold: bool,
}

impl Setup {
    pub(super) const BARE: Setup = Setup { evict: false, hold: false };
}

/// Empties the caches that the stream's work uses, and returns whether it could.
pub(super) fn evict(plan: &Plan<'_>) -> Result<bool, Error> {
    if plan.backend.evict_cache(&plan.stream)? {
        return Ok(true);
    }
    Ok(plan.stream.is_host().then(cpu_cache::evict).is_some())
}

/// The clock of a body with the tag [`TIMER`](crate::tag::TIMER), which starts and stops it once.
///
/// Caches are emptied and the stream is held at `start`, so set-up before it warms nothing and may
/// wait for the device. So may what follows `stop`. A failure is reported when the body returns.
///
/// ```
/// use rangemark_bench::{Settings, measure, tag};
/// use std::time::Duration;
///
/// let report = measure("nap", Settings::new(), |state| {
///     state.tags(tag::TIMER | tag::RUN_ONCE).exec(|timer| {
///         timer.start();
///         std::thread::sleep(Duration::from_millis(1));
///         timer.stop();
///     });
/// })?;
/// assert!(report.once().unwrap().mean() >= 1e-3);
/// # Ok::<(), rangemark_bench::Error>(())
/// ```
pub struct Timer<'a> {
    plan: &'a Plan<'a>,
    setup: Setup,
    /// With a moment no later than the one its limit counts from.
    hold: Option<(Hold, Instant)>,
    phase: Phase,
}

enum Phase {
    Ready,
    Running(TimePoint),
    Stopped(TimePoint, TimePoint),
    Failed(Error),
}

impl<'a> Timer<'a> {
    pub(super) fn new(plan: &'a Plan<'a>, setup: Setup) -> Self {
        Timer { plan, setup, hold: None, phase: Phase::Ready }
    }

    /// Starts the clock.
    ///
    /// ```
    /// fn sort(timer: &mut rangemark_bench::Timer<'_>) {
    ///     let mut input = vec![3, 1, 2]; // not timed
    ///     timer.start();
    ///     input.sort();
    ///     timer.stop();
    /// }
    /// ```
    pub fn start(&mut self) {
        match self.phase {
            Phase::Ready => match self.prepare() {
                Ok(start) => self.phase = Phase::Running(start),
                Err(error) => self.fail(error),
            },
            _ => self.fail(Error::TimerMisused),
        }
    }

    /// Stops the clock.
    ///
    /// ```
    /// fn fill(timer: &mut rangemark_bench::Timer<'_>) {
    ///     timer.start();
    ///     let ones = std::hint::black_box(vec![1_u8; 4096]);
    ///     timer.stop();
    ///     drop(ones); // not timed
    /// }
    /// ```
    pub fn stop(&mut self) {
        let end = self.plan.backend.record(&self.plan.stream);
        match (mem::replace(&mut self.phase, Phase::Ready), end) {
            (Phase::Running(start), Ok(end)) => self.phase = Phase::Stopped(start, end),
            (Phase::Failed(error), _) => self.fail(error),
            (_, Err(error)) => self.fail(error.into()),
            (_, Ok(_)) => self.fail(Error::TimerMisused),
        }
        self.release();
    }

    fn prepare(&mut self) -> Result<TimePoint, Error> {
        let Plan { backend, stream, settings, .. } = self.plan;
        if self.setup.evict {
            evict(self.plan)?;
            // This waits for the eviction, and brings the clock's own code back into the cache.
            backend.elapsed(&backend.record(stream)?, &backend.record(stream)?)?;
        }
        if self.setup.hold {
            let since = Instant::now();
            self.hold = backend.hold(stream, settings.hold_timeout)?.map(|hold| (hold, since));
        }
        Ok(backend.record(stream)?)
    }

    /// Lets the stream go, and returns whether the sample goes on.
    pub(super) fn release(&mut self) -> bool {
        let limit = self.plan.settings.hold_timeout;
        if self.hold.take().is_some_and(|(_, since)| since.elapsed() >= limit) {
            self.fail(Error::HeldTooLong(limit));
        }
        self.is_running()
    }

    pub(super) fn is_running(&self) -> bool {
        matches!(self.phase, Phase::Running(_))
    }

    /// The first failure is the one reported.
    fn fail(&mut self, error: Error) {
        self.hold = None;
        if !matches!(self.phase, Phase::Failed(_)) {
            self.phase = Phase::Failed(error);
        }
    }

    /// Waits for the device, and returns the time.
    pub(super) fn finish(self) -> Result<Duration, Error> {
        match self.phase {
            Phase::Stopped(start, end) => Ok(self.plan.backend.elapsed(&start, &end)?),
            Phase::Failed(error) => Err(error),
            Phase::Ready | Phase::Running(_) => Err(Error::TimerMisused),
        }
    }
}

impl fmt::Debug for Timer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Timer").field("running", &self.is_running()).finish_non_exhaustive()
    }
}
