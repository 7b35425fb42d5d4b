//! Variables and their scopes.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::{Bytes, digits};

const MAX_REFERENCE_HOPS: usize = 8;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    Index(i64),
    Name(Bytes),
}

pub const FIRST: Key = Key::Index(0);
/// An attribute of our own, for a local that took the place of a variable assigned before the call.
pub const WAS_TEMPORARY: char = 'T';
/// An attribute of our own, for a variable that was assigned before a call and exported during it.
pub const OUTLASTS_CALL: char = 'P';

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
    /// `declare -a name` has no value, and `name=()` has one.
    pub has_value: bool,
    pub chains: Chains,
}

/// What decides the order of an associative array in bash: its hash table's size, and the order within each bucket.
#[derive(Clone, Default)]
pub struct Chains {
    /// The highest comes first.
    ranks: BTreeMap<Key, i64>,
    inserted: i64,
    growths: u32,
}

impl Chains {
    fn buckets(&self) -> usize {
        1024 << (2 * self.growths)
    }
}

impl Variable {
    pub fn scalar(value: Bytes, attributes: &str) -> Self {
        Self {
            items: [(FIRST, value)].into(),
            attributes: attributes.into(),
            has_value: true,
            ..Self::default()
        }
    }

    pub fn array(values: impl IntoIterator<Item = Bytes>) -> Self {
        Self {
            items: (0..).map(Key::Index).zip(values).collect(),
            attributes: "a".into(),
            has_value: true,
            ..Self::default()
        }
    }

    pub fn is(&self, attribute: char) -> bool {
        self.attributes.contains(attribute)
    }

    pub fn is_array(&self) -> bool {
        self.attributes.contains(['a', 'A'])
    }

    /// A copy that is cheap whatever an array's size.
    pub fn without_elements(&self) -> Self {
        let items = if self.is_array() { BTreeMap::new() } else { self.items.clone() };
        Self {
            items,
            attributes: self.attributes.clone(),
            has_value: self.has_value,
            ..Self::default()
        }
    }

    /// The key that the bare name stands for.
    pub fn first_key(&self) -> Key {
        if self.is('A') { Key::Name(b"0".into()) } else { FIRST }
    }

    pub fn mark(&mut self, attribute: char, on: bool) {
        self.attributes.retain(|present| present != attribute);
        self.attributes.extend(on.then_some(attribute));
    }

    /// The element, which is made if need be.
    pub fn element(&mut self, key: Key) -> &mut Bytes {
        if self.is('A') && !self.items.contains_key(&key) {
            let chains = &mut self.chains;
            // Growing the table turns each chain round.
            if self.items.len() >= 2 * chains.buckets() {
                chains.growths += 1;
                chains.ranks.values_mut().for_each(|rank| *rank = -*rank);
            }
            chains.inserted += 1;
            chains.ranks.insert(key.clone(), chains.inserted);
        }
        self.has_value = true;
        self.items.entry(key).or_default()
    }

    pub fn remove(&mut self, key: &Key) {
        self.items.remove(key);
        self.chains.ranks.remove(key);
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
            let bucket = |key: &Key| {
                key.text().iter().fold(2_166_136_261, fnv) as usize % self.chains.buckets()
            };
            entries
                .sort_by_cached_key(|(key, _)| (bucket(key), Reverse(self.chains.ranks.get(key))));
        }
        entries
    }
}

/// A variable's name, and a subscript that is expanded but not yet calculated.
pub type Place = (String, Option<Bytes>);

/// An assignment whose words are expanded.
pub struct Setting {
    pub name: String,
    pub append: bool,
    pub value: Value,
}

pub enum Value {
    One(Item),
    Array(Vec<Item>),
}

/// `[subscript]+=text`
#[derive(Default)]
pub struct Item {
    pub subscript: Option<Bytes>,
    pub append: bool,
    pub text: Bytes,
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
        Self { scopes: vec![Scope { variables: exported.collect(), is_function: false }] }
    }

    /// The innermost scope that has the name.
    pub fn scope_of(&self, name: &str) -> Option<usize> {
        self.scopes.iter().rposition(|scope| scope.variables.contains_key(name))
    }

    pub fn function_scope(&self) -> Option<usize> {
        self.scopes.iter().rposition(|scope| scope.is_function)
    }

    /// Whether the name was assigned before a command that is still running.
    pub fn is_temporary(&self, name: &str) -> bool {
        self.scope_of(name).is_some_and(|scope| scope > 0 && !self.scopes[scope].is_function)
    }

    /// Whether the variable that `name` hides is none, or an ordinary global string.
    pub fn is_plain_below(&self, name: &str) -> bool {
        let mut hidden = self
            .scopes
            .iter()
            .enumerate()
            .filter_map(|(at, scope)| Some((at, scope.variables.get(name)?)))
            .rev();
        hidden.nth(1).is_none_or(|(at, found)| at == 0 && matches!(&*found.attributes, "" | "x"))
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
        let scope = self.scope_of(name).unwrap_or(0);
        self.scopes[scope].variables.entry(name.into()).or_default()
    }

    pub fn entry(&mut self, name: &str) -> &mut Variable {
        let name = self.resolve(name).to_owned();
        self.own_entry(&name)
    }

    /// Hides `old`, whose export it inherits. If that was assigned before the call, it inherits the value too.
    pub fn make_local(&mut self, name: &str, local: usize, old: Variable) {
        let fresh = if self.is_temporary(name) {
            // The assignments before a call are in one scope with its locals.
            if self.scope_of(name) == Some(local - 1) {
                self.remove(name);
            }
            Variable { attributes: format!("x{WAS_TEMPORARY}"), ..old }
        } else {
            Variable {
                attributes: if old.is('x') { "x" } else { "" }.into(),
                ..Variable::default()
            }
        };
        self.scopes[local].variables.insert(name.into(), fresh);
    }

    /// A local of the running function goes on hiding outer variables. That of a caller does not.
    pub fn remove(&mut self, name: &str) {
        let Some(scope) = self.scope_of(name) else { return };
        let old = self.scopes[scope].variables.remove(name).unwrap_or_default();
        if Some(scope) == self.function_scope() {
            self.scopes[scope].variables.insert(
                name.into(),
                Variable {
                    attributes: if old.is(WAS_TEMPORARY) { "xT" } else { "" }.into(),
                    ..Variable::default()
                },
            );
        }
    }

    /// Drops the scope of the assignments before a command, if there is one. Those that a function exported stay.
    pub fn end_temporary_scope(&mut self, outer_scopes: usize) {
        let ended =
            self.scopes.split_off(outer_scopes).into_iter().flat_map(|scope| scope.variables);
        for (name, kept) in ended.filter(|(_, found)| found.is(OUTLASTS_CALL)) {
            *self.own_entry(&name) = Variable { attributes: "x".into(), ..kept };
        }
    }

    pub fn visible(&self) -> BTreeMap<&String, &Variable> {
        self.scopes.iter().flat_map(|scope| &scope.variables).collect()
    }

    /// A local that is unset or not exported leaves an outer variable in the environment.
    pub fn exported(&self) -> BTreeMap<String, Bytes> {
        let all = self.scopes.iter().flat_map(|scope| &scope.variables);
        let exported: BTreeMap<_, _> =
            all.filter(|(_, found)| found.is('x') && found.has_value).collect();
        let scalars = exported.into_iter().filter(|(_, found)| !found.is_array());
        scalars
            .filter_map(|(name, found)| Some((name.clone(), found.items.get(&FIRST)?.clone())))
            .collect()
    }
}
