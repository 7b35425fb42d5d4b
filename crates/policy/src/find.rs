//! `find` and `xargs`, which run a command on paths that they come by themselves.

use crate::judge::Judge;
use crate::rules::removal::{FIND_ACTIONS, found_paths};
use crate::scope::Scope;
use crate::words::{Arg, after_options, cost, footprint, has_word, option_value, visible_program};

impl Judge<'_> {
    pub fn xargs(&mut self, args: &[Arg], scope: &Scope) {
        #[rustfmt::skip]
        let valued = [
            "-I", "-J", "-n", "-P", "-L", "-s", "-d", "-E", "-a", "-j", "--max-args", "--max-procs",
            "--max-chars", "--delimiter", "--arg-file", "--jobs",
        ];
        let inner = after_options(args, &valued);
        let own = &args[..args.len() - inner.len()];
        let splits_plainly =
            option_value(own, &["-d", "--delimiter", "-a", "--arg-file"]).is_none();
        let input = scope.stdin.as_ref().filter(|input| splits_plainly && input.text.len() <= 4096);
        let item =
            |text: &str| Arg { text: text.into(), dynamic: text.contains(['$', '"', '\'', '\\']) };
        let items = match input {
            Some(input) => input.text.split_ascii_whitespace().map(item).collect(),
            None => vec![Arg::unknown()],
        };
        let words = match option_value(own, &["-I", "-J"]) {
            Some(marker) => self.substitute(inner, &marker.text, &items),
            None if inner.is_empty() => return,
            None => [inner, &items].concat(),
        };
        self.run(&words, &Scope::new(scope.places.clone(), None));
    }

    pub fn find(&mut self, args: &[Arg], scope: &Scope) {
        let paths = found_paths(args);
        let mut rest = args;
        while let Some(at) = rest.iter().position(|arg| FIND_ACTIONS.contains(&&*arg.text)) {
            let inner = &rest[at + 1..];
            let end = inner.iter().position(|arg| matches!(&*arg.text, ";" | "+"));
            let (inner, after) = inner.split_at(end.unwrap_or(inner.len()));
            self.holding(0, |judge| {
                let mut words = judge.substitute(inner, "{}", &paths);
                // Removing each file of a tree is as recursive as `rm -r`.
                if inner.first().and_then(visible_program).is_some_and(|name| name == "rm")
                    && has_word(inner, &["{}"])
                {
                    words.insert(1, Arg::literal("-r"));
                }
                judge.run(&words, scope);
            });
            rest = after;
        }
    }

    /// `words` with `marker` replaced, as `find` and `xargs -I` do.
    fn substitute(&mut self, words: &[Arg], marker: &str, items: &[Arg]) -> Vec<Arg> {
        let mut replaced = Vec::new();
        for word in words {
            if word.text == marker && self.affords_copy(items) {
                replaced.extend_from_slice(items);
            } else if !marker.is_empty() && word.text.contains(marker) {
                replaced.push(Arg { text: word.text.replace(marker, "${_}"), dynamic: true });
            } else {
                replaced.push(word.clone());
            }
        }
        replaced
    }

    fn affords_copy(&mut self, items: &[Arg]) -> bool {
        // The first test keeps `items` from being measured again for each of many markers.
        self.budget.has_work_left()
            && self.spend(cost(items))
            && self.hold(items.iter().map(|item| footprint(&item.text)).sum())
    }
}
