//! Reading, changing and deleting the parts of a value. A key is a string, an index, or a slice as `{start, end}`.

use std::collections::BTreeSet;
use std::mem::take;
use std::ops::Range;
use std::rc::Rc;

use jaq_core::box_iter::{BoxIter, box_once};
use jaq_core::path::Opt;
use jaq_core::{ValT, ValX, val};

use super::escape::check_stack;
use super::number::Number;
use super::value::{Error, Map, Result, Value, fail};

/// jq's own bound on an index that makes an array grow.
const MAX_INDEX: usize = (1 << 29) - 1;

/// A negative index counts from the end.
fn position(index: f64, length: usize) -> Option<usize> {
    let index = index.trunc();
    let from_start = if index < 0.0 { index + length as f64 } else { index };
    (from_start >= 0.0).then_some(from_start as usize)
}

fn span(slice: &Map, length: usize) -> Result<Range<usize>> {
    let bound = |name: &str, default: usize, round: fn(f64) -> f64| match slice.get(name) {
        Some(Value::Null) => Ok(default),
        Some(Value::Number(number)) => {
            let given = number.float();
            let from_start = if given < 0.0 { given + length as f64 } else { given };
            Ok(if given.is_nan() { default } else { (round(from_start) as usize).min(length) })
        }
        _ => fail("Start and end indices of an array slice must be numbers"),
    };
    let start = bound("start", 0, f64::floor)?;
    Ok(start..bound("end", length, f64::ceil)?.max(start))
}

impl Value {
    fn cannot_index<T>(&self, key: &Self) -> Result<T> {
        match key {
            Self::String(_) => fail(format_args!("Cannot index {} with string {key}", self.kind())),
            _ => fail(format_args!("Cannot index {} with {}", self.kind(), key.kind())),
        }
    }

    fn cannot_iterate<T>(&self) -> Result<T> {
        fail(format_args!("Cannot iterate over {}", self.described()))
    }

    pub fn get(&self, key: &Self) -> Result {
        Ok(match (self, key) {
            (Self::Null, Self::String(_) | Self::Number(_) | Self::Object(_)) => Self::Null,
            (Self::Object(map), Self::String(name)) => map.get(name).cloned().unwrap_or_default(),
            (Self::Array(items), Self::Number(index)) => {
                let item = position(index.float(), items.len()).and_then(|at| items.get(at));
                item.cloned().unwrap_or_default()
            }
            (Self::Array(items), Self::Object(slice)) => {
                items[span(slice, items.len())?].to_vec().into()
            }
            (Self::String(text), Self::Object(slice)) => {
                let span = span(slice, text.chars().count())?;
                text.chars().take(span.end).skip(span.start).collect::<String>().into()
            }
            (Self::Array(items), Self::Array(run)) => {
                let starts =
                    (0..items.len()).filter(|at| !run.is_empty() && items[*at..].starts_with(run));
                starts.map(Self::from).collect()
            }
            _ => return self.cannot_index(key),
        })
    }

    /// Replaces the part at `key` with what `change` makes of it. `None` removes the part.
    pub fn update<E: From<Error>>(
        mut self,
        key: &Self,
        change: impl FnOnce(Self) -> std::result::Result<Option<Self>, E>,
    ) -> std::result::Result<Self, E> {
        match (&mut self, key) {
            (Self::Null, _) => {
                let Some(new) = change(self.get(key)?)? else { return Ok(self) };
                let empty: Self =
                    if key.text().is_some() { Map::new().into() } else { Vec::new().into() };
                return Ok(empty.set(key, new)?);
            }
            (Self::Object(map), Self::String(name)) => {
                let map = Rc::make_mut(map);
                // Taken out, so that a change further down finds the part unshared and need not copy it.
                match change(map.get_mut(name).map(take).unwrap_or_default())? {
                    Some(new) => map.insert(name.clone(), new),
                    None => map.shift_remove(name),
                };
            }
            (Self::Array(items), Self::Number(index)) => {
                let (at, items) = (position(index.float(), items.len()), Rc::make_mut(items));
                let old = at.and_then(|at| items.get_mut(at)).map(take).unwrap_or_default();
                match (change(old)?, at) {
                    (None, Some(at)) if at < items.len() => drop(items.remove(at)),
                    (None, _) => {}
                    (Some(_), None) => fail("Out of bounds negative array index")?,
                    (Some(_), Some(at)) if at > MAX_INDEX => fail("Array index too large")?,
                    (Some(new), Some(at)) => {
                        items.resize(items.len().max(at + 1), Self::Null);
                        items[at] = new;
                    }
                }
            }
            (Self::Array(items), Self::Object(slice)) => {
                let span = span(slice, items.len())?;
                let new = match change(items[span.clone()].to_vec().into())? {
                    None => Vec::new(),
                    Some(Self::Array(new)) => Rc::unwrap_or_clone(new),
                    Some(_) => fail("A slice of an array can only be assigned another array")?,
                };
                Rc::make_mut(items).splice(span, new);
            }
            _ => self.cannot_index(key)?,
        }
        Ok(self)
    }

    fn set(self, key: &Self, new: Self) -> Result {
        self.update(key, |_| Ok(Some(new)))
    }

