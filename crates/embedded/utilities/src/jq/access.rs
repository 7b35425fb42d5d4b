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
    let bound =
        |name: &str, default: usize, round: fn(f64) -> f64| match slice.get(&name.to_owned()) {
            Some(Value::Null) => Ok(default),
            Some(Value::Number(number)) => {
                let given = number.float();
                let from_start = if given < 0.0 { given + length as f64 } else { given };
                Ok(if given.is_nan() { default } else { (round(from_start) as usize).min(length) })
            }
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
                map.get_index(at).map(|(name, part)| (Self::String(name.clone()), part.clone()))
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
            _ => {
                return fail(format_args!("Cannot index {} with {}", self.kind(), key.described()));
            }
        })
    }

    pub fn get_path(&self, path: &[Self]) -> Result {
        path.iter().try_fold(self.clone(), |value, key| value.get(key))
    }

    /// Replaces the part at `key` with what `change` makes of it.
    fn update(mut self, key: &Self, change: impl FnOnce(Self) -> Result) -> Result {
        let change = |part| nested(|| change(part));
        match (&self, key) {
            (Self::Null, Self::String(_)) => self = Map::new().into(),
            (Self::Null, Self::Number(_)) => self = Vec::new().into(),
            _ => {}
        }
        match (&mut self, key) {
            (Self::Object(map), Self::String(name)) => {
                // Taken out, so that a change further down finds the part unshared and need not copy it.
                let part = Rc::make_mut(map).entry(name.clone()).or_default();
                *part = change(take(part))?;
            }
            (Self::Array(items), Self::Number(index)) => {
                let (at, items) = (position(index.float(), items.len()), Rc::make_mut(items));
                let new =
                    change(at.and_then(|at| items.get_mut(at)).map(take).unwrap_or_default())?;
                match at {
                    None if key.is_nan() => fail("Cannot set array element at NaN index")?,
                    None => fail("Out of bounds negative array index")?,
                    Some(MAX_INDEX..) => fail("Array index too large")?,
                    Some(at) => {
                        items.resize(items.len().max(at + 1), Self::Null);
                        items[at] = new;
                    }
                }
            }
            _ => {
                let new = change(self.get(key)?)?;
                let Self::Object(slice) = key else {
                    return fail("Cannot update field at array index of array");
                };
                let mut items = match self {
                    Self::Array(items) => Rc::unwrap_or_clone(items),
                    Self::Null => Vec::new(),
                    _ => return fail("Cannot update string slices"),
                };
                let span = span(slice, items.len())?;
                let Some(new) = new.items() else {
                    return fail("A slice of an array can only be assigned another array");
                };
                items.splice(span, new.iter().cloned());
                return Ok(items.into());
            }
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
            _ if keys.is_empty() => {}
            Self::Null => {}
            Self::Object(map) => {
                let names = keys.iter().map(|key| {
                    key.text().map_or_else(|| cannot(key, "field of object").map(|()| ""), Ok)
                });
                let names = names.collect::<Result<Vec<_>>>()?;
                Rc::make_mut(map).retain(|name, _| names.binary_search(&name.as_str()).is_err());
            }
            Self::Array(items) => {
                let mut stays = vec![true; items.len()];
                for key in keys {
                    match key {
                        // jq counts an index between -1 and 0 from the end, where nothing is.
                        Self::Number(index) if index.float() < 0.0 && index.float() > -1.0 => {}
                        Self::Number(index) => {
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
