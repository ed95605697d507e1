//! Nanoseconds for each form of annotation on each backend, under tools that do nothing.
//!
//! ```text
//! cargo bench -p rangemark --bench annotations [STATE...]
//! ```

mod cases;

use std::process::Command;

use cases::{FORMS, STATES};
use rangemark_testkit::succeed;
use rangemark_testkit::timing::{Loop, race};

fn main() {
    if cases::enter_state() {
        let mut forms = FORMS.map(|(_, form)| form);
        let times = race(forms.each_mut().map(|form| form as Loop<'_>));
        return print!("{}", times.map(|ns| format!("{ns:.1}")).join(" | "));
    }
    let chosen: Vec<_> = std::env::args().filter(|name| STATES.contains(&&**name)).collect();
    println!("| ns | {} |", FORMS.map(|(name, _)| name).join(" | "));
    println!("{}|", "|---".repeat(FORMS.len() + 1));
    for state in
        STATES.iter().filter(|state| chosen.is_empty() || chosen.iter().any(|name| name == *state))
    {
        let mut child = Command::new(std::env::current_exe().unwrap());
        let _folder = cases::put_in(state, &mut child);
        println!("| {state} | {} |", succeed(&mut child));
    }
}
