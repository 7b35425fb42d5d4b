//! Waiting for jobs and signalling them. Only the shell's own can be reached.

use std::time::Duration;

use crate::flow::Outcome;
use crate::platform::{self, Pid, SIGNALS, Signal};
use crate::shell::Shell;
use crate::{Bytes, digits, lossy, number};

pub fn named_signal(shell: &Shell, word: &[u8]) -> Outcome<(&'static str, Signal)> {
    let upper = lossy(word).to_uppercase();
    let found = SIGNALS.into_iter().find(|(name, signal)| {
        *name == upper.strip_prefix("SIG").unwrap_or(&upper) || number(word) == Some(*signal)
    });
    found.ok_or_else(|| shell.refuse(format_args!("the signal `{upper}`")))
}

/// One that is to be sent. An abort would look like a process that ran out of memory.
pub fn signal(shell: &Shell, word: &[u8]) -> Outcome<(&'static str, Signal)> {
    let found = named_signal(shell, word)?;
    shell.refuse_if(found.0 == "ABRT", "sending the signal `ABRT`").map(|()| found)
}

/// Refuses a job that is named by its text or as the previous one, and a process group.
fn pids(shell: &Shell, words: &[Bytes]) -> Outcome<Vec<Option<Pid>>> {
    let is_odd = |word: &&Bytes| matches!(word[..], [b'%', ..=b'$' | b','..=b'/' | b':'.., ..] | [b'-', _, ..] | [b'0']);
    match words.iter().find(is_odd) {
        Some(word) => Err(shell.refuse(format_args!("`{}` as the name of a job", lossy(word)))),
        None => Ok(words.iter().map(|word| pid(shell, word)).collect()),
    }
}

fn pid(shell: &Shell, word: &[u8]) -> Option<Pid> {
    match word {
        b"%" | b"%%" | b"%+" => shell.processes.numbered_jobs.iter().rev().find_map(|job| *job),
        [b'%', index @ ..] => {
            *shell.processes.numbered_jobs.get(number::<usize>(index)?.checked_sub(1)?)?
        }
        _ => number(word).filter(|pid| *pid > 0),
    }
}

pub fn wait(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    let flags = shell.flags(words, "+n")?;
    if let Some(word) =
        flags.operands.iter().find(|word| !word.starts_with(b"%") && number::<u32>(word).is_none())
    {
        shell.refuse_if(words.len() > 2, "`wait` with other words beside one that is no pid")?;
        return shell.fail(1, format_args!("wait: `{}': not a pid or valid job spec", lossy(word)));
    }
    let named = pids(shell, &flags.operands)?;
    let is_named = |pid: &Pid| named.is_empty() || named.contains(&Some(*pid));
    let is_awaited = |job: &Option<Pid>| job.is_some_and(|pid| is_named(&pid));
    let awaits_substitution = |shell: &Shell| {
        match &named[..] {
            _ if flags.has("n") => false,
            // One whose command is running may need that command to go on.
            [] => !shell.processes.stragglers.is_empty(),
            _ => shell.processes.running_substitutions().any(|pid| is_named(&pid)),
        }
    };
    let mut first_status = None;
    while first_status.is_none()
        && (shell.processes.numbered_jobs.iter().any(is_awaited) || awaits_substitution(shell))
    {
        shell.collect_substitutions();
        // Blocking would pass over a trapped signal, and over the other jobs.
        let blocks =
            !flags.has("n") && !shell.script.traps.catches_signals() && !awaits_substitution(shell);
        for index in 0..shell.processes.numbered_jobs.len() {
            let job = shell.processes.numbered_jobs[index]
                .filter(|pid| is_named(pid) && first_status.is_none());
            if let Some(status) = job.and_then(|pid| shell.job_status(pid, blocks)) {
                shell.processes.numbered_jobs[index] = None;
                first_status = flags.has("n").then_some(status);
            }
        }
        if let Some(signal) = shell.run_signal_traps()? {
            return Ok(128 + signal);
        }
        if !blocks && first_status.is_none() {
            platform::sleep(Duration::from_millis(2));
        }
    }
    shell.check_directory(false)?;
    if flags.has("n") {
        return Ok(first_status.unwrap_or(127));
    }
    shell.processes.jobs.retain(|_| !named.is_empty());
    named.iter().try_fold(0, |_, wanted| {
        let job = shell.processes.jobs.iter().find(|(pid, _)| Some(*pid) == *wanted);
        let substitution = || shell.processes.ended_substitutions.get(&(*wanted)?).copied();
        let status = job.and_then(|(_, status)| *status).or_else(substitution);
        status.map_or_else(|| shell.fail(127, "wait: not a child of this shell"), Ok)
    })
}

