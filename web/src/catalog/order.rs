//! Sort orders, and cursors that keep their place while packages come and go.

use std::{fmt, str::FromStr};

use piprobe_shared::keyword_enum;

use super::PackageSummary;

keyword_enum! {
    /// Packages that lack the figure come last.
    pub enum Sort {
        /// The best match first. Without `q`, the same as `downloads`.
        Relevance,
        Downloads,
        /// The fastest growth in downloads first.
        Trend,
        /// The latest release first.
        Recency,
        /// The fewest tokens added to each request first.
        Tokens,
        /// The quickest start first.
        Startup,
    }
}

impl Sort {
    pub fn label(self) -> &'static str {
        match self {
            Self::Relevance => "Best match",
            Self::Downloads => "Most downloads",
            Self::Trend => "Trending",
            Self::Recency => "Recently published",
            Self::Tokens => "Fewest tokens",
            Self::Startup => "Fastest start",
        }
    }

    pub fn place(self, package: &PackageSummary) -> Cursor {
        let most_used = package.monthly_downloads.map(i64::saturating_neg);
        let figure = match self {
            Self::Relevance | Self::Downloads => most_used,
            Self::Trend => package.trend().map(|trend| (trend * -1e6) as i64),
            Self::Recency => package.published_at.map(|at| -at.timestamp_millis()),
            Self::Tokens => package.measured_tokens(),
            Self::Startup => package.startup_ms().and_then(|ms| ms.try_into().ok()),
        };
        Cursor { figure: figure.unwrap_or(i64::MAX), tie: most_used.unwrap_or(i64::MAX), id: package.id }
    }
}

/// A package's place in an order. The next page holds what sorts after it, so nothing repeats or is skipped.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cursor {
    pub figure: i64,
    pub tie: i64,
    pub id: i64,
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}{:016x}{:016x}", self.figure, self.tie, self.id)
    }
}

impl FromStr for Cursor {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        if text.len() != 48 || !text.bytes().all(|b| matches!(b, b'0'..=b'9' | b'a'..=b'f')) {
            return Err(());
        }
        let part = |at: usize| u64::from_str_radix(&text[at..at + 16], 16).map(u64::cast_signed).map_err(drop);
        Ok(Self { figure: part(0)?, tie: part(16)?, id: part(32)? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #![proptest_config(proptest::test_runner::Config { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_cursor_reads_back_as_itself(figure: i64, tie: i64, id: i64) {
            let cursor = Cursor { figure, tie, id };
            proptest::prop_assert_eq!(cursor.to_string().parse(), Ok(cursor));
        }
    }
}
