//! Dates, in UTC. A "broken down" time is `[year, month from 0, day, hour, minute, second, weekday, day of year from 0]`.

use std::time::UNIX_EPOCH;

use chrono::format::{ParseErrorKind, Parsed, StrftimeItems, parse_and_remainder};
use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, TimeDelta, Timelike};

use crate::jq::escape::{leave, refuse};
use crate::jq::value::{Value, fail};

/// The conversions that chrono reads as C does, and those that it writes so. A number's may have `-`, `_` or `0`.
const READ: &str = "YymdeHIMSpbBhaAFTDRzZ";
const WRITTEN: &str = "aAbBcDFhnpPrRtTxXzZs%CdegGHIjklmMSuUVwWyY";
const NUMBERS: &str = "CdegGHIjklmMSuUVwWyY";

natives! {
    "now" => |_input| Ok((UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as f64 / 1e6).into()),
    "_broken_down" => |input, name| {
        let Some(seconds) = input.float() else { return fail(format!("{}() requires numeric inputs", name.to_text())) };
        Ok(broken_down(from_seconds(seconds), seconds - seconds.floor()).into())
    },
    "mktime" => |input| match from_fields(&input).map(|time| time.and_utc().timestamp()) {
        Some(-2 | -1) => refuse("the last two seconds of 1969, which jq takes for an error"),
        Some(seconds) => Ok((seconds as f64).into()),
        None if input.items().is_none() => fail("mktime requires array inputs"),
        None => fail("mktime requires parsed datetime inputs"),
    },
    (host) "_local_zone" => |_input| {
        crate::time::require_utc(host.cx).unwrap_or_else(|stop| leave(stop));
        Ok(host.cx.env.get("TZ").filter(|zone| *zone == "GMT").map_or("UTC", |zone| zone).into())
    },
    (host) "_written" => |input, layout, name, zone| match (layout.text(), input.float().map(from_seconds).or_else(|| from_fields(&input))) {
        (Some(layout), Some(time)) => {
            // C works these seconds out in the local zone.
            if layout.contains("%s") {
                crate::time::require_utc(host.cx).unwrap_or_else(|stop| leave(stop));
            }
            Ok(time.and_utc().format(&checked(layout, WRITTEN, &[("Z", &zone.to_text())])).to_string().into())
        }
        (None, time) if time.is_some() || input.items().is_some() => fail(format!("{}/1 requires a string format", name.to_text())),
        _ => fail(format!("{}/1 requires parsed datetime inputs", name.to_text())),
    },
    "strptime" => |input, layout| match input.text().zip(layout.text()) {
        Some((text, layout)) => parse(text, layout).map_or_else(|| fail(format!("date \"{text}\" does not match format \"{layout}\"")), Ok),
        None => fail("strptime/1 requires string inputs and arguments"),
    },
}

/// The layout with some conversions replaced. Any that is not `known` is refused.
fn checked(layout: &str, known: &str, changes: &[(&str, &str)]) -> String {
    let (mut out, mut rest) = (String::new(), layout);
    while let Some(at) = rest.find(['%', '\0']) {
        let has_flags = |kind: u8| known == WRITTEN && NUMBERS.contains(kind as char);
        let end = match rest.as_bytes()[at..] {
            [b'%', b'-' | b'_' | b'0', kind, ..] if has_flags(kind) => at + 3,
            [b'%', kind, ..] if known.contains(kind as char) => at + 2,
            _ => refuse(format_args!("the date format {layout:?}")),
        };
        let change = changes.iter().find(|(kind, _)| *kind == &rest[at + 1..end]);
        out.extend([&rest[..at], change.map_or(&rest[at..end], |change| change.1)]);
        rest = &rest[end..];
    }
    out + rest
}

fn in_range(time: Option<NaiveDateTime>) -> NaiveDateTime {
    let time = time.filter(|time| (1000..=9999).contains(&time.year()));
    time.unwrap_or_else(|| refuse("a partial or ambiguous date, or a year outside 1000 to 9999"))
}

