//! Prints a capture as an indented tree that doesn't depend on times or on which worker ran what.

use std::collections::{BTreeMap, HashMap};
use std::fmt;

use super::observed::{Kind, Observed};

/// Lines, each with its depth.
type Block = Vec<(usize, String)>;

#[derive(Clone, Copy)]
enum Place {
    /// Inside the task that begins at this index, on its thread.
    Inside(usize),
    /// A worker's share of the task that begins at this index.
    ShareOf(usize),
    Top,
}

pub(super) fn write(events: &[Observed], f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let ends = events.iter().filter(|event| event.kind == Kind::End);
    let ends: HashMap<_, _> = ends.map(|end| (end.id, end)).collect();
    // Going backwards, whatever is inside a task is complete before the task is reached.
    let mut inside = vec![Vec::<Block>::new(); events.len()];
    let mut shares = inside.clone();
    let mut threads = BTreeMap::<usize, Vec<Block>>::new();
    for (index, place) in places(events).into_iter().rev() {
        let event = &events[index];
        shares[index].sort();
        let children = inside[index].drain(..).rev().chain(shares[index].drain(..));
        let block = under(line(event, &ends), children);
        match place {
            Place::Inside(task) => inside[task].push(block),
            Place::ShareOf(task) => shares[task].push(block),
            Place::Top => threads.entry(event.thread).or_default().push(block),
        }
    }
    let own = threads.remove(&0).unwrap_or_default();
    let worker = |blocks: Vec<Block>| under("worker".to_owned(), blocks.into_iter().rev());
    let mut workers: Vec<_> = threads.into_values().map(worker).collect();
    workers.sort();
    let mut lines = own.into_iter().rev().chain(workers).flatten();
    lines.try_for_each(|(depth, line)| writeln!(f, "{}{line}", "  ".repeat(depth)))
}

/// Where each event but the ends belongs.
fn places(events: &[Observed]) -> Vec<(usize, Place)> {
    let mut stacks = HashMap::<usize, Vec<usize>>::new();
    let (mut begins, mut places) = (HashMap::new(), Vec::new());
    for (index, event) in events.iter().enumerate() {
        let stack = stacks.entry(event.thread).or_default();
        if event.kind == Kind::End {
            stack.pop();
            continue;
        }
        let shared = event.share_of.and_then(|id| begins.get(&id).copied()).map(Place::ShareOf);
        places.push((
            index,
            shared.or(stack.last().copied().map(Place::Inside)).unwrap_or(Place::Top),
        ));
        if event.kind == Kind::Begin {
            begins.insert(event.id, index);
            stack.push(index);
        }
    }
    places
}

fn under(heading: String, blocks: impl Iterator<Item = Block>) -> Block {
    let lines = blocks.flatten().map(|(depth, line)| (depth + 1, line));
    [(0, heading)].into_iter().chain(lines).collect()
}

fn line(event: &Observed, ends: &HashMap<u64, &Observed>) -> String {
    let mut line = match event.kind {
        Kind::Begin => {
            let label = ends.get(&event.id).unwrap_or(&event).label();
            format!("{} {label}", if event.is_share() { "share" } else { "task" })
        }
        _ => event.to_string(),
    };
    if event.continuation {
        line += " (continued)";
    }
    if matches!(event.kind, Kind::Begin | Kind::Span) && event.duration.is_none() {
        line += " (unfinished)";
    }
    line
}
