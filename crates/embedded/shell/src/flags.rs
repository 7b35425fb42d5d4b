//! The flags of builtins, read as those of the utilities are. A flag that a builtin does not list is refused.

use std::ops::Deref;

use runward_utilities::{BadOption, Options};

use crate::flow::Outcome;
use crate::shell::Shell;
use crate::{Bytes, lossy};

pub struct Flags<'a> {
    options: Options<'a>,
    /// Owned, since a builtin often runs them as a command or keeps them.
    pub operands: Vec<Bytes>,
}

impl<'a> Deref for Flags<'a> {
    type Target = Options<'a>;

    fn deref(&self) -> &Options<'a> {
        &self.options
    }
}

impl Shell {
    /// `words` begins with the command's name, and `table` is as for [`Options::read`].
    pub fn flags<'a>(&self, words: &'a [Bytes], table: &'static str) -> Outcome<Flags<'a>> {
        let command = lossy(&words[0]);
        let options = Options::read(&words[1..], table).map_err(|problem| match problem {
            BadOption::Unknown(flag) => self.refuse(format_args!("`{command} {flag}`")),
            BadOption::LacksValue(name) => {
                self.refuse(format_args!("`{command}` without a value for `{name}`"))
            }
        })?;
        Ok(Flags { operands: options.operands.iter().map(|word| word.to_vec()).collect(), options })
    }
}
