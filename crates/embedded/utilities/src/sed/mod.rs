//! sed.

mod machine;
mod parse;
mod replacement;

use std::io::{BufWriter, Write};

use machine::{Lines, Machine, Printer};
use runward_workspace::{Errno, MetadataExt, guest_bytes};

use crate::context::{Cx, Result, Stop, invalid_if, refuse_if, show};
use crate::format::{has_open_escape, replace_all};
use crate::options::Options;
use crate::paths::{dir_name, join};
use crate::pattern::{Dialect, Syntax};
use crate::streams::{Input, Output, chomp, is_device};

const OPTIONS: &str = "n|quiet|silent e|expression= f|file= E|r|regexp-extended i|in-place? s|separate z|null-data u|unbuffered follow-symlinks";

pub fn sed(cx: Cx<'_>) -> Result {
    let mut options = Options::parse(cx, OPTIONS)?;
    let mut parts = Vec::new();
    for &(name, value) in &options.given {
        match name {
            "e" => parts.push(value.to_vec()),
            "f" => {
                refuse_if(cx.is_dir(value), "a directory as the script")?;
                let text = Input::require(cx, value).or(Err(Stop::Exit(4)))?.all()?;
                refuse_if(
                    text.ends_with(b"\n") && has_open_escape(chomp(&text, b'\n')),
                    "a script file that ends in a continued line",
                )?;
                let is_crlf = text.ends_with(b"\r\n");
                parts.push(if is_crlf { text } else { chomp(&text, b'\n').to_vec() });
            }
            _ => {}
        }
    }
    if parts.is_empty() {
        parts.push(options.required()?[0].to_vec());
        options.operands.remove(0);
    }
    let text = parts.join(&b'\n');
    let dialect = if options.has("E") { Dialect::Extended } else { Dialect::Basic };
    let syntax = Syntax { escapes: true, ..Syntax::new(dialect, cx.is_utf8()) };
    // Only the text of `a`, `i` and `c` can go on in the next part.
    for count in (1..parts.len()).filter(|count| has_open_escape(&parts[count - 1])) {
        let start = parse::script(&parts[..count].join(&b'\n'), syntax, options.line_end());
        let is_open = matches!(start, Err(Stop::Invalid(why)) if why == parse::UNTERMINATED);
        invalid_if(is_open, parse::UNTERMINATED)?;
    }
    let script = parse::script(&text, syntax, options.line_end())?;
    let follows_to_name =
        options.has("follow-symlinks") && text.contains(&b'F') && !options.has("i");
    refuse_if(follows_to_name, "--follow-symlinks with F")?;
    let quiet = options.has("n") || text.starts_with(b"#n");
    let mut machine = Machine::new(cx, script, quiet, options.line_end())?;
    invalid_if(options.has("i") && options.operands.is_empty(), "no input files")?;
    let (names, mut stdout) =
        (options.inputs(), Printer::new(Output::Stdout(cx), options.line_end()));
    for group in names.chunks(if options.has("i") || options.has("s") { 1 } else { names.len() }) {
        let quit = match options.has("i") {
            true => edit(cx, &mut machine, group[0], &options)?,
            false => machine.run(Lines::new(cx, group, options.has("u")), &mut stdout)?,
        };
        match quit {
            None => {}
            Some(_) if cx.status.get() != 0 => break,
            Some(status) => return Err(Stop::Exit(status)),
        }
    }
    Ok(())
}

/// The file is replaced in one step, and only if the whole script succeeded.
fn edit<'a>(
    cx: Cx<'a>,
    machine: &mut Machine<'a>,
    name: &'a [u8],
    options: &Options<'_>,
) -> Result<Option<i32>> {
    refuse_if(is_device(name) || name == b"-", "-i on a stream")?;
    refuse_if(
        options.has("follow-symlinks") && cx.stat(name, true).is_err(),
        "--follow-symlinks with a missing file",
    )?;
    let Some(found) = cx.check("can't read", name, cx.stat(name, true)) else {
        cx.status.set(2);
        return Ok(None);
    };
    if !found.is_file() {
        cx.warn(format_args!("couldn't edit {}: not a regular file", show(name)));
        return Err(Stop::Exit(4));
    }
    Input::require(cx, name)?;
    let target = match options.has("follow-symlinks") {
        true => guest_bytes(&cx.root.canonicalize(cx.path(name))?).into(),
        false => name.to_vec(),
    };
    let unique = getrandom::u64().map_err(|_| std::io::Error::from(Errno::IO))?;
    let draft = join(dir_name(&target), format!("sed{unique:x}").as_bytes());
    let file = cx
        .check("couldn't open a temporary file for", name, cx.create_new(&draft, 0o600))
        .ok_or(Stop::Exit(4))?;
    let write = || {
        let mut printer = Printer::new(Output::File(BufWriter::new(file)), options.line_end());
        let quit = machine.run(Lines::new(cx, &[name], false), &mut printer)?;
        printer.output.flush()?;
        cx.root.set_permissions(cx.path(&draft), found.mode())?;
        if let Some(suffix @ [_, ..]) = options.value("i") {
            let backup = match suffix.contains(&b'*') {
                true => replace_all(suffix, b"*", &target),
                false => [&target, suffix].concat(),
            };
            let renamed = cx.root.rename(cx.path(&target), cx.path(&backup));
            cx.check("cannot rename", name, renamed).ok_or(Stop::Exit(4))?;
        }
        cx.root.rename(cx.path(&draft), cx.path(&target))?;
        Ok(quit)
    };
    write().inspect_err(|_| drop(cx.root.remove_file(cx.path(&draft))))
}
