//! Streams and time points: what the trait's four device methods take and return.

use std::any::Any;
use std::marker::PhantomData;
use std::time::Instant;

/// A queue of work that a [`TimePoint`] can be put on.
///
/// ```
/// use rangemark::{Stream, registry};
///
/// let point = registry::get("noop").unwrap().record(&Stream::HOST)?;
/// assert_eq!(point.device(), None);
/// # Ok::<(), rangemark::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stream<'a>(PhantomData<&'a ()>);

impl Stream<'_> {
    /// The calling thread, timed by the host's clock. Every backend takes it.
    ///
    /// ```
    /// assert!(rangemark::Stream::HOST.is_host());
    /// ```
    pub const HOST: Stream<'static> = Stream(PhantomData);

    /// Whether this is [`Stream::HOST`].
    ///
    /// ```
    /// assert!(rangemark::Stream::HOST.is_host());
    /// ```
    #[must_use]
    pub fn is_host(&self) -> bool {
        *self == Stream::HOST
    }
}

/// A moment on a [`Stream`].
///
/// ```
/// use rangemark::{Stream, registry};
///
/// let backend = registry::get("noop").unwrap();
/// let (start, end) = (backend.record(&Stream::HOST)?, backend.record(&Stream::HOST)?);
/// assert_eq!(backend.elapsed(&start, &end)?, end.host_time() - start.host_time());
/// # Ok::<(), rangemark::Error>(())
/// ```
#[derive(Debug)]
pub struct TimePoint {
    backend: String,
    device: Option<(usize, Box<dyn Any + Send + Sync>)>,
    host_time: Instant,
}

impl TimePoint {
    /// The host's clock now, as recorded by the named backend.
    #[must_use]
    pub fn on_host(backend: &str) -> Self {
        TimePoint { backend: backend.to_owned(), device: None, host_time: Instant::now() }
    }

    /// The name of the backend that recorded it.
    #[must_use]
    pub fn backend(&self) -> &str {
        &self.backend
    }

    /// The device's number, or `None` on the host.
    #[must_use]
    pub fn device(&self) -> Option<usize> {
        self.device.as_ref().map(|(device, _)| *device)
    }

    /// The host's clock when it was recorded.
    #[must_use]
    pub fn host_time(&self) -> Instant {
        self.host_time
    }
}
