//! Follows paths as jq does. Inside `path(f)` and on the left of an assignment, each value carries the keys that
//! led to it, and indexing is allowed only while the value is still the very one that those keys found.

use std::rc::Rc;

use super::escape::refuse;
use super::value::{Result, Value, fail};

/// What flows from one filter to the next.
#[derive(Clone)]
pub struct Item {
    pub value: Value,
    pub trail: Option<Rc<Trail>>,
}

#[derive(Clone)]
pub struct Trail {
    keys: Vec<Value>,
    found: Value,
}

impl From<Value> for Item {
    fn from(value: Value) -> Self {
        Self { value, trail: None }
    }
}

impl Item {
    pub fn root(value: Value) -> Self {
        Self { value: Value::Null, trail: Some(Trail { keys: vec![], found: Value::Null }.into()) }
            .step(&[], value)
    }

    /// For an argument, whose steps are no part of the path.
    pub fn plain(&self) -> Self {
        self.value.clone().into()
    }

    pub fn with(self, value: Value) -> Self {
        Self { value, ..self }
    }

    pub fn step(mut self, keys: &[Value], mut part: Value) -> Self {
        if let Some(trail) = self.trail.as_mut().map(Rc::make_mut) {
            if let Value::Number(number) = &mut part {
                number.allocate();
            }
            trail.keys.extend_from_slice(keys);
            trail.found = part.clone();
        }
        self.with(part)
    }

    /// jq compares addresses here, and may share an equal value where we copy it.
    pub fn is_astray(&self) -> bool {
        let strays = self.trail.as_ref().filter(|trail| !trail.found.is_identical(&self.value));
        if strays.is_some_and(|trail| trail.found == self.value) {
            self.refuse_in_path();
        }
        strays.is_some()
    }

    /// For builtins, since the steps that jq's own definitions take would become part of the path.
    pub fn refuse_in_path(&self) {
        if self.trail.is_some() {
            refuse("a path expression that goes through a computed value");
        }
    }

    pub fn stray<T>(&self, what: impl std::fmt::Display) -> Result<T> {
        fail(format_args!("Invalid path expression {what} {}", self.value.shortened()))
    }

    pub fn index(self, key: &Value, is_optional: bool) -> Result<Option<Self>> {
        if self.is_astray() {
            return self
                .stray(format_args!("near attempt to access element {} of", key.shortened()));
        }
        match self.value.get(key) {
            Err(_) if is_optional => Ok(None),
            part => Ok(Some(self.step(std::slice::from_ref(key), part?))),
        }
    }

    pub fn into_path(self) -> Result<Vec<Value>> {
        if self.is_astray() {
            return self.stray("with result");
        }
        Ok(self.trail.map(|trail| Rc::unwrap_or_clone(trail).keys).unwrap_or_default())
    }
}
