//! Follows paths as jq does. Inside `path(f)` and on the left of an assignment, each value carries the keys that
//! led to it, and indexing is allowed only while the value is still the very one that those keys found.

use std::rc::Rc;

use super::escape::refuse;
use super::value::{Result, Value, fail};

/// What flows from one filter to the next.
#[derive(Clone, Default)]
pub struct Item {
    pub value: Value,
    /// The keys, and what they found.
    pub trail: Option<Rc<(Vec<Value>, Value)>>,
}

impl Item {
    pub fn new(value: Value) -> Self {
        Self { value, trail: None }
    }

    pub fn root(value: Value) -> Self {
        Self { value: Value::Null, trail: Some(Rc::default()) }.step(&[], value)
    }

    /// For an argument, whose steps are no part of the path.
    pub fn plain(&self) -> Self {
        Self::new(self.value.clone())
    }

    pub fn step(mut self, keys: &[Value], mut value: Value) -> Self {
        if let Some((path, found)) = self.trail.as_mut().map(Rc::make_mut) {
            if let Value::Number(number) = &mut value {
                number.allocate();
            }
            path.extend_from_slice(keys);
            *found = value.clone();
        }
        Self { value, ..self }
    }

    /// jq compares addresses here, and may share an equal value where we copy it.
    pub fn require_path(&self, what: impl Fn() -> String) -> Result<()> {
        match self.trail.as_ref().filter(|trail| !trail.1.is_identical(&self.value)) {
            Some(trail) if trail.1 == self.value => self.refuse_in_path(),
            Some(_) => fail(format!("Invalid path expression {} {}", what(), self.value.brief()))?,
            None => {}
        }
        Ok(())
    }

    /// For builtins, since the steps that jq's own definitions take would become part of the path.
    pub fn refuse_in_path(&self) {
        if self.trail.is_some() {
            refuse("a path expression that goes through a computed value");
        }
    }

    pub fn index(self, key: &Value, is_optional: bool) -> Result<Option<Self>> {
        self.require_path(|| format!("near attempt to access element {} of", key.brief()))?;
        match self.value.get(key) {
            Err(_) if is_optional => Ok(None),
            part => Ok(Some(self.step(std::slice::from_ref(key), part?))),
        }
    }

    pub fn into_path(self) -> Result<Vec<Value>> {
        self.require_path(|| "with result".into())?;
        Ok(Rc::unwrap_or_clone(self.trail.unwrap_or_default()).0)
    }
}
