//! Variables and their scopes.

use std::collections::BTreeMap;

use crate::shell::{Outcome, Shell};
use crate::syntax::{Assignment, Element, Parser, is_name};
use crate::{Bytes, digits, lossy};

const MAX_REFERENCE_HOPS: usize = 8;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    Index(i64),
    Name(Bytes),
}

pub const FIRST: Key = Key::Index(0);

impl Key {
    pub fn text(&self) -> Bytes {
        match self {
            Self::Index(index) => digits(index),
            Self::Name(name) => name.clone(),
        }
    }
}

/// A scalar is an array with only index 0, as in bash.
#[derive(Clone, Default)]
pub struct Variable {
    pub items: BTreeMap<Key, Bytes>,
    /// The letters of `declare`.
    pub attributes: String,
}

impl Variable {
    pub fn scalar(value: Bytes, attributes: &str) -> Self {
        Self { items: [(FIRST, value)].into(), attributes: attributes.into() }
    }

    pub fn array(values: impl IntoIterator<Item = Bytes>) -> Self {
        Self { items: (0..).map(Key::Index).zip(values).collect(), attributes: "a".into() }
    }

    pub fn is(&self, attribute: char) -> bool {
        self.attributes.contains(attribute)
    }

    pub fn mark(&mut self, attribute: char, on: bool) {
        self.attributes.retain(|present| present != attribute);
        self.attributes.extend(on.then_some(attribute));
    }

    pub fn next_index(&self) -> i64 {
        match self.items.last_key_value() {
            Some((Key::Index(last), _)) => last.saturating_add(1),
            _ => 0,
        }
    }

    /// In bash's order, which for names is that of its hash table.
    pub fn entries(&self) -> Vec<(&Key, &Bytes)> {
        let mut entries: Vec<_> = self.items.iter().collect();
        if self.is('A') {
            let fnv = |hash: u32, byte: &u8| hash.wrapping_mul(16_777_619) ^ *byte as i8 as u32;
            entries
                .sort_by_cached_key(|(key, _)| key.text().iter().fold(2_166_136_261, fnv) % 1024);
        }
        entries
    }
}

#[derive(Clone, Default)]
pub struct Scope {
    pub variables: BTreeMap<String, Variable>,
    /// Otherwise it is global, or holds the assignments before one command.
    pub is_function: bool,
}

#[derive(Clone)]
pub struct Variables {
    pub scopes: Vec<Scope>,
}

impl Variables {
    pub fn new(environment: impl IntoIterator<Item = (String, Bytes)>) -> Self {
        let exported =
            environment.into_iter().map(|(name, value)| (name, Variable::scalar(value, "x")));
        let mut variables: BTreeMap<_, _> = exported.collect();
        for (name, value) in
            [("OPTIND", "1"), ("BASH_VERSION", "5.2.0(1)-release"), ("OSTYPE", "linux-gnu")]
        {
            variables.entry(name.into()).or_insert_with(|| Variable::scalar(value.into(), ""));
        }
        variables.entry("IFS".into()).or_default().items.insert(FIRST, b" \t\n".into());
        variables.insert("BASH_VERSINFO".into(), Variable::array([5, 2, 0].map(digits)));
        Self { scopes: vec![Scope { variables, is_function: false }] }
    }

    /// Without following a reference.
    pub fn own(&self, name: &str) -> Option<&Variable> {
        self.scopes.iter().rev().find_map(|scope| scope.variables.get(name))
    }

    pub fn resolve<'a>(&'a self, mut name: &'a str) -> &'a str {
        for _ in 0..MAX_REFERENCE_HOPS {
            let target = self
                .own(name)
                .filter(|found| found.is('n'))
                .and_then(|found| found.items.get(&FIRST));
            let Some(Ok(target)) = target.map(|target| str::from_utf8(target)) else { break };
            name = target;
        }
        name
    }

    pub fn get(&self, name: &str) -> Option<&Variable> {
        self.own(self.resolve(name))
    }

    pub fn text(&self, name: &str) -> Option<&[u8]> {
        self.get(name)?.items.get(&FIRST).map(Vec::as_slice)
    }

    pub fn own_entry(&mut self, name: &str) -> &mut Variable {
        let scope = self.scopes.iter().rposition(|scope| scope.variables.contains_key(name));
        self.scopes[scope.unwrap_or(0)].variables.entry(name.into()).or_default()
    }

    pub fn entry(&mut self, name: &str) -> &mut Variable {
        let name = self.resolve(name).to_owned();
        self.own_entry(&name)
    }

    pub fn remove(&mut self, name: &str) {
        match self.scopes.iter_mut().rfind(|scope| scope.variables.contains_key(name)) {
            // It goes on hiding the global one.
            Some(scope) if scope.is_function => {
                scope.variables.insert(name.into(), Variable::default())
            }
            Some(scope) => scope.variables.remove(name),
            None => None,
        };
    }

    pub fn visible(&self) -> BTreeMap<&String, &Variable> {
        self.scopes.iter().flat_map(|scope| &scope.variables).collect()
    }

    pub fn exported(&self) -> BTreeMap<String, Bytes> {
        let exported =
            self.visible().into_iter().filter(|(_, found)| found.is('x') && !found.is('a'));
        exported
            .filter_map(|(name, found)| Some((name.clone(), found.items.get(&FIRST)?.clone())))
            .collect()
    }
}