    pub fn set_path(self, path: &[Self], new: Self) -> Result {
        check_stack();
        let Some((key, rest)) = path.split_first() else { return Ok(new) };
        self.update(key, |part| part.set_path(rest, new).map(Some))
    }

    /// Every path is read against the value as it is now, so removing an item does not shift the others' indices.
    pub fn delete_paths(mut self, paths: &mut [&[Self]]) -> Result {
        check_stack();
        if matches!(self, Self::Null) || paths.iter().any(|path| path.is_empty()) {
            return Ok(Self::Null);
        }
        paths.sort();
        let mut keys = BTreeSet::new();
        for group in paths.chunk_by(|left, right| left[0] == right[0]) {
            let key = &group[0][0];
            if group[0].len() == 1 {
                keys.insert(key);
            } else if !matches!(self.get(key)?, Self::Null) {
                let mut rests: Vec<_> = group.iter().map(|path| &path[1..]).collect();
                self = self.update(key, |part| part.delete_paths(&mut rests).map(Some))?;
            }
        }
        if keys.is_empty() { Ok(self) } else { self.delete_keys(&keys) }
    }

    fn delete_keys(mut self, keys: &BTreeSet<&Self>) -> Result {
        match &mut self {
            Self::Object(map) => {
                if let Some(key) = keys.iter().find(|key| key.text().is_none()) {
                    return fail(format_args!("Cannot delete {} field of object", key.kind()));
                }
                Rc::make_mut(map).retain(|name, _| !keys.contains(&Self::String(name.clone())));
            }
            Self::Array(items) => {
                let mut doomed = BTreeSet::new();
                for key in keys {
                    match key {
                        Self::Number(index) => doomed.extend(position(index.float(), items.len())),
                        Self::Object(slice) => doomed.extend(span(slice, items.len())?),
                        _ => {
                            return fail(format_args!(
                                "Cannot delete {} element of array",
                                key.kind()
                            ));
                        }
                    }
                }
                let mut indices = 0..;
                Rc::make_mut(items)
                    .retain(|_| indices.next().is_some_and(|at| !doomed.contains(&at)));
            }
            other => return fail(format_args!("Cannot delete fields from {}", other.kind())),
        }
        Ok(self)
    }
}

fn slice_key(range: val::Range<&Value>) -> Value {
    (range.start.cloned()..range.end.cloned()).into()
}

impl ValT for Value {
    fn from_num(text: &str) -> Result {
        Number::parse(text).map(Self::Number).ok_or_else(|| Error::str("Invalid numeric literal"))
    }

    fn from_map<I: IntoIterator<Item = (Self, Self)>>(entries: I) -> Result {
        let named = entries.into_iter().map(|(key, value)| match key {
            Self::String(name) => Ok((name, value)),
            other => fail(format_args!("Cannot use {} as object key", other.described())),
        });
        named.collect::<Result<Map>>().map(Self::from)
    }

    fn key_values(self) -> BoxIter<'static, Result<(Self, Self)>> {
        match self {
            Self::Array(items) => {
                Box::new((0..items.len()).map(move |at| Ok((at.into(), items[at].clone()))))
            }
            Self::Object(map) => Box::new((0..map.len()).filter_map(move |at| {
                map.get_index(at)
                    .map(|(name, value)| Ok((Self::String(name.clone()), value.clone())))
            })),
            other => box_once(other.cannot_iterate()),
        }
    }

    fn values(self) -> Box<dyn Iterator<Item = Result>> {
        check_stack();
        Box::new(self.key_values().map(|entry| entry.map(|(_, value)| value)))
    }

    fn index(self, key: &Self) -> Result {
        self.get(key)
    }

    fn range(self, range: val::Range<&Self>) -> Result {
        self.get(&slice_key(range))
    }

    fn map_values<'a, I: Iterator<Item = ValX<'a, Self>>>(
        self,
        opt: Opt,
        change: impl Fn(Self) -> I,
    ) -> ValX<'a, Self> {
        check_stack();
        match self {
            Self::Array(items) => Rc::unwrap_or_clone(items)
                .into_iter()
                .filter_map(|item| change(item).next())
                .collect(),
            Self::Object(map) => {
                let changed = Rc::unwrap_or_clone(map)
                    .into_iter()
                    .filter_map(|(name, value)| Some(change(value).next()?.map(|new| (name, new))));
                changed.collect::<std::result::Result<Map, _>>().map(Self::from)
            }
            other if matches!(opt, Opt::Optional) => Ok(other),
            other => Ok(other.cannot_iterate()?),
        }
    }

    fn map_index<'a, I: Iterator<Item = ValX<'a, Self>>>(
        self,
        key: &Self,
        opt: Opt,
        change: impl Fn(Self) -> I,
    ) -> ValX<'a, Self> {
        if matches!(opt, Opt::Optional) && self.get(key).is_err() {
            return Ok(self);
        }
        self.update(key, |part| change(part).next().transpose())
    }

    fn map_range<'a, I: Iterator<Item = ValX<'a, Self>>>(
        self,
        range: val::Range<&Self>,
        opt: Opt,
        change: impl Fn(Self) -> I,
    ) -> ValX<'a, Self> {
        self.map_index(&slice_key(range), opt, change)
    }

    fn as_bool(&self) -> bool {
        self.is_true()
    }

    fn into_string(self) -> Self {
        Self::String(self.to_text())
    }
}
