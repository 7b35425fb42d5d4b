//! uniq and comm, which compare neighbouring lines.

use std::cmp::Ordering;
use std::io::Write;

use super::sort_order::skip_field;
use crate::context::{Cx, Result, invalid, invalid_if, refuse_if};
use crate::options::Options;
use crate::streams::{Input, Output};

pub fn uniq(cx: Cx<'_>) -> Result {
    let options = Options::parse(
        cx,
        "c|count d|repeated D u|unique i|ignore-case f|skip-fields= s|skip-chars= w|check-chars= z|zero-terminated",
    )?;
    invalid_if(options.operands.len() > 2, "extra operand")?;
    let (fields, skip): (usize, usize) =
        (options.number("f")?.unwrap_or(0), options.number("s")?.unwrap_or(0));
    let (width, end) = (options.number("w")?.unwrap_or(usize::MAX), options.line_end());
    let [counted, repeated, every, unique, ignore_case] =
        ["c", "d", "D", "u", "i"].map(|flag| options.has(flag));
    invalid_if(counted && every, "printing all duplicated lines and counts is meaningless")?;
    refuse_if(options.operands.iter().any(|name| name.starts_with(b"+")), "a skip such as +1")?;
    refuse_if(matches!(options.operands[..], [name, _] if cx.is_dir(name)), "reading a directory")?;
    let key = |line: &[u8]| {
        let start = (0..fields.min(line.len()))
            .fold(0, |at, _| skip_field(line, at))
            .saturating_add(skip)
            .min(line.len());
        start..start.saturating_add(width).min(line.len())
    };
    let mut input = Input::require(cx, options.inputs()[0])?;
    let mut output =
        Output::require(cx, options.operands.get(1).copied().filter(|name| *name != b"-"))?;
    let mut print = |line: &[u8], count: u64| {
        if counted {
            write!(output, "{count:7} ")?;
        }
        output.write_all(line).and_then(|()| output.write_all(&[end]))
    };
    // Without these, a line can go out as soon as it is seen.
    let waits = counted || repeated || unique || every;
    let is_wanted =
        |count: u64| waits && count > 0 && if count == 1 { !repeated && !every } else { !unique };
    let (mut kept, mut count) = (Vec::new(), 0);
    while let Some(line) = input.line(end)? {
        let (old, new) = (&kept[key(&kept)], &line[key(line)]);
        if count > 0 && if ignore_case { old.eq_ignore_ascii_case(new) } else { old == new } {
            count += 1;
            if every {
                print(&kept, count)?;
                line.clone_into(&mut kept);
            }
            continue;
        }
        if is_wanted(count) {
            print(&kept, count)?;
        } else if !waits {
            print(line, 1)?;
        }
        line.clone_into(&mut kept);
        count = 1;
    }
    if is_wanted(count) {
        print(&kept, count)?;
    }
    Ok(output.flush()?)
}

pub fn comm(cx: Cx<'_>) -> Result {
    let options = Options::parse(cx, "1 2 3 nocheck-order output-delimiter= z|zero-terminated")?;
    let [left, right] = options.operands[..] else { return invalid("two files are needed") };
    let (shown, end) = (["1", "2", "3"].map(|column| !options.has(column)), options.line_end());
    options.at_most_one(&["output-delimiter"])?;
    refuse_if(left == b"-" && right == b"-", "standard input as both files")?;
    let mut inputs = [Input::require(cx, left)?, Input::require(cx, right)?];
    let mut next = |side: usize| inputs[side].line(end).map(|line| line.map(<[u8]>::to_vec));
    let mut lines = [next(0)?, next(1)?];
    let (mut unpaired, mut descended, mut disordered) = (false, [false; 2], [false; 2]);
    loop {
        let (column, line) = match &lines {
            [None, None] => break,
            [Some(left), None] => (0, left),
            [None, Some(right)] => (1, right),
            [Some(left), Some(right)] => match left.cmp(right) {
                Ordering::Less => (0, left),
                Ordering::Greater => (1, right),
                Ordering::Equal => (2, left),
            },
        };
        unpaired |= column != 2;
        if shown[column] {
            let indent = shown[..column].iter().filter(|shown| **shown).count();
            cx.put(&options.output_delimiter().unwrap_or(b"\t").repeat(indent))?;
            cx.put_line(line, end)?;
        }
        for side in (0..2).filter(|&side| column == side || column == 2) {
            let line = next(side)?;
            // At the end of a file, GNU looks at its last two lines again.
            if line.is_some() {
                descended[side] = line < lines[side];
            }
            if unpaired && descended[side] && !disordered[side] && !options.has("nocheck-order") {
                disordered[side] = true;
                cx.warn(format_args!("file {} is not in sorted order", side + 1));
            }
            lines[side] = line;
        }
    }
    if disordered.contains(&true) { invalid("input is not in sorted order") } else { Ok(()) }
}
