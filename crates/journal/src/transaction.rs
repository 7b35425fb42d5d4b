//! Changes to the journal as plain data, which the writer thread can commit and the redo log can repeat.

use std::borrow::Cow;

use rusqlite::types::{Type, ValueRef};
use rusqlite::{Connection, Params, Row, params_from_iter};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Changes that happen together or not at all. Each table's module adds the methods that change that table.
#[derive(Default, Serialize, Deserialize)]
#[must_use]
pub struct Transaction {
    statements: Vec<(Cow<'static, str>, Value)>,
    #[serde(skip)]
    pub(crate) needs_room: bool,
}

impl Transaction {
    /// Makes it fail on a nearly full disk. That is for new work, so that room is left to record how old work ends.
    pub fn needing_room(self) -> Self {
        Self { needs_room: true, ..self }
    }

    /// `values` is a JSON array of the statement's parameters.
    pub(crate) fn with(mut self, sql: &'static str, values: Value) -> Self {
        self.statements.push((sql.into(), values));
        self
    }

    /// Returns how many rows it changed.
    pub(crate) fn apply(&self, db: &Connection) -> rusqlite::Result<usize> {
        let statements = self.statements.iter();
        statements.map(|(sql, values)| db.prepare_cached(sql)?.execute(bind(values))).sum()
    }
}

pub fn bind(values: &Value) -> impl Params {
    params_from_iter(values.as_array().into_iter().flatten().map(|value| match value {
        Value::String(text) => ValueRef::Text(text.as_bytes()),
        Value::Bool(flag) => ValueRef::Integer((*flag).into()),
        other => other.as_i64().map_or(ValueRef::Null, ValueRef::Integer),
    }))
}

pub fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("rows are plain data with UTF-8 paths")
}

pub fn from_json<T: DeserializeOwned>(row: &Row<'_>, column: usize) -> rusqlite::Result<T> {
    serde_json::from_str(row.get_ref(column)?.as_str()?).map_err(|error| {
        rusqlite::Error::FromSqlConversionFailure(column, Type::Text, error.into())
    })
}
