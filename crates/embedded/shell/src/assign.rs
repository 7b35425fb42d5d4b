//! Subscripts and assignments.

use std::time::Instant;

use crate::expand::{Case, has_braces};
use crate::flow::{Outcome, succeeds};
use crate::shell::Shell;
use crate::syntax::escapes::until_nul;
use crate::syntax::{Assignment, Element, Parser, Part, is_name, plain};
use crate::variables::{FIRST, Item, Key, Place, Setting, Value, Variable};
use crate::{Bytes, digits, lossy, number};

const MIXED_FORMS: &str = "`+=`, or a mix of forms, in an associative array's parentheses";

impl Shell {
    pub fn is_associative(&self, name: &str) -> bool {
        self.variables.get(name).is_some_and(|found| found.is('A'))
    }

    pub fn subscript(&mut self, is_associative: bool, word: &[Part]) -> Outcome<Bytes> {
        match word {
            [] => Err(self.refuse("an empty subscript")),
            _ if is_associative => self.text(word),
            [Part::Literal(text)] => Ok(text.clone()),
            _ => self.expression(word).and_then(|text| {
                self.refuse_if(
                    text == b"@" || text == b"*",
                    "a subscript that expands to `@` or `*`",
                )
                .map(|()| text)
            }),
        }
    }

    /// `None` for a subscript that no element can have.
    pub fn key(&mut self, name: &str, subscript: Option<&[u8]>) -> Outcome<Option<Key>> {
        let Some(subscript) = subscript else {
            return Ok(Some(self.variables.get(name).map_or(FIRST, Variable::first_key)));
        };
        if self.is_associative(name) {
            return Ok((!subscript.is_empty()).then(|| Key::Name(subscript.into())));
        }
        let is_set = |shell: &Self| shell.variables.get(name).is_some_and(|found| found.has_value);
        let was_set = is_set(self);
        let mut index = self.arithmetic(subscript).map_err(|flow| self.escalate(flow))?;
        self.refuse_if(!was_set && is_set(self), "a subscript that sets its own variable")?;
        if index < 0 {
            let array = self.look_up(name)?.unwrap_or_default();
            self.refuse_if(
                array.has_value && !array.is_array(),
                "a negative subscript on a string",
            )?;
            index += array.next_index();
        }
        Ok((index >= 0).then_some(Key::Index(index)))
    }

    pub fn item(&mut self, name: &str, subscript: Option<&[u8]>) -> Outcome<Option<Bytes>> {
        let Some(key) = self.key(name, subscript)? else {
            return self.report(format_args!("{name}: bad array subscript")).map(|()| None);
        };
        Ok(self.look_up(name)?.and_then(|found| found.items.get(&key).cloned()))
    }

    /// Reads `name[subscript]`.
    pub fn place(&mut self, text: &[u8]) -> Outcome<Option<Place>> {
        let found = Parser::new(text).reference().filter(|found| is_name(found.name.as_bytes()));
        let Some(found) = found else { return Ok(None) };
        let is_associative = self.is_associative(&found.name);
        let subscript = found.subscript.map(|word| self.subscript(is_associative, &word));
        Ok(Some((found.name, subscript.transpose()?)))
    }

    pub fn set(&mut self, name: &str, text: impl Into<Bytes>) -> Outcome<()> {
        self.set_item(name, Item { text: text.into(), ..Item::default() })
    }

    /// For a name that a builtin was given. False if that is no name, or cannot be set.
    pub fn set_named(&mut self, place: &[u8], text: Bytes) -> Outcome<bool> {
        let Some((name, subscript)) = self.place(place)? else {
            self.complain(format_args!("`{}': not a valid identifier", lossy(place)));
            return Ok(false);
        };
        succeeds(self.set_item(&name, Item { subscript, append: false, text: until_nul(text) }))
    }

    pub fn writable(&mut self, name: &str) -> Outcome<&mut Variable> {
        let target = self.variables.resolve(name);
        self.check_change(target, false)?;
        // Bash reads the newer local through the reference, and writes the variable that it hides.
        let scopes = || self.variables.scope_of(name).zip(self.variables.scope_of(target));
        self.refuse_if(
            target != name
                && scopes().is_some_and(|(reference, target)| 0 < reference && reference < target),
            "assigning through a caller's reference to a name that has since been made local",
        )?;
        if self.variables.get(name).is_some_and(|found| found.is('r')) {
            return Err(self.abandon(format_args!("{name}: readonly variable")));
        }
        Ok(self.variables.entry(name))
    }

