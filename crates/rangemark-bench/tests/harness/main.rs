//! The harness as its users meet it: on a scripted device, on the command line, on CUDA, and under
//! profilers.

mod command_line;
#[cfg(target_os = "linux")]
mod cuda;
mod formats;
mod modes;
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
mod profilers;
mod support;
