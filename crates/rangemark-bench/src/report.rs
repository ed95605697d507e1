//! The figures of one benchmark.

/// What was measured for one benchmark.
///
/// ```
/// use rangemark_bench::{Settings, measure, tag};
///
/// let report = measure("nap", Settings::new(), |state| state.tags(tag::RUN_ONCE).exec(|| ()))?;
/// assert_eq!(report.once().unwrap().runs(), 1);
/// assert!(report.cold().is_none() && report.hot().is_none());
/// assert!(report.warnings().is_empty() && report.skipped().is_none());
/// # Ok::<(), rangemark_bench::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Report {
    pub(crate) measurements: Vec<Measurement>,
    /// The backend's name and the device's number, or `None` on the host.
    pub(crate) device: Option<(String, usize)>,
    pub(crate) items: Option<usize>,
    pub(crate) bytes: Option<usize>,
    pub(crate) warnings: Vec<String>,
    pub(crate) skipped: Option<String>,
}

impl Report {
    pub(crate) const EMPTY: Report = Report {
        measurements: Vec::new(),
        device: None,
        items: None,
        bytes: None,
        warnings: Vec::new(),
        skipped: None,
    };

    /// The runs with empty caches, if they were measured.
    ///
    /// ```
    /// # use rangemark_bench::{Settings, measure, tag};
    /// # let quick = Settings::new().timeout(std::time::Duration::ZERO);
    /// let report = measure("add", quick, |state| state.tags(tag::COLD).exec(|| 1 + 1))?;
    /// assert!(report.cold().is_some());
    /// # Ok::<(), rangemark_bench::Error>(())
    /// ```
    #[must_use]
    pub fn cold(&self) -> Option<&Measurement> {
        self.find(Mode::Cold)
    }

    /// The runs back to back, if they were measured.
    ///
    /// ```
    /// # use rangemark_bench::{Settings, measure, tag};
    /// # let quick = Settings::new().timeout(std::time::Duration::ZERO);
    /// let report = measure("add", quick, |state| state.tags(tag::HOT).exec(|| 1 + 1))?;
    /// assert!(report.hot().is_some());
    /// # Ok::<(), rangemark_bench::Error>(())
    /// ```
    #[must_use]
    pub fn hot(&self) -> Option<&Measurement> {
        self.find(Mode::Hot)
    }

    /// The only run, with [`RUN_ONCE`](crate::tag::RUN_ONCE) or under a profiler.
    ///
    /// ```
    /// # use rangemark_bench::{Settings, measure, tag};
    /// # let quick = Settings::new().timeout(std::time::Duration::ZERO);
    /// let report = measure("add", quick, |state| state.tags(tag::RUN_ONCE).exec(|| 1 + 1))?;
    /// assert!(report.once().is_some());
    /// # Ok::<(), rangemark_bench::Error>(())
    /// ```
    #[must_use]
    pub fn once(&self) -> Option<&Measurement> {
        self.find(Mode::Once)
    }

    /// Reasons to doubt the figures, such as a timeout.
    ///
    /// ```
    /// # use rangemark_bench::{Settings, measure, tag};
    /// let hasty = Settings::new().timeout(std::time::Duration::ZERO);
    /// let report = measure("add", hasty, |state| state.tags(tag::HOT).exec(|| 1 + 1))?;
    /// assert!(report.warnings()[0].starts_with("hot: timed out"));
    /// # Ok::<(), rangemark_bench::Error>(())
    /// ```
    #[must_use]
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// The reason given to [`State::skip`](crate::State::skip).
    ///
    /// ```
    /// # use rangemark_bench::{Settings, measure, tag};
    /// # let quick = Settings::new().timeout(std::time::Duration::ZERO);
    /// let report = measure("gpu", quick, |state| state.skip("no GPU"))?;
    /// assert_eq!(report.skipped(), Some("no GPU"));
    /// # Ok::<(), rangemark_bench::Error>(())
    /// ```
    #[must_use]
    pub fn skipped(&self) -> Option<&str> {
        self.skipped.as_deref()
    }

