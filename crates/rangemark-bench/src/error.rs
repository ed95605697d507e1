//! Why a benchmark has no result.

use std::time::Duration;

/// Why a benchmark could not be measured.
///
/// ```
/// use rangemark_bench::{Error, Settings, measure};
///
/// assert!(matches!(measure("idle", Settings::new(), |_| {}), Err(Error::NeverRan)));
/// ```
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The backend could not time the stream.
    #[error(transparent)]
    Device(#[from] rangemark::Error),
    /// The body was still running when the hold on its stream reached this limit.
    #[error(
        "the stream was held for {0:?} and the body had not finished queuing its work. It probably \
         waits for the device, which can't start until then: tag it SYNC. If it only queues more \
         than the device's queue takes, tag it NO_BLOCK. If it is just slow, raise --hold-timeout"
    )]
    HeldTooLong(Duration),
    /// A body with the tag `TIMER` did not start and then stop it, once each.
    #[error("with the tag TIMER, the body must call `start` and then `stop`, once each")]
    TimerMisused,
    /// The benchmark returned without using its [`State`](crate::State).
    #[error("the benchmark called neither `exec` nor `skip`")]
    NeverRan,
}