/// An assignment whose words are expanded.
pub struct Setting {
    pub name: String,
    pub append: bool,
    pub value: Value,
}

pub enum Value {
    One { subscript: Option<Bytes>, text: Bytes },
    Array(Vec<(Option<Bytes>, Bytes)>),
}

impl Shell {
    pub fn key(&mut self, name: &str, subscript: Option<&[u8]>) -> Outcome<Key> {
        if self.variables.get(name).is_some_and(|found| found.is('A')) {
            return Ok(Key::Name(subscript.unwrap_or(b"0").into()));
        }
        let index = subscript.map_or(Ok(0), |subscript| self.arithmetic(subscript))?;
        let end = || self.variables.get(name).map_or(0, Variable::next_index);
        Ok(Key::Index(if index < 0 { index + end() } else { index }))
    }

    /// Splits `name[subscript]`.
    pub fn place(&mut self, text: &[u8]) -> Outcome<Option<(String, Option<Bytes>)>> {
        let Some(found) =
            Parser::new(text).reference().filter(|found| is_name(found.name.as_bytes()))
        else {
            return Ok(None);
        };
        Ok(Some((found.name, found.subscript.map(|word| self.text(&word)).transpose()?)))
    }

    pub fn set(&mut self, name: &str, text: impl Into<Bytes>) -> Outcome<()> {
        self.set_item(name, None, text.into(), false)
    }

    /// For a name that a command was given. False if it is not one.
    pub fn set_named(&mut self, place: &[u8], text: Bytes) -> Outcome<bool> {
        match self.place(place)? {
            Some((name, subscript)) => {
                self.set_item(&name, subscript.as_deref(), text, false).map(|()| true)
            }
            None => self
                .fail(1, format_args!("`{}': not a valid identifier", lossy(place)))
                .map(|_| false),
        }
    }

    pub fn writable(&mut self, name: &str) -> Outcome<&mut Variable> {
        if self.variables.get(name).is_some_and(|found| found.is('r')) {
            return Err(self.abandon(format_args!("{name}: readonly variable")));
        }
        Ok(self.variables.entry(name))
    }

    pub fn set_item(
        &mut self,
        name: &str,
        subscript: Option<&[u8]>,
        mut text: Bytes,
        mut append: bool,
    ) -> Outcome<()> {
        let key = self.key(name, subscript)?;
        if key < FIRST {
            return Err(self.abandon(format_args!("{name}: bad array subscript")));
        }
        if let Some(found) = self.variables.get(name).filter(|found| found.is('i')) {
            let old = found.items.get(&key).filter(|_| append).cloned().unwrap_or_default();
            text = digits(self.arithmetic(&old)?.wrapping_add(self.arithmetic(&text)?));
            append = false;
        }
        if name == "SECONDS" {
            self.script.started = Some(std::time::Instant::now());
        }
        let exports = self.option("allexport");
        let variable = self.writable(name)?;
        if variable.is('l') {
            text.make_ascii_lowercase();
        } else if variable.is('u') {
            text.make_ascii_uppercase();
        }
        if subscript.is_some() && !variable.is('A') {
            variable.mark('a', true);
        }
        if exports {
            variable.mark('x', true);
        }
        let item = variable.items.entry(key).or_default();
        if append {
            item.extend(text)
        } else {
            *item = text
        }
        Ok(())
    }

    pub fn setting(&mut self, assignment: &Assignment) -> Outcome<Setting> {
        let Assignment { name, element, array } = assignment;
        let expand = |shell: &mut Self, Element { subscript, value, .. }: &Element| {
            let subscript = subscript.as_ref().map(|word| shell.text(word)).transpose()?;
            Ok((subscript, shell.assigned_text(value)?))
        };
        let value = match array {
            None => {
                expand(self, element).map(|(subscript, text)| Value::One { subscript, text })?
            }
            Some(elements) => {
                let mut items = Vec::new();
                for element in elements {
                    match element {
                        Element { append: true, .. } => {
                            return Err(self.refuse("`+=` inside an array's parentheses"));
                        }
                        Element { subscript: Some(_), .. } => items.push(expand(self, element)?),
                        Element { value, .. } => {
                            items.extend(self.fields(value)?.into_iter().map(|text| (None, text)))
                        }
                    }
                }
                Value::Array(items)
            }
        };
        Ok(Setting { name: name.clone(), append: element.append, value })
    }

    pub fn apply(&mut self, Setting { name, append, value }: Setting) -> Outcome<()> {
        let mut items = match value {
            Value::One { subscript, text } => {
                return self.set_item(&name, subscript.as_deref(), text, append);
            }
            Value::Array(items) => items.into_iter(),
        };
        let variable = self.writable(&name)?;
        let has_names = variable.is('A');
        variable.mark('a', !has_names);
        if !append {
            variable.items.clear();
        }
        let mut next = variable.next_index();
        while let Some((subscript, text)) = items.next() {
            let (subscript, text) = match subscript {
                Some(subscript) => (subscript, text),
                None if has_names => (text, items.next().unwrap_or_default().1),
                None => (digits(next), text),
            };
            let key = self.key(&name, Some(&subscript))?;
            if let Key::Index(index) = key {
                next = index.saturating_add(1);
            }
            self.set_item(&name, Some(&key.text()), text, false)?;
        }
        Ok(())
    }
}
