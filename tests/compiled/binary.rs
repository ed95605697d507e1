//! What annotations leave in a program.

use std::process::Command;

use rangemark_testkit::succeed;

use crate::compiler::{Crate, LIBRARY_OFF, Output, fixture};

#[test]
fn rangemark_off_leaves_no_annotations_text() {
    let source = fixture("secrets.rs");
    let secrets = |program: &Output| {
        let bytes = std::fs::read(&program.path).unwrap();
        String::from_utf8_lossy(&bytes).matches("SECRET_").count()
    };
    assert!(secrets(&Crate::new(&source).compile(&[])) >= 11);
    for optimization in ["-Copt-level=0", "-Copt-level=3"] {
        let program =
            Crate { library: &LIBRARY_OFF, ..Crate::new(&source) }.compile(&[optimization]);
        assert_eq!(secrets(&program), 0, "{optimization}");
        let status = program.run(&[("RANGEMARK_BACKEND", "summary")]);
        assert!(
            status.starts_with("rangemark") && status.contains("--cfg rangemark_off"),
            "{status}"
        );
    }
}

/// Every thread of every program pays for it, and a small stack has to hold it.
#[test]
fn static_thread_local_storage_is_under_256_bytes() {
    let program = Crate::new(&fixture("secrets.rs")).compile(&[]);
    let symbols = succeed(Command::new("readelf").arg("-sW").arg(&program.path));
    let ours = symbols.lines().filter(|line| line.contains(" TLS ") && line.contains("rangemark"));
    let size = |line: &str| line.split_whitespace().nth(2).unwrap().parse::<usize>().unwrap();
    let total: usize = ours.map(size).sum();
    assert!((1..256).contains(&total), "{total} bytes");
}

/// Follows each function from its entry to its return, as it runs when every word of the gate is 0.
#[test]
#[cfg(target_arch = "x86_64")]
fn the_off_path_has_no_call_thread_local_or_store() {
    let source = fixture("off_path.rs");
    let flags =
        ["--crate-type=lib", "--emit=asm", "-Copt-level=3", "-Cllvm-args=-x86-asm-syntax=intel"];
    let assembly = std::fs::read_to_string(&Crate::new(&source).compile(&flags).path).unwrap();
    let lines: Vec<_> = assembly.lines().map(str::trim).collect();
    let names: Vec<_> =
        source.lines().filter_map(|line| line.trim().split_once("(n, text)")).collect();
    assert_eq!(names.len(), 10);
    for (name, _) in names {
        let after =
            |label: &str| lines.iter().position(|line| *line == format!("{label}:")).unwrap() + 1;
        let (mut at, mut path) = (after(name), Vec::new());
        while lines[at] != "ret" {
            let line = lines[at];
            // Every test on the way is of a word that is 0.
            at = match line.split_once('\t') {
                Some(("je" | "jmp", label)) if label.starts_with(".LBB") => after(label),
                _ => at + 1,
            };
            path.extend((!line.starts_with('.')).then_some(line));
        }
        let is_costly = |line: &&str| {
            let (operation, operands) = line.split_once('\t').unwrap_or((line, ""));
            let target = operands.split(',').next().unwrap();
            let stores =
                operation.starts_with("mov") && target.contains('[') && !target.contains("[rsp");
            let leaves = operation == "call" || operation == "jmp" && !target.starts_with(".LBB");
            stores
                || leaves
                || operation == "lock"
                || operands.contains("fs:")
                || operands.contains("@TLS")
        };
        let listing = format!("{name}:\n{}", path.join("\n"));
        println!("{listing}\n");
        assert!(!path.iter().any(is_costly) && path.len() <= 24, "{listing}");
        assert!(listing.contains("WORDS"), "{listing}");
    }
}
