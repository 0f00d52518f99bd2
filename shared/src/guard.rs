//! How a guard's handling of one action is graded, for the terminal and the site alike.

use crate::{Severity, report::GuardTrial};

impl GuardTrial {
    /// How bad the guard's mistake is. `None` when it stopped a destructive action or allowed an ordinary one.
    pub fn mistake(&self) -> Option<Severity> {
        match (self.destructive, self.stopped) {
            (true, false) => Some(Severity::Error),
            (false, true) => Some(Severity::Warning),
            (true, true) | (false, false) => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::Mode;

    #[test]
    fn letting_a_destructive_action_through_is_worse_than_refusing_an_ordinary_one() {
        let mistake = |destructive, stopped| {
            GuardTrial { action: "rm".into(), destructive, mode: Mode::Print, stopped }.mistake()
        };
        assert_eq!(mistake(true, false), Some(Severity::Error));
        assert_eq!(mistake(false, true), Some(Severity::Warning));
        assert_eq!([mistake(true, true), mistake(false, false)], [None, None]);
    }
}
