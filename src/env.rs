//! The only module that reads the environment. It does so once.
//!
//! A bad value becomes a line in [`Env::problems`], and the rest still applies.

use std::ffi::OsString;
use std::sync::OnceLock;

use crate::{Level, lock, sys, text};

pub(crate) const LEVEL: &str = "RANGEMARK_LEVEL";
pub(crate) const BACKEND: &str = "RANGEMARK_BACKEND";
pub(crate) const DEBUG: &str = "RANGEMARK_DEBUG";

const WIDE: bool = cfg!(target_pointer_width = "64");
pub(crate) const ITT_COLLECTOR: &str =
    if WIDE { "INTEL_LIBITTNOTIFY64" } else { "INTEL_LIBITTNOTIFY32" };
pub(crate) const NVTX_INJECTION: &str =
    if WIDE { "NVTX_INJECTION64_PATH" } else { "NVTX_INJECTION32_PATH" };

#[derive(Debug, Default)]
#[allow(dead_code, reason = "which fields are read depends on the features")]
pub(crate) struct Env {
    pub level: Option<Level>,
    pub domain_levels: Vec<(String, Level)>,
    /// The names as typed; `None` if the variable is unset.
    pub backends: Option<Vec<String>>,
    pub debug: bool,
    pub itt_collector: Option<OsString>,
    pub nvtx_injection: Option<OsString>,
    /// A set-uid process: variables that would load a tool or write a file count as unset.
    pub privileged: bool,
    pub problems: Vec<String>,
}

pub(crate) fn get() -> &'static Env {
    static ENV: OnceLock<Env> = OnceLock::new();
    lock::once(&ENV, || Env::parse(&|name| std::env::var_os(name), sys::is_privileged()))
}

impl Env {
    pub(crate) fn parse(lookup: &dyn Fn(&str) -> Option<OsString>, privileged: bool) -> Self {
        let raw = |name| lookup(name).filter(|value| !value.to_string_lossy().trim().is_empty());
        let typed = |name| raw(name).map(|value| value.to_string_lossy().into_owned());
        let path = |name| raw(name).filter(|_| !privileged);

        let backends = typed(BACKEND).map(|list| Vec::from_iter(items(&list).map(String::from)));
        let mut env = Env {
            backends: backends.filter(|names| !names.is_empty()),
            itt_collector: path(ITT_COLLECTOR),
            nvtx_injection: path(NVTX_INJECTION),
            privileged,
            ..Env::default()
        };
        if let Some(list) = typed(LEVEL) {
            env.parse_levels(&list);
        }
        if let Some(flag) = typed(DEBUG) {
            match text::fold(&flag).as_str() {
                "1" | "true" | "yes" | "on" => env.debug = true,
                "" | "0" | "false" | "no" | "off" | "none" => {}
                _ => env.complain(DEBUG, &flag, "use 1 or 0"),
            }
        }
        env
    }

    fn parse_levels(&mut self, list: &str) {
        let mut bad = Vec::new();
        for item in items(list) {
            let (domain, level) = item.rsplit_once('=').map_or((None, item), |(d, l)| (Some(d), l));
            match (domain, level.parse()) {
                (None, Ok(level)) => self.level = Some(level),
                (Some(domain), Ok(level)) if is_domain(domain) => {
                    self.domain_levels.push((domain.to_owned(), level));
                }
                _ => bad.push(format!("{:?}", item.trim())),
            }
        }
        if !bad.is_empty() {
            let accepted = "use none, low or high (or 0, 1, 2), and for a domain low,solver=high";
            let ignored = bad.join(", ");
            self.complain(
                LEVEL,
                list,
                &format!("ignored {}; {accepted}", text::cut(&ignored, 200)),
            );
        }
    }

    fn complain(&mut self, variable: &str, value: &str, advice: &str) {
        self.problems.push(format!("{variable}={:?}: {advice}", text::cut(value, 200)));
    }

    /// Why a backend that depends on `variable` has no tool.
    #[allow(dead_code, reason = "only backends with a tool use it")]
    pub(crate) fn unset(&self, variable: &str, set_by: &str) -> String {
        if self.privileged {
            format!("a set-uid process ignores {variable}")
        } else {
            format!("{variable} is not set; {set_by}")
        }
    }
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').filter(|item| !text::fold(item).is_empty())
}

/// Rejects what a list with the wrong separator leaves before its last `=`, as in `low solver=high`.
fn is_domain(typed: &str) -> bool {
    let first = typed.trim().split_once([' ', ';', ':']).map(|(first, _)| first);
    !text::fold(typed).is_empty()
        && !typed.contains('=')
        && first.is_none_or(|first| first.parse::<Level>().is_err())
}
