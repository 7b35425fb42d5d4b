//! head and tail.

use std::collections::VecDeque;
use std::io::{Read, Seek, SeekFrom};
use std::time::Duration;

use memchr::{memchr_iter, memrchr_iter};
use runward_os::AtOffset;

use crate::context::{BUFFER_BYTES, CLOSED_STATUS, Cx, Result, Stop, refuse_if};
use crate::options::{Options, count_digits, size};
use crate::streams::Input;

const HEAD_OPTIONS: &str = "n|lines= c|bytes= q|quiet|silent v|verbose z|zero-terminated";
const TAIL_OPTIONS: &str = "n|lines= c|bytes= q|quiet|silent v|verbose z|zero-terminated f|follow";
const FOLLOW_INTERVAL: Duration = Duration::from_millis(50);
/// Past this many short reads, speed matters more than what a later command finds on stdin.
const CAREFUL_READS: usize = 4096;

#[derive(Clone, Copy)]
struct Amount {
    sign: Option<u8>,
    count: usize,
    /// None when bytes are counted.
    line_end: Option<u8>,
}

/// Spells out a first argument such as `-5`, `+5c` or `-5f`, which GNU takes in no other place.
fn modernized(cx: Cx<'_>) -> Vec<Vec<u8>> {
    let Some((first, rest)) = cx.args.split_first() else { return Vec::new() };
    let (count, letters) = first.split_at(first.get(1..).map_or(0, |it| 1 + count_digits(it)));
    let is_alone = match rest {
        [only] => !matches!(only[..], [b'-', _, ..]),
        _ => rest.len() < 3 && rest.first().is_none_or(|word| word == b"--"),
    };
    let (count, flag): (&[u8], &[u8]) = match (cx.name, count, letters) {
        ("head", [b'-', digits @ ..], b"" | b"c") if !digits.is_empty() => (digits, letters),
        ("tail", [b'-' | b'+', _, ..], b"" | b"c") if is_alone => (count, letters),
        ("tail", [b'-' | b'+', _, ..], b"f") if is_alone => (count, b"fn"),
        ("tail", [b'+', ..], [b'b' | b'c' | b'f' | b'l', ..] | []) if is_alone => (first, b"-"),
        _ => return cx.args.to_vec(),
    };
    [&[[&b"-"[..], if flag.is_empty() { b"n" } else { flag }, count].concat()], rest].concat()
}

fn amount(options: &Options<'_>) -> Result<Amount> {
    options.at_most_one(&["n", "c"])?;
    let (unit, text) = options.last(&["n", "c"]).unwrap_or(("n", b"10"));
    let sign = text.first().copied().filter(|sign| matches!(sign, b'+' | b'-'));
    refuse_if(sign.is_some() && text.get(1) == Some(&b' '), "a space after a count's sign")?;
    Ok(Amount {
        sign,
        count: size(&text[usize::from(sign.is_some())..])?,
        line_end: (unit != "c").then(|| options.line_end()),
    })
}

fn each_titled<'a>(
    cx: Cx<'a>,
    options: &Options<'_>,
    mut action: impl FnMut(&mut Input<'a>) -> Result,
) -> Result {
    let titled =
        options.last(&["q", "v"]).map_or(options.operands.len() > 1, |(flag, _)| flag == "v");
    let mut gap: &[u8] = b"";
    for name in options.inputs() {
        let is_dir = name != b"-" && cx.is_dir(name);
        let attempt = if is_dir { "error reading" } else { "cannot open" };
        let input = cx.check(attempt, name, Input::open(cx, name));
        if titled && (input.is_some() || is_dir) {
            let title = if name == b"-" { b"standard input" } else { name };
            cx.put(&[gap, b"==> ", title, b" <==\n"].concat())?;
            gap = b"\n";
        }
        input.map_or(Ok(()), |mut input| action(&mut input))?;
    }
    Ok(())
}

pub fn head(cx: Cx<'_>) -> Result {
    let args = modernized(cx);
    let options = Options::parse_from(&args, HEAD_OPTIONS)?;
    let amount = amount(&options)?;
    let has_dir = || options.operands.iter().any(|name| cx.is_dir(name));
    refuse_if(amount.count == 0 && has_dir(), "a count of 0 with a directory")?;
    each_titled(cx, &options, |input| {
        let unused = match amount.sign {
            Some(b'-') => hold_back(input, amount, |early| cx.put(early))?,
            _ => take_first(input, amount, |part| cx.put(part))?,
        };
        Ok(input.give_back(unused.len())?)
    })
}