    /// Makes the reference `name` point at `target`.
    pub fn set_reference(&mut self, name: &str, target: Bytes) -> Outcome<()> {
        let is_valid = is_name(&target) && !self.variables.own_entry(name).is('r');
        let old = self.variables.own_entry(name).clone();
        let attributes = if old.is('x') { "nx" } else { "n" };
        *self.variables.own_entry(name) = Variable::scalar(target.clone(), attributes);
        if is_valid && !self.variables.get(name).is_some_and(|end| end.is('n') && end.has_value) {
            return Ok(());
        }
        *self.variables.own_entry(name) = old;
        Err(self.refuse(format_args!("a reference from `{name}` to `{}`", lossy(&target))))
    }

    pub fn set_item(&mut self, name: &str, Item { subscript, append, text }: Item) -> Outcome<()> {
        if let ("SECONDS", None, false, Some(base)) = (name, &subscript, append, number(&text)) {
            self.script.seconds = Some((base, Instant::now()));
            return Ok(());
        }
        let is_whole_array =
            matches!(subscript.as_deref(), Some(b"@" | b"*")) && !self.is_associative(name);
        let key = if is_whole_array { None } else { self.key(name, subscript.as_deref())? };
        self.refuse_if(
            key.is_none()
                && !self
                    .variables
                    .get(name)
                    .is_some_and(|found| found.is_array() && found.has_value),
            "an empty or negative subscript on what is not yet an array with elements",
        )?;
        let key = key.ok_or_else(|| self.abandon(format_args!("{name}: bad array subscript")))?;
        let exports = subscript.is_none() && self.option("allexport");
        self.refuse_if(
            exports && self.variables.get(name).is_some_and(Variable::is_array),
            "assigning to an array's name under `set -a`",
        )?;
        let variable = self.writable(name)?;
        if variable.is('n') {
            let name = self.variables.resolve(name).to_owned();
            return self.set_reference(&name, if subscript.is_none() { text } else { Vec::new() });
        }
        if subscript.is_some() && !variable.is_array() {
            variable.mark('a', true);
        }
        if exports {
            variable.mark('x', true);
        }
        self.store(name, key, append, text)
    }

    fn store(&mut self, name: &str, key: Key, mut append: bool, mut text: Bytes) -> Outcome<()> {
        let variable = self.variables.entry(name);
        let case = [('l', Case::Lower), ('u', Case::Upper)]
            .into_iter()
            .find(|(letter, _)| variable.is(*letter));
        if variable.is('i') {
            let old = variable.items.get(&key).filter(|_| append).cloned().unwrap_or_default();
            let sum =
                self.arithmetic(&old).and_then(|old| Ok(old.wrapping_add(self.arithmetic(&text)?)));
            (text, append) = (digits(sum.map_err(|flow| self.escalate(flow))?), false);
        } else if let Some((_, case)) = case {
            let old = variable.items.get(&key).filter(|_| append).cloned().unwrap_or_default();
            (text, append) =
                (case.apply(&[old, text].concat(), None, true, self.is_unicode()), false);
        }
        if name == "OPTIND" && number::<i64>(&text).is_none_or(|index| index <= 1) {
            self.script.option_cursor = None;
        }
        let item = self.variables.entry(name).element(key);
        if append {
            item.extend(text)
        } else {
            *item = text
        }
        Ok(())
    }

    fn expand_element(&mut self, element: &Element, is_associative: bool) -> Outcome<Item> {
        let text = self.assigned_text(&element.value)?;
        let subscript = element.subscript.as_ref().map(|word| self.subscript(is_associative, word));
        Ok(Item { subscript: subscript.transpose()?, append: element.append, text })
    }

    pub fn setting(&mut self, assignment: &Assignment, is_associative: bool) -> Outcome<Setting> {
        let Assignment { name, element, array } = assignment;
        let value = match array {
            None => Value::One(self.expand_element(element, is_associative)?),
            Some(_) if element.subscript.is_some() => {
                return Err(
                    self.abandon(format_args!("{name}: cannot assign list to array member"))
                );
            }
            Some(elements) if is_associative => Value::Array(self.named_items(elements)?),
            Some(elements) => Value::Array(self.indexed_items(elements)?),
        };
        Ok(Setting { name: name.clone(), append: element.append, value })
    }

