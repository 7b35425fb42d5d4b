//! `[[ … ]]`, and the tests that it shares with `test`.

use std::io::IsTerminal;

use runward_utilities::match_groups;
use runward_workspace::{FileType, Metadata, MetadataExt};

use crate::expand::protect_subscript;
use crate::flow::{Flow, Outcome};
use crate::options::SET;
use crate::platform::{self, HAS_MODES};
use crate::shell::Shell;
use crate::syntax::escapes::backslashed;
use crate::syntax::{Condition, Part};
use crate::variables::Variable;
use crate::{Bytes, lossy, number};

fn compares_numbers(test: &str) -> bool {
    matches!(test, "-eq" | "-ne" | "-lt" | "-le" | "-gt" | "-ge")
}

fn compare(left: i64, test: &str, right: i64) -> bool {
    match test {
        "-eq" => left == right,
        "-ne" => left != right,
        "-lt" => left < right,
        "-le" => left <= right,
        "-gt" => left > right,
        _ => left >= right,
    }
}

/// Turns the NULs that mark quoted bytes into backslashes, where these are needed. `None` for a repetition of nothing,
/// which `grep` takes and bash does not.
fn unmarked(expression: &[u8]) -> Option<Bytes> {
    let (mut out, mut bytes) = (Vec::new(), expression.iter().copied().peekable());
    let mut is_repeatable = false;
    while let Some(byte) = bytes.next() {
        match byte {
            0 => out.extend(backslashed(&[bytes.next()?], b"\\.*+?^$|()[{")),
            b'\\' => out.extend([byte, bytes.next()?]),
            b'*' | b'+' | b'?' | b'{' if !is_repeatable => return None,
            b'{' if !bytes.peek()?.is_ascii_digit() || !bytes.clone().any(|byte| byte == b'}') => {
                return None;
            }
            b'[' => {
                out.extend(
                    [Some(byte), bytes.next_if_eq(&b'^'), bytes.next_if_eq(&b']')]
                        .into_iter()
                        .flatten(),
                );
                let first = out.len();
                loop {
                    match bytes.next()? {
                        0 if out.len() == first && bytes.peek() == Some(&b']') => {
                            out.extend(bytes.next())
                        }
                        0 => out.push(bytes.next().filter(|quoted| !b"]^[".contains(quoted))?),
                        b'[' if bytes.peek() == Some(&b':') => out.extend(
                            [b'[']
                                .into_iter()
                                .chain(bytes.by_ref().take_while(|byte| *byte != b']'))
                                .chain([b']']),
                        ),
                        b']' => break out.push(b']'),
                        member => out.push(member),
                    }
                }
            }
            _ => out.push(byte),
        }
        is_repeatable = !b"(|^$".contains(&byte);
    }
    Some(out)
}

impl Shell {
    pub(super) fn run_condition(&mut self, condition: &Condition) -> Outcome {
        Ok((!self.evaluate(condition)?).into())
    }

    fn evaluate(&mut self, condition: &Condition) -> Outcome<bool> {
        match condition {
            Condition::Not(inner) => Ok(!self.evaluate(inner)?),
            Condition::All(all) => {
                all.iter().try_fold(true, |holds, next| Ok(holds && self.evaluate(next)?))
            }
            Condition::Any(any) => {
                any.iter().try_fold(false, |holds, next| Ok(holds || self.evaluate(next)?))
            }
            Condition::Unary(b'v', word) => {
                let written =
                    if let [Part::DoubleQuoted(inner)] = &word[..] { inner } else { word };
                self.text(word)
                    .and_then(|operand| self.unary(b'v', &protect_subscript(written, operand)))
            }
            Condition::Unary(test, word) => {
                self.text(word).and_then(|operand| self.unary(*test, &operand))
            }
            Condition::Binary(left, test, right) => {
                let left = self.text(left)?;
                match *test {
                    "=" | "==" | "!=" => {
                        Ok(self.pattern(right, true)?.matches(&left) != (*test == "!="))
                    }
                    "=~" => self.regex(right).and_then(|regex| self.search(&left, &regex)),
                    _ if compares_numbers(test) => {
                        let right = self.text(right)?;
                        match self
                            .arithmetic(&left)
                            .and_then(|left| Ok(compare(left, test, self.arithmetic(&right)?)))
                        {
                            Err(Flow::Abandon) => Ok(false),
                            holds => holds,
                        }
                    }
                    _ => self.text(right).and_then(|right| self.binary(&left, test, &right)),
                }
            }
        }
    }

    fn search(&mut self, text: &[u8], expression: &[u8]) -> Outcome<bool> {
        let search = || {
            match_groups(
                text,
                &unmarked(expression)?,
                self.is_unicode(),
                self.option("nocasematch"),
            )
        };
        let shown = || lossy(expression).replace('\0', "\\");
        let groups = search()
            .ok_or_else(|| self.refuse(format_args!("the regular expression `{}`", shown())))?;
        let is_found = !groups.is_empty();
        self.variables.scopes[0].variables.insert("BASH_REMATCH".into(), Variable::array(groups));
        Ok(is_found)
    }

