//! `jq`, borrowed from bashkit. It gets copies of its inputs, and its output is held until it ends.

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use bashkit::{Bash, ExecOptions, ExecResult, ExecutionLimits, FileSystem, FsLimits, InMemoryFs};

use crate::builtins::directories::tidy;
use crate::shell::{Outcome, Shell};
use crate::{Bytes, lossy, platform};

const FLAGS: &str = "r|raw-output j|join-output c|compact-output n|null-input s|slurp R|raw-input S|sort-keys e|exit-status \
    M|monochrome-output tab indent: f|from-file args jsonargs";
const FLAGS_WITH_TWO_VALUES: [&[u8]; 4] = [b"--arg", b"--argjson", b"--slurpfile", b"--rawfile"];
/// A filter that holds none of these has no use for `prelude.jq`.
const REPLACED: [&str; 2] = ["del", "INDEX"];
/// What bashkit says when it lacks something or hits a limit of its own.
const SHORTCOMINGS: [&str; 8] = [
    "limit",
    "not supported",
    "unsupported",
    "too deep",
    "exceed",
    "not defined",
    "undefined",
    "null as rangeable",
];

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Filter,
    Variable,
    /// Input under `-R` without `-s`.
    Lines,
    Data,
}

struct Plan {
    words: Vec<Bytes>,
    files: Vec<(Bytes, Role)>,
    stdin: Option<Role>,
}

/// On the filter's first line, so that its lines keep their numbers.
fn with_prelude(filter: &[u8]) -> Bytes {
    let code = include_str!("prelude.jq").lines().filter(|line| !line.starts_with('#'));
    let filter = if filter.trim_ascii().is_empty() { b"." } else { filter };
    [code.collect::<Vec<_>>().join(" ").as_bytes(), b" ", filter].concat()
}

fn adapt(content: Bytes, role: Role) -> Bytes {
    match (role, str::from_utf8(&content)) {
        (Role::Filter, _) => with_prelude(&content),
        // bashkit drops one CR from the end of each line.
        (Role::Lines, Ok(text)) => text.replace("\r\n", "\r\r\n").into(),
        _ => content,
    }
}

fn plan(shell: &Shell, mut given: &[Bytes]) -> Outcome<Plan> {
    let (mut others, mut variables, mut files) = (Vec::new(), Vec::new(), Vec::new());
    while let Some(word) = given.split_off_first() {
        match given {
            [name, value, rest @ ..] if FLAGS_WITH_TWO_VALUES.contains(&&word[..]) => {
                files.extend(word.ends_with(b"file").then(|| (value.clone(), Role::Variable)));
                variables.extend([word, name, value].map(Bytes::clone));
                given = rest;
            }
            _ => others.push(word.clone()),
        }
    }
    let flags = shell.flags(&others, FLAGS)?;
    let (filter, rest) =
        flags.operands.split_first().map_or((&b"."[..], &[][..]), |(filter, rest)| (filter, rest));
    let data = if flags.has("args") || flags.has("jsonargs") { &[] } else { rest };
    let role = if flags.has("R") && !flags.has("s") { Role::Lines } else { Role::Data };
    files.extend(data.iter().map(|name| (name.clone(), role)));
    if flags.has("f") {
        files.push((filter.into(), Role::Filter));
    } else if let Some(word) = others.iter_mut().skip(1).find(|word| *word == filter)
        && REPLACED.iter().any(|name| lossy(filter).contains(name))
    {
        *word = with_prelude(filter);
    }
    others.splice(1..1, variables);
    let asks_for_input = flags.has("f") || lossy(filter).contains("input");
    let reads_stdin = data.is_empty() && (!flags.has("n") || asks_for_input);
    Ok(Plan { words: others, files, stdin: reads_stdin.then_some(role) })
}

pub fn jq(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    let Plan { mut words, files, stdin } = plan(shell, words)?;
    let text = |bytes: Bytes| {
        String::from_utf8(bytes).map_err(|_| shell.refuse("`jq` on data that is not UTF-8"))
    };
    let read = |file: &[u8], role| match shell.read_all(file) {
        Err(error) if error.kind() == std::io::ErrorKind::OutOfMemory => {
            Err(shell.run_out_of_memory())
        }
        read => read.ok().map(|content| text(adapt(content, role))).transpose(),
    };
    let copies = InMemoryFs::with_limits(FsLimits::unlimited());
    for (index, (file, role)) in files.into_iter().enumerate() {
        let Some(content) = read(if file == b"-" { b"/dev/stdin" } else { &file }, role)? else {
            continue;
        };
        let mut path = tidy(&shell.path(&file));
        // bashkit has its own ideas about these names.
        if file == b"-" || shell.device(&file).is_some() {
            let name = format!("/stream-{index}");
            words
                .iter_mut()
                .filter(|word| **word == file)
                .for_each(|word| *word = name.clone().into());
            path = name.into();
        }
        copies.add_file(path, content, 0o644);
    }
    let stdin = stdin.map_or(Ok(None), |role| read(b"/dev/stdin", role))?.unwrap_or_default();
    let options = ExecOptions::new()
        .stdin(stdin)
        .positional(words.into_iter().map(text).collect::<Outcome<Vec<_>>>()?);
    let result = execute(shell, Arc::new(copies), options);
    let complaint = match &result {
        Err(error) => Some(error.to_string()),
        Ok(result) if result.stdout_truncated => Some("too much output".into()),
        Ok(result) => {
            let is_ours = |message: &str| SHORTCOMINGS.iter().any(|sign| message.contains(sign));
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
        (_, complaint) => Err(shell
            .refuse(format_args!("this use of `jq` ({})", complaint.unwrap_or_default().trim()))),
    }
}

fn execute(
    shell: &Shell,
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
    let builder = Bash::builder()
        .fs(files)
        .rootfs(false)
        .cwd(&shell.cwd)
        .limits(limits)
        .builtin_filter(|name| name == "jq");
    let builder = shell
        .environment()
        .into_iter()
        .fold(builder, |builder, (name, value)| builder.env(name, value));
    platform::calculate(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
        runtime.block_on(builder.build().exec_with_options("\"$@\"", options))
    })?
}
