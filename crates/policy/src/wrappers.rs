//! Looks through the programs that run other programs.

use std::borrow::Cow;

use crate::judge::Judge;
use crate::places::Places;
use crate::rules::{self, database, git};
use crate::scope::Scope;
use crate::words::{
    Arg, after_options, cost, has_short, has_word, is_flag, is_name, join, option_value, tail,
    visible_program,
};

/// How much of the inner command a wrapper's own rule sees. It keeps long chains linear.
const INNER_WORDS: usize = 32;

/// A program that runs the rest of its words.
struct Wrapper {
    /// Its options that take a value, and those of them that name a directory to run in.
    valued: &'static [&'static str],
    directory: &'static [&'static str],
    /// Operands before the command, such as `timeout`'s duration.
    operands: usize,
    /// A word that must come first, as in `uv run`.
    verbs: &'static [&'static str],
}

#[rustfmt::skip]
fn wrapper(program: &str) -> Option<Wrapper> {
    let plain = |valued| Wrapper { valued, directory: &[], operands: 0, verbs: &[] };
    Some(match program {
        "!" | "builtin" | "busybox" | "toybox" | "command" | "nohup" | "setsid" | "unbuffer"
        | "chronic" | "caffeinate" | "fakeroot" | "corepack" | "bunx" | "pnpx" => plain(&[]),
        "env" => Wrapper {
            directory: &["-C", "--chdir"],
            ..plain(&["-u", "--unset", "-C", "--chdir", "-a", "--argv0", "-S", "--split-string"])
        },
        "sudo" | "doas" => Wrapper {
            directory: &["-D", "--chdir"],
            ..plain(&[
                "-u", "--user", "-g", "--group", "-h", "--host", "-p", "--prompt", "-C", "-D",
                "--chdir", "-R", "--chroot", "-r", "--role", "-t", "--type", "-T", "-U",
            ])
        },
        "exec" => plain(&["-a"]),
        "nice" => plain(&["-n", "--adjustment"]),
        "ionice" => plain(&["-c", "--class", "-n", "--classdata"]),
        "time" => plain(&["-f", "--format", "-o", "--output"]),
        "stdbuf" => plain(&["-i", "-o", "-e", "--input", "--output", "--error"]),
        "strace" | "ltrace" => plain(&["-e", "-o", "-s", "-u", "-E", "-P"]),
        "npx" | "uvx" => plain(&["-p", "--package", "--from", "--with", "--python"]),
        "timeout" => Wrapper { operands: 1, ..plain(&["-s", "--signal", "-k", "--kill-after"]) },
        "flock" => Wrapper { operands: 1, ..plain(&["-w", "--timeout", "-E"]) },
        "taskset" | "chrt" => Wrapper { operands: 1, ..plain(&[]) },
        "uv" | "poetry" | "pipenv" | "pdm" | "pipx" | "conda" => Wrapper {
            verbs: &["run"],
            ..plain(&["--with", "-p", "--python", "--project", "--extra", "--group", "-n"])
        },
        "npm" | "pnpm" | "yarn" | "bundle" => Wrapper { verbs: &["exec", "dlx"], ..plain(&[]) },
        _ => return None,
    })
}

impl Wrapper {
    fn inner<'w>(&self, args: &'w [Arg]) -> &'w [Arg] {
        let mut rest = after_options(args, self.valued);
        if !self.verbs.is_empty() {
            let has_verb = rest.first().is_some_and(|verb| self.verbs.contains(&&*verb.text));
            rest = if has_verb { after_options(tail(rest), self.valued) } else { &[] };
        }
        rest = rest.get(self.operands..).unwrap_or_default();
        let is_setting = |arg: &&Arg| arg.text.split_once('=').is_some_and(|(n, _)| is_name(n));
        &rest[rest.iter().take_while(is_setting).count()..]
    }
}

