//! sed.

mod machine;
mod parse;
mod replacement;

use std::io::{BufWriter, Write};

use machine::{Lines, Machine};
use runward_workspace::{Errno, MetadataExt, guest_bytes};

use crate::context::{Cx, Result, Stop, invalid, show};
use crate::format::replace_all;
use crate::options::Options;
use crate::paths::{base_name, dir_name, join};
use crate::pattern::{Dialect, Syntax};
use crate::streams::{Input, Output, chomp};

const OPTIONS: &str = "n|quiet|silent e|expression= f|file= E|r|regexp-extended i|in-place? s|separate z|null-data u|unbuffered follow-symlinks";

pub fn sed(cx: Cx<'_>) -> Result {
    let mut options = Options::parse(cx, OPTIONS)?;
    let mut parts = Vec::new();
    for &(name, value) in &options.given {
        match name {
            "e" => parts.push(value.to_vec()),
            "f" => parts.push(chomp(&Input::require(cx, value)?.all()?, b'\n').to_vec()),
            _ => {}
        }
    }
    if parts.is_empty() {
        parts.push(options.required()?[0].to_vec());
        options.operands.remove(0);
    }
    let text = parts.join(&b'\n');
    let dialect = if options.has("E") { Dialect::Extended } else { Dialect::Basic };
    let script =
        parse::script(&text, Syntax { escapes: true, ..Syntax::new(dialect, cx.is_utf8()) })?;
    let quiet = options.has("n") || text.starts_with(b"#n\n");
    let mut machine = Machine::new(cx, script, quiet, options.line_end())?;
    if options.has("i") && options.operands.is_empty() {
        return invalid("no input files");
    }
    let names = options.inputs();
    for group in names.chunks(if options.has("i") || options.has("s") { 1 } else { names.len() }) {
        let quit = match options.has("i") {
            true => edit(cx, &mut machine, group[0], &options)?,
            false => machine.run(Lines::new(cx, group), &mut Output::Stdout(cx))?,
        };
        match quit {
            None => {}
            Some(0) => break,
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
        let mut output = Output::File(BufWriter::new(file));
        let quit = machine.run(Lines::new(cx, &[name]), &mut output)?;
        output.flush()?;
        cx.root.set_permissions(cx.path(&draft), found.mode())?;
        if let Some(suffix @ [_, ..]) = options.value("i") {
            let backup = match suffix.contains(&b'*') {
                true => join(dir_name(&target), &replace_all(suffix, b"*", base_name(&target))),
                false => [&target, suffix].concat(),
            };
            cx.root.rename(cx.path(&target), cx.path(&backup))?;
        }
        cx.root.rename(cx.path(&draft), cx.path(&target))?;
        Ok(quit)
    };
    write().inspect_err(|_| drop(cx.root.remove_file(cx.path(&draft))))
}
