//! Evaluating expressions.

use std::cmp::Ordering;
use std::rc::Rc;

use super::machine::{Flow, Jump, Machine, stack_position};
use super::tree::{Expr, NEGATE, Slot, Special};
use super::value::{Array, Text, Value};
use crate::context::{Result, invalid, invalid_if, refuse, refuse_if};
use crate::pattern::{Dialect, Pattern, Syntax};

/// Well within the stack that the shell gives a command.
const STACK_BYTES: usize = 64 << 20;
const CACHED_REGEXES: usize = 1000;
const ARRAY_AS_SCALAR: &str = "an array is used as a scalar";

/// Something assignable, with its subscripts already evaluated.
pub enum Place {
    Variable(Slot),
    Field(usize),
    Element(Array, Text),
}

pub fn arithmetic(operator: u8, left: f64, right: f64) -> Result<Value> {
    Ok(Value::Number(match operator {
        b'+' => left + right,
        b'-' => left - right,
        b'*' => left * right,
        b'/' | b'%' if right == 0.0 => return invalid("division by zero"),
        b'/' => left / right,
        b'%' => left % right,
        NEGATE => -right,
        _ if left == 0.0 && right < 0.0 => return refuse("a negative power of zero"),
        // gawk multiplies, which rounds differently.
        _ if f64::from(right as i32) == right => left.powi(right as i32),
        _ => left.powf(right),
    }))
}

impl Machine<'_, '_> {
    pub fn special(&self, special: Special) -> &Value {
        &self.globals[special as usize]
    }

    pub fn text(&self, value: &Value) -> Text {
        value.to_text(self.special(Special::Convfmt))
    }

    pub fn eval_text(&mut self, expr: &Expr) -> Flow<Text> {
        self.eval(expr).map(|value| self.text(&value))
    }

    fn cell(&mut self, slot: Slot) -> &mut Value {
        match slot {
            Slot::Global(at) => &mut self.globals[at],
            Slot::Local(at) => &mut self.locals[at],
        }
    }

    pub fn array(&mut self, slot: Slot) -> Result<Array> {
        let cell = self.cell(slot);
        if matches!(cell, Value::Untyped) {
            *cell = Value::Array(Array::default());
        }
        if let Value::Array(array) = cell {
            Ok(Rc::clone(array))
        } else if matches!(slot, Slot::Local(_)) {
            // In gawk an element that is passed to a function can become an array.
            refuse("a scalar argument that is used as an array")
        } else {
            invalid("a scalar is used as an array")
        }
    }

    pub fn key(&mut self, subscripts: &[Expr]) -> Flow<Text> {
        if let [only] = subscripts {
            return self.eval_text(only);
        }
        let parts = subscripts.iter().map(|part| self.eval_text(part)).collect::<Flow<Vec<_>>>()?;
        Ok(parts.join(&*self.text(self.special(Special::Subsep))).into())
    }

    pub fn compile(&mut self, text: Text) -> Result<Rc<Pattern>> {
        if let Some(known) = self.regexes.get(&text) {
            return Ok(Rc::clone(known));
        }
        if self.regexes.len() == CACHED_REGEXES {
            self.regexes.clear();
        }
        let pattern = Rc::new(Pattern::new(&text, Syntax::new(Dialect::Awk, self.utf8))?);
        self.regexes.insert(text, Rc::clone(&pattern));
        Ok(pattern)
    }

    pub fn regex(&mut self, expr: &Expr) -> Flow<Rc<Pattern>> {
        if let Expr::Regex(pattern) = expr {
            return Ok(Rc::clone(pattern));
        }
        let text = self.eval_text(expr)?;
        Ok(self.compile(text)?)
    }

    pub fn place(&mut self, expr: &Expr) -> Flow<Place> {
        Ok(match expr {
            Expr::Variable(slot) => Place::Variable(*slot),
            Expr::Element(slot, subscripts) => {
                let key = self.key(subscripts)?;
                Place::Element(self.array(*slot)?, key)
            }
            Expr::Field(index) => match self.eval(index)?.number() {
                index if index <= -1.0 => invalid("negative field index")?,
                index => Place::Field(index as usize),
            },
            _ => invalid("assignment to something that is not a variable")?,
        })
    }

    /// What `getline` or `sub` may change, `$0` by default. It comes into being even if they do not.
    pub fn target(&mut self, expr: Option<&Expr>) -> Flow<Place> {
        let place = expr.map_or(Ok(Place::Field(0)), |expr| self.place(expr))?;
        match place {
            Place::Field(index @ 1..) if index > self.field_count()? => {
                self.resize_fields(index)?
            }
            Place::Element(..) => drop(self.load(&place)?),
            _ => {}
        }
        Ok(place)
    }

