//! Wall time, for display and TTLs, and the parsing of times and durations that people type.
//!
//! A [`Time`] always lies between 1970 and the end of 9999, and arithmetic stops at those bounds.
//! The order of events comes from the logical clock in their header, and not from wall time.

use std::fmt;
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use chrono::{DateTime, Local, NaiveDate, NaiveDateTime, NaiveTime, SecondsFormat, TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use crate::error::ErrorKind;

/// A moment, to the millisecond. As text it is RFC 3339, in UTC.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Time(i64);

/// A source of the time. `Env` supplies the real clock, and all other code is given that one.
pub type Clock = fn() -> Time;

/// The end of the year 9999, the last that RFC 3339 can write.
const MAX_MILLIS: i64 = 253_402_300_799_999;

impl Time {
    /// Milliseconds since 1970.
    pub fn millis(self) -> i64 {
        self.0
    }

    pub(crate) fn at(time: SystemTime) -> Self {
        let since_epoch = time
            .duration_since(SystemTime::UNIX_EPOCH)
            .unwrap_or_default();
        Self::from_millis(bounded_millis(since_epoch))
    }

    pub(crate) fn from_millis(millis: i64) -> Self {
        Self(millis.clamp(0, MAX_MILLIS))
    }

    pub(crate) fn plus(self, span: Duration) -> Self {
        Self::from_millis(self.0 + bounded_millis(span))
    }

    pub(crate) fn minus(self, span: Duration) -> Self {
        Self::from_millis(self.0 - bounded_millis(span))
    }

    /// The time that has passed since `earlier`, or zero if `earlier` is in fact later.
    pub(crate) fn since(self, earlier: Self) -> Duration {
        let millis = (self.0 - earlier.0).max(0);
        Duration::from_millis(millis as u64)
    }

    /// The time between the two moments, whichever is later. The order is not always known, because
    /// a clock can be set back, or be another machine's.
    pub(crate) fn distance(self, other: Self) -> Duration {
        self.since(other).max(other.since(self))
    }

    pub(crate) fn utc(self) -> DateTime<Utc> {
        DateTime::from_timestamp_millis(self.0).unwrap_or_default()
    }

    /// Reads what people type after `--since`: an age, a local date or time, or RFC 3339.
    pub(crate) fn parse_moment(text: &str, now: Self) -> anyhow::Result<Self> {
        if let Some(time) = parse_local_time(text) {
            return Ok(time);
        }
        if let Some(time) = parse_time_of_day(text, now) {
            return Ok(time);
        }
        if let Ok(time) = text.parse() {
            return Ok(time);
        }
        if let Ok(age) = parse_duration(text.trim_end_matches(" ago")) {
            return Ok(now.minus(age));
        }
        Err(ErrorKind::Invalid.error(
            format!("{text:?} is not a time"),
            "write an age such as 2h, a date such as 2026-03-01, or RFC 3339",
        ))
    }

    /// Reads what people type after `--until`: a time of day, a duration, a local date and time, or
    /// RFC 3339. The result is later than `now`.
    pub(crate) fn parse_deadline(text: &str, now: Self) -> anyhow::Result<Self> {
        let hint = "write a time of day such as 07:00, a duration such as 8h, or a date and time \
                    such as \"2026-03-01 07:00\"";
        let deadline = next_time_of_day(text, now)
            .or_else(|| parse_local_time(text))
            .or_else(|| text.parse().ok())
            .or_else(|| Some(now.plus(parse_duration(text).ok()?)));

        match deadline {
            Some(deadline) if deadline > now => Ok(deadline),
            Some(_) => Err(ErrorKind::Invalid.error(format!("{text:?} has passed"), hint)),
            None => Err(ErrorKind::Invalid.error(format!("{text:?} is not a time"), hint)),
        }
    }
}

/// The first moment after `now` at which the local clock shows this `HH:MM`.
fn next_time_of_day(text: &str, now: Time) -> Option<Time> {
    let time_of_day = NaiveTime::parse_from_str(text, "%H:%M").ok()?;
    let today = now.utc().with_timezone(&Local).date_naive();

    for day in today.iter_days().take(2) {
        // The change to summer time skips an hour, whose times then fall an hour later.
        let wanted = day.and_time(time_of_day);
        let local = [wanted, wanted + TimeDelta::hours(1)]
            .iter()
            .find_map(|naive| naive.and_local_timezone(Local).earliest())?;

        let moment = Time::from_millis(local.timestamp_millis());
        if moment > now {
            return Some(moment);
        }
    }
    None
}

/// The span in milliseconds, cut so that adding it to any time cannot overflow.
fn bounded_millis(span: Duration) -> i64 {
    span.as_millis().min(MAX_MILLIS as u128) as i64
}

/// Reads a date, with or without a time of day, in the local time zone.
fn parse_local_time(text: &str) -> Option<Time> {
    let naive = parse_naive_time(text)?;
    let local = naive.and_local_timezone(Local).earliest()?;
    Some(Time::from_millis(local.timestamp_millis()))
}

/// Reads `03:00` or `03:00:15` as the last moment at which the local clock said so.
fn parse_time_of_day(text: &str, now: Time) -> Option<Time> {
    let time_of_day = NaiveTime::from_str(text).ok()?;
    let local_now = now.utc().with_timezone(&Local);

    let mut day = local_now.date_naive();
    if time_of_day > local_now.time() {
        day = day.pred_opt()?;
    }
    let local = day
        .and_time(time_of_day)
        .and_local_timezone(Local)
        .earliest()?;
    Some(Time::from_millis(local.timestamp_millis()))
}

/// Reads `2026-03-01`, `2026-03-01 12:30` or `2026-03-01 12:30:15`. A `T` may replace the space.
fn parse_naive_time(text: &str) -> Option<NaiveDateTime> {
    if let Ok(day) = NaiveDate::from_str(text) {
        return Some(day.and_time(NaiveTime::MIN));
    }

    let text = text.replacen(' ', "T", 1);
    if let Ok(time) = NaiveDateTime::from_str(&text) {
        return Some(time);
    }

    let with_seconds = format!("{text}:00");
    NaiveDateTime::from_str(&with_seconds).ok()
}

/// Reads a span such as `90s`, `10m` or `1h30m`. A span longer than a century is cut to that.
pub fn parse_duration(text: &str) -> anyhow::Result<Duration> {
    // A century is as good as for ever, and can be added to any instant.
    const CENTURY: Duration = Duration::from_secs(100 * 365 * 86_400);

    let Ok(span) = humantime::parse_duration(text.trim()) else {
        return Err(ErrorKind::Invalid.error(
            format!("{text:?} is not a duration"),
            "write a number and a unit, such as 90s, 10m, 2h or 7d",
        ));
    };
    Ok(span.min(CENTURY))
}

impl FromStr for Time {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        let time = DateTime::parse_from_rfc3339(text)?;
        Ok(Self::from_millis(time.timestamp_millis()))
    }
}

impl TryFrom<String> for Time {
    type Error = anyhow::Error;

    fn try_from(text: String) -> anyhow::Result<Self> {
        text.parse()
    }
}

impl From<Time> for String {
    fn from(time: Time) -> Self {
        time.utc().to_rfc3339_opts(SecondsFormat::Millis, true)
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&String::from(*self))
    }
}
