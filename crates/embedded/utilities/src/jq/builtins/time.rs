//! Dates, in UTC. A "broken down" time is `[year, month from 0, day, hour, minute, second, weekday, day of year from 0]`.

use std::time::UNIX_EPOCH;

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, TimeDelta, Timelike};

use crate::jq::escape::{leave, refuse};
use crate::jq::inputs::Host;
use crate::jq::value::{Result, Value, fail};

/// The conversions that chrono writes as C does, and those of them that may have a `-`, `_` or `0` before them.
const WRITTEN: &str = "aAbBcDFhnpPrRtTxXzs%";
const PADDED: &str = "CdegGHIjklmMSuUVwWyY";
const MONTHS: &str =
    "january february march april may june july august september october november december";
const WEEKDAYS: &str = "sunday monday tuesday wednesday thursday friday saturday";

natives! {
    "now" => |_input| Ok((UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as f64 / 1e6).into()),
    "gmtime" => |input| broken_down(&input, "gmtime"),
    (host) "localtime" => |input| broken_down(&input, "localtime").inspect(|_| _ = local_zone(host)),
    "mktime" => |input| match from_fields(&input).map(|time| time.and_utc().timestamp()) {
        Some(-2 | -1) => refuse("the last two seconds of 1969, which jq takes for an error"),
        Some(seconds) => Ok((seconds as f64).into()),
        None if input.items().is_none() => fail("mktime requires array inputs"),
        None => fail("mktime requires parsed datetime inputs"),
    },
    "strftime" => |input, layout| write(&input, &layout, "strftime", "GMT"),
    (host) "strflocaltime" => |input, layout| write(&input, &layout, "strflocaltime", local_zone(host)),
    "strptime" => |input, layout| {
        let Some((text, layout)) = input.text().zip(layout.text()) else {
            return fail("strptime/1 requires string inputs and arguments");
        };
        parse(text, layout).map_or_else(|| fail(format_args!("date \"{text}\" does not match format \"{layout}\"")), Ok)
    },
}

