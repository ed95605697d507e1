//! A summary's call tree as a flame graph.

use inferno::flamegraph::{Options, from_lines};
use rangemark::__cli::Printable;
use rangemark::summary::Summary;

use crate::Failure;

/// In the lines that inferno reads, a semicolon, a leading `#` and a trailing number all have meanings.
/// Private-use characters hide those in names, and are taken out of the picture afterwards.
const EDGE: char = '\u{E000}';
const SEMICOLON: char = '\u{E001}';

/// Deeper ranges are drawn as part of the one at this depth.
const MAX_DEPTH: usize = 256;

pub(crate) fn render(summary: &Summary) -> Result<String, Failure> {
    let (mut path, mut lines) = (Vec::new(), Vec::new());
    for range in &summary.ranges {
        if range.depth < MAX_DEPTH {
            path.truncate(range.depth);
            path.push(frame(&range.name));
        }
        if !range.self_time.is_zero() {
            lines.push(format!("{} {}", path.join(";"), range.self_time.as_nanos()));
        }
    }
    if lines.is_empty() {
        return Err("there are no ranges to draw".into());
    }
    let mut options = Options::default();
    (options.title, options.count_name, options.name_type) =
        ("rangemark".into(), "ns".into(), "Range:".into());
    options.deterministic = true;
    // There are only as many frames as rows, and the narrow ones show on zooming in.
    options.min_width = 0.0;
    let mut svg = Vec::new();
    from_lines(&mut options, lines.iter().map(String::as_str), &mut svg)?;
    Ok(String::from_utf8(svg)?.replace(EDGE, "").replace(SEMICOLON, ";"))
}

fn frame(name: &str) -> String {
    // XML has no place for the last two.
    let text =
        Printable(name).to_string().replace([EDGE, SEMICOLON, '\u{FFFE}', '\u{FFFF}'], "\u{FFFD}");
    format!("{EDGE}{}{EDGE}", text.replace(';', &SEMICOLON.to_string()))
}
