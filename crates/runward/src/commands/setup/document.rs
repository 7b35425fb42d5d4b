//! Reads and changes one key of a settings file, and keeps the rest as it was written.

use std::path::Path;
use std::{fs, io};

use anyhow::{Context, Result, bail};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstInputValue, CstRootNode};
use serde_json::Value;
use toml_edit::{DocumentMut, Item, TableLike};

const BOM: &str = "\u{feff}";

/// TOML, or JSON with comments, by the file's name.
pub struct Document {
    pub text: String,
    is_toml: bool,
}

pub enum Operation<'a> {
    Set(&'a Value),
    Unset,
    /// These two are for a list in JSON.
    Push(&'a Value),
    Pull(&'a Value),
}

impl Document {
    pub fn new(path: &Path, text: String) -> Self {
        Self { text, is_toml: path.extension().is_some_and(|it| it == "toml") }
    }

    pub fn get(&self, key: &[String]) -> Result<Option<Value>> {
        let whole = match self.is_toml {
            true => toml::from_str(self.body())?,
            false => self.json()?.to_serde_value().unwrap_or_default(),
        };
        Ok(key.iter().try_fold(&whole, |outer, name| outer.get(name)).cloned())
    }

    pub fn change(&mut self, key: &[String], operation: Operation<'_>) -> Result<()> {
        let (name, above) = key.split_last().context("the key is empty")?;
        let body = match self.is_toml {
            true => self.change_toml(above, name, operation)?,
            false => self.change_json(above, name, operation)?,
        };
        self.text = [if self.text.starts_with(BOM) { BOM } else { "" }, &body].concat();
        Ok(())
    }

    fn body(&self) -> &str {
        self.text.strip_prefix(BOM).unwrap_or(&self.text)
    }

    fn json(&self) -> Result<CstRootNode> {
        // The agents take comments and a last comma, and none of the other liberties.
        let options = ParseOptions {
            allow_loose_object_property_names: false,
            allow_missing_commas: false,
            allow_single_quoted_strings: false,
            ..ParseOptions::default()
        };
        Ok(CstRootNode::parse(self.body(), &options)?)
    }

    fn change_json(
        &self,
        above: &[String],
        name: &str,
        operation: Operation<'_>,
    ) -> Result<String> {
        let root = self.json()?;
        let mut object = root.object_value_or_create().context("it does not hold an object")?;
        for name in above {
            object = object
                .object_value_or_create(name)
                .with_context(|| format!("`{name}` is not an object"))?;
        }
        let list = || {
            object.array_value_or_create(name).with_context(|| format!("`{name}` is not a list"))
        };
        match (operation, object.get(name)) {
            (Operation::Set(value), Some(present)) => present.set_value(json_input(value)),
            (Operation::Set(value), None) => _ = object.append(name, json_input(value)),
            (Operation::Unset, present) => present.into_iter().for_each(|it| it.remove()),
            (Operation::Push(value), _) => _ = list()?.append(json_input(value)),
            (Operation::Pull(value), _) => {
                let equal = list()?
                    .elements()
                    .into_iter()
                    .filter(|it| it.to_serde_value().as_ref() == Some(value));
                equal.for_each(|it| it.remove());
            }
        }
        Ok(root.to_string())
    }

    fn change_toml(
        &self,
        above: &[String],
        name: &str,
        operation: Operation<'_>,
    ) -> Result<String> {
        let mut document: DocumentMut = self.body().parse()?;
        let mut table: &mut dyn TableLike = document.as_table_mut();
        for name in above {
            let mut implicit = toml_edit::Table::new();
            implicit.set_implicit(true);
            let inner = table.entry(name).or_insert(implicit.into()).as_table_like_mut();
            table = inner.with_context(|| format!("`{name}` is not a table"))?;
        }
        match (operation, table.get_mut(name).and_then(Item::as_value_mut)) {
            (Operation::Set(value), Some(present)) => {
                let comments = present.decor().clone();
                *present = toml_value(value);
                *present.decor_mut() = comments;
            }
            (Operation::Set(value), None) => {
                let item = Item::Value(toml_value(value));
                table.insert(name, item.into_table().map_or_else(|item| item, Item::Table));
            }
            (Operation::Unset, _) => _ = table.remove(name),
            (Operation::Push(_) | Operation::Pull(_), _) => {
                bail!("no list in TOML is ever changed")
            }
        }
        let text = document.to_string();
        Ok(if self.text.contains("\r\n") {
            text.replace("\r\n", "\n").replace('\n', "\r\n")
        } else {
            text
        })
    }
}

/// `None` if there is no such file.
pub fn read(path: &Path) -> Result<Option<String>> {
    match fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        text => text.map(Some).with_context(|| format!("cannot read {}", path.display())),
    }
}

/// The value at a dotted key of a file that may be missing or unreadable.
pub fn peek(file: &Path, key: &str) -> Option<Value> {
    Document::new(file, read(file).ok()??).get(&key_names(key)).ok()?
}

pub fn key_names(dotted: &str) -> Vec<String> {
    dotted.split('.').map(String::from).collect()
}

fn json_input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(json_input).collect()),
        Value::Object(members) => CstInputValue::Object(
            members.iter().map(|(name, it)| (name.clone(), json_input(it))).collect(),
        ),
    }
}

fn toml_value(value: &Value) -> toml_edit::Value {
    match value {
        Value::Null => "".into(),
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => {
            number.as_i64().map_or_else(|| number.as_f64().unwrap_or_default().into(), Into::into)
        }
        Value::String(text) => text.into(),
        Value::Array(items) => items.iter().map(toml_value).collect(),
        Value::Object(members) => members.iter().map(|(name, it)| (name, toml_value(it))).collect(),
    }
}
