//! The interpreter's state, its main loop and its statements.

use std::collections::HashMap;
use std::rc::Rc;

use indexmap::IndexMap;

use super::record::{Reader, Record};
use super::redirect::Sink;
use super::tree::{Expr, Program, Slot, Special, Statement};
use super::value::{Array, Text, Value, by_value, index_key};
use crate::context::{Cx, Result, Stop, refuse, refuse_if, show};
use crate::pattern::Pattern;

/// Why evaluation does not carry on with what follows.
pub enum Jump {
    Break,
    Continue,
    Next,
    Exit,
    Return(Value),
    Stop(Stop),
}

impl<T: Into<Stop>> From<T> for Jump {
    fn from(stop: T) -> Self {
        Self::Stop(stop.into())
    }
}

pub type Flow<T = ()> = std::result::Result<T, Jump>;

pub struct Machine<'a, 'p> {
    pub cx: Cx<'a>,
    pub program: &'p Program,
    pub utf8: bool,
    pub globals: Vec<Value>,
    pub locals: Vec<Value>,
    pub record: Record,
    pub regexes: HashMap<Text, Rc<Pattern>>,
    pub input: Option<Reader<'a>>,
    pub next_argument: usize,
    pub opened_any: bool,
    pub readers: HashMap<Text, Reader<'a>>,
    /// In the order of their opening.
    pub sinks: IndexMap<Text, Sink<'a>>,
    /// Output that gawk would still have in its buffer, while a command that may print before it is open.
    pub held: Option<Vec<u8>>,
    pub seed: f64,
    pub random: u64,
    pub stack_start: usize,
}

pub fn stack_position() -> usize {
    let marker = 0_u8;
    std::ptr::from_ref(&marker).addr()
}

impl<'a, 'p> Machine<'a, 'p> {
    pub fn new(cx: Cx<'a>, program: &'p Program, operands: &[&[u8]]) -> Self {
        let mut globals = vec![Value::Untyped; program.globals.len()];
        use Special::*;
        let separators = [(Fs, " "), (Ofs, " "), (Ors, "\n"), (Rs, "\n"), (Subsep, "\x1c")];
        let others = [(Convfmt, "%.6g"), (Ofmt, "%.6g"), (Rt, ""), (Filename, "")];
        for (special, text) in separators.into_iter().chain(others) {
            globals[special as usize] = Value::text(text.as_bytes());
        }
        for special in [Nf, Nr, Fnr, Rstart, Rlength, Argind] {
            globals[special as usize] = Value::count(0);
        }
        globals[Special::Argc as usize] = Value::count(operands.len() + 1);
        let array = |entries: HashMap<Text, Value>| Value::Array(Rc::new(entries.into()));
        let arguments = [cx.name.as_bytes()].into_iter().chain(operands.iter().copied());
        globals[Special::Argv as usize] = array(
            arguments.enumerate().map(|(at, word)| (index_key(at), Value::input(word))).collect(),
        );
        let variables = cx.env.iter().map(|(key, value)| (key.as_bytes(), value.as_bytes()));
        globals[Environ as usize] =
            array(variables.map(|(key, value)| (key.into(), Value::input(value))).collect());
        Self {
            cx,
            program,
            utf8: cx.is_utf8(),
            globals,
            locals: Vec::new(),
            record: Record::default(),
            regexes: HashMap::new(),
            input: None,
            next_argument: 1,
            opened_any: false,
            readers: HashMap::new(),
            sinks: IndexMap::new(),
            held: None,
            seed: 1.0,
            random: 0,
            stack_start: stack_position(),
        }
    }

    pub fn run(&mut self) -> Result {
        let program = self.program;
        let mut outcome = self.block(&program.begin);
        if outcome.is_ok() && !(program.rules.is_empty() && program.end.is_empty()) {
            outcome = self.each_record();
        }
        if matches!(outcome, Ok(()) | Err(Jump::Exit)) {
            outcome = self.block(&program.end);
        }
        match outcome {
            Ok(()) | Err(Jump::Exit) => Ok(()),
            Err(Jump::Stop(stop)) => Err(stop),
            Err(_) => {
                crate::context::invalid("break, continue, next or return where it has no meaning")
            }
        }
    }

    fn each_record(&mut self) -> Flow {
        let mut in_range = vec![false; self.program.rules.len()];
        while let Some(text) = self.next_record()? {
            self.record.set(text, true);
            match self.rules(&mut in_range) {
                Ok(()) | Err(Jump::Next) => {}
                other => return other,
            }
        }
        Ok(())
    }

    fn rules(&mut self, in_range: &mut [bool]) -> Flow {
        for (rule, inside) in self.program.rules.iter().zip(in_range) {
            if !*inside
                && let Some(from) = &rule.from
                && !self.eval(from)?.is_true()
            {
                continue;
            }
            if let Some(to) = &rule.to {
                *inside = !self.eval(to)?.is_true();
            }
            self.execute(&rule.body)?;
        }
        Ok(())
    }

    fn block(&mut self, statements: &[Statement]) -> Flow {
        (self.cx.heed_signals)();
        statements.iter().try_for_each(|statement| self.execute(statement))
    }

    /// Whether the loop goes on.
    fn iterate(&mut self, body: &Statement) -> Flow<bool> {
        (self.cx.heed_signals)();
        match self.execute(body) {
            Ok(()) | Err(Jump::Continue) => Ok(true),
            Err(Jump::Break) => Ok(false),
            Err(other) => Err(other),
        }
    }

