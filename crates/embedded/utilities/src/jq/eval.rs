//! Runs a parsed program.
//!
//! A filter hands its outputs to a callback, but may return the last one instead, once it has nothing left to do. So
//! most filters are plain calls, a tail call needs no stack, and a value with one owner is changed in place.

use std::cell::Cell;
use std::mem::{replace, take};
use std::rc::Rc;

use super::escape::{check_stack, refuse};
use super::inputs::Host;
use super::path::Item;
use super::term::{Patterns, Step, Term};
use super::value::{Error, Map, Result, Value, fail};

pub type Out<'o> = &'o mut dyn FnMut(Item) -> Result<()>;
/// The last output, unless the callback has had them all.
pub type Last = Result<Option<Item>>;
type Body<'o, 'a> = &'o mut dyn FnMut(Env<'a>, Out<'_>) -> Last;

#[derive(Clone, Default)]
pub struct Env<'a>(Option<Rc<(Frame<'a>, Env<'a>)>>);

#[derive(Clone)]
enum Frame<'a> {
    Variable(Value),
    Parameter(&'a Term, Env<'a>),
    Label(usize),
}

impl<'a> Env<'a> {
    fn push(self, frame: Frame<'a>) -> Self {
        Self(Some(Rc::new((frame, self))))
    }

    fn up(&self, depth: usize) -> &Self {
        (0..depth).fold(self, |env, _| env.0.as_ref().map_or(env, |link| &link.1))
    }

    fn frame(&self, depth: usize) -> &Frame<'a> {
        &self.up(depth).0.as_ref().expect("the parser counts the frames").0
    }
}

pub struct Machine<'a, 'h> {
    pub functions: &'a [Term],
    pub host: &'a Host<'h>,
    pub labels: Cell<usize>,
}

pub fn emit(last: Last, out: Out<'_>) -> Result<()> {
    last?.map_or(Ok(()), out)
}

/// Hands on every item but the last, which it returns.
pub fn stream(mut items: impl Iterator<Item = Item>, out: Out<'_>) -> Last {
    items.try_fold(None, |earlier, item| emit(Ok(earlier), out).map(|()| Some(item)))
}