    pub fn unary(&mut self, test: u8, operand: &[u8]) -> Outcome<bool> {
        let path = || self.path(operand);
        let file = |holds: &dyn Fn(Metadata) -> bool| self.root.metadata(path()).is_ok_and(holds);
        let mode = |bits: u32| file(&|found| found.mode() & bits != 0);
        let permits = |access: u32| {
            file(&|found| match platform::user() {
                Some((0, _)) => access != 1 || found.is_dir() || found.mode() & 0o111 != 0,
                Some((user, _)) if found.uid() == user => found.mode() & access << 6 != 0,
                Some((_, group)) if found.gid() == group => found.mode() & access << 3 != 0,
                _ => found.mode() & if HAS_MODES { access } else { access * 0o111 } != 0,
            })
        };
        Ok(match test {
            b'n' => !operand.is_empty(),
            b'z' => operand.is_empty(),
            b'o' => SET.find(operand).is_some_and(|name| self.option(name)),
            b'R' => self
                .variables
                .own(&lossy(operand))
                .is_some_and(|found| found.is('n') && found.has_value),
            b'N' => return Err(self.refuse("the test `-N`")),
            b't' => number(operand).is_some_and(|number| {
                self.stream(number).file().is_some_and(IsTerminal::is_terminal)
            }),
            b'v' => match self.place(operand)? {
                Some((name, Some(all)))
                    if matches!(&all[..], b"@" | b"*") && !self.is_associative(&name) =>
                {
                    self.look_up(&name)?.is_some_and(|found| !found.items.is_empty())
                }
                Some((name, subscript)) => self.item(&name, subscript.as_deref())?.is_some(),
                None => number(operand)
                    .is_some_and(|position: usize| position <= self.script.arguments.len()),
            },
            _ if self.is_own_program(operand) => {
                self.refuse_if(b"hLGO".contains(&test), "this test of a program in /bin")?;
                b"aefrsx".contains(&test)
            }
            _ if let Some(device) = self.device(operand) => match test {
                b'p' => device.is_pipe(),
                b'c' => !device.is_file_or_pipe(),
                b'a' | b'e' | b'r' | b'w' => true,
                b'b' | b'd' | b'g' | b'k' | b'u' | b'x' => false,
                b'f' | b's' if device.regular_file().is_none() => false,
                _ => return Err(self.refuse("this test of a file in /dev")),
            },
            b'h' | b'L' => self.root.symlink_metadata(path()).is_ok_and(|found| found.is_symlink()),
            b'a' | b'e' => file(&|_| true),
            b'f' => file(&|found| found.is_file()),
            b'd' => file(&|found| found.is_dir()),
            b's' => file(&|found| found.len() > 0),
            b'p' => file(&|found| FileType::of(&found) == FileType::Fifo),
            b'S' => file(&|found| FileType::of(&found) == FileType::Socket),
            b'O' => file(&|found| platform::user().is_none_or(|(user, _)| found.uid() == user)),
            b'G' => file(&|found| platform::user().is_none_or(|(_, group)| found.gid() == group)),
            b'r' => permits(4),
            b'w' => permits(2) && !self.root.is_protected(path()),
            b'x' if !HAS_MODES && file(&|found| found.is_file()) => self.is_program(operand),
            b'x' => permits(1),
            b'u' => mode(0o4000),
            b'g' => mode(0o2000),
            b'k' => mode(0o1000),
            _ => false,
        })
    }

    pub fn binary(&self, left: &[u8], test: &str, right: &[u8]) -> Outcome<bool> {
        let is_device = self.device(left).or_else(|| self.device(right)).is_some();
        self.refuse_if(
            is_device && matches!(test, "-nt" | "-ot" | "-ef"),
            "comparing a file in /dev",
        )?;
        let file = |name| self.root.metadata(self.path(name)).ok();
        let time = |name| file(name).and_then(|found| found.modified().ok());
        let identity = |name| file(name).map(|found| (found.dev(), found.ino()));
        let integer = |text| {
            number(text).ok_or_else(|| {
                self.abandon_leniently(format_args!(
                    "[: {}: integer expression expected",
                    lossy(text)
                ))
            })
        };
        Ok(match test {
            "=" | "==" => left == right,
            "!=" => left != right,
            "<" => left < right,
            ">" => left > right,
            "-nt" => time(left) > time(right),
            "-ot" => time(left) < time(right),
            "-ef" => identity(left).is_some_and(|left| Some(left) == identity(right)),
            _ => compare(integer(left)?, test, integer(right)?),
        })
    }
}
