//! Runs a parsed program.
//!
//! A filter hands its outputs to a callback, but may return the last one instead, once it has nothing left to do. So
//! most filters are plain calls, a tail call needs no stack, and a value with one owner is changed in place.

use std::cell::RefCell;
use std::mem::{replace, take};
use std::ptr::from_ref;
use std::rc::Rc;

use super::builtins::Native;
use super::escape::{check_stack, refuse};
use super::inputs::Inputs;
use super::path::Item;
use super::term::Term;
use super::value::{Error, Map, Result, Value, fail};
use crate::context::Cx;

pub type Out<'o> = &'o mut dyn FnMut(Item) -> Result<()>;
/// The last output, unless the callback has had them all.
pub type Last = Result<Option<Item>>;

/// What a running program can reach outside itself.
pub struct Host<'a> {
    pub cx: Cx<'a>,
    pub functions: Vec<Term>,
    pub inputs: RefCell<Inputs<'a>>,
}

#[derive(Clone)]
pub struct Scope<'a, 'h> {
    pub host: &'a Host<'h>,
    pub top: Option<Rc<(Frame<'a, 'h>, Self)>>,
}

#[derive(Clone)]
pub enum Frame<'a, 'h> {
    Variables(RefCell<Vec<Value>>),
    Parameter(&'a Term, Scope<'a, 'h>),
}

fn emit(last: Last, out: Out) -> Result<()> {
    last?.map_or(Ok(()), out)
}

impl<'a, 'h> Scope<'a, 'h> {
    fn push(&self, frame: Frame<'a, 'h>) -> Self {
        Self { host: self.host, top: Some(Rc::new((frame, self.clone()))) }
    }

    fn bind(&self, item: Item) -> Self {
        self.push(Frame::Variables(vec![item.value].into()))
    }

    fn up(&self, depth: usize) -> &Self {
        (0..depth).fold(self, |scope, _| scope.top.as_ref().map_or(scope, |top| &top.1))
    }

    fn frame(&self, depth: usize) -> &Frame<'a, 'h> {
        &self.up(depth).top.as_ref().expect("the parser counts the frames").0
    }

    fn slots(&self, depth: usize) -> std::cell::RefMut<'_, Vec<Value>> {
        let Frame::Variables(slots) = self.frame(depth) else { unreachable!("it is a variable") };
        slots.borrow_mut()
    }

    /// Hands on every item but the last, which it returns.
    pub fn stream(&self, items: impl Iterator<Item = Item>, out: Out) -> Last {
        let mut items = items.inspect(|_| (self.host.cx.heed_signals)());
        items.try_fold(None, |earlier, item| emit(Ok(earlier), out).map(|()| Some(item)))
    }

    pub fn each(&self, term: &'a Term, input: Item, out: Out) -> Result<()> {
        emit(self.eval(term, input, out), out)
    }