    fn find(&self, mode: Mode) -> Option<&Measurement> {
        self.measurements.iter().find(|measurement| measurement.mode == mode)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    Cold,
    Hot,
    Once,
}

impl Mode {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Mode::Cold => "cold",
            Mode::Hot => "hot",
            Mode::Once => "once",
        }
    }
}

/// The samples of one mode: at least one. Times are seconds per run, finer than a `Duration` can be.
///
/// ```
/// use rangemark_bench::{Settings, measure, tag};
///
/// let quick = Settings::new().timeout(std::time::Duration::from_millis(20));
/// let report = measure("root", quick, |state| {
///     state.tags(tag::HOT).exec(|| std::hint::black_box(2_f64).sqrt());
/// })?;
/// let hot = report.hot().unwrap();
/// assert!(hot.runs() >= hot.samples().len() as u64);
/// println!("mean {} s, median {} s, noise {:?}", hot.mean(), hot.median(), hot.noise());
/// # Ok::<(), rangemark_bench::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Measurement {
    pub(crate) mode: Mode,
    pub(crate) samples: Vec<f64>,
    pub(crate) runs_per_sample: u64,
    pub(crate) noise: Option<f64>,
}

impl Measurement {
    /// Each sample's time per run, in the order they were taken.
    ///
    /// ```
    /// # use rangemark_bench::{Settings, measure, tag};
    /// let report = measure("add", Settings::new(), |state| state.tags(tag::RUN_ONCE).exec(|| 1 + 1))?;
    /// assert_eq!(report.once().unwrap().samples().len(), 1);
    /// # Ok::<(), rangemark_bench::Error>(())
    /// ```
    #[must_use]
    pub fn samples(&self) -> &[f64] {
        &self.samples
    }

    /// How often the body ran in these samples.
    ///
    /// ```
    /// # use rangemark_bench::{Settings, measure, tag};
    /// let report = measure("add", Settings::new(), |state| state.tags(tag::RUN_ONCE).exec(|| 1 + 1))?;
    /// assert_eq!(report.once().unwrap().runs(), 1);
    /// # Ok::<(), rangemark_bench::Error>(())
    /// ```
    #[must_use]
    pub fn runs(&self) -> u64 {
        self.runs_per_sample * self.samples.len() as u64
    }

    /// The samples' mean.
    ///
    /// ```
    /// # use rangemark_bench::{Settings, measure, tag};
    /// let report = measure("add", Settings::new(), |state| state.tags(tag::RUN_ONCE).exec(|| 1 + 1))?;
    /// let once = report.once().unwrap();
    /// assert_eq!(once.mean(), once.samples()[0]);
    /// # Ok::<(), rangemark_bench::Error>(())
    /// ```
    #[must_use]
    pub fn mean(&self) -> f64 {
        self.samples.iter().sum::<f64>() / self.samples.len() as f64
    }

    /// The samples' median.
    ///
    /// ```
    /// # use rangemark_bench::{Settings, measure, tag};
    /// let report = measure("add", Settings::new(), |state| state.tags(tag::RUN_ONCE).exec(|| 1 + 1))?;
    /// let once = report.once().unwrap();
    /// assert_eq!(once.median(), once.samples()[0]);
    /// # Ok::<(), rangemark_bench::Error>(())
    /// ```
    #[must_use]
    pub fn median(&self) -> f64 {
        let mut sorted = self.samples.clone();
        sorted.sort_by(f64::total_cmp);
        f64::midpoint(sorted[(sorted.len() - 1) / 2], sorted[sorted.len() / 2])
    }

    /// The samples' standard deviation over their mean. It takes two.
    ///
    /// ```
    /// # use rangemark_bench::{Settings, measure, tag};
    /// let report = measure("add", Settings::new(), |state| state.tags(tag::RUN_ONCE).exec(|| 1 + 1))?;
    /// assert_eq!(report.once().unwrap().noise(), None);
    /// # Ok::<(), rangemark_bench::Error>(())
    /// ```
    #[must_use]
    pub fn noise(&self) -> Option<f64> {
        self.noise
    }

    /// The rate of something that each run does `per_run` of, unless no time passed.
    pub(crate) fn per_second(&self, per_run: Option<usize>) -> Option<f64> {
        per_run.map(|count| count as f64 / self.mean()).filter(|rate| rate.is_finite())
    }
}
