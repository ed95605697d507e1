//! The plugin's one export. The shared library has a copy of rangemark of its own.

use rangemark::{counter, mark, scope, span};

/// Makes one annotation of each kind, on the caller's thread.
#[unsafe(no_mangle)]
extern "C" fn plugin_work(round: u32) {
    scope!(domain: "plugin", "work"; round);
    span!(domain: "plugin", "request").end();
    mark!(domain: "plugin", "done");
    counter!(domain: "plugin", "round", round);
}