    pub fn load(&mut self, place: &Place) -> Result<Value> {
        Ok(match place {
            Place::Variable(Slot::Global(at)) if *at == Special::Nf as usize => {
                Value::count(self.field_count()?)
            }
            Place::Variable(slot) => {
                let cell = self.cell(*slot);
                match cell {
                    Value::Array(_) => return invalid(ARRAY_AS_SCALAR),
                    Value::Untyped => *cell = Value::Unset,
                    Value::Growing(text) => *cell = Value::text(text),
                    _ => {}
                }
                cell.clone()
            }
            Place::Field(index) => self.field(*index)?,
            Place::Element(array, key) => {
                array.borrow_mut().entry(Rc::clone(key)).or_default().clone()
            }
        })
    }

    pub fn store(&mut self, place: Place, value: Value) -> Result {
        match place {
            Place::Variable(slot) => self.set_variable(slot, value),
            Place::Field(index) => self.set_field(index, value),
            Place::Element(array, key) => {
                array.borrow_mut().insert(key, value);
                Ok(())
            }
        }
    }

    pub fn set_variable(&mut self, slot: Slot, value: Value) -> Result {
        invalid_if(matches!(self.cell(slot), Value::Array(_)), ARRAY_AS_SCALAR)?;
        match slot {
            Slot::Global(at) => return self.set_global(at, value),
            Slot::Local(at) => self.locals[at] = value,
        }
        Ok(())
    }

    /// Where an array may stand too.
    pub fn argument(&mut self, expr: &Expr) -> Flow<Value> {
        if let Expr::Variable(slot) = expr
            && let whole @ (Value::Array(_) | Value::Untyped) = self.cell(*slot)
        {
            return Ok(whole.clone());
        }
        self.eval(expr)
    }

    /// For an expression whose value is not used. `s = s t` then appends in place, or building a text would be quadratic.
    pub fn perform(&mut self, expr: &Expr) -> Flow {
        if let Expr::Assign(None, pair) = expr
            && let [Expr::Variable(slot), Expr::Concat(parts)] = &**pair
            && matches!(parts[0], Expr::Variable(first) if first == *slot)
            && parts.iter().all(Expr::is_pure)
            && !matches!(slot, Slot::Global(at) if *at <= Special::Procinfo as usize)
        {
            let more = self.concat(&parts[1..])?;
            if let Value::Growing(text) = self.cell(*slot) {
                text.extend(more);
            } else {
                *self.cell(*slot) = Value::Growing([&*self.eval_text(&parts[0])?, &more].concat());
            }
            return Ok(());
        }
        self.eval(expr).map(drop)
    }

    pub fn eval(&mut self, expr: &Expr) -> Flow<Value> {
        if self.stack_start.abs_diff(stack_position()) > STACK_BYTES {
            return Ok(refuse("recursion this deep")?);
        }
        match expr {
            Expr::Constant(value) => Ok(value.clone()),
            Expr::Variable(_) | Expr::Field(_) | Expr::Element(..) => {
                self.place(expr).and_then(|place| Ok(self.load(&place)?))
            }
            Expr::Assign(operator, pair) => self.assign(*operator, pair),
            Expr::PostIncrement(target, step) => self.increment(target, *step),
            Expr::Arithmetic(operator, pair) => {
                let left = self.eval(&pair[0])?.number();
                Ok(arithmetic(*operator, left, self.eval(&pair[1])?.number())?)
            }
            Expr::Concat(parts) => Ok(Value::text(&self.concat(parts)?)),
            Expr::Choose(parts) => self
                .eval(&parts[0])
                .and_then(|condition| self.eval(&parts[if condition.is_true() { 1 } else { 2 }])),
            Expr::Call(function, arguments) => self.call(*function, arguments),
            Expr::Builtin(name, arguments) => self.builtin(name, arguments),
            Expr::Getline { source, target } => {
                self.getline(source.as_ref(), target.as_deref()).map(Value::Number)
            }
            _ => self.test(expr).map(Value::flag),
        }
    }

