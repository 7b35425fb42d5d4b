//! Reading, changing and deleting the parts of a value. A key is a string, an index, or a slice as `{start, end}`.

use std::mem::take;
use std::ops::Range;
use std::rc::Rc;

use super::escape::{MAX_NESTING, nested, refuse};
use super::value::{Map, Result, Value, fail};

/// jq's own bound on an index that makes an array grow.
const MAX_INDEX: usize = 1 << 29;

/// A negative index counts from the end.
fn position(index: f64, length: usize) -> Option<usize> {
    let index = index.trunc();
    let from_start = if index < 0.0 { index + length as f64 } else { index };
    (from_start >= 0.0).then_some(from_start as usize)
}

fn span(slice: &Map, length: usize) -> Result<Range<usize>> {
    let bound = |name: &str, default, round: fn(f64) -> f64| match slice.get(&name.to_owned()) {
        Some(Value::Null) => Ok(default),
        Some(Value::Number(number)) => Ok(match number.float() {
            given @ 0.0.. => (round(given) as usize).min(length),
            given @ ..0.0 => round(given + length as f64) as usize,
            _ => default,
        }),
        _ => fail("Array/string slice indices must be integers"),
    };
    let start = bound("start", 0, f64::floor)?;
    Ok(start..bound("end", length, f64::ceil)?.max(start))
}

impl Value {
    pub fn as_path(&self) -> Result<&[Self]> {
        match self.items() {
            Some(keys) if keys.len() > MAX_NESTING => refuse("a path this long"),
            Some(keys) => Ok(keys),
            None => fail("Path must be specified as an array"),
        }
    }

    /// The keys and parts of an array or object.
    pub fn entries(&self) -> Result<impl Iterator<Item = (Self, Self)>> {
        if !self.is_container() {
            return fail(format_args!("Cannot iterate over {}", self.described()));
        }
        Ok((0..).map_while(move |at: usize| match self {
            Self::Object(map) => {
                map.get_index(at).map(|(key, it)| (key.clone().into(), it.clone()))
            }
            _ => Some((at.into(), self.items()?.get(at)?.clone())),
        }))
    }

    pub fn get(&self, key: &Self) -> Result {
        Ok(match (self, key) {
            (Self::Null, Self::String(_) | Self::Number(_) | Self::Object(_)) => Self::Null,
            (Self::Object(map), Self::String(name)) => map.get(name).cloned().unwrap_or_default(),
            (Self::Array(items), Self::Number(index)) => {
                let item = position(index.float(), items.len()).and_then(|at| items.get(at));
                item.cloned().unwrap_or_default()
            }
            (Self::Array(all), Self::Object(slice)) => all[span(slice, all.len())?].to_vec().into(),
            (Self::String(text), Self::Object(slice)) => {
                let span = span(slice, text.chars().count())?;
                text.chars().take(span.end).skip(span.start).collect::<String>().into()
            }
            (Self::Array(all), Self::Array(run)) => {
                let starts =
                    (0..all.len()).filter(|at| !run.is_empty() && all[*at..].starts_with(run));
                starts.map(Self::from).collect()
            }
            _ => fail(format_args!("Cannot index {} with {}", self.kind(), key.described()))?,
        })
    }

    pub fn get_path(&self, path: &[Self]) -> Result {
        path.iter().try_fold(self.clone(), |value, key| value.get(key))
    }

