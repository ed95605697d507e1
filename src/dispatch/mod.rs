//! Carries annotations to the backends, and keeps each thread's stack of open ranges.
//!
//! Users' formatting runs first, with nothing borrowed. Backends run afterwards, with the thread
//! busy, so whatever they annotate is ignored and whatever they end is deferred.

mod admit;
mod arg;
mod call;
mod deferred;
mod frame;
#[cfg(feature = "tracing")]
mod kept;
mod label;
mod nesting;
mod quick;
mod range;
mod share;
mod span;
mod thread;

#[cfg(any(feature = "rayon", feature = "tracing"))]
pub(crate) use admit::listening;
pub(crate) use admit::unlikely;
pub use admit::wanted;
pub use arg::{Arg, Raw, ToNumber, ToRaw};
pub(crate) use call::Call;
#[cfg(feature = "tracing")]
pub(crate) use kept::Kept;
pub(crate) use label::Name;
pub use range::push_filtered;
pub(crate) use range::{begin_task, end_task, ever_open, pop, push, record};
pub(crate) use share::Context;
pub(crate) use span::Open;

/// Names this thread, and tells the backends that are `on` at once.
pub(crate) fn name_thread(name: &str, on: u32) {
    thread::with(|thread| thread.rename(name, on));
}