    fn test(&mut self, expr: &Expr) -> Flow<bool> {
        Ok(match expr {
            Expr::Regex(pattern) => pattern.is_match(&self.line())?,
            Expr::In(subscripts, slot) => {
                let key = self.key(subscripts)?;
                self.array(*slot)?.borrow().contains_key(&key)
            }
            Expr::Matches(pair) => {
                let subject = self.eval_text(&pair[0])?;
                self.regex(&pair[1])?.is_match(&subject)?
            }
            Expr::And(pair) => self.eval(&pair[0])?.is_true() && self.eval(&pair[1])?.is_true(),
            Expr::Or(pair) => self.eval(&pair[0])?.is_true() || self.eval(&pair[1])?.is_true(),
            Expr::Not(inner) => !self.eval(inner)?.is_true(),
            Expr::Compare(symbol, pair) => {
                let (left, right) = (self.eval(&pair[0])?, self.eval(&pair[1])?);
                self.compare(symbol, &left, &right)?
            }
            _ => refuse("a list in parentheses as a value")?,
        })
    }

    fn compare(&self, symbol: &str, left: &Value, right: &Value) -> Result<bool> {
        let holds = |order: Option<Ordering>| match order {
            Some(Ordering::Less) => matches!(symbol, "<" | "<=" | "!="),
            Some(Ordering::Equal) => matches!(symbol, "==" | "<=" | ">="),
            Some(Ordering::Greater) => matches!(symbol, ">" | ">=" | "!="),
            None => symbol == "!=",
        };
        let has_empty = || self.text(left).is_empty() || self.text(right).is_empty();
        match (left.numeric(), right.numeric()) {
            (Some(one), Some(other)) => {
                // gawk orders a NaN from a field in one way or another, depending on its earlier uses.
                let order = one.partial_cmp(&other);
                let has_input = || [left, right].iter().any(|it| !matches!(it, Value::Number(_)));
                refuse_if(
                    order.is_none() && has_input(),
                    "comparing input or an unset variable with NaN",
                )?;
                Ok(holds(order))
            }
            (Some(one), _) | (_, Some(one))
                if one.is_nan() || (one.is_infinite() && has_empty()) =>
            {
                refuse("comparing NaN or infinity with text")
            }
            (one, other) => {
                let as_text = holds(Some(self.text(left).cmp(&self.text(right))));
                let unsure = |value: &Value| match value {
                    Value::Unsure(text) => Value::Input(Rc::clone(text)).numeric(),
                    _ => None,
                };
                let numbers = one.or_else(|| unsure(left)).zip(other.or_else(|| unsure(right)));
                refuse_if(
                    numbers.is_some_and(|(one, other)| holds(one.partial_cmp(&other)) != as_text),
                    "comparing a key or gensub's result that may be a number or text (add 0 or \"\")",
                )?;
                Ok(as_text)
            }
        }
    }

    fn concat(&mut self, parts: &[Expr]) -> Flow<Vec<u8>> {
        let mut text = Vec::new();
        for part in parts {
            text.extend_from_slice(&self.eval_text(part)?);
        }
        Ok(text)
    }

    fn assign(&mut self, operator: Option<u8>, [target, source]: &[Expr; 2]) -> Flow<Value> {
        let mut value = self.eval(source)?;
        let place = self.place(target)?;
        if let Some(operator) = operator {
            value = arithmetic(operator, self.load(&place)?.number(), value.number())?;
        }
        self.store(place, value.clone())?;
        Ok(value)
    }

    fn increment(&mut self, target: &Expr, step: f64) -> Flow<Value> {
        let place = self.place(target)?;
        let old = self.load(&place)?.number();
        self.store(place, Value::Number(old + step))?;
        Ok(Value::Number(old))
    }

    fn call(&mut self, function: usize, arguments: &[Expr]) -> Flow<Value> {
        let Some(function) = &self.program.functions[function] else {
            return Ok(invalid("a function is not defined")?);
        };
        let mut locals =
            arguments.iter().map(|argument| self.argument(argument)).collect::<Flow<Vec<_>>>()?;
        locals.resize(function.parameters, Value::Untyped);
        std::mem::swap(&mut self.locals, &mut locals);
        let outcome = self.execute(&function.body);
        std::mem::swap(&mut self.locals, &mut locals);
        // An untyped variable becomes an array or a scalar for the caller too.
        for (argument, local) in arguments.iter().zip(locals) {
            let Expr::Variable(slot) = argument else { continue };
            let cell = self.cell(*slot);
            match (&*cell, &local) {
                (Value::Array(own), Value::Array(array)) if Rc::ptr_eq(own, array) => {}
                (Value::Untyped, Value::Array(_) | Value::Untyped) => *cell = local.clone(),
                (Value::Untyped, _) => *cell = Value::Unset,
                (_, Value::Array(_)) => refuse("a new array that is used by two names")?,
                _ => {}
            }
        }
        match outcome {
            Ok(()) => Ok(Value::Unset),
            Err(Jump::Return(value)) => Ok(value),
            Err(other) => Err(other),
        }
    }
}
