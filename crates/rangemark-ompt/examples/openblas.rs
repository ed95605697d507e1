//! Multiplies matrices in OpenBLAS, whose OpenMP regions appear inside the Rust tasks.
//!
//! ```sh
//! cargo build --release -p rangemark-ompt --example openblas
//! LD_PRELOAD=libomp.so.5 RANGEMARK_BACKEND=summary RANGEMARK_LEVEL=high target/release/examples/openblas
//! ```
//!
//! It needs an OpenBLAS that was built for OpenMP, such as Debian's `libopenblas0-openmp`; an
//! argument names the library. That one was built for GCC's runtime, so LLVM's is preloaded.
#![allow(unsafe_code)]

use std::error::Error;
use std::ffi::c_int;

use rangemark::scope;

rangemark_ompt::tool!();

const SIZE: usize = 512;
const ROW_MAJOR: c_int = 101;
const AS_IS: c_int = 111;

#[rustfmt::skip]
type Dgemm = unsafe extern "C" fn(
    c_int, c_int, c_int, c_int, c_int, c_int,
    f64, *const f64, c_int, *const f64, c_int,
    f64, *mut f64, c_int,
);

fn square(dgemm: Dgemm, matrix: &[f64]) -> Vec<f64> {
    scope!("square"; size = SIZE);
    assert_eq!(matrix.len(), SIZE * SIZE);
    let mut product = vec![0.0; SIZE * SIZE];
    let (n, a, c) = (SIZE as c_int, matrix.as_ptr(), product.as_mut_ptr());
    // SAFETY: both matrices are `n` by `n`, and they don't overlap.
    unsafe { dgemm(ROW_MAJOR, AS_IS, AS_IS, n, n, n, 1.0, a, n, a, n, 0.0, c, n) };
    product
}

/// The chances of each step in a lazy random walk on a ring.
fn walk() -> Vec<f64> {
    scope!();
    let chance = |cell: usize| match (cell / SIZE).abs_diff(cell % SIZE) {
        0 => 0.5,
        distance if distance == 1 || distance == SIZE - 1 => 0.25,
        _ => 0.0,
    };
    (0..SIZE * SIZE).map(chance).collect()
}

fn main() -> Result<(), Box<dyn Error>> {
    let path = std::env::args_os().nth(1).unwrap_or("libopenblas.so.0".into());
    // SAFETY: the library is an OpenBLAS with 32-bit indices, and it is never unloaded.
    let dgemm: Dgemm = unsafe {
        let library = Box::leak(Box::new(libloading::Library::new(path)?));
        *library.get(b"cblas_dgemm")?
    };

    scope!("random walk");
    let chances = (0..8).fold(walk(), |chances, _| square(dgemm, &chances));
    println!("chance of being back at the start after 256 steps: {:.6}", chances[0]);
    println!("{}", rangemark_ompt::status());
    Ok(())
}