impl<'a> Machine<'a, '_> {
    pub fn each(&self, term: &'a Term, env: &Env<'a>, input: Item, out: Out<'_>) -> Result<()> {
        emit(self.eval(term, env, input, out), out)
    }

    /// Runs `next` on each output of `term`. Each gets a copy of `kept`, and the last gets the original.
    pub fn then<K: Clone>(
        &self,
        (term, env): (&'a Term, &Env<'a>),
        (input, kept): (Item, K),
        out: Out<'_>,
        mut next: impl FnMut(Item, K, Out<'_>) -> Last,
    ) -> Last {
        let last =
            self.eval(term, env, input, &mut |item| emit(next(item, kept.clone(), out), out))?;
        last.map_or(Ok(None), |item| next(item, kept, out))
    }

    /// `body` gets a label, and ends early without an error if it breaks to it.
    pub fn labelled(&self, body: impl FnOnce(usize) -> Last) -> Last {
        let label = self.labels.replace(self.labels.get() + 1);
        match body(label) {
            Err(Error::Break(target)) if target == label => Ok(None),
            other => other,
        }
    }

    /// The outputs of `term`, up to a count of at least one.
    pub fn limit(
        &self,
        mut count: f64,
        term: &'a Term,
        env: &Env<'a>,
        input: Item,
        out: Out<'_>,
    ) -> Last {
        let mut held = None;
        let last = self.labelled(|label| {
            self.eval(term, env, input, &mut |item| {
                count -= 1.0;
                if count > 0.0 {
                    return out(item);
                }
                held = Some(item);
                Err(Error::Break(label))
            })
        })?;
        Ok(held.or(last))
    }

    /// Here are the terms that can end in a tail call.
    pub fn eval(&self, mut term: &'a Term, env: &Env<'a>, mut input: Item, out: Out<'_>) -> Last {
        check_stack();
        let mut env = env.clone();
        loop {
            term = match term {
                Term::Identity => return Ok(Some(input)),
                Term::Empty => return Ok(None),
                Term::Literal(value) => return Ok(Some(input.with(value.clone()))),
                Term::Variable(depth) | Term::Parameter(depth) | Term::Break(depth) => {
                    match env.frame(*depth).clone() {
                        Frame::Variable(value) => return Ok(Some(input.with(value))),
                        Frame::Label(label) => return Err(Error::Break(label)),
                        Frame::Parameter(argument, callers) => {
                            env = callers;
                            argument
                        }
                    }
                }
                Term::Call(function, depth, arguments) => {
                    (self.host.cx.heed_signals)();
                    env = arguments.iter().fold(env.up(*depth).clone(), |inner, argument| {
                        inner.push(match argument {
                            // Passed on as it is, so that a recursion builds no chain of frames.
                            Term::Parameter(depth) => env.frame(*depth).clone(),
                            _ => Frame::Parameter(argument, env.clone()),
                        })
                    });
                    &self.functions[*function]
                }
                Term::Pipe(terms) => {
                    let next = &mut |item| self.each(&terms[1], &env, item, out);
                    let Some(last) = self.eval(&terms[0], &env, input, next)? else {
                        return Ok(None);
                    };
                    input = last;
                    &terms[1]
                }
                Term::Comma(terms) => {
                    self.each(&terms[0], &env, input.clone(), out)?;
                    &terms[1]
                }
                Term::Alternative(terms) => {
                    let mut found = false;
                    let last = self.eval(&terms[0], &env, input.clone(), &mut |item| {
                        found |= item.value.is_true();
                        if item.value.is_true() { out(item) } else { Ok(()) }
                    })?;
                    match last.filter(|item| item.value.is_true()) {
                        None if !found => &terms[1],
                        last => return Ok(last),
                    }
                }
                Term::If(terms) => {
                    let branch = |test: Item| &terms[if test.value.is_true() { 1 } else { 2 }];
                    let next = &mut |test| self.each(branch(test), &env, input.clone(), out);
                    let Some(test) = self.eval(&terms[0], &env, input.plain(), next)? else {
                        return Ok(None);
                    };
                    branch(test)
                }
                Term::Bind(Patterns { slots: 1, .. }, terms) => {
                    let bound = |item: Item| env.clone().push(Frame::Variable(item.value));
                    let next = &mut |item| self.each(&terms[1], &bound(item), input.clone(), out);
                    let Some(last) = self.eval(&terms[0], &env, input.plain(), next)? else {
                        return Ok(None);
                    };
                    env = bound(last);
                    &terms[1]
                }
                _ => return self.eval_other(term, &env, input, out),
            };
        }
    }

    fn eval_other(&self, term: &'a Term, env: &Env<'a>, input: Item, out: Out<'_>) -> Last {
        match term {
            Term::Index(terms, is_optional) => match &**terms {
                [Term::Identity, Term::Literal(key)] => input.index(key, *is_optional),
                [target, key] => {
                    self.then((key, env), (input.plain(), input), out, |key, input, out| {
                        self.then((target, env), (input, ()), out, |item, (), _| {
                            item.index(&key.value, *is_optional)
                        })
                    })
                }
            },
            Term::Binary(operator, terms) => {
                self.then((&terms[1], env), (input.plain(), input), out, |right, input, out| {
                    let kept = (right.value, input.trail);
                    self.then(
                        (&terms[0], env),
                        (input.value.into(), kept),
                        out,
                        |left, (right, trail), _| {
                            Ok(Some(Item { value: operator(left.value, right)?, trail }))
                        },
                    )
                })
            }
            Term::Native(..) => self.native(term, 0, env, (input, Default::default()), out),
            Term::Generator(generator, arguments) => generator(self, arguments, env, input, out),
            Term::Iterate(_) if input.is_astray() => input.stray("near attempt to iterate through"),
            Term::Iterate(is_optional) => match input.value.entries() {
                Err(_) if *is_optional => Ok(None),
                entries => {
                    let entries = entries?.inspect(|_| (self.host.cx.heed_signals)());
                    stream(entries.map(|(key, part)| input.clone().step(&[key], part)), out)
                }
            },
            Term::Array(items) => {
                let (mut all, trail) = (Vec::new(), input.trail.clone());
                self.each(items, env, input, &mut |item| {
                    all.push(item.value);
                    Ok(())
                })?;
                Ok(Some(Item { value: all.into(), trail }))
            }
            Term::Object(entries) => {
                self.object(entries, env, (input, Map::with_capacity(entries.len())), out)
            }
            Term::Try(body, handler) => self.attempt(body, handler.as_deref(), env, input, out),
            Term::Label(body) => self.labelled(|label| {
                self.eval(body, &env.clone().push(Frame::Label(label)), input, out)
            }),
            Term::Bind(patterns, terms) => {
                self.then((&terms[0], env), (input.plain(), input), out, |source, input, out| {
                    let body =
                        &mut |env, out: Out<'_>| self.eval(&terms[1], &env, input.clone(), out);
                    self.bind(patterns, env, input.clone().with(source.value), out, body)
                })
            }
            Term::Fold(patterns, terms, extract) => {
                let mut has_started = false;
                self.then((&terms[1], env), (input.clone(), input), out, |start, input, out| {
                    // jq loses the input after the first.
                    if replace(&mut has_started, true)
                        && extract.is_none()
                        && !terms[0].ignores_input()
                    {
                        refuse("a `reduce` with several starting values");
                    }
                    self.fold((patterns, terms, extract.as_deref()), env, start, input.value, out)
                })
            }
            Term::Update(terms) => self.modify(&terms[0], env, input, |old| {
                let first = self.limit(1.0, &terms[1], env, old()?.into(), &mut |_| Ok(()))?;
                Ok(first.map(|item| item.value))
            }),
            Term::Assign(operator, terms) => {
                self.then((&terms[1], env), (input.plain(), input), out, |new, input, _| {
                    self.modify(&terms[0], env, input, |old| match operator {
                        Some(operator) => operator(old()?, new.value.clone()).map(Some),
                        None => Ok(Some(new.value.clone())),
                    })
                })
            }
            _ => self.eval(term, env, input, out),
        }
    }

    /// `done` arguments have their values. The last argument varies slowest.
    fn native(
        &self,
        term: &'a Term,
        done: usize,
        env: &Env<'a>,
        (input, values): (Item, [Value; 3]),
        out: Out<'_>,
    ) -> Last {
        let Term::Native(native, arguments) = term else { unreachable!() };
        let Some(at) = arguments.len().checked_sub(done + 1) else {
            input.refuse_in_path();
            return Ok(Some(native(self.host, input.value, values)?.into()));
        };
        self.then(
            (&arguments[at], env),
            (input.plain(), (input, values)),
            out,
            |item, mut kept, out| {
                kept.1[at] = item.value;
                self.native(term, done + 1, env, kept, out)
            },
        )
    }

    fn object(
        &self,
        entries: &'a [(Term, Option<Term>)],
        env: &Env<'a>,
        (input, map): (Item, Map),
        out: Out<'_>,
    ) -> Last {
        let [(key, value), rest @ ..] = entries else { return Ok(Some(input.with(map.into()))) };
        self.then((key, env), (input.plain(), (input, map)), out, |key, kept, out| {
            let subject =
                if value.is_some() { kept.0.plain() } else { kept.0.value.get(&key.value)?.into() };
            let value = value.as_ref().unwrap_or(&Term::Identity);
            self.then((value, env), (subject, kept), out, |item, (input, mut map), out| {
                let Value::String(name) = &key.value else {
                    return fail(format_args!(
                        "Cannot use {} as object key",
                        key.value.described()
                    ));
                };
                map.insert(name.clone(), item.value);
                self.object(rest, env, (input, map), out)
            })
        })
    }

    fn attempt(
        &self,
        body: &'a Term,
        handler: Option<&'a Term>,
        env: &Env<'a>,
        input: Item,
        out: Out<'_>,
    ) -> Last {
        let trail = input.trail.clone();
        let next = &mut |item| out(item).map_err(|error| Error::Downstream(error.into()));
        let (value, handler) = match (self.eval(body, env, input, next), handler) {
            (Ok(last), _) => return Ok(last),
            (Err(Error::Downstream(error)), _) => return Err(*error),
            (Err(_), None) => return Ok(None),
            (Err(Error::Thrown(value)), Some(handler)) => (value, handler),
            (Err(_), Some(handler)) if handler.ignores_input() => (Value::Null, handler),
            (Err(Error::Paraphrased(text)), _) => {
                refuse(format_args!("reading the text of the error \"{text}\""))
            }
            (Err(Error::Break(_)), _) => refuse("catching a `break`"),
        };
        self.eval(handler, env, Item { value, trail }, out)
    }

    /// As in jq, any error makes `?//` try the next pattern, even one that comes later in the pipe.
    fn bind(
        &self,
        patterns: &'a Patterns,
        env: &Env<'a>,
        subject: Item,
        out: Out<'_>,
        body: Body<'_, 'a>,
    ) -> Last {
        if patterns.slots == 1 {
            return body(env.clone().push(Frame::Variable(subject.value)), out);
        }
        subject.refuse_in_path();
        for (number, (whole, steps)) in (1..).zip(&patterns.choices) {
            let mut slots = vec![Value::Null; patterns.slots];
            slots[*whole] = subject.value.clone();
            match self.destructure(steps, env, slots, out, body) {
                last if number == patterns.choices.len() => return last,
                last => match emit(last, out) {
                    Ok(()) => break,
                    Err(error) if error.is_break() => refuse("leaving `?//` early"),
                    Err(_) => {}
                },
            }
        }
        Ok(None)
    }

    fn destructure(
        &self,
        steps: &'a [Step],
        env: &Env<'a>,
        slots: Vec<Value>,
        out: Out<'_>,
        body: Body<'_, 'a>,
    ) -> Last {
        let [step, rest @ ..] = steps else {
            return body(slots.into_iter().map(Frame::Variable).fold(env.clone(), Env::push), out);
        };
        self.then(
            (&step.key, env),
            (slots[step.container].clone().into(), slots),
            out,
            |key, mut slots, out| {
                slots[step.slot] = slots[step.container].get(&key.value)?;
                self.destructure(rest, env, slots, out, body)
            },
        )
    }

    fn fold(
        &self,
        (patterns, [source, _, update], extract): (&'a Patterns, &'a [Term; 3], Option<&'a Term>),
        env: &Env<'a>,
        Item { value: mut state, trail }: Item,
        input: Value,
        out: Out<'_>,
    ) -> Last {
        self.each(source, env, Item { value: input, trail: trail.clone() }, &mut |item| {
            let trail = item.trail.clone();
            let last = self.bind(patterns, env, item, out, &mut |env, out| {
                let old = Item { value: take(&mut state), trail: trail.clone() };
                self.then((update, &env), (old, ()), out, |new, (), out| {
                    state = new.value.clone();
                    extract.map_or(Ok(None), |extract| self.eval(extract, &env, new, out))
                })
            });
            emit(last, out)
        })?;
        Ok(extract.is_none().then_some(Item { value: state, trail }))
    }

    /// `change` can ask for the old part at each path. The parts for which it gives `None` are deleted at the end.
    fn modify(
        &self,
        paths: &'a Term,
        env: &Env<'a>,
        input: Item,
        change: impl Fn(&mut dyn FnMut() -> Result) -> Result<Option<Value>>,
    ) -> Last {
        input.refuse_in_path();
        let (mut whole, mut doomed) = (input.value.clone(), Vec::new());
        let mut visit = |item: Item, is_last: bool| {
            let path = item.into_path()?;
            let new = change(&mut || {
                let old = whole.get_path(&path)?;
                // Leaves the old part with one owner, so that it can grow in place.
                if is_last && old.is_allocated() && !path.iter().any(Value::is_container) {
                    whole = take(&mut whole).set_path(&path, Value::Null)?;
                }
                Ok(old)
            })?;
            match new {
                Some(new) => whole = take(&mut whole).set_path(&path, new)?,
                None => doomed.push(path.into()),
            }
            Ok(())
        };
        let last = self.eval(paths, env, Item::root(input.value), &mut |item| visit(item, false));
        emit(last, &mut |item| visit(item, true))?;
        Ok(Some(whole.delete_paths(doomed)?.into()))
    }
}
