//! All that a capture should hold: lists of expectations, and how strictly to take them.

use super::{Expect, Kind};

/// What a capture should hold: a sequence for each thread, or one set for them all.
///
/// It is strict unless [`allow_extras`](Self::allow_extras) is called: every event must be expected,
/// so an empty list accepts nothing. Each event meets one expectation, and where expectations overlap
/// any way of sharing out the events will do.
///
/// ```
/// use rangemark::testing::{Expect, Expected, Kind, capture};
///
/// let seen = capture(|| (0..3).for_each(|i| rangemark::task!("row"; i).end()));
/// let rows = [Expect::begin("row").times(2), Expect::begin("row").field("i", 0)];
/// seen.assert(&Expected::set(rows).ignore(Kind::End));
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Expected {
    pub(super) ordered: bool,
    /// The set, or the sequence of the thread that ran the closure.
    pub(super) own: Vec<Expect>,
    /// Sequences for other threads, each with the number of threads that follow it.
    pub(super) workers: Vec<(usize, Vec<Expect>)>,
    pub(super) extras: bool,
    pub(super) ignored: Vec<Kind>,
}

impl Expected {
    /// These events in this order, on the thread that ran the closure. [`workers`](Self::workers)
    /// adds the other threads.
    ///
    /// ```
    /// # use rangemark::testing::{Expect, Expected, capture};
    /// let seen = capture(|| rangemark::task!("load").end());
    /// seen.assert(&Expected::sequence([Expect::begin("load"), Expect::end("load")]));
    /// ```
    pub fn sequence(events: impl IntoIterator<Item = Expect>) -> Self {
        Expected { ordered: true, ..Expected::set(events) }
    }

    /// These events in any order, on any threads.
    ///
    /// ```
    /// # use rangemark::testing::{Expect, Expected, capture};
    /// let seen = capture(|| rangemark::task!("load").end());
    /// seen.assert(&Expected::set([Expect::end("load"), Expect::begin("load")]));
    /// ```
    pub fn set(events: impl IntoIterator<Item = Expect>) -> Self {
        let own = events.into_iter().collect();
        Expected { ordered: false, own, workers: Vec::new(), extras: false, ignored: Vec::new() }
    }

    /// Exactly `count` other threads each have this sequence. It may be called again for more.
    ///
    /// # Panics
    /// On a [`set`](Self::set), which already covers every thread.
    ///
    /// ```
    /// # use rangemark::testing::{Expect, Expected, capture};
    /// let seen = capture(|| {
    ///     rangemark::scope!("solve");
    ///     let solve = rangemark::current_task();
    ///     std::thread::spawn(move || solve.enter().end()).join().unwrap();
    /// });
    /// let solve = [Expect::begin("solve"), Expect::end("solve")];
    /// seen.assert(&Expected::sequence(solve.clone()).workers(1, solve));
    /// ```
    #[track_caller]
    pub fn workers(mut self, count: usize, events: impl IntoIterator<Item = Expect>) -> Self {
        assert!(
            self.ordered,
            "a set covers every thread; `workers` goes with `Expected::sequence`"
        );
        self.workers.push((count, events.into_iter().collect()));
        self
    }

    /// Accepts other events, and other threads, besides those expected. Counts still hold.
    ///
    /// ```
    /// # use rangemark::testing::{Expect, Expected, capture};
    /// let seen = capture(|| rangemark::task!("load").end());
    /// seen.assert(&Expected::sequence([Expect::end("load")]).allow_extras());
    /// ```
    pub fn allow_extras(self) -> Self {
        Expected { extras: true, ..self }
    }

    /// Leaves out all events of this kind, and all expectations of it.
    ///
    /// ```
    /// # use rangemark::testing::{Expect, Expected, Kind, capture};
    /// let seen = capture(|| rangemark::task!("load").end());
    /// seen.assert(&Expected::sequence([Expect::begin("load")]).ignore(Kind::End));
    /// ```
    pub fn ignore(mut self, kind: Kind) -> Self {
        self.ignored.push(kind);
        self
    }
}
