//! Decides whether a capture's events meet the expectations, and if not, which are at fault.
//!
//! Check points cut a list, and the events of all threads, into stretches that are matched apart.
//! Those that a list doesn't name are passed over.

use std::collections::{BTreeMap, BTreeSet};

use super::assignment::{Failure, Item, assign};
use super::{Expect, Expected, Kind, Observed};

pub(super) struct Fault<'a> {
    pub why: String,
    pub expect: Option<&'a Expect>,
    pub event: Option<&'a Observed>,
}

type Verdict<'a> = Result<(), Fault<'a>>;

/// The expectations and the events between two check points.
struct Stretch<'a> {
    expects: Vec<&'a Expect>,
    events: Vec<&'a Observed>,
    extras: bool,
}

pub(super) fn check<'a>(expected: &'a Expected, events: &'a [Observed]) -> Verdict<'a> {
    let own = stretches(expected, &expected.own, events)?;
    if !expected.ordered {
        return own.iter().try_for_each(Stretch::as_set);
    }
    follows(&own, 0)?;
    let lists = expected.workers.iter().map(|(_, list)| stretches(expected, list, events));
    let lists = lists.collect::<Result<Vec<_>, _>>()?;
    let mut firsts = BTreeMap::new();
    for event in own.iter().flat_map(|stretch| &stretch.events).filter(|event| event.thread != 0) {
        firsts.entry(event.thread).or_insert(*event);
    }
    workers(expected, &lists, &firsts.into_values().collect::<Vec<_>>())
}

/// Gives each worker, known by its first event, one of the lists.
fn workers<'a>(
    expected: &Expected,
    lists: &[Vec<Stretch<'a>>],
    firsts: &[&'a Observed],
) -> Verdict<'a> {
    let item = |first: &&Observed| {
        let fits = (0..lists.len()).filter(|&list| follows(&lists[list], first.thread).is_ok());
        let fits: Vec<_> = fits.collect();
        Item { required: !expected.extras || !fits.is_empty(), fits }
    };
    let items: Vec<_> = firsts.iter().map(item).collect();
    let counts: Vec<_> = expected.workers.iter().map(|&(count, _)| (count, count)).collect();
    match assign(&items, &counts) {
        Ok(()) => Ok(()),
        Err(Failure::Unplaced { item }) => {
            let why = format!("no sequence is left for thread {}", firsts[item].thread);
            Err(Fault { why, expect: None, event: Some(firsts[item]) })
        }
        Err(Failure::Short { bin, has }) => {
            let why = format!("{has} of {} workers have their sequence", counts[bin].0);
            let stray = firsts.iter().zip(&items).find(|(_, item)| item.fits.is_empty());
            Err(match stray.map(|(first, _)| (first.thread, follows(&lists[bin], first.thread))) {
                Some((thread, Err(fault))) => {
                    Fault { why: format!("{why}; on thread {thread}, {}", fault.why), ..fault }
                }
                _ => Fault { why, expect: None, event: None },
            })
        }
    }
}

fn follows<'a>(stretches: &[Stretch<'a>], thread: usize) -> Verdict<'a> {
    stretches.iter().try_for_each(|stretch| stretch.as_sequence(thread))
}

/// Cuts at the list's check points, and settles its "never"s, which hold for all threads.
fn stretches<'a>(
    expected: &Expected,
    list: &'a [Expect],
    mut events: &'a [Observed],
) -> Result<Vec<Stretch<'a>>, Fault<'a>> {
    let heeded = |kind| !expected.ignored.contains(&kind);
    let is_cut = |expect: &Expect| expect.kind == Kind::Checkpoint && expect.max() > 0;
    let list: Vec<_> = list.iter().filter(|expect| heeded(expect.kind)).collect();
    let mut cuts = list.iter().filter(|expect| is_cut(expect));
    let mut stretches = Vec::new();
    for part in list.split(|expect| is_cut(expect)) {
        let mut before = events;
        if let Some(&cut) = cuts.next() {
            let at = events.iter().position(|event| cut.describes(event));
            let at = at.ok_or_else(|| missing(cut, 0))?;
            (before, events) = (&events[..at], &events[at + 1..]);
        }
        let (never, expects): (Vec<&Expect>, _) =
            part.iter().copied().partition(|expect| expect.max() == 0);
        for expect in never {
            if let Some(event) = before.iter().find(|event| expect.describes(event)) {
                let why = format!("`{event}` should never happen");
                return Err(Fault { why, expect: Some(expect), event: Some(event) });
            }
        }
        let kept =
            before.iter().filter(|event| event.kind != Kind::Checkpoint && heeded(event.kind));
        stretches.push(Stretch { expects, events: kept.collect(), extras: expected.extras });
    }
    Ok(stretches)
}

