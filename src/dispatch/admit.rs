//! Decides which backends get an annotation, before any of its arguments is evaluated.

use crate::gate::{ASK, COMPILED_IN, WORDS};
use crate::registry::selection;
use crate::{Level, Site, backends, busy, tally};

/// The test that a macro inlines. With `EXACT` it is the whole answer, so that arguments can be
/// evaluated after it; without, the call that follows has the last word.
#[inline(always)]
pub fn wanted<const EXACT: bool>(site: &'static Site, level: Level) -> bool {
    if !COMPILED_IN {
        return false;
    }
    let word = WORDS.peek(level as usize);
    if word == 0 {
        return false;
    }
    unlikely();
    !EXACT || word != ASK || ask(site, level, None) != 0
}

/// Whether any annotation at all could fire. None does at `High` unless one could at `Low`.
#[cfg(any(feature = "rayon", feature = "tracing"))]
#[inline(always)]
pub(crate) fn listening() -> bool {
    wanted::<false>(&crate::site::ANONYMOUS, Level::Low)
}

/// Moves the caller's branch out of the straight path.
#[cold]
#[inline]
pub(crate) fn unlikely() {}

/// The backends that get an annotation at this site and level.
#[inline]
pub(super) fn admit(site: &'static Site, level: Level, capture: Option<u64>) -> u32 {
    match WORDS.word(level as usize) {
        ASK => ask(site, level, capture),
        set => set,
    }
}

#[inline(never)]
fn ask(site: &'static Site, level: Level, capture: Option<u64>) -> u32 {
    let set = match (WORDS.listening(), site.resolved_yet()) {
        (0, _) => 0,
        (listening, Some(site)) if listening != ASK => {
            if site.level.admits(level) {
                listening
            } else {
                0
            }
        }
        _ => first_ask(site, level),
    };
    set | backends::capturing(capture, level)
}

#[cold]
#[inline(never)]
fn first_ask(site: &'static Site, level: Level) -> u32 {
    if busy::is_busy() {
        tally::REENTRANT.add();
        return 0;
    }
    selection::start();
    let listening = WORDS.listening() & !ASK;
    if listening != 0 && site.resolved().level.admits(level) { listening } else { 0 }
}