fn local_zone(host: &Host<'_>) -> &'static str {
    crate::time::require_utc(host.cx).unwrap_or_else(|stop| leave(stop));
    if host.cx.env.get("TZ").is_some_and(|zone| zone == "GMT") { "GMT" } else { "UTC" }
}

fn in_range(time: Option<NaiveDateTime>) -> NaiveDateTime {
    let time = time.filter(|time| (1000..=9999).contains(&time.year()));
    time.unwrap_or_else(|| refuse("a date outside the years 1000 to 9999"))
}

fn from_seconds(seconds: f64) -> NaiveDateTime {
    in_range(
        DateTime::from_timestamp(seconds as i64, 0)
            .filter(|_| !seconds.is_nan())
            .map(|time| time.naive_utc()),
    )
}

/// A field beyond its range carries over, as in C's `timegm`.
fn from_fields(input: &Value) -> Option<NaiveDateTime> {
    let mut fields = [1900, 0, 0, 0, 0, 0, 0, 0_i64];
    for (field, item) in fields.iter_mut().zip(input.items()?) {
        *field = (item.float().filter(|float| !float.is_nan())? as i32).into();
    }
    let [year, month, day, hour, minute, second, ..] = fields;
    let year = (year + month.div_euclid(12)).try_into().unwrap_or(i32::MAX);
    let first =
        NaiveDate::from_ymd_opt(year, month.rem_euclid(12) as u32 + 1, 1).map(NaiveDateTime::from);
    let seconds = TimeDelta::seconds((((day - 1) * 24 + hour) * 60 + minute) * 60 + second);
    Some(in_range(first.and_then(|first| first.checked_add_signed(seconds))))
}

fn fields(time: NaiveDateTime) -> [f64; 8] {
    let (year, weekday) = (time.year() as u32, time.weekday().num_days_from_sunday());
    [
        year,
        time.month0(),
        time.day(),
        time.hour(),
        time.minute(),
        time.second(),
        weekday,
        time.ordinal0(),
    ]
    .map(f64::from)
}

fn broken_down(input: &Value, name: &str) -> Result {
    let Some(seconds) = input.float() else {
        return fail(format_args!("{name}() requires numeric inputs"));
    };
    let mut fields = fields(from_seconds(seconds));
    fields[5] += seconds - seconds.floor();
    Ok(fields.into_iter().map(Value::from).collect())
}

fn write(input: &Value, layout: &Value, name: &str, zone: &str) -> Result {
    let (mut rest, time) =
        match (layout.text(), input.float().map(from_seconds).or_else(|| from_fields(input))) {
            (Some(layout), Some(time)) => (layout, time.and_utc()),
            (None, time) if time.is_some() || input.items().is_some() => {
                return fail(format_args!("{name}/1 requires a string format"));
            }
            _ => return fail(format_args!("{name}/1 requires parsed datetime inputs")),
        };
    let mut text = String::new();
    while let Some(at) = rest.find(['%', '\0']) {
        let length = match rest.as_bytes()[at..] {
            [b'%', b'-' | b'_' | b'0', kind, ..] if PADDED.contains(char::from(kind)) => 3,
            [b'%', kind, ..]
                if kind == b'Z' || [WRITTEN, PADDED].concat().contains(char::from(kind)) =>
            {
                2
            }
            _ => refuse(format_args!("the date format {layout}")),
        };
        text += &time.format(&rest[..at + length].replace("%Z", zone)).to_string();
        rest = &rest[at + length..];
    }
    Ok((text + rest).into())
}

/// C reads no more digits than could still fit under `most`.
fn number(text: &mut &str, least: u32, most: u32) -> Option<u32> {
    *text = text.trim_ascii_start();
    let (mut value, width) = (None, most.ilog10() + 1);
    for digit in text.chars().take(width as usize).map_while(|letter| letter.to_digit(10)) {
        let tens = value.unwrap_or(0) * 10;
        if tens > most {
            break;
        }
        (value, *text) = (Some(tens + digit), &text[1..]);
    }
    value.filter(|value| (least..=most).contains(value))
}

/// Which of the names comes next, in full or as its first three letters.
fn name(text: &mut &str, names: &str) -> Option<u32> {
    names.split(' ').zip(0..).find_map(|(name, number)| {
        let mut lengths = [name.len(), name.len().min(3)].into_iter();
        let length = lengths.find(|length| {
            text.get(..*length).is_some_and(|word| word.eq_ignore_ascii_case(&name[..*length]))
        })?;
        *text = &text[length..];
        Some(number)
    })
}

/// As in C, a zone is read but not applied, and a day past the end of its month is kept.
fn parse(text: &str, layout: &str) -> Option<Value> {
    let unsupported = || -> ! { refuse(format_args!("the date format {layout:?} for {text:?}")) };
    let shorthands =
        [("%%", "\0"), ("%F", "%Y-%m-%d"), ("%T", "%H:%M:%S"), ("%D", "%m/%d/%y"), ("%R", "%H:%M")];
    let layout = shorthands
        .iter()
        .fold(layout.to_owned(), |layout, (short, long)| layout.replace(short, long));
    let (mut letters, mut rest) = (layout.chars(), text);
    let (rest, [mut year, mut month, mut day, mut hour, mut minute, mut second]) =
        (&mut rest, [1900, 0, 0, 0, 0, 0]);
    let (mut weekday, mut is_short_hour, mut is_afternoon) = (None, false, false);
    while let Some(letter) = letters.next() {
        match (letter, if letter == '%' { letters.next() } else { None }) {
            (_, Some('Y')) => year = number(rest, 0, 9999)?,
            (_, Some('y')) => {
                year =
                    number(rest, 0, 99).map(|short| short + if short < 69 { 2000 } else { 1900 })?
            }
            (_, Some('m')) => month = number(rest, 1, 12)? - 1,
            (_, Some('b' | 'B' | 'h')) => month = name(rest, MONTHS)?,
            (_, Some('d' | 'e')) => day = number(rest, 1, 31)?,
            (_, Some('a' | 'A')) => weekday = Some(name(rest, WEEKDAYS)?),
            (_, Some('H')) => (hour, is_short_hour) = (number(rest, 0, 23)?, false),
            (_, Some('I')) => (hour, is_short_hour) = (number(rest, 1, 12)? % 12, true),
            (_, Some('p')) => is_afternoon = name(rest, "am pm")? == 1,
            (_, Some('M')) => minute = number(rest, 0, 59)?,
            (_, Some('S')) => second = number(rest, 0, 61)?,
            (_, Some('Z')) => {
                *rest = rest
                    .trim_ascii_start()
                    .trim_start_matches(|letter: char| !letter.is_ascii_whitespace())
            }
            (_, Some('z')) => {
                let shape: String = rest
                    .trim_ascii_start()
                    .chars()
                    .take(6)
                    .map(|c| if c.is_ascii_digit() { '0' } else { c })
                    .collect();
                let zone = ["Z", "+00:00", "-00:00", "+0000", "-0000"]
                    .into_iter()
                    .find(|zone| shape.starts_with(zone));
                *rest = &rest.trim_ascii_start()[zone.unwrap_or_else(|| unsupported()).len()..];
            }
            ('%' | '\0', _) => unsupported(),
            _ if letter.is_ascii_whitespace() => *rest = rest.trim_ascii_start(),
            _ => *rest = rest.strip_prefix(letter)?,
        }
    }
    rest.bytes().next().is_none_or(|next| next.is_ascii_whitespace()).then_some(())?;
    let has_date = (year, month, day) != (1900, 0, 0)
        || ["%Y", "%m", "%b", "%B", "%h"].iter().any(|part| layout.contains(part));
    let first =
        in_range(NaiveDate::from_ymd_opt(year as i32, month + 1, 1).map(NaiveDateTime::from));
    let (days, [.., first_weekday, first_day]) = (f64::from(day) - 1.0, fields(first));
    hour += if is_short_hour && is_afternoon { 12 } else { 0 };
    // Without a date, jq leaves these two at values that mean "not set".
    let (own_weekday, day_of_year) = if has_date {
        ((first_weekday + days).rem_euclid(7.0), first_day + days)
    } else {
        (8.0, 367.0)
    };
    let given = [year, month, day, hour, minute, second].map(f64::from).into_iter();
    let all = given.chain([weekday.map_or(own_weekday, f64::from), day_of_year]).map(Value::from);
    Some(all.chain((!rest.is_empty()).then(|| Value::from(*rest))).collect())
}