fn missing(expect: &Expect, has: usize) -> Fault<'_> {
    let why = match has {
        0 => format!("`{expect}` is missing"),
        _ => format!("found only {has} of `{expect}`"),
    };
    Fault { why, expect: Some(expect), event: None }
}

impl<'a> Stretch<'a> {
    fn may_be_extra(&self, event: &Observed) -> bool {
        self.extras
            && !self.expects.iter().any(|expect| expect.is_bounded() && expect.describes(event))
    }

    fn unexpected(&self, event: &'a Observed) -> Fault<'a> {
        let expect = self.expects.iter().copied().find(|expect| expect.describes(event));
        let fault = if expect.is_some() { "is one too many" } else { "was not expected" };
        Fault { why: format!("`{event}` {fault}"), expect, event: Some(event) }
    }

    fn as_set(&self) -> Verdict<'a> {
        let item = |event: &&Observed| Item {
            fits: (0..self.expects.len()).filter(|&at| self.expects[at].describes(event)).collect(),
            required: !self.may_be_extra(event),
        };
        let items: Vec<_> = self.events.iter().map(item).collect();
        let counts: Vec<_> = self.expects.iter().map(|expect| (expect.min, expect.max())).collect();
        assign(&items, &counts).map_err(|failure| match failure {
            Failure::Short { bin, has } => missing(self.expects[bin], has),
            Failure::Unplaced { item } => self.unexpected(self.events[item]),
        })
    }

    /// Follows every reading of the list at once. A state is a place in the list, and how many events
    /// the expectation there has taken.
    fn as_sequence(&self, thread: usize) -> Verdict<'a> {
        let mut states = self.moving_on([(0, 0)]);
        let furthest = |states: &BTreeSet<(usize, usize)>| {
            states.last().and_then(|&(at, taken)| Some((*self.expects.get(at)?, taken)))
        };
        for &event in self.events.iter().filter(|event| event.thread == thread) {
            let taking = states.iter().filter_map(|&(at, taken)| {
                let expect = self.expects.get(at)?;
                // Without an upper bound, all counts past the minimum are the same state.
                let cap = if expect.is_bounded() { usize::MAX } else { expect.min };
                (taken < expect.max() && expect.describes(event)).then(|| (at, cap.min(taken + 1)))
            });
            let mut next = self.moving_on(taking);
            if self.may_be_extra(event) {
                next.extend(&states);
            }
            if next.is_empty() {
                return Err(furthest(&states).map_or(self.unexpected(event), |(expect, _)| {
                    Fault {
                        why: format!("expected `{expect}`, but found `{event}`"),
                        expect: Some(expect),
                        event: Some(event),
                    }
                }));
            }
            states = next;
        }
        furthest(&states).map_or(Ok(()), |(expect, taken)| Err(missing(expect, taken)))
    }

    /// The states, and those that follow from them where an expectation has had enough.
    fn moving_on(
        &self,
        from: impl IntoIterator<Item = (usize, usize)>,
    ) -> BTreeSet<(usize, usize)> {
        let mut states = BTreeSet::new();
        for (mut at, mut taken) in from {
            while states.insert((at, taken))
                && self.expects.get(at).is_some_and(|it| taken >= it.min)
            {
                (at, taken) = (at + 1, 0);
            }
        }
        states
    }
}
