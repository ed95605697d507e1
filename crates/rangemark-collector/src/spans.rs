//! The open ranges that belong to no thread, by the program's ids for them.

use std::collections::BTreeMap;

use rangemark::__cli::foreign::{self, Lock};
use rangemark::{Field, Span};

/// It bounds a program that never ends them. While so many are open, new ones are skipped.
const MAX_OPEN: usize = 1 << 17;

/// Each of these has ids of its own.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    OverlappedTask,
    Region,
    Frame,
    Event,
    NvtxRange,
}

/// A kind, a domain's id and the program's id for the range.
pub(crate) type Key = (Kind, usize, [u64; 3]);

/// No span begins or ends under the lock, where the library would ignore or defer it.
static OPEN: Lock<BTreeMap<Key, Span>> = Lock::new(BTreeMap::new());

/// Calls `begin` and keeps its span, unless one with this key is open.
pub(crate) fn begin(key: Key, begin: impl FnOnce() -> Option<Span>) {
    if OPEN.with(|open| open.len() < MAX_OPEN && !open.contains_key(&key)) == Some(true) {
        drop(begin().and_then(|span| OPEN.with(|open| open.insert(key, span))));
    }
}

/// Returns whether it was open.
pub(crate) fn end(key: Key) -> bool {
    OPEN.with(|open| open.remove(&key)).flatten().is_some()
}

/// Ends one of the domain's spans of this kind, whatever its id.
pub(crate) fn end_any(kind: Kind, domain: usize) {
    let keys = (kind, domain, [0; 3])..=(kind, domain, [u64::MAX; 3]);
    OPEN.with(|open| open.range(keys).next_back().map(|(&key, _)| key)).flatten().map(end);
}

/// Returns whether it is open.
pub(crate) fn add_field(key: Key, field: Field<'_>) -> bool {
    let add = |span: &mut Span| foreign::add_to_span(span, field);
    OPEN.with(|open| open.get_mut(&key).map(add)).flatten().is_some()
}
