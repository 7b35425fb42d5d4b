//! print, getline, and the files and commands that they name.

use std::io::Write;

use indexmap::map::Entry;

use super::machine::{Flow, Machine};
use super::record::Reader;
use super::tree::{Expr, Redirect, Special};
use super::value::{Text, Value, sprintf};
use crate::context::{Result, invalid_if, refuse, refuse_if};
use crate::streams::{Input, Output};

/// The size of gawk's buffer for stdout.
const HELD_BYTES: usize = 4096;

pub enum Sink<'a> {
    File(Output<'a>),
    /// What the command will read. It runs when it is closed.
    Command(Vec<u8>),
}

pub fn shell(words: &[&[u8]]) -> Vec<Vec<u8>> {
    [&b"sh"[..], b"-c"].iter().chain(words).map(|word| word.to_vec()).collect()
}

impl Machine<'_, '_> {
    /// gawk's commands and its time zone follow changes to `ENVIRON`.
    pub fn require_same_environment(&self) -> Result {
        let Value::Array(now) = self.special(Special::Environ) else { return Ok(()) };
        let (now, before) = (now.borrow(), self.cx.env);
        let is_same = now.values().filter(|it| !matches!(it, Value::Unset)).count() == before.len()
            && before.iter().all(|(name, old)| {
                now.get(name.as_bytes()).is_some_and(|new| *self.text(new) == *old.as_bytes())
            });
        refuse_if(!is_same, "commands and dates after a change to ENVIRON")
    }

    pub fn print(
        &mut self,
        formatted: bool,
        arguments: &[Expr],
        target: Option<&(Redirect, Expr)>,
    ) -> Flow {
        let values =
            arguments.iter().map(|argument| self.eval(argument)).collect::<Flow<Vec<_>>>()?;
        let text = match &values[..] {
            [format, rest @ ..] if formatted => {
                sprintf(&self.text(format), rest, self.special(Special::Convfmt), self.utf8)?
            }
            [] => [self.line(), self.text(self.special(Special::Ors))].concat(),
            _ => {
                let mut text = Vec::with_capacity(128);
                for (index, value) in values.iter().enumerate() {
                    let after = if index + 1 < values.len() { Special::Ofs } else { Special::Ors };
                    text.extend_from_slice(&value.to_text(self.special(Special::Ofmt)));
                    text.extend_from_slice(&self.text(self.special(after)));
                }
                text
            }
        };
        let Some((kind, name)) = target else { return Ok(self.put(&text)?) };
        let name = self.eval_text(name)?;
        invalid_if(name.is_empty(), "the name to write to is empty")?;
        if *kind != Redirect::Command && matches!(&*name, b"-" | b"/dev/stdout") {
            self.sinks.entry(name).or_insert(Sink::File(Output::Stdout(self.cx)));
            return Ok(self.put(&text)?);
        } else if *kind == Redirect::Command && !self.sinks.contains_key(&name) {
            self.require_same_environment().and_then(|()| self.flush())?;
            self.held = Some(Vec::new());
        }
        let sink = match self.sinks.entry(name) {
            Entry::Occupied(open) => open.into_mut(),
            Entry::Vacant(new) if *kind == Redirect::Command => {
                new.insert(Sink::Command(Vec::new()))
            }
            Entry::Vacant(new) => {
                let output = Output::open(self.cx, new.key(), *kind == Redirect::Append);
                let output = self.cx.check("cannot open", new.key(), output);
                new.insert(Sink::File(output.ok_or(crate::context::Stop::Exit(2))?))
            }
        };
        match (sink, *kind == Redirect::Command) {
            (Sink::File(output), false) => output.write_all(&text)?,
            (Sink::Command(input), true) => input.extend(text),
            _ => refuse("one name for a file and a command")?,
        }
        Ok(())
    }

    fn put(&mut self, text: &[u8]) -> Result {
        let Some(held) = &mut self.held else { return Ok(self.cx.put(text)?) };
        held.extend(text);
        let full = held.len().saturating_sub(1) / HELD_BYTES * HELD_BYTES;
        Ok(self.cx.put(held.drain(..full).as_slice())?)
    }

    pub fn getline(
        &mut self,
        source: Option<&(Redirect, Box<Expr>)>,
        target: Option<&Expr>,
    ) -> Flow<f64> {
        let place = self.target(target)?;
        let text = match source {
            None => self.next_record()?,
            Some((kind, name)) => {
                let name = self.eval_text(name)?;
                invalid_if(name.is_empty(), "the name to read from is empty")?;
                let mut reader = match self.readers.remove(&name) {
                    Some(reader) => reader,
                    None if *kind == Redirect::Command => {
                        self.require_same_environment()?;
                        let (held, mut output) = (self.held.take(), Vec::new());
                        self.flush()?;
                        self.held = held;
                        let status = self.cx.spawn_into(&shell(&[&name]), &mut output);
                        Reader::Whole(output, 0, status)
                    }
                    None => match Input::open(self.cx, &name) {
                        Ok(input) => Reader::Stream(input),
                        Err(_) => return Ok(-1.0),
                    },
                };
                let text = self.read(&mut reader)?;
                self.readers.insert(name, reader);
                text
            }
        };
        let Some(text) = text else { return Ok(0.0) };
        self.store(place, Value::Input(text))?;
        Ok(1.0)
    }

    pub fn flush(&mut self) -> Result {
        for sink in self.sinks.values_mut() {
            if let Sink::File(output) = sink {
                output.flush()?;
            }
        }
        self.cx.put(&self.held.as_mut().map(std::mem::take).unwrap_or_default())?;
        Ok(self.cx.flush()?)
    }

    pub fn close(&mut self, name: &Text) -> Result<i32> {
        let reader = self.readers.remove(name);
        Ok(match (self.sinks.shift_remove(name), reader) {
            (Some(_), Some(_)) => return refuse("closing a file that is both read and written"),
            (Some(Sink::File(mut output)), _) => output.flush().map(|()| 0)?,
            (Some(Sink::Command(input)), _) => {
                refuse_if(input.contains(&0), "printing a NUL to a command")?;
                self.flush()?;
                let line = [b"printf %s \"$1\" | {\n", &**name, b"\n}"].concat();
                self.cx.spawn(&shell(&[&line, b"sh", &input]))?
            }
            (None, Some(Reader::Whole(_, _, status))) => status,
            (None, Some(Reader::Stream(_))) => 0,
            (None, None) => -1,
        })
    }

    pub fn close_all(&mut self) -> Result {
        let mut held = self.held.take().unwrap_or_default();
        self.readers.clear();
        while let Some((name, sink)) = self.sinks.last() {
            if let Sink::File(Output::Stdout(cx)) = sink {
                cx.put(&std::mem::take(&mut held))?;
            }
            self.close(&name.clone())?;
        }
        Ok(self.cx.put(&held)?)
    }
}
