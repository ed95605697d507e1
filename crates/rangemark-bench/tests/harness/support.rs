//! A device whose clock only the benchmark moves, and a way to run a suite as a program.

use std::process::ExitCode;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use rangemark::{End, Error, Event, Hold, ProfilerStubs, Stream, TimePoint};
use rangemark_bench::{Settings, State, Suite};
use rangemark_testkit::{Child, Ran, child};

/// Two samples are enough.
pub const BRIEF: Settings = Settings::new().min_samples(2).min_time(Duration::ZERO).max_noise(9.0);

/// It logs what it is asked to do.
#[derive(Clone, Default)]
pub struct Scripted {
    nanoseconds: Arc<AtomicU64>,
    log: Arc<Mutex<Vec<String>>>,
    /// Whether it can neither hold a stream nor empty its cache.
    bare: bool,
}

impl Scripted {
    pub fn bare() -> Self {
        Scripted { bare: true, ..Scripted::default() }
    }

    pub fn times<'a>(&'a self, state: State<'a>) -> State<'a> {
        state.on(self, Stream::custom(&"queue"))
    }

    /// One run, of so many microseconds.
    pub fn run(&self, microseconds: u64) {
        self.nanoseconds.fetch_add(microseconds * 1000, Relaxed);
        self.note("run");
    }

    pub fn note(&self, what: &str) {
        self.log.lock().unwrap().push(what.into());
    }

    pub fn log(&self) -> String {
        self.log.lock().unwrap().join(" ")
    }
}

struct Release(Scripted);

impl Drop for Release {
    fn drop(&mut self) {
        self.0.note("release");
    }
}

impl ProfilerStubs for Scripted {
    fn name(&self) -> &str {
        "scripted"
    }
    fn mark(&self, _: &Event<'_>) {}
    fn range_push(&self, event: &Event<'_>) {
        self.note(&format!("begin({})", event.name()));
    }
    fn range_pop(&self, _: &End<'_>) {
        self.note("end");
    }

    fn record(&self, _: &Stream<'_>) -> Result<TimePoint, Error> {
        self.note("record");
        Ok(TimePoint::on_device(self.name(), 7, self.nanoseconds.load(Relaxed)))
    }

    fn elapsed(&self, start: &TimePoint, end: &TimePoint) -> Result<Duration, Error> {
        self.note("wait");
        Ok(Duration::from_nanos(end.payload::<u64>().unwrap() - start.payload::<u64>().unwrap()))
    }

    fn evict_cache(&self, _: &Stream<'_>) -> Result<bool, Error> {
        Ok((!self.bare).then(|| self.note("evict")).is_some())
    }

    fn hold(&self, _: &Stream<'_>, _: Duration) -> Result<Option<Hold>, Error> {
        Ok((!self.bare).then(|| {
            self.note("hold");
            Hold::new(Release(self.clone()))
        }))
    }
}

/// A benchmark program, in a process of its own.
pub struct Program(pub Child);

impl Program {
    pub fn new(fill: fn(&mut Suite<'static>)) -> Program {
        Program(child(move || {
            let mut suite = Suite::new();
            fill(&mut suite);
            let code = suite.run(std::env::var("ARGUMENTS").unwrap().lines());
            std::process::exit((0..3).find(|&known| ExitCode::from(known) == code).unwrap().into());
        }))
    }

    /// The process, with these arguments.
    pub fn with(&self, arguments: &[&str]) -> Child {
        self.0.env("ARGUMENTS", arguments.join("\n"))
    }

    /// Fails unless the program exits with this code.
    #[track_caller]
    pub fn run(&self, code: i32, arguments: &[&str]) -> Ran {
        let ran = self.with(arguments).try_run();
        assert_eq!(ran.status.code(), Some(code), "{}{}", ran.stdout, ran.stderr);
        ran
    }
}

/// Every kind of outcome, with exact times. After a warm-up, `scan` takes 1, 2 and 6 times `n` µs.
pub fn every_outcome(suite: &mut Suite<'static>) {
    let scan = suite.bench("scan", |state| {
        let (device, n, mut factors) =
            (Scripted::default(), state.get::<u64>("n"), [9, 1, 2, 6].iter());
        let state = device.times(state).items(n as usize).bytes(4 * n as usize);
        state.tags(rangemark_bench::tag::COLD).exec(|| device.run(n * factors.next().unwrap()));
    });
    scan.axis("type", ["u32"]).axis("n", [1000, 250_000]).settings(BRIEF.min_samples(3));
    let copy = suite.bench("copy", |state| {
        let device = Scripted::bare();
        device.times(state).exec(|| device.run(2000));
    });
    copy.settings(BRIEF);
    suite.bench("absent", |state| state.skip("no such device"));
    suite.bench("idle", |_| {});
}
