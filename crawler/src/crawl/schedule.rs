//! Schedules as crontab writes them, such as `*/5 * * * *`, `30 2 * * 1-5` or `@daily`.
//!
//! The `cron` crate wants seconds first, counts Sunday as 1, and requires both day fields to match. Five fields are
//! translated, so that they mean what they do in a crontab. Six or seven go to the crate as they stand.

use std::str::FromStr;

use chrono::{DateTime, Utc};

const WEEKDAYS: [&str; 8] = ["sun", "mon", "tue", "wed", "thu", "fri", "sat", "sun"];

/// Times in UTC. It fires when any of its parts does.
#[derive(Debug, Clone)]
pub struct Schedule(Vec<cron::Schedule>);

impl Schedule {
    pub fn next_after(&self, time: DateTime<Utc>) -> Option<DateTime<Utc>> {
        self.0.iter().filter_map(|part| part.after(&time).next()).min()
    }

    /// Whether it has fired between `last` and now. What has never run is due.
    pub fn is_due(&self, last: Option<DateTime<Utc>>) -> bool {
        let now = Utc::now();
        // A time far ahead was written under a wrong clock, and must not stop the schedule until then.
        last.is_none_or(|last| (last - now).num_minutes() > 5 || self.next_after(last).is_some_and(|at| at <= now))
    }
}

impl FromStr for Schedule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const USAGE: &str = "expected five fields (minute, hour, day, month, weekday), such as \"*/5 * * * *\"";
        let text = text.trim().trim_matches(['"', '\'']).to_ascii_lowercase();
        let parts = match text.split_whitespace().collect::<Vec<_>>()[..] {
            [minute, hour, day, month, weekday] => {
                let weekdays = weekdays(weekday).ok_or("a weekday is 0 to 7, where both are Sunday, or sun to sat")?;
                let (minute, hour) = (whole_step(minute, 60), whole_step(hour, 24));
                let line = |day: &str, weekdays: &str| format!("0 {minute} {hour} {day} {month} {weekdays}");
                match day.starts_with(['*', '?']) || weekday.starts_with(['*', '?']) {
                    true => vec![line(day, &weekdays)],
                    false => vec![line(day, "*"), line("*", &weekdays)],
                }
            }
            ["@midnight"] => vec!["@daily".to_owned()],
            ["@annually"] => vec!["@yearly".to_owned()],
            [word] if word.starts_with('@') => vec![text.clone()],
            ref fields if (6..=7).contains(&fields.len()) => vec![text.clone()],
            _ => return Err(USAGE.to_owned()),
        };
        let explain = |error: cron::error::Error| match error.to_string().lines().nth(2) {
            Some(reason) if !reason.is_empty() => reason.to_owned(),
            _ => USAGE.to_owned(),
        };
        let schedule = Self(parts.iter().map(|part| part.parse()).collect::<Result<_, _>>().map_err(explain)?);
        schedule.next_after(Utc::now()).ok_or("that time never comes")?;
        Ok(schedule)
    }
}

/// crontab reads `*/60` in the minutes as minute 0, and the crate refuses it.
fn whole_step(field: &str, span: u32) -> &str {
    if field == format!("*/{span}") { "0" } else { field }
}

/// A weekday field as a list of names.
fn weekdays(field: &str) -> Option<String> {
    let number = |day: &str| {
        let named = || WEEKDAYS.iter().position(|name| day.starts_with(name));
        day.parse().ok().filter(|number| *number < WEEKDAYS.len()).or_else(named)
    };
    let mut names: Vec<&str> = Vec::new();
    for item in field.split(',') {
        let (range, step) = match item.split_once('/') {
            Some((range, step)) => (range, Some(step.parse().ok().filter(|step| *step > 0)?)),
            None => (item, None),
        };
        let (first, last) = match range.split_once('-') {
            _ if matches!(range, "*" | "?") => (0, 6),
            Some((first, last)) => (number(first)?, number(last)?),
            None => (number(range)?, step.map_or(number(range)?, |_| 7)),
        };
        let last = if last == 0 && first > 0 { 7 } else { last };
        names.extend(WEEKDAYS.get(first..=last).filter(|days| !days.is_empty())?.iter().step_by(step.unwrap_or(1)));
    }
    Some(names.join(","))
}

#[cfg(test)]
mod tests {
    use chrono::{Datelike, Timelike};
    use proptest::prelude::*;

    use super::*;

    /// The next firings after Saturday 2 January 2027, 10:00.
    fn firings(text: &str, count: usize) -> Vec<DateTime<Utc>> {
        let schedule: Schedule = text.parse().unwrap();
        let start = "2027-01-02T10:00:00Z".parse().unwrap();
        std::iter::successors(Some(start), |time| schedule.next_after(*time)).skip(1).take(count).collect()
    }

    fn shown(text: &str, count: usize) -> Vec<String> {
        firings(text, count).iter().map(|time| time.format("%a %d %H:%M:%S").to_string()).collect()
    }

    #[test]
    fn five_fields_mean_what_they_do_in_a_crontab() {
        assert_eq!(shown("*/20 * * * *", 2), ["Sat 02 10:20:00", "Sat 02 10:40:00"]);
        assert_eq!(shown("*/60 * * * *", 1), ["Sat 02 11:00:00"]);
        assert_eq!(shown(" 30 2 * * 1-5\r", 1), ["Mon 04 02:30:00"]);
        assert_eq!(shown("0 0 * * FRI-SUN", 2), ["Sun 03 00:00:00", "Fri 08 00:00:00"]);
        assert_eq!(shown("0 0 * * 0", 1), shown("\"0 0 * * 7\"", 1));
        assert_eq!(shown("0 0 5 * 0", 3), ["Sun 03 00:00:00", "Tue 05 00:00:00", "Sun 10 00:00:00"]);
    }

    #[test]
    fn shorthands_and_seconds_are_accepted_too() {
        assert_eq!(shown("@hourly", 1), ["Sat 02 11:00:00"]);
        assert_eq!(shown("*/2 * * * * *", 1), ["Sat 02 10:00:02"]);
    }

    #[test]
    fn a_wrong_schedule_says_what_is_wrong() {
        for (text, part) in [
            ("hourly", "five fields"),
            ("61 * * * *", "Minutes"),
            ("0 0 * * 8", "weekday"),
            ("0 0 * * 5-2", "weekday"),
            ("0 0 31 2 *", "never comes"),
        ] {
            let error = text.parse::<Schedule>().unwrap_err();
            assert!(error.contains(part), "{text}: {error}");
        }
    }

    proptest! {
        #![proptest_config(crate::crawl::json::tests::seeded())]

        #[test]
        fn a_weekday_range_fires_on_exactly_its_days(minute in 0..60u32, first in 0..8u32, length in 0..8u32) {
            let last = (first + length).min(7);
            let times = firings(&format!("{minute} 3 * * {first}-{last}"), 8);
            let fired: std::collections::BTreeSet<_> = times.iter().map(|t| t.weekday().num_days_from_sunday()).collect();
            prop_assert_eq!(fired, (first..=last).map(|day| day % 7).collect());
            prop_assert!(times.iter().all(|time| (time.hour(), time.minute()) == (3, minute)));
        }

        #[test]
        fn any_text_is_refused_or_has_a_next_time(text in "([0-9*/,?a-z-]{1,4} ){4,5}[0-9*/,-]{1,5}") {
            if let Ok(schedule) = text.parse::<Schedule>() {
                prop_assert!(schedule.next_after(Utc::now()).is_some());
            }
        }
    }
}