    /// Replaces the part at `key` with what `change` makes of it.
    fn update(mut self, key: &Self, change: impl FnOnce(Self) -> Result) -> Result {
        let old = self.get(key)?;
        let change = |part| nested(|| change(part));
        if matches!(self, Self::Null) {
            self = if key.text().is_some() { Map::new().into() } else { Vec::new().into() };
        }
        match (&mut self, key) {
            (Self::Object(map), Self::String(name)) => {
                let part = Rc::make_mut(map).entry(name.clone()).or_default();
                // Emptied, so that a change further down finds the old part unshared and need not copy it.
                *part = Self::Null;
                *part = change(old)?;
            }
            (Self::Array(items), Self::Number(index)) => {
                let (at, items) = (position(index.float(), items.len()), Rc::make_mut(items));
                at.and_then(|at| items.get_mut(at)).map(take);
                match (change(old)?, at) {
                    _ if index.float().is_nan() => fail("Cannot set array element at NaN index")?,
                    (_, None) => fail("Out of bounds negative array index")?,
                    (_, Some(MAX_INDEX..)) => fail("Array index too large")?,
                    (new, Some(at)) => {
                        items.resize(items.len().max(at + 1), Self::Null);
                        items[at] = new;
                    }
                }
            }
            (Self::Array(items), Self::Object(slice)) => {
                match (change(old)?, span(slice, items.len())?) {
                    (Self::Array(new), span) => {
                        drop(Rc::make_mut(items).splice(span, new.to_vec()))
                    }
                    _ => fail("A slice of an array can only be assigned another array")?,
                }
            }
            (Self::String(_), _) => change(old).and(fail("Cannot update string slices"))?,
            _ => change(old).and(fail("Cannot update field at array index of array"))?,
        }
        Ok(self)
    }

    pub fn set_path(self, path: &[Self], new: Self) -> Result {
        let Some((key, rest)) = path.split_first() else { return Ok(new) };
        self.update(key, |part| part.set_path(rest, new))
    }

    /// Every path is read against the value as it is now, so removing an item does not shift the others' indices.
    pub fn delete_paths(self, mut paths: Vec<Self>) -> Result {
        paths.sort_by(Self::sort_order);
        if let Some(other) = paths.iter().find(|path| path.items().is_none()) {
            return fail(format_args!("Path must be specified as array, not {}", other.kind()));
        }
        match &paths.iter().map(Self::as_path).collect::<Result<Vec<_>>>()?[..] {
            [[], ..] => Ok(Self::Null),
            paths => self.delete_sorted(paths, 0),
        }
    }

    /// The paths agree in their first `depth` keys, which lead to this value.
    fn delete_sorted(mut self, paths: &[&[Self]], depth: usize) -> Result {
        let mut keys = Vec::new();
        for group in paths.chunk_by(|left, right| left[depth] == right[depth]) {
            let key = &group[0][depth];
            if group[0].len() == depth + 1 {
                keys.push(key);
            } else if self.get(key)? != Self::Null {
                self = self.update(key, |part| part.delete_sorted(group, depth + 1))?;
            }
        }
        let cannot = |key: &Self, what| fail(format_args!("Cannot delete {} {what}", key.kind()));
        match &mut self {
            value if keys.is_empty() || *value == Self::Null => {}
            Self::Object(map) => {
                let other = keys.iter().find(|key| key.text().is_none());
                other.map_or(Ok(()), |key| cannot(key, "field of object"))?;
                let names: Vec<_> = keys.iter().filter_map(|key| key.text()).collect();
                Rc::make_mut(map).retain(|name, _| names.binary_search(&name.as_str()).is_err());
            }
            Self::Array(items) => {
                let mut stays = vec![true; items.len()];
                for key in keys {
                    match key {
                        Self::Number(index) => {
                            if index.float() < 0.0 && index.float().fract() != 0.0 {
                                refuse("deleting at a negative index that is not whole");
                            }
                            let at = position(index.float(), items.len()).unwrap_or(usize::MAX);
                            stays.get_mut(at).map(take);
                        }
                        Self::Object(slice) => stays[span(slice, items.len())?].fill(false),
                        _ => cannot(key, "element of array")?,
                    }
                }
                let mut stays = stays.into_iter();
                Rc::make_mut(items).retain(|_| stays.next() == Some(true));
            }
            other => return fail(format_args!("Cannot delete fields from {}", other.kind())),
        }
        Ok(self)
    }
}