impl Judge<'_> {
    /// Judges a simple command, and whatever it can be seen to start.
    pub fn command(&mut self, mut words: &[Arg], scope: &Scope) {
        let mut scope = Cow::Borrowed(scope);
        while let [name, args @ ..] = words {
            let Some(program) = visible_program(name) else {
                self.if_strict(&rules::UNKNOWN_NAME, words);
                return self.skim_words(words, &scope);
            };
            let wrapper = wrapper(&program);
            let inner = wrapper.as_ref().map_or(&[][..], |wrapper| wrapper.inner(args));
            let own = &words[..words.len() - inner.len()];
            let seen = &words[..words.len().min(own.len() + INNER_WORDS)];
            self.decide(&program, seen, &scope);
            let Some(wrapper) = wrapper else { return self.started_by(&program, args, &scope) };
            if let Some(directory) = option_value(own, wrapper.directory) {
                scope.to_mut().places = scope.places.entered(&directory);
            }
            let line = match &*program {
                "command" if has_short(own, 'v') || has_short(own, 'V') => return,
                "env" => option_value(own, &["-S", "--split-string"])
                    .map(|line| format!("env {} {}", line.text, join(inner))),
                "flock" if has_word(&inner[..inner.len().min(1)], &["-c", "--command"]) => {
                    Some(join(tail(inner)))
                }
                _ => None,
            };
            if let Some(line) = line {
                return self.script(&line, scope.child());
            }
            words = inner;
        }
    }

    /// The programs that need more than skipping options to find their command.
    fn started_by(&mut self, program: &str, args: &[Arg], scope: &Scope) {
        match program {
            "sh" | "bash" | "dash" | "ash" | "zsh" | "ksh" | "mksh" | "fish" => {
                self.shell_program(args, scope);
            }
            "su" | "runuser" | "script" => {
                let flag =
                    args.iter().position(|arg| is_flag(&arg.text) && arg.text.ends_with('c'));
                let line = flag.and_then(|at| args.get(at + 1).cloned());
                if let Some(line) = line.or_else(|| option_value(args, &["--command"])) {
                    self.script(&line.text, scope.child());
                }
            }
            "watch" => {
                self.script(&join(after_options(args, &["-n", "--interval"])), scope.child())
            }
            "pwsh" | "powershell" => self.powershell_program(args, scope),
            "cmd" => self.cmd_program(args, scope),
            "wsl" => {
                let command =
                    after_options(args, &["-d", "--distribution", "-u", "--user", "--cd"]);
                self.script(&join(command), Scope::new(Places::at(None), scope.stdin.clone()));
            }
            "xargs" | "parallel" => self.xargs(args, scope),
            "find" => self.find(args, scope),
            "git" => {
                if let Some(line) = git::inner_line(args) {
                    self.script(&line, Scope::new(Places::at(None), None));
                }
            }
            // A container's files are its own, but its database is as real as any.
            "docker" | "podman" | "docker-compose" | "kubectl" => {
                let client = args.iter().position(|arg| database::is_client(&arg.text));
                if let Some(at) = client.filter(|at| has_word(&args[..*at], &["exec", "run"])) {
                    self.run(&args[at..], scope);
                }
            }
            _ if program.starts_with("python") || program == "py" => {
                let options = args.len() - after_options(args, &[]).len();
                if options > 0 && args[options - 1].text == "-m" {
                    self.module(&args[options..], scope);
                }
            }
            _ => {}
        }
    }

    /// `python -m twine` is `twine`, but `python -m venv` is not a second command to list.
    fn module(&mut self, words: &[Arg], scope: &Scope) {
        if words.first().is_some_and(|module| self.has_rule_for(&module.text)) {
            self.run(words, scope);
        } else if let ([module, args @ ..], true) = (words, self.context.guarded_repository) {
            self.unlocks.hooks |= rules::guarded::installs_hooks(&module.text, args);
        }
    }

    pub fn run(&mut self, words: &[Arg], scope: &Scope) {
        self.nested(cost(words), |judge| judge.command(words, scope));
    }

    fn shell_program(&mut self, mut args: &[Arg], scope: &Scope) {
        let (mut child, mut letters) = (scope.child(), String::new());
        while let Some(option) = args.first().filter(|arg| arg.text.starts_with(['-', '+'])) {
            let is_long = option.text.starts_with("--");
            let valued = !is_long && option.text.ends_with(['o', 'O'])
                || matches!(&*option.text, "--rcfile" | "--init-file");
            if !is_long && option.text.starts_with('-') {
                letters.push_str(&option.text);
            }
            args = if valued { tail(tail(args)) } else { tail(args) };
        }
        child.exits_on_error = letters.contains('e');
        match args {
            _ if letters.contains('n') => {}
            [line, rest @ ..] if letters.contains('c') => {
                child.positional = (!line.dynamic).then(|| tail(rest).into());
                self.script(&line.text, child);
            }
            [file, ..] if file.text != "/dev/stdin" && !letters.contains('s') => {}
            _ => self.script_from_stdin(child),
        }
    }

    pub fn script_from_stdin(&mut self, mut scope: Scope) {
        if let Some(input) = scope.stdin.take().filter(|_| !self.skimming)
            && !input.judged_as_script.replace(true)
        {
            self.script(&input.text, scope);
        }
    }
}
