//! date.

use std::time::SystemTime;

use crate::context::{Cx, Result, Stop, refuse, show};
use crate::options::Options;
use crate::time;

pub fn date(cx: Cx<'_>) -> Result {
    let options = Options::parse(
        cx,
        "u|utc|universal d|date= r|reference= I|iso-8601? R|rfc-email rfc-3339=",
    )?;
    options.at_most_one(&["d", "r"])?;
    options.at_most_one(&["I", "R", "rfc-3339"])?;
    let moment = match options.last(&["d", "r"]) {
        Some(("d", text)) => time::parse_utc(text)?,
        Some((_, name)) => {
            cx.check("", name, cx.stat(name, true)).ok_or(Stop::Exit(1))?.modified()?
        }
        None => SystemTime::now(),
    };
    let layout: &[u8] = match (&options.operands[..], options.last(&["I", "R", "rfc-3339"])) {
        ([[b'+', layout @ ..]], None) => layout,
        ([], None) => b"%a %b %e %T %Z %Y",
        ([], Some(("R", _))) => b"%a, %d %b %Y %T %z",
        ([], Some(("I", b"") | (_, b"date"))) => b"%F",
        ([], Some(("I", b"minutes"))) => b"%FT%R%:z",
        ([], Some(("I", b"s" | b"seconds"))) => b"%FT%T%:z",
        ([], Some((_, b"seconds"))) => b"%F %T%:z",
        _ => return refuse("setting the clock, or this choice of format"),
    };
    let Ok(layout) = str::from_utf8(layout) else {
        return refuse(format!("the format {}", show(layout)));
    };
    let text = if options.has("u") {
        time::format_utc(moment, layout, "UTC")
    } else {
        time::format(cx, moment, layout)
    };
    Ok(writeln!(cx, "{}", text?)?)
}