fn from_seconds(seconds: f64) -> NaiveDateTime {
    let time = DateTime::from_timestamp(seconds as i64, 0).filter(|_| !seconds.is_nan());
    in_range(time.map(|time| time.naive_utc()))
}

/// A field beyond its range carries over, as in C's `timegm`.
fn from_fields(input: &Value) -> Option<NaiveDateTime> {
    let mut fields = [1900, 0, 0, 0, 0, 0, 0, 0_i64];
    for (field, item) in fields.iter_mut().zip(input.items()?) {
        *field = (item.float().filter(|float| !float.is_nan())? as i32).into();
    }
    let [year, month, day, hour, minute, second, ..] = fields;
    let year = (year + month.div_euclid(12)).try_into().unwrap_or(i32::MAX);
    let first = NaiveDate::from_ymd_opt(year, month.rem_euclid(12) as u32 + 1, 1);
    let seconds = TimeDelta::seconds((((day - 1) * 24 + hour) * 60 + minute) * 60 + second);
    Some(in_range(first.and_then(|first| NaiveDateTime::from(first).checked_add_signed(seconds))))
}

fn broken_down(time: NaiveDateTime, fraction: f64) -> Vec<Value> {
    let date = [time.year() as u32, time.month0(), time.day(), time.hour(), time.minute()];
    let days = [time.weekday().num_days_from_sunday(), time.ordinal0()].map(f64::from);
    let second = f64::from(time.second()) + fraction;
    date.map(f64::from).into_iter().chain([second]).chain(days).map(Value::from).collect()
}

/// `Z`, `+0100`, `+01:00`, or `+01` at the end.
fn has_plain_zone(text: &str) -> bool {
    let digits =
        |zone: &str| zone.replacen(':', "", 1).bytes().take_while(u8::is_ascii_digit).count();
    let zones: Vec<_> = text.split(['+', '-']).skip(1).collect();
    text.contains('Z')
        || zones.iter().any(|zone| digits(zone) == 4)
        || zones.last().is_some_and(|zone| zone.len() == 2)
}

/// As in C, a zone is read but not applied. C keeps fields that disagree or are missing, and those are refused.
fn parse(text: &str, layout: &str) -> Option<Value> {
    let lenient = [("a", "%A"), ("b", "%B"), ("h", "%B"), ("z", "%#z"), ("Z", " %Z")];
    let (mut fields, ours) = (Parsed::new(), checked(layout, READ, &lenient));
    let parsed = parse_and_remainder(&mut fields, text, StrftimeItems::new(&ours));
    // chrono takes other spaces and signs than C does.
    let is_odd = |it: char| "\0\x0b−".contains(it) || (it.is_whitespace() && !it.is_ascii());
    let has_sign = text.starts_with('+') && !layout.starts_with("%z");
    let rest = match (parsed.map_err(|error| error.kind()), has_sign || text.contains(is_odd)) {
        (Ok(rest), false) if !layout.contains("%z") || has_plain_zone(text) => rest,
        (Err(ParseErrorKind::Invalid | ParseErrorKind::TooShort), false) => return None,
        _ => refuse(format_args!("the date {text:?} in the format {layout:?}")),
    };
    rest.bytes().next().is_none_or(|next| next.is_ascii_whitespace()).then_some(())?;
    let hour = fields.hour_mod_12().map_or(0, |hour| hour + 12 * fields.hour_div_12().unwrap_or(0));
    let (minute, second) = (fields.minute().unwrap_or(0), fields.second().unwrap_or(0));
    // C has a year of two digits override the century, and takes 69 for 1969.
    let is_plain = fields.year_mod_100().is_none_or(|short| short != 69 && fields.year().is_none());
    let two_hours = ours.contains("%I") && ["%H", "%T", "%R"].iter().any(|it| ours.contains(it));
    let date = fields.to_naive_date().ok().filter(|_| is_plain && !two_hours);
    let time = in_range(date.and_then(|date| date.and_hms_opt(hour, minute, second)));
    let unread = (!rest.is_empty()).then(|| rest.into());
    Some(broken_down(time, 0.0).into_iter().chain(unread).collect())
}
