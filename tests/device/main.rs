//! The trait's device methods: on the host, on a backend from another crate, and on CUDA.

#[cfg(all(feature = "nvtx", target_os = "linux"))]
mod any_driver;
mod custom;
#[cfg(all(feature = "nvtx", target_os = "linux"))]
mod nvidia;
#[cfg(all(feature = "nvtx", target_os = "linux"))]
mod stand_in;

use rangemark::{ProfilerStubs, registry};

fn nvtx() -> &'static dyn ProfilerStubs {
    registry::get("nvtx").unwrap()
}

/// Fails unless the result is an error of this pattern.
macro_rules! assert_fails {
    ($result:expr, $error:pat) => {{
        let result = $result;
        assert!(matches!(result, Err($error)), "{result:?}");
    }};
}
use assert_fails;
