//! Where an output goes.
//!
//! A file is opened before anything is measured, so that a bad path costs no time, and keeps its old
//! content until the new is ready.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

pub(super) enum Destination {
    Stdout,
    File(File, PathBuf),
}

impl Destination {
    pub(super) fn open(path: &Path) -> Result<Self, String> {
        if path == Path::new("-") {
            return Ok(Destination::Stdout);
        }
        // Cargo starts a benchmark in its package's folder, which the user may not expect.
        let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        match File::options().write(true).create(true).truncate(false).open(&path) {
            Ok(file) => Ok(Destination::File(file, path.canonicalize().unwrap_or(path))),
            Err(error) => Err(format!("can't write {path:?}: {error}")),
        }
    }

    pub(super) fn path(&self) -> Option<&Path> {
        match self {
            Destination::Stdout => None,
            Destination::File(_, path) => Some(path),
        }
    }

    pub(super) fn write(self, text: &str) -> Result<(), String> {
        match self {
            Destination::Stdout => match io::stdout().write_all(text.as_bytes()) {
                Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                    Err(format!("can't write to stdout: {error}"))
                }
                _ => Ok(()),
            },
            Destination::File(file, path) => {
                replace(file, text).map_err(|error| format!("can't write {path:?}: {error}"))
            }
        }
    }
}

fn replace(mut file: File, text: &str) -> io::Result<()> {
    if file.metadata()?.is_file() {
        file.set_len(0)?;
    }
    file.write_all(text.as_bytes())
}