    fn indexed_items(&mut self, elements: &[Element]) -> Outcome<Vec<Item>> {
        let mut items = Vec::new();
        for element in elements {
            if element.subscript.is_none() {
                let fields = self.element_fields(&element.value)?.into_iter();
                items.extend(fields.map(|text| Item { text, ..Item::default() }));
            } else if has_braces(&element.value) {
                return Err(self.refuse("braces after a subscript in an array's parentheses"));
            } else {
                let item = self.expand_element(element, false)?;
                let is_expanded = element.subscript.as_deref().and_then(plain).is_none();
                let is_odd =
                    item.subscript.iter().flatten().any(|byte| b"[]$`'\"\\".contains(byte));
                self.refuse_if(
                    is_expanded && is_odd,
                    "a subscript in an array's parentheses that bash would expand again",
                )?;
                items.push(item);
            }
        }
        Ok(items)
    }

    /// `([key]=value …)` or `(key value …)`. Neither is split into fields.
    fn named_items(&mut self, elements: &[Element]) -> Outcome<Vec<Item>> {
        let is_bracketed = |element: &Element| matches!(element.value.first(), Some(Part::Literal(text)) if text.starts_with(b"["));
        self.refuse_if(
            elements.iter().any(|element| element.subscript.is_none() && is_bracketed(element)),
            MIXED_FORMS,
        )?;
        let is_pairs = elements.first().is_some_and(|first| first.subscript.is_none());
        self.refuse_if(
            elements
                .iter()
                .any(|element| element.append || element.subscript.is_none() != is_pairs),
            MIXED_FORMS,
        )?;
        let mut expand = |word: Option<&[Part]>| self.text_without_tildes(word.unwrap_or_default());
        let items = elements.chunks(if is_pairs { 2 } else { 1 }).map(|chunk| {
            let key = expand(chunk[0].subscript.as_deref().or(Some(&chunk[0].value)))?;
            let text = expand(chunk.get(usize::from(is_pairs)).map(|element| &element.value[..]))?;
            Ok(Item { subscript: Some(key), append: false, text })
        });
        items.collect()
    }

    fn make_array(&mut self, name: &str) -> Outcome<&mut Variable> {
        self.refuse_if(
            self.variables.get(name).is_some_and(|found| found.is('n')),
            "an array in a reference that points nowhere",
        )?;
        let is_new = self.variables.get(name).is_none();
        let variable = self.writable(name)?;
        variable.has_value |= is_new;
        variable.mark('a', !variable.is('A'));
        Ok(variable)
    }

    pub fn apply(&mut self, Setting { name, append, value }: Setting) -> Outcome<()> {
        let items = match value {
            Value::One(item) => return self.set_item(&name, item),
            Value::Array(items) => items,
        };
        let variable = self.make_array(&name)?;
        variable.has_value = true;
        if !append {
            (variable.items, variable.chains) = Default::default();
        }
        let mut next = variable.next_index();
        for Item { subscript, append, text } in items {
            let key = if subscript.is_some() {
                self.key(&name, subscript.as_deref())?
            } else {
                Some(Key::Index(next))
            };
            let key = key
                .filter(|_| subscript.is_none_or(|text| !text.is_empty()))
                .ok_or_else(|| self.refuse("a bad subscript in an array's parentheses"))?;
            if let Key::Index(index) = key {
                self.refuse_if(index == i64::MAX, "an index this large in an array's parentheses")?;
                next = index.saturating_add(1);
            }
            self.store(&name, key, append, text)?;
        }
        Ok(())
    }

    pub fn assign(&mut self, assignment: &Assignment) -> Outcome<()> {
        if assignment.array.is_some() && assignment.element.subscript.is_none() {
            self.make_array(&assignment.name)?;
        }
        // Bash adds to an associative array as it reads, so an element sees those before it.
        let is_read_in_turn = assignment.element.append && self.is_associative(&assignment.name);
        if let Some(elements @ [Element { subscript: Some(_), .. }, _, ..]) =
            assignment.array.as_deref().filter(|_| is_read_in_turn)
        {
            self.refuse_if(
                elements.iter().any(|element| element.subscript.is_none()),
                MIXED_FORMS,
            )?;
            return elements.iter().try_for_each(|one| {
                self.assign(&Assignment {
                    array: Some(vec![one.clone()]),
                    name: assignment.name.clone(),
                    element: assignment.element.clone(),
                })
            });
        }
        let setting = self.setting(assignment, self.is_associative(&assignment.name))?;
        self.trace_setting(&setting)?;
        self.apply(setting)
    }
}
