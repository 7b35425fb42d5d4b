//! What decides the meaning of a questioned command besides its text. An approval shows this, and is bound to it.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use runward_journal::NamedShell;
use runward_protocol::{Env, Objection};

use crate::environment;
use crate::stages::{Requested, ShellState};

/// The words with which a function or an alias can change the directory.
const MOVING_WORDS: [&str; 5] = ["cd", "pushd", "popd", "eval", "source"];

/// What the policy would take for granted of a new shell, and cannot of this one.
pub struct Drift {
    /// The job may move in ways that its text does not show.
    pub directory: bool,
    /// `~` may be another directory than the session's own.
    pub home: bool,
}

impl Drift {
    pub fn of(job: &Requested, state: &ShellState) -> Self {
        let (text, exports) = (job.request.text(), exports(state));
        let exported = exports.iter().filter_map(|(name, value)| Some((*name, (*value)?)));
        let own = job.private.env.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let code = called_code(&text, &state.shell, exported.chain(own));
        let code_has = |word| code.iter().any(|code| identifiers(code).any(|it| it == word));
        let is_set = |name| {
            exports.contains_key(name)
                || job.private.env.contains_key(name)
                || definition(&state.shell, name).is_some()
        };
        let sources = code
            .iter()
            .any(|code| code.split([' ', '\t', '\n', ';', '\'']).any(|word| word == "."));
        let searches = is_set("CDPATH") && identifiers(&text).any(|it| MOVING_WORDS.contains(&it));
        Self {
            directory: searches || sources || MOVING_WORDS.into_iter().any(code_has),
            home: is_set("HOME") || code_has("HOME"),
        }
    }
}

/// The variables that the session and the shell have exported or unset. Any program may read any of them, as git does
/// `GIT_DIR`, so an approval is bound to them all.
pub fn exports(state: &ShellState) -> BTreeMap<&str, Option<&str>> {
    let changes = state.session.env.0.iter().chain(&state.shell.env.0);
    changes.map(|(name, value)| (name.as_str(), value.as_deref())).collect()
}

/// One line for each circumstance. `env` is what the job would get, without the call's own variables.
pub fn circumstances(
    job: &Requested,
    shell: &NamedShell,
    env: &Env,
    objections: &[Objection],
) -> Vec<String> {
    let Requested { request, private, .. } = job;
    let text = request.text();
    let code = called_code(&text, shell, env.iter().map(|(name, value)| (&**name, &**value)));
    // A word that is expanded can come from anywhere in the job, as in `X=$D; rm -rf $X`.
    let expands = objections.iter().any(|objection| objection.command.contains(['$', '`']));
    let texts = expands
        .then_some(&*text)
        .into_iter()
        .chain(objections.iter().map(|it| it.command.as_str()));
    let value = |name: &str| {
        let exported =
            || Some(format!("{name}={:?}", env.get(&environment::spelling(env, name.into()))?));
        definition(shell, name).map(str::to_owned).or_else(exported)
    };
    // A name needs no `$`, as in `${A[i]}`, and a value can name another variable, as for `${!N}`.
    let mut unread: Vec<String> = texts
        .chain(code.iter().copied())
        .filter(|text| text.contains('$'))
        .map(str::to_owned)
        .collect();
    let mut values = BTreeMap::new();
    while let Some(text) = unread.pop() {
        for name in identifiers(&text).filter(|name| !private.env.contains_key(*name)) {
            if let Some(value) = value(name).filter(|_| !values.contains_key(name)) {
                unread.extend(value.split_once('=').map(|(_, value)| value.to_owned()));
                values.insert(name.to_owned(), value);
            }
        }
    }
    let directory = shell
        .cwd
        .as_ref()
        .filter(|_| request.cwd.is_none())
        .map(|cwd| format!("the shell in {cwd:?}"));
    let previous = definition(shell, "the rest")
        .filter(|_| text.contains("cd -") || text.contains("~-") || text.contains("OLDPWD"))
        .and_then(|rest| rest.lines().rfind(|line| line.contains(" OLDPWD=")).map(str::to_owned));
    let own_env = private.env.keys().map(|name| format!("{name} set by the call, not shown"));
    let stdin = request
        .has_stdin_text
        .then(|| format!("{} bytes of stdin, not shown", private.stdin.len()));
    let code = code.iter().map(|code| code.replace('\n', " "));
    directory
        .into_iter()
        .chain(previous)
        .chain(values.into_values())
        .chain(code)
        .chain(own_env)
        .chain(stdin)
        .collect()
}

/// The functions and aliases that the job's text names, and those that these name in turn.
fn called_code<'a>(
    text: &'a str,
    shell: &'a NamedShell,
    env: impl Iterator<Item = (&'a str, &'a str)>,
) -> BTreeSet<&'a str> {
    let others = definition(shell, "the rest").unwrap_or_default();
    // `alias -p` prints each as `alias NAME='TEXT'`, and the umask follows the last.
    let aliases =
        others.rsplit_once("umask ").map_or(others, |(before, _)| before).split("alias ").skip(1);
    let aliases = aliases.filter_map(|alias| Some((alias.split_once('=')?.0, alias.trim_end())));
    let functions = shell
        .definitions
        .iter()
        .filter_map(|(name, code)| Some((name.strip_suffix("()")?, code.trim_end())));
    let exported = env.filter_map(|(name, code)| {
        Some((name.strip_prefix("BASH_FUNC_")?.strip_suffix("%%")?, code))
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

fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    words.filter(|word| !word.is_empty())
}
