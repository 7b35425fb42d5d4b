//! cut, paste, expand and fold.

use crate::context::{Cx, Result, invalid, invalid_if, refuse_if};
use crate::format::take_escape;
use crate::options::{Options, number, take_number};
use crate::streams::{Input, each_input, require_plain_operands};

/// Sorted and merged, counted from 0, with the end excluded.
fn ranges(list: &[u8], complement: bool) -> Result<Vec<(usize, usize)>> {
    let mut ranges = Vec::new();
    for mut item in list.split(|byte| b", \t".contains(byte)) {
        let first = take_number(&mut item);
        let last = match item.strip_prefix(b"-") {
            Some(rest) => {
                item = rest;
                take_number(&mut item)
            }
            None => first,
        };
        let (start, end) = (first.unwrap_or(1), last.unwrap_or(usize::MAX));
        if !item.is_empty() || first.or(last).is_none() || start == 0 || end < start {
            return invalid("invalid list of positions; they are numbered from 1");
        }
        invalid_if([first, last].contains(&Some(usize::MAX)), "a position is too large")?;
        ranges.push((start - 1, end));
    }
    ranges.sort_unstable();
    ranges.dedup_by(|next, kept| {
        let overlaps = next.0 < kept.1;
        if overlaps {
            kept.1 = kept.1.max(next.1);
        }
        overlaps
    });
    if complement {
        let starts = [0].into_iter().chain(ranges.iter().map(|range| range.1));
        let ends = ranges.iter().map(|range| range.0).chain([usize::MAX]);
        return Ok(starts.zip(ends).filter(|(start, end)| start < end).collect());
    }
    Ok(ranges)
}

pub fn cut(cx: Cx<'_>) -> Result {
    let options = Options::parse(
        cx,
        "b|c|bytes|characters= f|fields= d|delimiter= s|only-delimited complement output-delimiter= z|zero-terminated n",
    )?;
    let (list, by_field) = match (&options.values("b")[..], &options.values("f")[..]) {
        ([list], []) if !options.has("d") && !options.has("s") => (*list, false),
        ([], [list]) => (*list, true),
        _ => return invalid("you must specify one list of bytes, characters, or fields"),
    };
    options.at_most_one(&["d"])?;
    let delimiter = match options.value("d").unwrap_or(b"\t") {
        [] => 0,
        [byte] => *byte,
        _ => return invalid("the delimiter must be a single character"),
    };
    let (ranges, end, only_delimited) =
        (ranges(list, options.has("complement"))?, options.line_end(), options.has("s"));
    refuse_if(by_field && delimiter == end, "a delimiter that also ends lines")?;
    let default = [delimiter];
    let joiner = options.output_delimiter().unwrap_or(if by_field { &default } else { b"" });
    let put_all = |parts: &mut dyn Iterator<Item = &[u8]>| {
        parts.enumerate().try_for_each(|(index, part)| {
            cx.put(if index > 0 { joiner } else { b"" }).and_then(|()| cx.put(part))
        })?;
        cx.put(&[end])
    };
    let last = ranges.last().map_or(0, |range| range.1);
    each_input(cx, &options.inputs(), |_, input| {
        while let Some(line) = input.line(end)? {
            if !by_field {
                let inside = ranges.iter().filter(|range| range.0 < line.len());
                put_all(&mut inside.map(|range| &line[range.0..range.1.min(line.len())]))?;
            } else if line.contains(&delimiter) {
                let fields = line.split(|&byte| byte == delimiter).take(last).enumerate();
                let is_wanted = |at| ranges.iter().any(|range| (range.0..range.1).contains(&at));
                put_all(&mut fields.filter(|(at, _)| is_wanted(*at)).map(|(_, field)| field))?;
            } else if !only_delimited {
                cx.put_line(line, end)?;
            }
        }
        Ok(())
    })
}

