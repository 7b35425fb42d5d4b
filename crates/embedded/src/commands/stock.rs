//! Commands borrowed from bashkit. They only read, get copies of their inputs, and are kept to what they do right.

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use bashkit::{Bash, ExecOptions, ExecResult, ExecutionLimits, FileSystem, FsLimits, InMemoryFs};

use crate::builtins::directories::tidy;
use crate::shell::{Outcome, Shell};
use crate::{Bytes, lossy};

const JQ_FLAGS: &str = "r|raw-output j|join-output c|compact-output n|null-input s|slurp R|raw-input S|sort-keys e|exit-status \
    M|monochrome-output tab indent: f|from-file args jsonargs";
const JQ_PAIRS: [&[u8]; 4] = [b"--arg", b"--argjson", b"--slurpfile", b"--rawfile"];
/// What bashkit says when it lacks something or hits a limit of its own.
const SHORTCOMINGS: [&str; 7] =
    ["limit", "not supported", "unsupported", "too deep", "exceed", "not defined", "undefined"];

pub fn has(name: &str) -> bool {
    matches!(name, "jq" | "bc" | "expr" | "column")
}

#[derive(Default)]
struct Inputs {
    files: Vec<Bytes>,
    stdin: bool,
}

fn inputs(shell: &Shell, words: &[Bytes]) -> Outcome<Inputs> {
    let known = match &words[0][..] {
        b"jq" => return jq_inputs(shell, words),
        b"expr" => return Ok(Inputs::default()),
        b"bc" => "l q",
        _ => "t s: o:",
    };
    let flags = shell.flags(words, known)?;
    if (words[0] == b"column" && !flags.has("t"))
        || (words[0] == b"bc" && !flags.operands.is_empty())
    {
        return Err(shell.refuse(format_args!("`{}`", lossy(&words.join(&b' ')))));
    }
    Ok(Inputs { stdin: flags.operands.is_empty(), files: flags.operands })
}

fn jq_inputs(shell: &Shell, mut words: &[Bytes]) -> Outcome<Inputs> {
    let (mut others, mut files) = (Vec::new(), Vec::new());
    while let Some(word) = words.split_off_first() {
        match words {
            [_, value, rest @ ..] if JQ_PAIRS.contains(&&word[..]) => {
                files.extend(word.ends_with(b"file").then(|| value.clone()));
                words = rest;
            }
            _ => others.push(word.clone()),
        }
    }
    let flags = shell.flags(&others, JQ_FLAGS)?;
    let (filter, rest) =
        flags.operands.split_first().map_or((&b"."[..], &[][..]), |(filter, rest)| (filter, rest));
    let data = if flags.has("args") || flags.has("jsonargs") { &[] } else { rest };
    files.extend(data.iter().cloned().chain(flags.has("f").then(|| filter.into())));
    let asks_for_input = flags.has("f") || lossy(filter).contains("input");
    Ok(Inputs { files, stdin: data.is_empty() && (!flags.has("n") || asks_for_input) })
}

pub fn run(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    let (name, Inputs { files, stdin }) = (lossy(&words[0]), inputs(shell, words)?);
    let text = |bytes: Bytes| {
        String::from_utf8(bytes)
            .map_err(|_| shell.refuse(format_args!("`{name}` on data that is not UTF-8")))
    };
    let read = |file: &[u8]| match shell.read_all(file) {
        Err(error) if error.kind() == std::io::ErrorKind::OutOfMemory => {
            Err(shell.run_out_of_memory())
        }
        read => read.ok().map(text).transpose(),
    };
    let copies = InMemoryFs::with_limits(FsLimits::unlimited());
    for file in files {
        if let Some(content) = read(&file)? {
            copies.add_file(tidy(&shell.path(&file)), content, 0o644);
        }
    }
    let stdin = if stdin { read(b"/dev/stdin")?.unwrap_or_default() } else { String::new() };
    let options = ExecOptions::new()
        .stdin(stdin)
        .positional(words.iter().cloned().map(text).collect::<Outcome<Vec<_>>>()?);
    let result = execute(shell, &name, Arc::new(copies), options);
    let complaint = match &result {
        Err(error) => Some(error.to_string()),
        Ok(result) if result.stdout_truncated => Some("too much output".into()),
        Ok(result) => {
            let is_ours = |message: &str| {
                name == "bc" || SHORTCOMINGS.iter().any(|sign| message.contains(sign))
            };
            Some(result.stderr.to_string())
                .filter(|message| result.exit_code != 0 && is_ours(message))
        }
    };
    match (result, complaint) {
        (Ok(result), None) => {
            let printed = shell.print(result.stdout.as_bytes())?;
            shell.stream(2).write_all(result.stderr.as_bytes()).ok();
            Ok(result.exit_code.max(printed))
        }
        (_, Some(complaint)) if complaint.contains("value size limit") => {
            Err(shell.run_out_of_memory())
        }
        (_, complaint) => Err(shell.refuse(format_args!(
            "this use of `{name}` ({})",
            complaint.unwrap_or_default().trim()
        ))),
    }
}

fn execute(
    shell: &Shell,
    name: &str,
    files: Arc<dyn FileSystem>,
    options: ExecOptions,
) -> bashkit::Result<ExecResult> {
    let memory = usize::try_from(shell.memory_bytes).unwrap_or(usize::MAX);
    let limits = ExecutionLimits {
        max_work_units: u64::MAX,
        max_aggregate_input_bytes: u64::MAX,
        max_live_intermediate_bytes: shell.memory_bytes,
        // The job's own timeout is the one that counts.
        timeout: Duration::from_secs(365 * 86400),
        max_stdout_bytes: memory / 4,
        max_word_split_bytes: memory,
        ..ExecutionLimits::default()
    };
    let wanted = name.to_owned();
    let builder = Bash::builder()
        .fs(files)
        .rootfs(false)
        .cwd(&shell.cwd)
        .limits(limits)
        .builtin_filter(move |name| name == wanted);
    let mut bash = shell
        .environment()
        .into_iter()
        .fold(builder, |builder, (name, value)| builder.env(name, value))
        .build();
    tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()?
        .block_on(bash.exec_with_options("\"$@\"", options))
}
