//! Makes users' text fit for tools and terminals.

use std::borrow::Cow;
use std::fmt;

/// The longest name or text value, in bytes.
pub(crate) const MAX_LEN: usize = 4096;

/// The name that stands for run-time names past a table's bound, when they have no format string.
#[allow(dead_code, reason = "only some backends bound their names")]
pub(crate) const OTHER: &str = "(other)";

/// The longest prefix of at most `max` bytes that ends on a character boundary.
#[inline]
pub(crate) fn cut(text: &str, max: usize) -> &str {
    if text.len() <= max {
        return text;
    }
    let end = (0..=max).rfind(|&end| text.is_char_boundary(end));
    &text[..end.unwrap_or(0)]
}

/// The text with NUL as U+FFFD, cut to `max` bytes.
#[inline]
pub(crate) fn clean(text: &str, max: usize) -> Cow<'_, str> {
    let text = cut(text, max);
    if !text.as_bytes().contains(&0) {
        return Cow::Borrowed(text);
    }
    let mut replaced = text.replace('\0', "\u{FFFD}");
    replaced.truncate(cut(&replaced, max).len());
    Cow::Owned(replaced)
}

/// Lends the cleaned text as a NUL-terminated string. Short text needs no allocation.
#[allow(dead_code, reason = "only backends with a C interface use it")]
#[inline]
pub(crate) fn with_c_str<R>(text: &str, call: impl FnOnce(*const std::ffi::c_char) -> R) -> R {
    let text = clean(text, MAX_LEN);
    let mut short = [0; 128];
    let long;
    let bytes: &[u8] = if text.len() < short.len() {
        short[..text.len()].copy_from_slice(text.as_bytes());
        &short
    } else {
        long = [text.as_bytes(), &[0]].concat();
        &long
    };
    call(bytes.as_ptr().cast())
}

/// The form in which typed words are compared: lower case, `-` as `_`, and no white space or quotes.
pub(crate) fn fold(typed: &str) -> String {
    let kept = typed.chars().filter(|c| !c.is_whitespace() && !matches!(c, '"' | '\''));
    kept.flat_map(char::to_lowercase).map(|c| if c == '-' { '_' } else { c }).collect()
}

/// Shows text on one line, with the characters that would steer a terminal escaped.
#[derive(Debug)]
pub struct Printable<'a>(pub &'a str);

impl fmt::Display for Printable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| {
            let reorders = matches!(c, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}');
            if c.is_control() || reorders { c.escape_default().fmt(f) } else { write!(f, "{c}") }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limit_applies_after_nul_has_grown() {
        assert_eq!(clean("a\0\0", 6), "a\u{FFFD}");
        assert_eq!(clean("aé", 2), "a");
    }

    #[test]
    fn escapes_are_shown_not_sent() {
        assert_eq!(Printable("a\x1b[2J\n\u{202e}é").to_string(), r"a\u{1b}[2J\n\u{202e}é");
    }
}
