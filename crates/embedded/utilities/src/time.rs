//! Dates, in UTC only.

use std::fmt::Write;
use std::time::SystemTime;

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, TimeDelta, Utc};

use crate::context::{Cx, Result, refuse, refuse_if, show};
use crate::options::count_digits;

pub const FULL: &str = "%F %T.%N %z";

pub fn require_utc(cx: Cx<'_>) -> Result {
    match cx.env.get("TZ").map(String::as_str) {
        None | Some("" | "UTC" | "UTC0" | "GMT" | "Etc/UTC") => Ok(()),
        Some(zone) => refuse(format!("the time zone {zone}")),
    }
}

pub fn format(cx: Cx<'_>, time: SystemTime, layout: &str) -> Result<String> {
    require_utc(cx)?;
    let is_gmt = cx.env.get("TZ").is_some_and(|zone| zone == "GMT");
    format_utc(time, layout, if is_gmt { "GMT" } else { "UTC" })
}

/// `layout` is as GNU date's, and `zone` is what its `%Z` gives.
pub fn format_utc(time: SystemTime, mut layout: &str, zone: &str) -> Result<String> {
    let (time, mut text) = (DateTime::<Utc>::from(time), String::new());
    // Each of GNU's tools pads and signs other years in its own way.
    refuse_if(!(1000..10_000).contains(&time.year()), "a year that has not four digits")?;
    while let Some((plain, rest)) = layout.split_once('%') {
        text += plain;
        let length = rest
            .find(|letter: char| !"-_:0123456789".contains(letter))
            .map_or(0, |at| rest.ceil_char_boundary(at + 1));
        let ours = match &rest[..length] {
            "N" | "9N" => "9f",
            "6N" => "6f",
            "3N" => "3f",
            known if known == "s" || !known.ends_with(['f', 'v', '+', 's']) => known,
            _ => "",
        };
        if ours == "Z" {
            text += zone;
        } else if write!(text, "{}", time.format(&format!("%{ours}"))).is_err() {
            return refuse(format!("%{} in a date", &rest[..length]));
        }
        layout = &rest[length..];
    }
    Ok(text + layout)
}

pub fn parse(cx: Cx<'_>, text: &[u8]) -> Result<SystemTime> {
    require_utc(cx).and_then(|()| parse_utc(text))
}

pub fn parse_utc(text: &[u8]) -> Result<SystemTime> {
    let text = show(text);
    let plain = text.trim();
    let zoneless = plain.strip_suffix("UTC").or(plain.strip_suffix('Z'));
    let plain = zoneless.filter(|_| !plain.starts_with('@')).unwrap_or(plain).trim_end();
    // The library reads the year 24 as written, and takes a signed year, a time with no space before it and a
    // 60th second. GNU does none of that.
    let is_glued =
        matches!(plain.as_bytes(), [_, _, _, _, b'-', _, _, b'-', _, _, b'0'..=b'9', ..]);
    let is_odd =
        is_glued || (plain.matches('-').count() > 1 && count_digits(plain.as_bytes()) != 4);
    refuse_if(is_odd || plain.contains(":60"), format_args!("the date '{text}'"))?;
    let seconds = || DateTime::from_timestamp(plain.strip_prefix('@')?.parse().ok()?, 0);
    let with_time = || {
        ["%F %T%.f", "%FT%T%.f", "%F %R", "%FT%R"]
            .iter()
            .find_map(|layout| NaiveDateTime::parse_from_str(plain, layout).ok())
    };
    let midnight = || NaiveDate::parse_from_str(plain, "%F").ok()?.and_hms_opt(0, 0, 0);
    let from_date = || {
        let (date, offset) = plain.split_once(' ')?;
        relative(
            NaiveDate::parse_from_str(date, "%F").ok()?.and_hms_opt(0, 0, 0)?.and_utc(),
            &offset.replace("+ ", "+").replace("- ", "-"),
        )
    };
    let absolute = with_time().or_else(midnight).map(|time| time.and_utc());
    match absolute
        .or_else(|| Some(DateTime::parse_from_rfc3339(text.trim()).ok()?.to_utc()))
        .or_else(seconds)
        .or_else(|| relative(SystemTime::now().into(), plain))
        .or_else(from_date)
    {
        Some(time) => Ok(time.into()),
        None => refuse(format!("the date '{text}'")),
    }
}

fn relative(base: DateTime<Utc>, text: &str) -> Option<DateTime<Utc>> {
    let (count, unit): (i64, _) = match text.split_whitespace().collect::<Vec<_>>()[..] {
        ["now" | "today"] => (0, "day"),
        ["yesterday"] => (-1, "day"),
        ["tomorrow"] => (1, "day"),
        [count, unit] => (count.parse().ok()?, unit),
        [count, unit, "ago"] => (count.parse::<i64>().ok()?.checked_neg()?, unit),
        _ => return None,
    };
    let seconds = match unit.strip_suffix('s').unwrap_or(unit) {
        "sec" | "second" => 1,
        "min" | "minute" => 60,
        "hour" => 3600,
        "day" => 86_400,
        "week" => 604_800,
        _ => return None,
    };
    base.checked_add_signed(TimeDelta::try_seconds(count.checked_mul(seconds)?)?)
}
