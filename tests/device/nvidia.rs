//! What NVIDIA's own files can check without a GPU.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use rangemark::Error;
use rangemark_testkit::cuda::{SPIN_PTX, stand_in, with_driver};
use rangemark_testkit::{child, succeed, tempdir, tool};

const STUB: &str = "cuda/lib/stubs/libcuda.so";

/// The driver is started only once every symbol is found, so this error means that all were.
#[test]
#[ignore = "needs NVIDIA's stub driver: run .ci/real-tools"]
fn the_stub_has_every_symbol_and_is_named_as_the_cause() {
    let child = child(|| assert!(matches!(crate::stand_in::failure(), Error::StubDriver)));
    with_driver(&child, &tool(STUB)).run();
}

/// So whatever runs on the stand-in, the GPU check included, finds its symbols in a real driver.
#[test]
#[ignore = "needs NVIDIA's stub driver: run .ci/real-tools"]
fn the_stand_in_has_no_symbol_that_the_stub_lacks() {
    let symbols = |library: &Path| -> BTreeSet<String> {
        let listed = succeed(Command::new("nm").args(["-D", "--defined-only"]).arg(library));
        listed.split_whitespace().filter(|word| word.starts_with("cu")).map(Into::into).collect()
    };
    let real = symbols(&tool(STUB));
    for ours in [stand_in(&[]), stand_in(&["-DOLD_DRIVER".as_ref()])].map(|path| symbols(&path)) {
        assert!(ours.contains("cuLaunchKernel"));
        assert!(ours.is_subset(&real), "{:?}", ours.difference(&real).collect::<Vec<_>>());
    }
}

#[test]
#[ignore = "needs ptxas: run .ci/real-tools"]
fn the_gpu_checks_kernel_assembles() {
    let folder = tempdir().unwrap();
    for gpu in ["sm_75", "sm_80", "sm_90", "sm_100", "sm_120"] {
        let binary = folder.path().join(gpu);
        let mut ptxas = Command::new(tool("cuda/bin/ptxas"));
        succeed(ptxas.args(["--warning-as-error", "-arch", gpu, SPIN_PTX, "-o"]).arg(&binary));
        assert!(std::fs::read(binary).unwrap().starts_with(b"\x7fELF"));
    }
}
