//! Compiles C kernels with clang, and loads them with LLVM's runtime.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use rangemark_testkit::succeed;

/// The folder with `libomp.so`.
pub fn libraries() -> PathBuf {
    succeed(Command::new("llvm-config-22").arg("--libdir")).trim().into()
}

/// Compiles a file of this package into a shared library in `folder`.
pub fn compile(source: &str, flags: &[&str], folder: &Path) -> PathBuf {
    let library = folder.join("kernels.so");
    let mut clang = Command::new("clang-22");
    clang.args(["-O2", "-fopenmp", "-shared", "-fPIC", "-Wall", "-Werror"]).args(flags);
    clang.arg(format!("-Wl,-rpath,{}", libraries().display()));
    succeed(clang.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join(source)).arg("-o").arg(&library));
    library
}

/// A function of a library, which stays loaded.
///
/// # Safety
/// The library is safe to load, and `F` is the function's type.
pub unsafe fn function<F: Copy>(library: impl AsRef<OsStr>, name: &str) -> F {
    // SAFETY: the caller's promise.
    unsafe {
        let library = Box::leak(Box::new(libloading::Library::new(library).unwrap()));
        *library.get(name.as_bytes()).unwrap()
    }
}
