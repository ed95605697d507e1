//! Target regions on the real offload library, whose device 0 is the host's own processor.

use rangemark::Level::{High, Low};
use rangemark::testing::{Expect, Expected, Kind};
use rangemark_ompt::{DataOp, Target};

use crate::kernels::{assert_tree, counts, offloading, watch};

#[test]
#[ignore = "needs clang and liboffload: run .ci/real-tools"]
fn data_operations_and_kernels_nest_in_their_target_regions() {
    offloading(|| {
        // The plugin offers four devices, so the host is number 4.
        let expected = "
            task rust
              task target device=0
                task alloc bytes=400 from=4 to=0
                task host to device bytes=400 from=4 to=0
                task kernel submit teams=1
                task device to host bytes=400 from=0 to=4
                task delete bytes=0 from=0 to=-1";
        assert_tree(&watch(Low, "target", 7), expected);

        let expected = Expected::sequence([
            Expect::begin("rust"),
            Expect::begin(Target::EnterData).field("device", 0),
            Expect::begin(DataOp::Alloc).field("bytes", 400),
            Expect::begin(DataOp::ToDevice).field("bytes", 400),
            Expect::begin(Target::Update),
            Expect::begin(DataOp::FromDevice).field("bytes", 400),
            Expect::begin(Target::ExitData),
            Expect::begin(DataOp::Delete),
        ]);
        watch(Low, "target_data", 5).assert(&expected.ignore(Kind::End));

        let expected = [("alloc", 1), ("associate", 1), ("delete", 1), ("disassociate", 1)];
        assert_eq!(counts(&watch(Low, "association", 0)), expected);
    })
    .run();
}

#[test]
#[ignore = "needs clang and liboffload: run .ci/real-tools"]
fn nowait_regions_are_filed_under_the_task_that_deferred_them() {
    offloading(|| {
        // LLVM reports them as the plain kinds, from its helper threads.
        let expected = "
            task rust
              task taskwait
              share rust
                task task
                  task target device=0
                    task kernel submit teams=1
              share rust
                task task
                  task target enter data device=0
                    task alloc bytes=400 from=4 to=0
                    task host to device bytes=400 from=4 to=0
              share rust
                task task
                  task target exit data device=0
                    task delete bytes=0 from=0 to=-1
              share rust
                task task
                  task target update device=0
                    task device to host bytes=400 from=0 to=4";
        assert_tree(&watch(High, "target_nowait", 7), expected);
    })
    .run();
}
