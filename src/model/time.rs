//! Wall time, for display and TTLs. Order comes from the logical clock.

use std::fmt;
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use chrono::{DateTime, Local, NaiveDate, NaiveDateTime, NaiveTime, SecondsFormat, Utc};
use serde::{Deserialize, Serialize};

use crate::error::FaultKind;

/// A moment, to the millisecond. As text it is RFC 3339, in UTC.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Time(i64);

/// Where the time comes from. `Env` supplies the real one, and everything else is handed that.
pub type Clock = fn() -> Time;

/// The end of the year 9999, the last that RFC 3339 can write.
const LAST: i64 = 253_402_300_799_999;

impl Time {
    /// Milliseconds since 1970.
    pub fn millis(self) -> i64 {
        self.0
    }

    pub(crate) fn at(time: SystemTime) -> Self {
        Self::default().plus(
            time.duration_since(SystemTime::UNIX_EPOCH)
                .unwrap_or_default(),
        )
    }

    pub(crate) fn from_millis(millis: i64) -> Self {
        Self(millis.clamp(0, LAST))
    }

    pub(crate) fn plus(self, span: Duration) -> Self {
        Self::from_millis(self.0 + span.as_millis().min(LAST as u128) as i64)
    }

    pub(crate) fn minus(self, span: Duration) -> Self {
        Self::from_millis(self.0 - span.as_millis().min(LAST as u128) as i64)
    }

    /// Zero when `earlier` is in fact later.
    pub(crate) fn since(self, earlier: Self) -> Duration {
        Duration::from_millis((self.0 - earlier.0).max(0) as u64)
    }

    /// The time between the two, whichever is later: a clock can be set back, or be another machine's.
    pub(crate) fn distance(self, other: Self) -> Duration {
        self.since(other).max(other.since(self))
    }

    pub(crate) fn utc(self) -> DateTime<Utc> {
        DateTime::from_timestamp_millis(self.0).unwrap_or_default()
    }

    /// Reads what people type after `--since`: an age, a local date or time, or RFC 3339.
    pub(crate) fn parse_moment(text: &str, now: Self) -> anyhow::Result<Self> {
        let local = NaiveDate::from_str(text)
            .map(|day| day.and_time(NaiveTime::MIN))
            .or_else(|_| {
                let text = text.replacen(' ', "T", 1);
                NaiveDateTime::from_str(&text)
                    .or_else(|_| NaiveDateTime::from_str(&format!("{text}:00")))
            });
        let local = local
            .ok()
            .and_then(|time| time.and_local_timezone(Local).earliest());
        local
            .map(|time| Self::from_millis(time.timestamp_millis()))
            .or_else(|| text.parse().ok())
            .or_else(|| Some(now.minus(parse_duration(text.trim_end_matches(" ago")).ok()?)))
            .ok_or_else(|| {
                FaultKind::Invalid.error(
                    format!("{text:?} is not a time"),
                    "write an age such as 2h, a date such as 2026-03-01, or RFC 3339",
                )
            })
    }
}

/// Reads a span such as `90s`, `10m` or `1h30m`.
pub fn parse_duration(text: &str) -> anyhow::Result<Duration> {
    // A century is as good as for ever, and can be added to any instant.
    const CENTURY: Duration = Duration::from_secs(100 * 365 * 86_400);
    humantime::parse_duration(text.trim())
        .map(|span| span.min(CENTURY))
        .map_err(|_| {
            FaultKind::Invalid.error(
                format!("{text:?} is not a duration"),
                "write a number and a unit, such as 90s, 10m, 2h or 7d",
            )
        })
}

impl FromStr for Time {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        Ok(Self::from_millis(
            DateTime::parse_from_rfc3339(text)?.timestamp_millis(),
        ))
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
