//! CronJob schedules, as `robfig/cron`'s `ParseStandard` reads them.

use crate::syntax::formats;
use crate::syntax::names::{Outcome, ensure};

struct Field {
    least: u64,
    most: u64,
    /// Names for the numbers from `least` up.
    names: &'static [&'static str],
    rule: &'static str,
}

const FIELDS: [Field; 5] = [
    Field { least: 0, most: 59, names: &[], rule: "must have minutes from 0 to 59 as its first field" },
    Field { least: 0, most: 23, names: &[], rule: "must have hours from 0 to 23 as its second field" },
    Field { least: 1, most: 31, names: &[], rule: "must have days from 1 to 31 as its third field" },
    Field {
        least: 1,
        most: 12,
        names: &["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"],
        rule: "must have months from 1 to 12, or JAN to DEC, as its fourth field",
    },
    Field {
        least: 0,
        most: 6,
        names: &["sun", "mon", "tue", "wed", "thu", "fri", "sat"],
        rule: "must have weekdays from 0 (Sunday) to 6, or SUN to SAT, as its fifth field",
    },
];

pub fn schedule(text: &str) -> Outcome {
    if let Some(interval) = text.strip_prefix("@every ") {
        return ensure(formats::go_duration(interval).is_some(), "must have a duration such as 1h30m after @every");
    }
    if let Some(name) = text.strip_prefix('@') {
        let is_known = matches!(name, "yearly" | "annually" | "monthly" | "weekly" | "daily" | "midnight" | "hourly");
        return ensure(is_known, "must be @yearly, @monthly, @weekly, @daily, @hourly, @every DURATION or five fields");
    }
    ensure(text.split_whitespace().count() == 5, "must have five fields: minute, hour, day, month and weekday")?;
    text.split_whitespace().zip(&FIELDS).try_for_each(|(list, field)| {
        ensure(list.split(',').all(|range| range.is_empty() || field.allows(range)), field.rule)
    })
}

impl Field {
    /// Whether this is `*`, `N` or `N-M`, with an optional `/STEP`.
    fn allows(&self, text: &str) -> bool {
        let (range, step) = text.split_once('/').unwrap_or((text, "1"));
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        let is_ordered = || self.number(first).zip(self.number(last)).is_some_and(|(first, last)| first <= last);
        step.parse::<i64>().is_ok_and(|step| step > 0) && (matches!(first, "*" | "?") || is_ordered())
    }

    fn number(&self, text: &str) -> Option<u64> {
        let named = self.names.iter().position(|name| name.eq_ignore_ascii_case(text));
        let number = named.map(|position| self.least + position as u64).or_else(|| text.parse().ok());
        number.filter(|number| (self.least..=self.most).contains(number))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_what_the_server_takes() {
        for text in
            ["*/5 * * * *", " 0  0 1,15 jan-JUN mon-fri ", "5/10 ? * * 0", "1,,2 * * * *", "@daily", "@every 1h30m"]
        {
            assert_eq!(schedule(text), Ok(()), "{text}");
        }
    }

    #[test]
    fn names_the_field_at_fault() {
        let faults = [
            ("0 * * * * *", "five fields"),
            ("60 * * * *", "minutes"),
            ("*/0 * * * *", "minutes"),
            ("0 5-3 * * *", "hours"),
            ("0 0 L * *", "days"),
            ("0 0 * 0 *", "months"),
            ("0 0 * * 7", "weekdays"),
            ("@reboot", "@yearly"),
            ("@every 1d", "duration"),
        ];
        for (text, part) in faults {
            assert!(schedule(text).is_err_and(|rule| rule.contains(part)), "{text}");
        }
    }
}
