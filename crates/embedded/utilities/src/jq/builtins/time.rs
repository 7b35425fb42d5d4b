//! Dates, in UTC. A "broken down" time is `[year, month from 0, day, hour, minute, second, weekday, day of year from 0]`.

use std::fmt::Write;
use std::time::UNIX_EPOCH;

use chrono::format::{Parsed, StrftimeItems, parse_and_remainder};
use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, TimeDelta, Timelike};

use super::Builtin;
use crate::jq::value::{Result, Value, fail};

pub fn all() -> Vec<Builtin> {
    builtins! {
        "now" => |_input| Ok(UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64().into()),
        "gmtime" => |input| match input.float().zip(from_seconds(&input)) {
            Some((seconds, time)) => Ok(broken_down(time, seconds - seconds.floor()).into()),
            None => fail("gmtime() requires numeric inputs"),
        },
        "mktime" => |input| match from_fields(&input) {
            Some(time) => Ok(time.and_utc().timestamp().into()),
            None if input.items().is_none() => fail("mktime requires array inputs"),
            None => fail("mktime requires parsed datetime inputs"),
        },
        "strftime" => |input, layout| {
            let Some(time) = from_seconds(&input).or_else(|| from_fields(&input)) else {
                return fail("strftime/1 requires parsed datetime inputs");
            };
            let mut text = String::new();
            match layout.text().map(|layout| write!(text, "{}", time.and_utc().format(layout))) {
                Some(Ok(())) => Ok(text.into()),
                Some(Err(_)) => layout.fail("is not a valid date format"),
                None => fail("strftime/1 requires a string format"),
            }
        },
        "strptime" => |input, layout| {
            let Some((text, layout)) = input.text().zip(layout.text()) else {
                return fail("strptime/1 requires string inputs and arguments");
            };
            parse(text, layout).map_or_else(|| fail(format_args!("date \"{text}\" does not match format \"{layout}\"")), Ok)
        },
    }
}

fn from_seconds(input: &Value) -> Option<NaiveDateTime> {
    Some(DateTime::from_timestamp(input.float()? as i64, 0)?.naive_utc())
}

/// A field beyond its range carries over, as in C's `timegm`.
fn from_fields(input: &Value) -> Option<NaiveDateTime> {
    let mut fields = [0_i64; 6];
    for (field, item) in fields.iter_mut().zip(input.items()?) {
        *field = (item.float()? as i32).into();
    }
    let [year, month, day, hour, minute, second] = fields;
    let year = (year + month.div_euclid(12)).try_into().ok()?;
    let first = NaiveDate::from_ymd_opt(year, month.rem_euclid(12) as u32 + 1, 1)?;
    let seconds = (((day - 1) * 24 + hour) * 60 + minute) * 60 + second;
    first.and_hms_opt(0, 0, 0)?.checked_add_signed(TimeDelta::try_seconds(seconds)?)
}

fn broken_down(time: NaiveDateTime, fraction: f64) -> Vec<Value> {
    let whole = |field: u32| Value::from(i64::from(field));
    vec![
        i64::from(time.year()).into(),
        whole(time.month0()),
        whole(time.day()),
        whole(time.hour()),
        whole(time.minute()),
        (f64::from(time.second()) + fraction).into(),
        whole(time.weekday().num_days_from_sunday()),
        whole(time.ordinal0()),
    ]
}

/// As in C, what the layout leaves out is the start of 1900, and a zone is read but not applied.
fn parse(text: &str, layout: &str) -> Option<Value> {
    let mut parsed = Parsed::new();
    let rest = parse_and_remainder(&mut parsed, text, StrftimeItems::new(layout)).ok()?;
    let time = match parsed.timestamp() {
        Some(seconds) => DateTime::from_timestamp(seconds, 0)?.naive_utc(),
        None => {
            // Each of these fails, harmlessly, where the text has set the field.
            if parsed.year_mod_100().is_none() {
                parsed.set_year(1900).ok();
            }
            if parsed.to_naive_date().is_err() {
                parsed.set_month(1).ok();
                parsed.set_day(1).ok();
            }
            let hour = parsed.hour_div_12().unwrap_or(0) * 12 + parsed.hour_mod_12().unwrap_or(0);
            let (minute, second) = (parsed.minute().unwrap_or(0), parsed.second().unwrap_or(0));
            parsed.to_naive_date().ok()?.and_hms_opt(hour, minute, second.min(59))?
        }
    };
    let mut fields = broken_down(time, 0.0);
    fields.extend((!rest.is_empty()).then(|| rest.into()));
    rest.chars().next().is_none_or(char::is_whitespace).then(|| fields.into())
}