pub fn paste(cx: Cx<'_>) -> Result {
    let options = Options::parse(cx, "s|serial d|delimiters= z|zero-terminated")?;
    let (mut list, mut delimiters) = (options.value("d").unwrap_or(b"\t"), Vec::new());
    while let Some(&byte) = list.split_off_first() {
        delimiters.push(match (byte, list) {
            (b'\\', []) => return invalid("delimiter list ends with an unescaped backslash"),
            (b'\\', [b'0' | b'b' | b'f' | b'n' | b'r' | b't' | b'v', ..]) => {
                take_escape(&mut list.split_off(..1).unwrap_or_default()).filter(|&byte| byte != 0)
            }
            (b'\\', _) => list.split_off_first().copied(),
            _ => Some(byte),
        });
    }
    let delimiter = |index: usize| *delimiters.get(index % delimiters.len().max(1))?;
    let (names, end) = (options.inputs(), options.line_end());
    require_plain_operands(cx, &names, true)?;
    if options.has("s") {
        return each_input(cx, &names, |_, input| {
            let mut count = 0_usize;
            while let Some(line) = input.line(end)? {
                cx.put(count.checked_sub(1).and_then(delimiter).as_slice())?;
                cx.put(line)?;
                count += 1;
            }
            Ok(cx.put(&[end])?)
        });
    }
    let mut inputs =
        names.iter().map(|name| Input::require(cx, name)).collect::<Result<Vec<_>>>()?;
    let stdin = inputs.iter().position(Input::is_stdin);
    loop {
        let (mut row, mut any) = (Vec::new(), false);
        for column in 0..inputs.len() {
            row.extend(column.checked_sub(1).and_then(delimiter));
            let source = stdin.filter(|_| inputs[column].is_stdin()).unwrap_or(column);
            if let Some(line) = inputs[source].line(end)? {
                row.extend_from_slice(line);
                any = true;
            }
        }
        if !any {
            return Ok(());
        }
        cx.put_line(&row, end)?;
    }
}

pub fn expand(cx: Cx<'_>) -> Result {
    let options = Options::parse(cx, "# t|tabs= i|initial")?;
    options.at_most_one(&["t", "#"])?;
    let list = options.last(&["t", "#"]).map_or(&b"8"[..], |(_, list)| list.trim_ascii());
    let stops = list.split(|byte| b", ".contains(byte));
    let is_odd = stops.clone().any(<[u8]>::is_empty) || list.iter().any(|it| b"+/".contains(it));
    refuse_if(is_odd, "these tab stops")?;
    let stops = stops
        .map(|stop| Ok(number::<std::num::NonZeroUsize>(stop)?.get()))
        .collect::<Result<Vec<_>>>()?;
    invalid_if(!stops.is_sorted_by(|left, right| left < right), "tab sizes must be ascending")?;
    let (mut column, mut converting, initial) = (0_usize, true, options.has("i"));
    each_input(cx, &options.inputs(), |_, input| {
        while let Some(chunk) = input.chunk()? {
            let mut out = Vec::with_capacity(chunk.len());
            for &byte in chunk {
                if byte == b'\t' && converting {
                    let next = match stops[..] {
                        [every] => column - column % every + every,
                        _ => {
                            stops.iter().copied().find(|&stop| stop > column).unwrap_or(column + 1)
                        }
                    };
                    out.resize(out.len() + next - column, b' ');
                    column = next;
                    continue;
                }
                out.push(byte);
                converting = byte == b'\n' || (converting && (!initial || byte == b' '));
                column = match byte {
                    b'\n' => 0,
                    8 => column.saturating_sub(1),
                    _ => column + 1,
                };
            }
            cx.put(&out)?;
        }
        Ok(())
    })
}

pub fn fold(cx: Cx<'_>) -> Result {
    let options = Options::parse(cx, "# w|width= s|spaces b|bytes")?;
    options.at_most_one(&["w", "#"])?;
    let width = options.last(&["w", "#"]).map_or(&b"80"[..], |(_, width)| width);
    let width = number::<std::num::NonZeroUsize>(width)?.get();
    let (by_bytes, at_spaces) = (options.has("b"), options.has("s"));
    let advance = |column: usize, byte: &u8| match byte {
        8 if !by_bytes => column.saturating_sub(1),
        b'\r' if !by_bytes => 0,
        b'\t' if !by_bytes => column / 8 * 8 + 8,
        _ => column + 1,
    };
    each_input(cx, &options.inputs(), |_, input| {
        let (mut line, mut column) = (Vec::new(), 0);
        while let Some(chunk) = input.chunk()? {
            for byte in chunk {
                if *byte == b'\n' {
                    cx.put_line(&line, b'\n')?;
                    line.clear();
                    column = 0;
                    continue;
                }
                while advance(column, byte) > width && !line.is_empty() {
                    let blank = line.iter().rposition(|byte| at_spaces && b" \t".contains(byte));
                    let length = blank.map_or(line.len(), |at| at + 1);
                    cx.put_line(line.drain(..length).as_slice(), b'\n')?;
                    column = line.iter().fold(0, advance);
                }
                column = advance(column, byte);
                line.push(*byte);
            }
        }
        Ok(cx.put(&line)?)
    })
}
