//! What decides the meaning of a questioned command besides its text. An approval shows this, and is bound to it.

use std::collections::{BTreeSet, HashMap};

use runward_journal::NamedShell;
use runward_protocol::{Env, Objection};

use crate::environment;
use crate::stages::Requested;

/// One line for each circumstance. `env` is what the job would get, without the call's own variables.
pub fn circumstances(
    job: &Requested,
    shell: &NamedShell,
    env: &Env,
    objections: &[Objection],
) -> Vec<String> {
    let Requested { request, private, .. } = job;
    let text = request.text();
    let code = called_code(&text, shell, env);
    // A word that is expanded can come from anywhere in the job, as in `X=$D; rm -rf $X`.
    let expands = objections.iter().any(|objection| objection.command.contains(['$', '`']));
    let texts = expands
        .then_some(&*text)
        .into_iter()
        .chain(objections.iter().map(|it| it.command.as_str()));
    let names: BTreeSet<_> = texts.chain(code.iter().copied()).flat_map(variable_names).collect();
    let values =
        names.into_iter().filter(|name| !private.env.contains_key(*name)).filter_map(|name| {
            let exported =
                || Some(format!("{name}={:?}", env.get(&environment::spelling(env, name.into()))?));
            definition(shell, name).map(str::to_owned).or_else(exported)
        });
    let directory = shell
        .cwd
        .as_ref()
        .filter(|_| request.cwd.is_none())
        .map(|cwd| format!("the shell in {cwd:?}"));
    let own_env = private.env.keys().map(|name| format!("{name} set by the call, not shown"));
    let stdin = request
        .has_stdin_text
        .then(|| format!("{} bytes of stdin, not shown", private.stdin.len()));
    let code = code.iter().map(|code| code.replace('\n', " "));
    directory.into_iter().chain(values).chain(code).chain(own_env).chain(stdin).collect()
}

/// The functions and aliases that the job's text names, and those that these name in turn.
fn called_code<'a>(text: &'a str, shell: &'a NamedShell, env: &'a Env) -> BTreeSet<&'a str> {
    let others = definition(shell, "the rest").unwrap_or_default();
    // `alias -p` prints each as `alias NAME='TEXT'`, and the umask follows the last.
    let aliases =
        others.rsplit_once("umask ").map_or(others, |(before, _)| before).split("alias ").skip(1);
    let aliases = aliases.filter_map(|alias| Some((alias.split_once('=')?.0, alias.trim_end())));
    let functions = shell
        .definitions
        .iter()
        .filter_map(|(name, code)| Some((name.strip_suffix("()")?, code.trim_end())));
    let exported = env.iter().filter_map(|(name, code)| {
        Some((name.strip_prefix("BASH_FUNC_")?.strip_suffix("%%")?, code.as_str()))
    });
    let mut unnamed: HashMap<_, Vec<_>> = HashMap::new();
    aliases
        .chain(functions)
        .chain(exported)
        .for_each(|(name, code)| unnamed.entry(name).or_default().push(code));
    let (mut called, mut unread) = (BTreeSet::new(), vec![text]);
    while let Some(text) = unread.pop().filter(|_| !unnamed.is_empty()) {
        let words =
            text.split(|letter: char| letter.is_whitespace() || "\"'`$(){};|&<>=".contains(letter));
        for code in words.filter_map(|word| unnamed.remove(word)).flatten() {
            called.insert(code);
            unread.push(code);
        }
    }
    called
}

fn definition<'a>(shell: &'a NamedShell, name: &str) -> Option<&'a str> {
    shell.definitions.iter().find(|(defined, _)| defined == name).map(|(_, code)| code.trim_end())
}

fn variable_names(text: &str) -> impl Iterator<Item = &str> {
    text.split('$').skip(1).filter_map(|rest| {
        let rest = rest.trim_start_matches('{');
        // PowerShell's `$env:NAME`.
        let has_drive = rest.get(..4).is_some_and(|start| start.eq_ignore_ascii_case("env:"));
        let name = &rest[if has_drive { 4 } else { 0 }..];
        name.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_').next()
    })
}