pub fn kill(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    let (name, targets) = match &words[1..] {
        [flag, name, targets @ ..] if flag == b"-s" || flag == b"-n" => (&name[..], targets),
        [dashes, targets @ ..] if dashes == b"--" => (&b"TERM"[..], targets),
        [flag, targets @ ..] if flag.starts_with(b"-") => (&flag[1..], targets),
        targets => (&b"TERM"[..], targets),
    };
    let signal = (name != b"0").then(|| signal(shell, name)).transpose()?;
    shell.collect_jobs();
    let mut status = if targets.is_empty() { 2 } else { 0 };
    for (target, found) in targets.iter().zip(pids(shell, targets)?) {
        let is_ours = |pid: &Pid| {
            [shell.script.pid, platform::own_pid()].contains(pid)
                || shell.processes.jobs.contains(&(*pid, None))
                || shell.processes.inherited_jobs.contains(pid)
                || shell.processes.running_substitutions().any(|other| other == *pid)
                || shell.processes.of_outer_shells.contains(pid)
        };
        // A pipeline's job leads a group of its stages.
        let is_job = |pid| shell.processes.jobs.contains(&(pid, None));
        let send = |pid| {
            signal.is_some_and(|(_, signal)| is_job(pid) && platform::send_to_group(pid, signal))
                || platform::send(pid, signal.map(|(_, signal)| signal))
        };
        match found {
            found if found.filter(is_ours).is_some_and(send) => {}
            found => {
                if !shell.processes.jobs.iter().any(|(pid, _)| Some(*pid) == found) {
                    shell.refuse_if(
                        found.is_some_and(platform::is_of_this_call),
                        "`kill` of a job that a subshell or another script started",
                    )?;
                    shell.notes.add(
                        "The embedded shell's `kill` reaches only jobs that the same call started.",
                    );
                }
                status =
                    shell.fail(1, format_args!("kill: ({}) - No such process", lossy(target)))?;
            }
        }
    }
    Ok(status)
}

pub fn jobs(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    shell.refuse_if(
        words[1..].iter().any(|word| !word.starts_with(b"-")),
        "`jobs` with an operand",
    )?;
    shell.refuse_if(!shell.flags(words, "p r")?.has("p"), "`jobs` without `-p`")?;
    shell.collect_jobs();
    let own =
        shell.processes.jobs.iter().filter(|(_, status)| status.is_none()).map(|(pid, _)| pid);
    shell
        .processes
        .inherited_jobs
        .iter()
        .chain(own)
        .try_fold(0, |_, pid| shell.print_line(digits(pid)))
}

pub fn disown(shell: &mut Shell, words: &[Bytes]) -> Outcome {
    let flags = shell.flags(words, "a h")?;
    let named = pids(shell, &flags.operands)?;
    let named = if named.is_empty() { vec![pid(shell, b"%")] } else { named };
    if named == [None] && !flags.has("a") {
        return shell.fail(1, "disown: no such job");
    }
    let is_released = |(pid, _): &mut (Pid, _)| {
        !flags.has("h") && (flags.has("a") || named.contains(&Some(*pid)))
    };
    let released =
        shell.processes.jobs.extract_if(.., is_released).filter(|(_, status)| status.is_none());
    shell.processes.inherited_jobs.extend(released.map(|(pid, _)| pid));
    Ok(0)
}
