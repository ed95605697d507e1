//! The macros work wherever they are called from.

use crate::compiler::{Crate, LIBRARY, LIBRARY_OFF, fixture};

const EDITIONS: [&str; 3] = ["2018", "2021", "2024"];

#[test]
fn they_work_renamed_among_shadows_and_capture_no_name() {
    let source = fixture("hostile.rs");
    for edition in EDITIONS {
        let program = Crate { edition, dependency: "marks", ..Crate::new(&source) }.compile(&[]);
        assert_eq!(
            program.run(&[("RANGEMARK_BACKEND", "printer")]),
            "app:annotate\napp:n site 2 __rangemark_site=3 __rangemark_task=4\nsite:task value=1\n\
             app:push 1 a=n b=\"n\"\napp:mark\n",
        );
    }
}

#[test]
fn ordinary_use_gives_no_warning_on_or_off() {
    let source = fixture("ordinary.rs");
    for edition in EDITIONS {
        for library in [&*LIBRARY, &*LIBRARY_OFF] {
            Crate { edition, library, ..Crate::new(&source) }.compile(&["--emit=metadata"]);
        }
    }
}

#[test]
#[ignore = "needs clippy: run .ci/real-tools"]
fn clippy_finds_nothing_even_when_pedantic() {
    let check = |source: &str, dependency| {
        let flags = ["--emit=metadata", "-Wclippy::pedantic", "-Wclippy::nursery"];
        Crate { compiler: "clippy-driver", dependency, ..Crate::new(source) }
            .try_compile(&flags)
            .err()
    };
    let control = check("fn main() { _ = std::env::args().count() as u8; }", "rangemark");
    assert!(control.unwrap().contains("cast_possible_truncation"));
    for (file, dependency) in [("ordinary.rs", "rangemark"), ("hostile.rs", "marks")] {
        check(&fixture(file), dependency).inspect(|messages| panic!("{messages}"));
    }
}
