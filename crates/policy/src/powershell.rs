//! PowerShell and `cmd`, as far as their commands can be told apart without their grammars.

use crate::judge::Judge;
use crate::places::Places;
use crate::scan::{Dialect, scan};
use crate::scope::{Scope, stream};
use crate::words::{Arg, join, operands, program_name, tail};

const KEYWORDS: &[&str] = &[
    "if", "elseif", "else", "foreach", "for", "while", "do", "until", "switch", "try", "catch",
    "finally", "function", "param", "return",
];

impl Judge<'_> {
    pub fn powershell(&mut self, text: &str, scope: &Scope) {
        let mut scope = scope.child();
        scan(text, Dialect::PowerShell, &mut |words| self.statement(words, &mut scope));
    }

    fn statement(&mut self, words: &[Arg], scope: &mut Scope) {
        // `$result = git push`, in any spacing.
        let mut assigned = Vec::new();
        let mut words = words;
        if words[0].dynamic
            && let Some(at) = words.iter().take(2).position(|word| word.text.contains('='))
        {
            let value = words[at].text.split_once('=').map_or("", |(_, value)| value);
            assigned.extend((!value.is_empty()).then(|| Arg::literal(value)));
            assigned.extend_from_slice(&words[at + 1..]);
            words = &assigned;
        }
        while words
            .first()
            .is_some_and(|w| w.text == "." || KEYWORDS.contains(&&*program_name(&w.text)))
        {
            words = tail(words);
        }
        let [name, args @ ..] = words else { return };
        let program = program_name(&name.text);
        let printed = match &*program {
            "echo" | "write-output" => stream(join(args)),
            _ if args.is_empty() && name.text.contains(' ') => stream(&*name.text),
            _ => None,
        };
        if args.is_empty() && (name.dynamic || printed.is_some()) {
            // A value, not a command.
            scope.stdin = printed;
            return;
        }
        if matches!(&*program, "rm" | "ri" | "del" | "erase" | "rd" | "rmdir") {
            self.command(&[&[Arg::literal("Remove-Item")], args].concat(), scope);
        }
        self.command(words, scope);
        match &*program {
            "cd" | "chdir" | "sl" | "set-location" | "pushd" | "push-location" => {
                let mut target = operands(args, &[]).pop().cloned().unwrap_or_else(Arg::unknown);
                target.text = target.text.replace('\\', "/");
                target.dynamic |= target.text.contains(':') && !cfg!(windows);
                scope.places = scope.places.entered(&target).or(scope.places.after_failure());
            }
            "popd" | "pop-location" => scope.places = Places::at(None),
            "iex" | "invoke-expression" => {
                let piped = scope.stdin.take().filter(|_| args.is_empty());
                let line = operands(args, &[]).pop().map(|line| &line.text);
                if let Some(line) = line.or(piped.as_ref().map(|input| &input.text)) {
                    self.nested(line.len(), |judge| judge.powershell(line, scope));
                }
            }
            _ => {}
        }
        if printed.is_some() {
            scope.stdin = printed;
        }
    }

    /// `pwsh -Command …` and `cmd /c …`.
    pub fn windows_shell(&mut self, args: &[Arg], scope: &Scope) {
        let introduces_line = |arg: &Arg| {
            let flag = arg.text.to_ascii_lowercase();
            matches!(&*flag, "/c" | "/k") || flag.len() > 1 && "-command".starts_with(&flag)
        };
        let line = join(&args[args.iter().position(introduces_line).map_or(0, |at| at + 1)..]);
        self.nested(line.len(), |judge| judge.powershell(&line, scope));
    }
}
