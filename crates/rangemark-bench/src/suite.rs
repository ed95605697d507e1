//! The benchmarks of one program, and the cases that their axes multiply out to.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fmt;
use std::process::ExitCode;

use crate::output::text;
use crate::{Settings, State, harness};

/// How many cases a benchmark's axes may multiply out to.
const MAX_CASES: usize = 100_000;

/// The benchmarks of one program. They run in the order they were added, one at a time.
///
/// ```
/// fn main() -> std::process::ExitCode {
///     let mut suite = rangemark_bench::Suite::new();
///     suite.bench("format", |state| state.exec(|| 42.to_string()));
///     suite.main()
/// }
/// ```
#[derive(Debug, Default)]
pub struct Suite<'a> {
    benchmarks: Vec<Benchmark<'a>>,
}

impl<'a> Suite<'a> {
    /// An empty suite.
    ///
    /// ```
    /// let suite = rangemark_bench::Suite::new();
    /// assert_eq!(suite.run(["--list"]), std::process::ExitCode::SUCCESS);
    /// ```
    #[must_use]
    pub fn new() -> Self {
        Suite::default()
    }

    /// Adds a benchmark. Its function is called once for each case that the command line selects.
    ///
    /// ```
    /// let text = "borrowed by the benchmark".to_owned();
    /// let mut suite = rangemark_bench::Suite::new();
    /// suite.bench("upper", |state| state.exec(|| text.to_uppercase()));
    /// ```
    pub fn bench(
        &mut self,
        name: impl Into<String>,
        function: impl Fn(State<'_>) + 'a,
    ) -> &mut Benchmark<'a> {
        let (name, function, at) = (name.into(), Box::new(function), self.benchmarks.len());
        let (axes, settings) = Default::default();
        self.benchmarks.push(Benchmark { name, function, axes, settings });
        &mut self.benchmarks[at]
    }

    /// Does what the process's command line says. The code is 1 if a benchmark failed, and 2 if the
    /// arguments or an output are unusable.
    ///
    /// ```
    /// fn main() -> std::process::ExitCode {
    ///     rangemark_bench::Suite::new().main()
    /// }
    /// ```
    #[must_use = "return it from `main`"]
    pub fn main(&self) -> ExitCode {
        self.run(std::env::args_os().skip(1))
    }

    /// As [`main`](Self::main), with these arguments.
    ///
    /// ```
    /// let mut suite = rangemark_bench::Suite::new();
    /// suite.bench("format", |state| state.exec(|| 42.to_string()));
    /// assert_eq!(suite.run(["--profile", "format"]), std::process::ExitCode::SUCCESS);
    /// ```
    #[must_use = "return it from `main`"]
    pub fn run(&self, arguments: impl IntoIterator<Item: Into<OsString>>) -> ExitCode {
        harness::run(self, arguments.into_iter().map(Into::into).collect())
    }

    /// Every case. Their names differ.
    pub(crate) fn cases(&self) -> Result<Vec<Case<'_>>, String> {
        let mut cases = Vec::new();
        for benchmark in &self.benchmarks {
            cases.extend(benchmark.cases()?);
        }
        let mut names = HashSet::new();
        if let Some(repeated) = cases.iter().find(|case| !names.insert(&case.name)) {
            return Err(format!("two benchmarks are named {:?}", repeated.name));
        }
        Ok(cases)
    }
}

/// One benchmark of a [`Suite`].
///
/// ```
/// use rangemark_bench::{Settings, Suite};
///
/// Suite::new()
///     .bench("repeat", |state| {
///         let (word, n): (String, usize) = (state.get("word"), state.get("n"));
///         state.exec(|| word.repeat(n));
///     })
///     .axis("word", ["a", "longer"])
///     .axis("n", (4..=12).step_by(4).map(|power| 1 << power))
///     .settings(Settings::new().min_samples(50));
/// ```
pub struct Benchmark<'a> {
    pub(crate) name: String,
    pub(crate) function: Box<dyn Fn(State<'_>) + 'a>,
    pub(crate) settings: Settings,
    axes: Vec<(String, Vec<String>)>,
}

impl Benchmark<'_> {
    /// Adds a parameter, which [`State::get`] reads. Every combination of the axes' values is a
    /// case, named like `repeat/word=a/n=16`. A benchmark may have 100,000 cases.
    ///
    /// ```
    /// let mut suite = rangemark_bench::Suite::new();
    /// let zeros = suite.bench("zeros", |state| {
    ///     let n = state.get("n");
    ///     state.exec(|| vec![0_u8; n]);
    /// });
    /// zeros.axis("n", [64, 4096]);
    /// ```
    pub fn axis(
        &mut self,
        name: impl Into<String>,
        values: impl IntoIterator<Item: fmt::Display>,
    ) -> &mut Self {
        let values = values.into_iter().take(MAX_CASES + 1).map(|value| value.to_string());
        self.axes.push((name.into(), values.collect()));
        self
    }

    /// Replaces the default settings.
    ///
    /// ```
    /// use rangemark_bench::{Settings, Suite};
    ///
    /// let thorough = Settings::new().min_samples(500);
    /// Suite::new().bench("add", |state| state.exec(|| 1 + 1)).settings(thorough);
    /// ```
    pub fn settings(&mut self, settings: Settings) -> &mut Self {
        self.settings = settings;
        self
    }

    fn cases(&self) -> Result<Vec<Case<'_>>, String> {
        let mut combinations = vec![Vec::new()];
        for (axis, values) in &self.axes {
            let refuse = |why| Err(format!("axis {axis:?} of {:?} {why}", self.name));
            if values.is_empty() {
                return refuse("has no values".into());
            } else if combinations[0].iter().any(|(earlier, _)| earlier == axis) {
                return refuse("is given twice".into());
            } else if combinations.len().saturating_mul(values.len()) > MAX_CASES {
                return refuse(format!("makes more than {MAX_CASES} cases"));
            }
            let extend = |earlier: Vec<_>| {
                values
                    .iter()
                    .map(move |value| [&earlier[..], &[(axis.clone(), value.clone())]].concat())
            };
            combinations = combinations.into_iter().flat_map(extend).collect();
        }
        let case = |parameters: Vec<(String, String)>| {
            let parts = parameters.iter().map(|(axis, value)| format!("/{axis}={value}"));
            let name = text::printable(&(self.name.clone() + &parts.collect::<String>()));
            Case { name, parameters, benchmark: self }
        };
        Ok(combinations.into_iter().map(case).collect())
    }
}

impl fmt::Debug for Benchmark<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Benchmark");
        fields.field("name", &self.name).field("axes", &self.axes).finish_non_exhaustive()
    }
}

/// A benchmark, with one value on each axis.
pub(crate) struct Case<'a> {
    /// Printable, so it is the same in a list, a filter and every output.
    pub name: String,
    pub parameters: Vec<(String, String)>,
    pub benchmark: &'a Benchmark<'a>,
}
