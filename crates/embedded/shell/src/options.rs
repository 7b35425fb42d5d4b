//! Every option of `set` and `shopt`, and which of them are on.

use std::collections::BTreeSet;

use crate::Bytes;

/// The options of one builtin, as names with spaces between them. Changing any other is refused.
pub struct Table {
    implemented: &'static str,
    /// They matter only at a terminal, or to the remembered places of programs.
    without_effect: &'static str,
    /// They keep their default.
    fixed: &'static str,
}

pub const SET: Table = Table {
    implemented: "allexport braceexpand errexit errtrace functrace noclobber noexec noglob nounset pipefail xtrace",
    without_effect: "hashall nolog notify",
    fixed: "emacs histexpand history ignoreeof interactive-comments keyword monitor onecmd physical posix \
            privileged verbose vi",
};

pub const SHOPT: Table = Table {
    implemented: "dotglob extglob failglob globstar inherit_errexit nocaseglob nocasematch nullglob",
    without_effect: "autocd cdspell checkhash checkjobs checkwinsize cmdhist complete_fullquote direxpand dirspell \
                     force_fignore histappend histreedit histverify hostcomplete huponexit lithist mailwarn \
                     no_empty_cmd_completion progcomp progcomp_alias promptvars",
    fixed: "assoc_expand_once cdable_vars compat31 compat32 compat40 compat41 compat42 compat43 compat44 execfail \
            expand_aliases extdebug extquote globasciiranges globskipdots gnu_errfmt interactive_comments lastpipe \
            localvar_inherit localvar_unset login_shell noexpand_translation patsub_replacement restricted_shell \
            shift_verbose sourcepath varredir_close xpg_echo",
};

const ON_BY_DEFAULT: &str = "braceexpand hashall interactive-comments checkwinsize cmdhist complete_fullquote extquote \
                             force_fignore globasciiranges globskipdots hostcomplete interactive_comments \
                             patsub_replacement progcomp promptvars sourcepath";

/// In the order of `$-`.
pub const LETTERS: [(u8, &str); 19] = [
    (b'a', "allexport"),
    (b'b', "notify"),
    (b'e', "errexit"),
    (b'f', "noglob"),
    (b'h', "hashall"),
    (b'k', "keyword"),
    (b'm', "monitor"),
    (b'n', "noexec"),
    (b'p', "privileged"),
    (b't', "onecmd"),
    (b'u', "nounset"),
    (b'v', "verbose"),
    (b'x', "xtrace"),
    (b'B', "braceexpand"),
    (b'C', "noclobber"),
    (b'E', "errtrace"),
    (b'H', "histexpand"),
    (b'P', "physical"),
    (b'T', "functrace"),
];

impl Table {
    fn unordered(&self) -> impl Iterator<Item = &'static str> {
        [self.implemented, self.without_effect, self.fixed]
            .into_iter()
            .flat_map(str::split_whitespace)
    }

    /// In the order in which bash lists them.
    pub fn names(&self) -> Vec<&'static str> {
        let mut names: Vec<_> = self.unordered().collect();
        names.sort_by_key(|name| (*name != "autocd", *name));
        names
    }

    pub fn find(&self, name: &[u8]) -> Option<&'static str> {
        self.unordered().find(|known| known.as_bytes() == name)
    }

    pub fn is_fixed(&self, name: &str) -> bool {
        self.fixed.split_whitespace().any(|fixed| fixed == name)
    }
}

#[derive(Clone)]
pub struct Options(BTreeSet<&'static str>);

impl Default for Options {
    fn default() -> Self {
        Self(ON_BY_DEFAULT.split_whitespace().collect())
    }
}

impl Options {
    pub fn is_on(&self, name: &str) -> bool {
        self.0.contains(name)
    }

    pub fn switch(&mut self, name: &'static str, on: bool) {
        if on {
            self.0.insert(name)
        } else {
            self.0.remove(name)
        };
    }

    pub fn letters(&self) -> impl Iterator<Item = u8> {
        LETTERS.into_iter().filter(|(_, name)| self.is_on(name)).map(|(letter, _)| letter)
    }

    /// Those of `table` that are on, as `SHELLOPTS` lists them.
    pub fn joined(&self, table: &Table) -> Bytes {
        let on: Vec<_> = table.names().into_iter().filter(|name| self.is_on(name)).collect();
        on.join(":").into()
    }
}
