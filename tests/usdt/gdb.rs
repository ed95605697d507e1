//! Breakpoints on the probes.

use std::fmt::Write;

use rangemark_testkit::{child, tempdir};

use crate::{EVERYTHING, PROBES, everything};

#[test]
#[ignore = "needs gdb: run .ci/real-tools"]
fn every_probe_has_its_arguments() {
    let child = child(everything).env("RANGEMARK_BACKEND", "usdt").env("LC_ALL", "C.UTF-8");
    let mut script = String::from("set language c\n");
    for (probe, format, count) in PROBES {
        let arguments: String = (0..count + 2).map(|n| format!(", $_probe_arg{n}")).collect();
        let print = format!(r#"printf ">{probe}|%s|%s{format}\n"{arguments}"#);
        let action = format!("commands\nsilent\n{print}\ncontinue\nend");
        writeln!(script, "break -probe-stap rangemark:{probe}\n{action}").unwrap();
    }
    let folder = tempdir().unwrap();
    let path = folder.path().join("script");
    std::fs::write(&path, script + "run\n").unwrap();

    let gdb = ["gdb", "-batch", "-nx", "-readnever", "-x", path.to_str().unwrap(), "--args"];
    let ran = child.under(gdb).run();
    let fired: Vec<_> = ran.stdout.lines().filter_map(|line| line.strip_prefix('>')).collect();
    assert_eq!(fired, EVERYTHING, "{}", ran.stderr);
}