    pub fn execute(&mut self, statement: &Statement) -> Flow {
        match statement {
            Statement::Block(statements) => self.block(statements),
            Statement::Expr(expr) => self.perform(expr),
            Statement::Print { formatted, arguments, target } => {
                self.print(*formatted, arguments, target.as_ref())
            }
            Statement::If(condition, then, otherwise) => {
                let holds = self.eval(condition)?.is_true();
                self.execute(if holds { then } else { otherwise })
            }
            Statement::Loop { tests_first, condition, step, body } => {
                self.repeat(*tests_first, condition, step.as_ref(), body)
            }
            Statement::ForIn(key, array, body) => self.for_in(*key, *array, body),
            Statement::Delete(array, subscripts) => self.delete(*array, subscripts),
            Statement::Exit(status) => {
                if let Some(status) = status {
                    let status = self.eval(status)?.number();
                    refuse_if(status.abs() > 9e18, "an exit code beyond 64 bits")?;
                    self.cx.status.set(status as i64 as i32 & 0xff);
                }
                Err(Jump::Exit)
            }
            Statement::Return(None) => Err(Jump::Return(Value::Unset)),
            Statement::Return(Some(value)) => Err(Jump::Return(self.eval(value)?)),
            Statement::Break => Err(Jump::Break),
            Statement::Continue => Err(Jump::Continue),
            Statement::Next => Err(Jump::Next),
            Statement::NextFile => {
                self.input = None;
                Err(Jump::Next)
            }
        }
    }

    fn repeat(
        &mut self,
        mut tests: bool,
        condition: &Expr,
        step: Option<&Expr>,
        body: &Statement,
    ) -> Flow {
        while (!tests || self.eval(condition)?.is_true()) && self.iterate(body)? {
            tests = true;
            step.map(|step| self.eval(step)).transpose()?;
        }
        Ok(())
    }

    fn delete(&mut self, array: Slot, subscripts: &[Expr]) -> Flow {
        let key = self.key(subscripts)?;
        let array = self.array(array)?;
        if subscripts.is_empty() {
            array.borrow_mut().clear()
        } else {
            drop(array.borrow_mut().remove(&key))
        }
        Ok(())
    }

    fn for_in(&mut self, variable: Slot, array: Slot, body: &Statement) -> Flow {
        let settings = self.array(Slot::Global(Special::Procinfo as usize))?;
        let order = settings.borrow().get(&b"sorted_in"[..]).map(|order| self.text(order));
        let order = order.as_deref().unwrap_or_default();
        let typed = if order.starts_with(b"@ind_str") { Value::Text } else { Value::Unsure };
        for (key, _) in sorted(&self.array(array)?, order, true)? {
            self.set_variable(variable, typed(key))?;
            if !self.iterate(body)? {
                break;
            }
        }
        Ok(())
    }
}

/// `order` is one of gawk's names. Without one, any order will do, and this one is the same on every run.
pub fn sorted(array: &Array, order: &[u8], needs_keys: bool) -> Result<Vec<(Text, Value)>> {
    let mut entries: Vec<_> =
        array.borrow().iter().map(|(key, value)| (Rc::clone(key), value.clone())).collect();
    entries.sort_unstable_by(|left, right| left.0.cmp(&right.0));
    let is_unsure_fraction =
        |value: &Value| matches!(value, Value::Unsure(_)) && value.number().fract() != 0.0;
    let key_value = |key: &Text| Value::Input(Rc::clone(key));
    let is_by_value = order.starts_with(b"@val");
    let is_unset = |(_, value): &(Text, Value)| matches!(value, Value::Unset | Value::Untyped);
    refuse_if(
        is_by_value && entries.iter().any(is_unset),
        "sorting elements that were never assigned",
    )?;
    // Among equal values, gawk keeps whole numbers as keys in rising order, whichever way it sorts.
    let index =
        |key: &Text| show(key).parse::<i32>().ok().filter(|it| it.to_string().as_bytes() == &**key);
    let has_indexes = is_by_value && entries.iter().all(|(key, _)| index(key) >= Some(0));
    if has_indexes {
        let sign = if order.ends_with(b"_desc") { -1 } else { 1 };
        entries.sort_by_cached_key(|(key, _)| index(key).map(|index| index * sign));
    }
    match order.strip_suffix(b"_asc").or(order.strip_suffix(b"_desc")) {
        None if matches!(order, b"" | b"@unsorted") => {
            entries.sort_by_cached_key(|(key, _)| show(key).parse::<i64>().unwrap_or(i64::MAX))
        }
        Some(b"@ind_str") => {}
        Some(b"@ind_num") => entries.sort_by(|left, right| {
            key_value(&left.0).number().total_cmp(&key_value(&right.0).number())
        }),
        Some(b"@val_num") => entries.sort_by(|left, right| {
            left.1.number().total_cmp(&right.1.number()).then_with(|| by_value(&left.1, &right.1))
        }),
        Some(b"@val_str") => entries.sort_by_cached_key(|(_, value)| value.to_text(&Value::Unset)),
        Some(b"@val_type") if entries.iter().any(|(_, value)| is_unsure_fraction(value)) => {
            return refuse("sorting keys that may be numbers or text (add 0 or \"\")");
        }
        Some(b"@val_type") => entries.sort_by(|left, right| by_value(&left.1, &right.1)),
        _ => return refuse(format!("the order {}", show(order))),
    }
    let is_in_doubt = |pair: &[(Text, Value)]| {
        by_value(&pair[0].1, &pair[1].1).is_eq() && pair.iter().any(|(key, _)| index(key).is_some())
    };
    refuse_if(
        needs_keys && !has_indexes && is_by_value && entries.windows(2).any(is_in_doubt),
        "the order of equal values whose keys are both numbers and text",
    )?;
    if order.ends_with(b"_desc") {
        entries.reverse();
    }
    Ok(entries)
}
