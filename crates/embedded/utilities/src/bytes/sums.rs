//! md5sum, the sha sums and cksum.

use std::io::{self, ErrorKind::NotFound};

use sha2::Digest;

use crate::context::{Cx, Result, invalid_if, reason, refuse, refuse_if, show};
use crate::format::replace_all;
use crate::options::Options;
use crate::streams::{Input, chomp, each_input, require_plain_operands};

fn hash<D: Digest>(cx: Cx<'_>, name: &[u8]) -> io::Result<String> {
    let (mut input, mut hasher) = (Input::open(cx, name)?, D::new());
    while let Some(chunk) = input.chunk()? {
        hasher.update(chunk);
    }
    Ok(hasher.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
}

pub fn sum<D: Digest>(cx: Cx<'_>) -> Result {
    let options = Options::parse(cx, "c|check b|binary t|text quiet status ignore-missing")?;
    options.at_most_one(&["c", "b", "t"]).and(options.at_most_one(&["quiet", "status"]))?;
    let is_for_check = options.last(&["quiet", "status", "ignore-missing"]).is_some();
    invalid_if(is_for_check && !options.has("c"), "an option is meaningful only with --check")?;
    for name in options.inputs() {
        if options.has("c") {
            check::<D>(cx, name, &options)?;
        } else if let Some(digest) = cx.check("", name, hash::<D>(cx, name)) {
            let escapes: [(&[u8], &[u8]); 3] = [(b"\\", br"\\"), (b"\n", br"\n"), (b"\r", br"\r")];
            let escaped = escapes
                .iter()
                .fold(name.to_vec(), |name, (raw, spelt)| replace_all(&name, raw, spelt));
            let mark = if options.has("b") { '*' } else { ' ' };
            write!(cx, "{}{digest} {mark}", if escaped == name { "" } else { "\\" })?;
            cx.put_line(&escaped, b'\n')?;
        }
    }
    Ok(())
}

fn check<D: Digest>(cx: Cx<'_>, list: &[u8], options: &Options<'_>) -> Result {
    let Some(mut input) = cx.check("", list, Input::open(cx, list)) else { return Ok(()) };
    let (mut checked, mut wrong, mut malformed, mut first_form) = (0, 0, 0, None);
    for line in input.all()?.split(|&byte| byte == b'\n') {
        let line = chomp(line, b'\r').trim_ascii_start();
        if matches!(line, [b'\\' | b'S' | b'M', ..]) {
            return refuse("escaped or tagged lines in a list of sums");
        }
        let Some((wanted, [b' ' | b'\t', name @ ..])) = line
            .split_at_checked(<D as Digest>::output_size() * 2)
            .filter(|(digits, _)| digits.iter().all(u8::is_ascii_hexdigit))
        else {
            malformed += usize::from(!matches!(line, [] | [b'#', ..]));
            continue;
        };
        let has_mark = matches!(name, [b' ' | b'*', _, ..]);
        refuse_if(
            *first_form.get_or_insert(has_mark) != has_mark,
            "two forms of line in one list",
        )?;
        let name = &name[usize::from(has_mark)..];
        refuse_if(name == b"-" && list == b"-", "standard input as the list and in it")?;
        let verdict = match hash::<D>(cx, name) {
            Ok(digest) if digest.as_bytes().eq_ignore_ascii_case(wanted) => "OK",
            Ok(_) => "FAILED",
            Err(error) if options.has("ignore-missing") && error.kind() == NotFound => continue,
            Err(error) => {
                cx.warn(format_args!("{}: {}", show(name), reason(&error)));
                "FAILED open or read"
            }
        };
        (checked, wrong) = (checked + 1, wrong + usize::from(verdict != "OK"));
        if !(options.has("status") || (options.has("quiet") && verdict == "OK")) {
            cx.put_line(&[name, b": ", verdict.as_bytes()].concat(), b'\n')?;
        }
    }
    if checked > 0 && malformed > 0 && !options.has("status") {
        let lines = if malformed == 1 { "line is" } else { "lines are" };
        cx.warn(format_args!("WARNING: {malformed} {lines} improperly formatted"));
    }
    match (checked, wrong) {
        (0, _) => {
            cx.fail(format_args!("{}: no properly formatted checksum lines found", show(list)))
        }
        (_, 0) => {}
        _ if options.has("status") => cx.status.set(1),
        (_, 1) => cx.fail("WARNING: 1 computed checksum did NOT match"),
        _ => cx.fail(format_args!("WARNING: {wrong} computed checksums did NOT match")),
    }
    Ok(())
}

pub fn cksum(cx: Cx<'_>) -> Result {
    let options = Options::parse(cx, "")?;
    require_plain_operands(cx, &options.operands, true)?;
    let shift = |crc: u32, _| (crc << 1) ^ ((crc >> 31) * 0x04C1_1DB7);
    let table: Vec<u32> = (0..256_u32).map(|byte| (0..8).fold(byte << 24, shift)).collect();
    let add = |crc: u32, byte: &u8| (crc << 8) ^ table[usize::from((crc >> 24) as u8 ^ byte)];
    each_input(cx, &options.inputs(), |name, input| {
        let (mut crc, mut length) = (0, 0_u64);
        while let Some(chunk) = input.chunk()? {
            (crc, length) = (chunk.iter().fold(crc, add), length + chunk.len() as u64);
        }
        let used = 8 - length.leading_zeros() as usize / 8;
        write!(cx, "{} {length}", !length.to_le_bytes()[..used].iter().fold(crc, add))?;
        if !options.operands.is_empty() {
            cx.put(&[b" ", name].concat())?;
        }
        Ok(cx.put(b"\n")?)
    })
}
