//! What is between `${` and `}`.

use crate::words::{Context, has_literal};
use crate::{Operation, Parameter, Parser, Part, Place, Result, Word, is_name};

impl Parser<'_> {
    pub(crate) fn special_name(&mut self) -> Option<String> {
        self.peek().filter(|byte| b"@*#?-$!0123456789".contains(byte))?;
        self.token_byte().map(|byte| char::from(byte).into())
    }

    /// The variable or array element that a string names.
    pub fn reference(&mut self) -> Option<Parameter> {
        let (name, subscript) = self.name_and_subscript().ok()?;
        // This text is data, in which lines are not joined.
        let after_name = self.text.strip_prefix(name.as_bytes());
        let is_whole = !name.is_empty()
            && self.peek().is_none()
            && matches!(after_name, Some([] | [b'[', .., b']']));
        is_whole.then_some(Parameter { subscript, ..Parameter::bare(name) })
    }

    fn name_and_subscript(&mut self) -> Result<(String, Option<Word>)> {
        let digits = Some(self.joined_while(u8::is_ascii_digit)).filter(|run| !run.is_empty());
        let name =
            digits.or_else(|| self.name()).or_else(|| self.special_name()).unwrap_or_default();
        Ok((name, self.eat("[").then(|| self.subscript()).transpose()?))
    }

    pub(crate) fn braced_parameter(&mut self, context: Context) -> Result<Parameter> {
        let has_prefix =
            self.sees("#-}") || self.peek_second().is_some_and(|next| !b"}:-=+".contains(&next));
        let length = has_prefix && self.eat("#");
        let indirect = has_prefix && !length && self.eat("!");
        let (name, subscript) = self.name_and_subscript()?;
        // Bash ends `${a[}` at the brace, so what was read as a subscript may hold commands.
        self.has_gap |= subscript.as_ref().is_some_and(|word| has_literal(word, b"}"));
        let mut operation = if name.is_empty() {
            Operation::Invalid(self.operand()?)
        } else if length {
            Operation::Length
        } else if indirect && (self.sees("*}") || self.sees("@}")) {
            self.refuse_if(
                !is_name(name.as_bytes()),
                "`${!prefix*}` with a prefix that is no name",
            )?;
            Operation::Names { joined: self.token_byte() == Some(b'*') }
        } else {
            self.operation(context)?
        };
        let excess = self.operand()?;
        self.refuse_if(
            !excess.is_empty() && matches!(operation, Operation::Transform(_)),
            "several letters after the `@` of `${name@…}`",
        )?;
        if !excess.is_empty() {
            operation = Operation::Invalid(excess);
        }
        self.expect("}")?;
        Ok(Parameter { name, subscript, indirect, is_braced: true, operation })
    }

    fn operand(&mut self) -> Result<Word> {
        self.until(b"}", Context::Bare)
    }

    fn operation(&mut self, context: Context) -> Result<Operation> {
        let or_empty =
            matches!(self.peek_second(), Some(b'-' | b'=' | b'+' | b'?')) && self.eat(":");
        let Some(operator) = self.peek().filter(|byte| b"-=+?#%/:^,@".contains(byte)) else {
            return Ok(Operation::Value);
        };
        self.token_byte();
        let doubled = b"#%/^,".contains(&operator) && self.peek() == Some(operator);
        if doubled {
            self.token_byte();
        }
        Ok(match operator {
            b'#' | b'%' => Operation::Trim {
                suffix: operator == b'%',
                longest: doubled,
                pattern: self.operand()?,
            },
            b'^' | b',' => {
                Operation::Case { upper: operator == b'^', all: doubled, pattern: self.operand()? }
            }
            b'@' if self.sees("}") => {
                self.refuse_if(true, "`${name@}`")?;
                Operation::Invalid(Vec::new())
            }
            b'@' => self.token_byte().map_or(Operation::Invalid(Vec::new()), Operation::Transform),
            b'/' => {
                let place = match () {
                    () if doubled => Place::All,
                    () if self.eat("#") => Place::Start,
                    () if self.eat("%") => Place::End,
                    () => Place::First,
                };
                let leading_slash = doubled && self.eat("/");
                let mut pattern = self.until(b"}/", Context::Bare)?;
                if leading_slash {
                    self.count_block(1);
                    self.push(&mut pattern, Part::Quoted(b"/".into()));
                    pattern.rotate_right(1);
                }
                self.eat("/");
                Operation::Replace { place, pattern, replacement: self.operand()? }
            }
            b':' if self.sees("}") => Operation::Invalid(Vec::new()),
            b':' => {
                let offset = self.until(b"}:", Context::Bare)?;
                self.refuse_if(has_literal(&offset, b"?"), "`?` in a substring's offset")?;
                Operation::Slice {
                    offset,
                    length: self.eat(":").then(|| self.operand()).transpose()?,
                }
            }
            _ => {
                // In these places bash does not treat the decoded text as quoted.
                let is_substituted =
                    self.in_substitution && context == Context::Bare && !self.is_tolerant;
                let (start, is_odd) = (self.at, context == Context::Document || is_substituted);
                let context =
                    if context == Context::Bare { context } else { Context::QuotedOperand };
                let word = self.until(b"}", context)?;
                let has_c_string =
                    is_odd && self.text[start..self.at].windows(2).any(|pair| pair == b"$'");
                self.refuse_if(has_c_string, "`$'…'` inside `${…}` in a here-document or `$(…)`")?;
                // A quoted `<(…)` is not parsed, but runs if the result is fed to a shell.
                self.has_gap |= has_literal(&word, b"<>") && has_literal(&word, b"(");
                Operation::Fallback { operator, or_empty, word }
            }
        })
    }
}
