//! Numbers, times and addresses as pages write them.

use chrono::{DateTime, Utc};
use piprobe_shared::text;
pub use piprobe_shared::text::number;

use crate::http::{Link, encode_segment};

pub const UNKNOWN: &str = "–";

pub fn or_unknown<T>(value: Option<T>, show: impl FnOnce(T) -> String) -> String {
    value.map_or_else(|| UNKNOWN.to_owned(), show)
}

/// "950", "12.3k", "564k", "1.2M".
pub fn compact(n: u64) -> String {
    match n {
        0..1_000 => n.to_string(),
        1_000..99_950 => format!("{:.1}k", n as f64 / 1e3),
        99_950..999_500 => format!("{:.0}k", n as f64 / 1e3),
        _ => format!("{:.1}M", n as f64 / 1e6),
    }
}

pub fn size(bytes: u64) -> String {
    match bytes {
        0..999_500 => format!("{} kB", bytes.div_ceil(1000)),
        _ => format!("{:.1} MB", bytes as f64 / 1e6),
    }
}

pub fn millis(ms: u64) -> String {
    if ms < 1000 { format!("{ms} ms") } else { format!("{:.1} s", ms as f64 / 1e3) }
}

pub fn span(seconds: u64) -> String {
    let units = [
        (730 * 86_400, 365 * 86_400, "year"),
        (60 * 86_400, 30 * 86_400, "month"),
        (86_400, 86_400, "day"),
        (3600, 3600, "hour"),
        (60, 60, "minute"),
    ];
    let unit = units.into_iter().find(|(from, ..)| seconds >= *from);
    unit.map_or("under a minute".to_owned(), |(_, length, unit)| text::count((seconds / length) as usize, unit))
}

pub fn ago(at: DateTime<Utc>) -> String {
    format!("{} ago", span((Utc::now() - at).num_seconds().max(0).cast_unsigned()))
}

pub fn percent(part: usize, whole: usize) -> String {
    match (part, 100.0 * part as f64 / whole.max(1) as f64) {
        (1.., ..0.5) => "<1%".to_owned(),
        (_, 99.5..) if part < whole => ">99%".to_owned(),
        (_, percent) => format!("{percent:.0}%"),
    }
}

/// A valid name needs no encoding.
pub fn package_url(name: &str) -> String {
    format!("/package/{name}")
}

pub fn pinned_url(name: &str, version: &str, pi: &str) -> String {
    Link::to(package_url(name)).with("version", version).with("pi", pi).done()
}

pub fn tool_url(name: &str) -> String {
    format!("/tool/{}", encode_segment(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_never_crosses_into_a_false_figure() {
        assert_eq!([999, 1_000, 99_960, 999_600].map(compact), ["999", "1.0k", "100k", "1.0M"]);
        assert_eq!([0, 1, 999, 1000].map(|part| percent(part, 1000)), ["0%", "<1%", ">99%", "100%"]);
        assert_eq!(number(-1200), "−1,200");
    }
}