    /// Runs `next` on each output of `term`. Each gets a copy of `kept`, and the last gets the original.
    pub fn then<K, F>(&self, term: &'a Term, input: Item, kept: K, out: Out, mut next: F) -> Last
    where
        K: Clone,
        F: FnMut(Item, K, Out) -> Last,
    {
        let last = self.eval(term, input, &mut |item| emit(next(item, kept.clone(), out), out))?;
        last.map_or(Ok(None), |item| next(item, kept, out))
    }

    /// The outputs of `term`, up to a count of at least one.
    pub fn limit(&self, mut count: f64, term: &'a Term, input: Item, out: Out) -> Last {
        let (mut held, label) = (None, (&raw const count).addr());
        let last = self.eval(term, input, &mut |item| {
            count -= 1.0;
            held = if count > 0.0 { return out(item) } else { Some(item) };
            Err(Error::Break(label))
        });
        if matches!(last, Err(Error::Break(target)) if target == label) { Ok(held) } else { last }
    }

    /// Has the terms that can end in a tail call.
    pub fn eval(&self, mut term: &'a Term, mut input: Item, out: Out) -> Last {
        check_stack();
        let mut scope = self.clone();
        loop {
            term = match term {
                Term::Identity => return Ok(Some(input)),
                Term::Literal(value) => return Ok(Some(Item { value: value.clone(), ..input })),
                Term::Parameter(depth) if let Frame::Parameter(term, its) = scope.frame(*depth) => {
                    let argument;
                    (argument, scope) = (*term, its.clone());
                    argument
                }
                Term::Call(function, depth, arguments) => {
                    (self.host.cx.heed_signals)();
                    let frames = arguments.iter().map(|argument| match argument {
                        // Passed on as it is, so that a recursion builds no chain of frames.
                        Term::Parameter(depth) => scope.frame(*depth).clone(),
                        _ => Frame::Parameter(argument, scope.clone()),
                    });
                    scope = frames.fold(scope.up(*depth).clone(), |inner, it| inner.push(it));
                    &self.host.functions[*function]
                }
                Term::Pipe(terms) => {
                    let next = &mut |item| scope.each(&terms[1], item, out);
                    let last = scope.eval(&terms[0], input, next);
                    input = if let Some(last) = last? { last } else { return Ok(None) };
                    &terms[1]
                }
                Term::Comma(two) => scope.each(&two[0], input.clone(), out).and(Ok(&two[1]))?,
                Term::Alternative(terms) => {
                    let mut found = false;
                    let last = scope.eval(&terms[0], input.clone(), &mut |item| {
                        found |= item.value.is_true();
                        if item.value.is_true() { out(item) } else { Ok(()) }
                    })?;
                    let last = last.filter(|item| item.value.is_true());
                    if found || last.is_some() { return Ok(last) } else { &terms[1] }
                }
                Term::If(terms) => {
                    let branch = |test: Item| &terms[if test.value.is_true() { 1 } else { 2 }];
                    let next = &mut |test| scope.each(branch(test), input.clone(), out);
                    let last = scope.eval(&terms[0], input.plain(), next)?;
                    if let Some(test) = last { branch(test) } else { return Ok(None) }
                }
                Term::Bind(terms) => {
                    let next = &mut |item| scope.bind(item).each(&terms[1], input.clone(), out);
                    let last = scope.eval(&terms[0], input.plain(), next)?;
                    scope = if let Some(item) = last { scope.bind(item) } else { return Ok(None) };
                    &terms[1]
                }
                _ => return scope.eval_other(term, input, out),
            };
        }
    }

    fn eval_other(&self, term: &'a Term, input: Item, out: Out) -> Last {
        match term {
            Term::Variable(depth, slot) => {
                let value = self.slots(*depth).get(*slot).cloned().unwrap_or_default();
                Ok(Some(Item { value, ..input }))
            }
            Term::Store(slot) => {
                let mut slots = self.slots(0);
                let length = slots.len().max(slot + 1);
                slots.resize(length, Value::Null);
                slots[*slot] = input.value;
                Ok(Some(Item::default()))
            }
            Term::Index(terms, optional) => match &**terms {
                [Term::Identity, Term::Literal(key)] => input.index(key, *optional),
                [target, key] => self.then(key, input.plain(), input, out, |key, input, out| {
                    self.then(target, input, (), out, |it, (), _| it.index(&key.value, *optional))
                }),
            },
            Term::Binary(run, two) => {
                self.then(&two[1], input.plain(), input, out, |b, it, out| {
                    self.then(
                        &two[0],
                        Item::new(it.value),
                        (b.value, it.trail),
                        out,
                        |a, kept, _| Ok(Some(Item { value: run(a.value, kept.0)?, trail: kept.1 })),
                    )
                })
            }
            Term::Native(run, terms) => self.native(*run, terms, (input, <_>::default()), out),
            Term::Generator(generator, arguments) => generator(self, arguments, input, out),
            Term::Iterate(optional) => {
                input.require_path(|| "near attempt to iterate through".into())?;
                match input.value.entries() {
                    Err(_) if *optional => Ok(None),
                    all => self.stream(all?.map(|(key, it)| input.clone().step(&[key], it)), out),
                }
            }
            Term::Array(items) => {
                let (mut all, trail) = (Vec::new(), input.trail.clone());
                self.each(items, input, &mut |item| {
                    all.push(item.value);
                    Ok(())
                })?;
                Ok(Some(Item { value: all.into(), trail }))
            }
            Term::Object(all) => self.object(all, (input, Map::with_capacity(all.len())), out),
            Term::Try(terms) => self.attempt(terms, input, out),
            // A label is the address of its frame.
            Term::Break(depth) => Err(Error::Break(from_ref(self.frame(*depth)).addr())),
            Term::Label(body) => {
                let scope = self.bind(Item::default());
                match scope.eval(body, input, out) {
                    Err(Error::Break(to)) if to == from_ref(scope.frame(0)).addr() => Ok(None),
                    last => last,
                }
            }
            // As in jq, any error brings on the next pattern, even one from later in the pipe.
            Term::Retry(terms) => match self.each(&terms[0], input.clone(), out) {
                Ok(()) => Ok(None),
                Err(error) if error.is_break() => refuse("leaving `?//` early"),
                Err(_) => {
                    self.slots(0).truncate(1);
                    self.eval(&terms[1], input, out)
                }
            },
            Term::Fold(terms, is_reduce) => self.fold(terms, *is_reduce, input, out),
            Term::Update(terms, depth) => self.update(terms, *depth, input),
            _ => Ok(None),
        }
    }

    /// The last argument varies slowest.
    fn native(&self, run: Native, terms: &'a [Term], kept: (Item, [Value; 3]), out: Out) -> Last {
        let [rest @ .., last] = terms else {
            kept.0.refuse_in_path();
            return run(self.host, kept.0.value, kept.1).map(Item::new).map(Some);
        };
        self.then(last, kept.0.plain(), kept, out, |item, mut kept, out| {
            kept.1[rest.len()] = item.value;
            self.native(run, rest, kept, out)
        })
    }

    fn object(&self, entries: &'a [(Term, Option<Term>)], kept: (Item, Map), out: Out) -> Last {
        let [(key, term), rest @ ..] = entries else {
            return Ok(Some(Item { value: kept.1.into(), ..kept.0 }));
        };
        self.then(key, kept.0.plain(), kept, out, |Item { value: key, .. }, kept, out| {
            let input =
                if term.is_some() { kept.0.value.clone() } else { kept.0.value.get(&key)? };
            let term = term.as_ref().unwrap_or(&Term::Identity);
            self.then(term, Item::new(input), kept, out, |item, mut kept, out| {
                match &key {
                    Value::String(name) => kept.1.insert(name.clone(), item.value),
                    _ => fail(format_args!("Cannot use {} as object key", key.described()))?,
                };
                self.object(rest, kept, out)
            })
        })
    }

    fn attempt(&self, [body, handler]: &'a [Term; 2], input: Item, out: Out) -> Last {
        let next = &mut |item| out(item).map_err(|error| Error::Downstream(error.into()));
        let trail = input.trail.clone();
        let value = match self.eval(body, input, next) {
            Ok(last) => return Ok(last),
            Err(Error::Downstream(error)) => return Err(*error),
            Err(Error::Thrown(value)) => value,
            Err(_) if handler.ignores_input() => Value::Null,
            Err(Error::Paraphrased(text)) => refuse(format_args!("reading the error {text:?}")),
            Err(Error::Break(_)) => refuse("catching a `break`"),
        };
        self.eval(handler, Item { value, trail }, out)
    }

    fn fold(&self, terms: &'a [Term; 5], is_reduce: bool, input: Item, out: Out) -> Last {
        let ([source, pattern, start, update, extract], mut has_started) = (terms, false);
        self.then(start, input.clone(), input.value, out, |mut state, value, out| {
            // jq has lost the input by then.
            if replace(&mut has_started, true) && is_reduce && !source.ignores_input() {
                refuse("a `reduce` with several starting values");
            }
            self.each(source, Item { value, trail: state.trail.clone() }, &mut |item| {
                let scope = self.bind(item.plain());
                scope.each(pattern, item, &mut |Item { trail, .. }| {
                    scope.each(update, Item { value: take(&mut state.value), trail }, &mut |new| {
                        state.value = new.value.clone();
                        if is_reduce { Ok(()) } else { scope.each(extract, new, out) }
                    })
                })
            })?;
            Ok(is_reduce.then_some(state))
        })
    }

    /// The parts for which `change` has no output are deleted at the end.
    fn update(&self, [paths, change]: &'a [Term; 2], depth: usize, input: Item) -> Last {
        input.refuse_in_path();
        let (mut whole, mut doomed) = (input.value.clone(), Vec::new());
        let mut visit = |item: Item, is_last: bool| {
            let path = item.into_path()?;
            let old = whole.get_path(&path)?;
            // Leaves the old part with one owner, so that it can grow in place.
            if is_last && old.is_allocated() && !path.iter().any(Value::is_container) {
                whole = take(&mut whole).set_path(&path, Value::Null)?;
            }
            match self.limit(1.0, change, Item::new(old), &mut |_| Ok(()))? {
                Some(new) => whole = take(&mut whole).set_path(&path, new.value)?,
                None => doomed.push(path.into()),
            }
            Ok(())
        };
        let last = self.up(depth).eval(paths, Item::root(input.value), &mut |it| visit(it, false));
        emit(last, &mut |item| visit(item, true))?;
        Ok(Some(Item::new(whole.delete_paths(doomed)?)))
    }
}