/// Returns what was read beyond the amount.
fn take_first(
    input: &mut Input<'_>,
    amount: Amount,
    mut emit: impl FnMut(&[u8]) -> std::io::Result<()>,
) -> Result<Vec<u8>> {
    let (mut left, mut careful) = (amount.count, if input.is_stdin() { CAREFUL_READS } else { 0 });
    while left > 0 {
        // A line is at least a byte long, so this leaves the rest of stdin for `… | { head -1; sort; }`.
        let limit = if careful > 0 || amount.line_end.is_none() { left } else { usize::MAX };
        careful = careful.saturating_sub(1);
        let Some(chunk) = input.chunk_up_to(limit)? else { break };
        let count = amount.line_end.map_or(chunk.len(), |end| memchr_iter(end, chunk).count());
        if let Some(end) = amount.line_end
            && count >= left
        {
            let (wanted, beyond) =
                chunk.split_at(memchr_iter(end, chunk).nth(left - 1).map_or(0, |at| at + 1));
            emit(wanted)?;
            return Ok(beyond.to_vec());
        }
        emit(chunk)?;
        left -= count;
    }
    Ok(Vec::new())
}

/// Returns the last `amount`, and passes on everything before it.
fn hold_back(
    input: &mut Input<'_>,
    amount: Amount,
    mut emit: impl FnMut(&[u8]) -> std::io::Result<()>,
) -> Result<Vec<u8>> {
    let (mut held, mut total) = (VecDeque::<(Vec<u8>, usize)>::new(), 0);
    while let Some(chunk) = input.chunk()? {
        let count = amount.line_end.map_or(chunk.len(), |end| memchr_iter(end, chunk).count());
        held.push_back((chunk.to_vec(), count));
        total += count;
        while let Some((early, count)) =
            held.pop_front_if(|(_, count)| total - *count > amount.count)
        {
            emit(&early)?;
            total -= count;
        }
    }
    let mut rest = held.into_iter().map(|(chunk, _)| chunk).collect::<Vec<_>>().concat();
    let start = match amount.line_end {
        Some(end) if amount.count > 0 => memrchr_iter(end, &rest[..rest.len().saturating_sub(1)])
            .nth(amount.count - 1)
            .map_or(0, |at| at + 1),
        _ => rest.len().saturating_sub(amount.count),
    };
    emit(&rest[..start])?;
    Ok(rest.split_off(start))
}

pub fn tail(cx: Cx<'_>) -> Result {
    let args = modernized(cx);
    let options = Options::parse_from(&args, TAIL_OPTIONS)?;
    refuse_if(options.operands.len() > 1 && options.has("f"), "-f with more than one file")?;
    let amount = amount(&options)?;
    let has_early_dir = || options.operands.iter().rev().skip(1).any(|name| cx.is_dir(name));
    refuse_if(
        amount.line_end.is_none() && has_early_dir(),
        "-c with a directory before other files",
    )?;
    if amount.count == 0 && amount.sign != Some(b'+') && !options.has("f") {
        return Ok(());
    }
    each_titled(cx, &options, |input| {
        refuse_if(
            options.has("f") && input.is_pipe() && !input.is_stdin(),
            "-f with a named pipe",
        )?;
        if amount.sign == Some(b'+') {
            let skipped = Amount { count: amount.count.saturating_sub(1), ..amount };
            cx.put(&take_first(input, skipped, |_| Ok(()))?)?;
        } else if let Some(file) = input.regular() {
            let start = start_of_last(file.get_ref(), file.limit(), amount)?;
            file.get_mut().seek(SeekFrom::Start(start))?;
            file.set_limit(file.limit() - start);
        } else {
            cx.put(&hold_back(input, amount, |_| Ok(()))?)?;
        }
        input.copy_out()?;
        while options.has("f") && (input.is_null() || input.regular().is_some()) {
            cx.flush()?;
            if cx.descriptors.get(&1).is_some_and(|stdout| stdout.has_lost_reader()) {
                return Err(Stop::Exit(CLOSED_STATUS));
            }
            (cx.sleep)(FOLLOW_INTERVAL);
            let Some(file) = input.regular().map(std::io::Take::get_mut) else { continue };
            if file.metadata()?.len() < file.stream_position()? {
                file.rewind()?;
            }
            std::io::copy(Read::by_ref(file), &mut crate::streams::Output::Stdout(cx))?;
        }
        Ok(())
    })
}

fn start_of_last(file: &std::fs::File, length: u64, amount: Amount) -> Result<u64> {
    let Some(end) = amount.line_end.filter(|_| amount.count > 0) else {
        return Ok(length.saturating_sub(amount.count as u64));
    };
    let (mut position, mut left, mut buffer) = (length.saturating_sub(1), amount.count, Vec::new());
    while position > 0 {
        buffer.resize(position.min(BUFFER_BYTES as u64) as usize, 0);
        position -= buffer.len() as u64;
        file.read_exact_at(&mut buffer, position)?;
        if let Some(at) = memrchr_iter(end, &buffer).nth(left - 1) {
            return Ok(position + at as u64 + 1);
        }
        left -= memchr_iter(end, &buffer).count();
    }
    Ok(0)
}
