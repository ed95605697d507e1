//! Compiles one file against the library, as a downstream crate.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use rangemark_testkit::{TempDir, rust_library, succeed, tempdir, workspace};

/// The library with its default features, and the same under `--cfg rangemark_off`.
pub static LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| rust_library(&[]));
pub static LIBRARY_OFF: LazyLock<PathBuf> =
    LazyLock::new(|| rust_library(&["--cfg", "rangemark_off"]));

pub fn fixture(name: &str) -> String {
    std::fs::read_to_string(workspace().join("tests/compiled/fixtures").join(name)).unwrap()
}

pub struct Crate<'a> {
    pub source: &'a str,
    /// `rustc`, or the `clippy-driver` beside it.
    pub compiler: &'a str,
    pub edition: &'a str,
    pub library: &'a Path,
    /// The name by which the crate knows the library.
    pub dependency: &'a str,
}

/// What the compiler made.
pub struct Output {
    pub path: PathBuf,
    _folder: TempDir,
}

impl<'a> Crate<'a> {
    pub fn new(source: &'a str) -> Self {
        Crate {
            source,
            compiler: "rustc",
            edition: "2024",
            library: &LIBRARY,
            dependency: "rangemark",
        }
    }

    /// The output, or the compiler's messages. A warning is an error.
    pub fn try_compile(&self, flags: &[&str]) -> Result<Output, String> {
        let folder = tempdir().unwrap();
        std::fs::write(folder.path().join("app.rs"), self.source).unwrap();
        let mut compiler = Command::new(Path::new(env!("CARGO")).with_file_name(self.compiler));
        compiler.args(["app.rs", "-o", "app", "-Dwarnings", "--edition", self.edition]).args(flags);
        compiler.arg(format!("--extern={}={}", self.dependency, self.library.display()));
        compiler.arg(format!("-Ldependency={}", self.library.parent().unwrap().display()));
        let ran = compiler.current_dir(&folder).output().unwrap();
        let output = Output { path: folder.path().join("app"), _folder: folder };
        ran.status.success().then_some(output).ok_or(String::from_utf8_lossy(&ran.stderr).into())
    }

    #[track_caller]
    pub fn compile(&self, flags: &[&str]) -> Output {
        self.try_compile(flags).unwrap_or_else(|messages| panic!("{messages}"))
    }
}

impl Output {
    /// Runs the program with only these variables, and returns what it printed.
    #[track_caller]
    pub fn run(&self, variables: &[(&str, &str)]) -> String {
        succeed(Command::new(&self.path).env_clear().envs(variables.iter().copied()))
    }
}
