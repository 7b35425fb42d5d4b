//! Dates, in UTC only.

use std::fmt::Write;
use std::time::SystemTime;

use chrono::{DateTime, NaiveDate, NaiveDateTime, TimeDelta, Utc};

use crate::context::{Cx, Result, refuse, show};

pub const FULL: &str = "%F %T.%f %z";

pub fn require_utc(cx: Cx<'_>) -> Result {
    match cx.env.get("TZ").map(String::as_str) {
        None | Some("" | "UTC" | "UTC0" | "GMT" | "Etc/UTC") => Ok(()),
        Some(zone) => refuse(format!("the time zone {zone}")),
    }
}

pub fn format(cx: Cx<'_>, time: SystemTime, layout: &str) -> Result<String> {
    require_utc(cx)?;
    let mut text = String::new();
    match write!(text, "{}", DateTime::<Utc>::from(time).format(layout)) {
        Ok(()) => Ok(text),
        Err(_) => refuse(format!("the date format {layout}")),
    }
}

pub fn parse(cx: Cx<'_>, text: &[u8]) -> Result<SystemTime> {
    require_utc(cx)?;
    let text = show(text);
    let plain = text.trim().trim_end_matches("UTC").trim_end_matches('Z').trim_end();
    let seconds = || DateTime::from_timestamp(plain.strip_prefix('@')?.parse().ok()?, 0);
    let with_time = || {
        ["%F %T%.f", "%FT%T%.f", "%F %R", "%FT%R"]
            .iter()
            .find_map(|layout| NaiveDateTime::parse_from_str(plain, layout).ok())
    };
    let midnight = || NaiveDate::parse_from_str(plain, "%F").ok()?.and_hms_opt(0, 0, 0);
    let absolute = with_time().or_else(midnight).map(|time| time.and_utc());
    match absolute.or_else(seconds).or_else(|| relative(plain)) {
        Some(time) => Ok(time.into()),
        None => refuse(format!("the date '{text}'")),
    }
}

fn relative(text: &str) -> Option<DateTime<Utc>> {
    let (count, unit): (i64, _) = match text.split_whitespace().collect::<Vec<_>>()[..] {
        ["now" | "today"] => (0, "day"),
        ["yesterday"] => (-1, "day"),
        ["tomorrow"] => (1, "day"),
        [count, unit] => (count.parse().ok()?, unit),
        [count, unit, "ago"] => (count.parse::<i64>().ok()?.checked_neg()?, unit),
        _ => return None,
    };
    let seconds = match unit.trim_end_matches('s') {
        "sec" | "second" => 1,
        "min" | "minute" => 60,
        "hour" => 3600,
        "day" => 86_400,
        "week" => 604_800,
        _ => return None,
    };
    DateTime::<Utc>::from(SystemTime::now())
        .checked_add_signed(TimeDelta::try_seconds(count.checked_mul(seconds)?)?)
}
