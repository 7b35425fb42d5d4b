//! jq's grammar. A definition of `prelude.jq` is parsed only when a program calls it, which keeps the start short.

use std::collections::BTreeSet;
use std::mem::{replace, take};

use super::escape::{check_stack, refuse};
use super::lexer::{is_among, is_name, is_number, is_variable, is_word, split, split_string};
use super::term::{Term, literal};
use super::value::{Map, Value};
use super::{builtins, json, operators};

const PRELUDE: &str = include_str!("prelude.jq");
/// jq's syntax calls these by name, so there a definition changes what the syntax means.
const IMPLIED: &str = "format error _assign _modify _negate _plus _minus _multiply _divide _mod _equal _notequal _less \
    _lesseq _greater _greatereq";
/// The loosest first.
const OPERATORS: [&str; 7] =
    ["//", "= |= += -= *= /= %= //=", "or", "and", "== != < <= > >=", "+ -", "* / %"];
/// Like any builtin, this refuses to be part of a path.
const GUARD: Term = Term::Native(|_, input, _| Ok(input), Vec::new());
const NULL: Term = Term::Literal(Value::Null);
const TRUTH: Term = Term::Native(|_, input, _| Ok(input.is_true().into()), Vec::new());

type Parsed<T = Term> = json::Parsed<T>;
type Rule<'r, 's, T> = &'r mut dyn FnMut(&mut Parser<'s>) -> Parsed<T>;

#[derive(Clone, Copy, PartialEq)]
enum Name<'s> {
    /// Stands before the names that share a frame when the program runs.
    Frame,
    /// With its slot.
    Variable(&'s str, usize),
    Label(&'s str),
    Parameter(&'s str),
    /// With its arity and its number.
    Function(&'s str, usize, usize),
}

#[derive(Default)]
struct Parser<'s> {
    source: &'s str,
    token: &'s str,
    rest: &'s str,
    globals: Map,
    scope: Vec<Name<'s>>,
    functions: Vec<Term>,
    /// The definitions of the prelude that have been parsed.
    library: Vec<Name<'s>>,
    in_prelude: bool,
}

/// The program, and the bodies of the functions that it calls.
pub fn parse(source: &str, globals: Map) -> Parsed<(Term, Vec<Term>)> {
    let (token, rest) = split(source);
    let mut parser = Parser { source, token, rest, globals, ..Parser::default() };
    Ok((parser.query_to("")?, parser.functions))
}

impl<'s> Parser<'s> {
    fn take(&mut self) -> &'s str {
        let token = self.token;
        (self.token, self.rest) = split(self.rest);
        token
    }

    fn eat(&mut self, token: &str) -> bool {
        self.token == token && !self.take().is_empty()
    }

    fn unexpected<T>(&self, token: &str) -> Parsed<T> {
        match token {
            "module" | "import" | "include" | "::" => refuse("modules"),
            "\u{feff}" => refuse("a byte order mark in a program"),
            "$" => refuse("a `$` apart from its name"),
            "" => Err("unexpected end of the program".into()),
            _ => Err(format!("unexpected `{token}` on line {}", self.line(token))),
        }
    }

    fn line(&self, token: &str) -> usize {
        self.source[..token.as_ptr().addr() - self.source.as_ptr().addr()].split('\n').count()
    }

    fn take_if(&mut self, fits: impl Fn(&str) -> bool) -> Parsed<&'s str> {
        if fits(self.token) { Ok(self.take()) } else { self.unexpected(self.token) }
    }

    fn expect(&mut self, wanted: &str) -> Parsed<()> {
        self.take_if(|token| token == wanted).map(drop)
    }

    fn list<T>(&mut self, gap: &str, item: Rule<'_, 's, T>) -> Parsed<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(gap) {
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn arguments<T>(&mut self, item: Rule<'_, 's, T>) -> Parsed<Vec<T>> {
        let items = if self.eat("(") { self.list(";", item)? } else { return Ok(Vec::new()) };
        self.expect(")").map(|()| items)
    }

    /// The innermost name that fits, and how many frames lie between here and there.
    fn find(&self, fits: impl Fn(&Name<'s>) -> bool) -> (Option<Name<'s>>, usize) {
        let inner = self.scope.iter().rev().take_while(|name| !fits(name));
        let depth = inner.filter(|name| **name == Name::Frame).count();
        (self.scope.iter().copied().rfind(fits), depth)
    }

    fn query_to(&mut self, end: &str) -> Parsed {
        self.query().and_then(|query| self.expect(end).map(|()| query))
    }

    fn query(&mut self) -> Parsed {
        let left = self.commas()?;
        Ok(if self.eat("|") { left.pipe(self.query()?) } else { left })
    }

    fn commas(&mut self) -> Parsed {
        let outer = self.scope.len();
        let mut term = if self.eat("def") {
            self.definition().and_then(|()| self.query())?
        } else if self.eat("label") {
            let name = self.take_if(is_variable)?;
            self.scope.extend([Name::Frame, Name::Label(name)]);
            Term::Label(self.expect("|").and_then(|()| self.query())?.into())
        } else {
            self.expression(0)?
        };
        if self.eat("as") {
            let (pattern, names) = self.patterns("|")?;
            self.scope.extend(names);
            let mut body = self.query()?;
            if !matches!(pattern, Term::Identity) {
                let matches = Term::Variable(0, 0).pipe(pattern).pipe(literal(true));
                body = GUARD.pipe(Term::If([matches, body, Term::Empty].into()));
            }
            term = Term::Bind([term, body].into());
        }
        self.scope.truncate(outer);
        Ok(if self.eat(",") { Term::Comma([term, self.commas()?].into()) } else { term })
    }

    /// Leaves the function's name in scope.
    fn definition(&mut self) -> Parsed<()> {
        let name = self.take_if(is_name)?;
        if !self.in_prelude && is_among(name, IMPLIED) {
            refuse(format_args!("defining {name}"));
        }
        let takes = self.arguments(&mut |it| it.take_if(|it| is_name(it) || is_variable(it)))?;
        let parameters: Vec<_> = takes.iter().map(|name| name.trim_start_matches('$')).collect();
        if parameters.iter().collect::<BTreeSet<_>>().len() < parameters.len() {
            refuse("two parameters with one name");
        }
        let (number, outer, mut values) = (self.functions.len(), self.scope.len(), Vec::new());
        self.functions.push(Term::Empty);
        self.scope.push(Name::Function(name, takes.len(), number));
        self.scope.extend(parameters.iter().flat_map(|name| [Name::Frame, Name::Parameter(name)]));
        // `def f($a): body` means `def f(a): a as $a | body`.
        for name in takes.into_iter().filter(|name| is_variable(name)) {
            values.push(self.call(&name[1..], Vec::new()));
            self.scope.extend([Name::Frame, Name::Variable(name, 0)]);
        }
        let body = self.expect(":").and_then(|()| self.query_to(";"))?;
        self.functions[number] = values.into_iter().rfold(body, |b, a| Term::Bind([a, b].into()));
        self.scope.truncate(outer + 1);
        Ok(())
    }

    fn call(&mut self, name: &'s str, arguments: Vec<Term>) -> Term {
        let (arity, is_public) = (arguments.len(), self.in_prelude || !name.starts_with('_'));
        let fits = |known: &Name<'s>| match *known {
            Name::Function(known, takes, _) => (known, takes) == (name, arity),
            other => arity == 0 && other == Name::Parameter(name),
        };
        let (mut found, depth) = self.find(fits);
        if found.is_none() && is_public {
            found = self.library.iter().copied().find(fits).or_else(|| self.load(name, arity));
        }
        match found {
            Some(Name::Function(.., number)) => Term::Call(number, depth, arguments),
            Some(_) => Term::Parameter(depth),
            None if is_public && let Some(term) = builtins::call(name, arguments) => term,
            None => refuse(format_args!("{name}/{arity}, which is not defined")),
        }
    }

    fn load(&mut self, name: &str, arity: usize) -> Option<Name<'s>> {
        let start = format!("\ndef {name}{}", if arity == 0 { ':' } else { '(' });
        let count = |text: &str| text.split_once(':').unwrap_or_default().0.split(';').count();
        let starts = memchr::memmem::find_iter(PRELUDE.as_bytes(), &start);
        let text = starts.map(|at| &PRELUDE[at + 4..]).find(|text| count(text) == arity.max(1))?;
        let outer = (self.token, self.rest, take(&mut self.scope), self.in_prelude);
        ((self.token, self.rest), self.in_prelude) = (split(text), true);
        self.definition().expect("the prelude is valid");
        self.library.append(&mut self.scope);
        (self.token, self.rest, self.scope, self.in_prelude) = outer;
        self.library.last().copied()
    }

    /// Operators that bind less tightly than `lowest` are left to the caller.
    fn expression(&mut self, lowest: usize) -> Parsed {
        let level_of = |token| OPERATORS.iter().position(|all| is_among(token, all));
        let mut left = self.term()?;
        while let Some(level) = level_of(self.token).filter(|level| *level >= lowest) {
            let symbol = self.take();
            let right = self.expression(level + usize::from(symbol != "//"))?;
            left = match (symbol, operators::named(symbol)) {
                _ if matches!(level, 1 | 4) && level_of(self.token) == Some(level) => {
                    self.unexpected(self.token)?
                }
                ("//", _) => Term::Alternative([left, right].into()),
                (_, Some(operator)) => left.binary(operator, right),
                ("or", _) => Term::If([left, literal(true), right].into()).pipe(TRUTH),
                ("and", _) => Term::If([left, right, literal(false)].into()).pipe(TRUTH),
                ("|=", _) => Term::Update([left, right].into(), 0),
                // `a += b` means `b as $b | a |= . + $b`, and `a = b` means `b as $b | a |= $b`.
                _ => {
                    let operator = operators::named(&symbol[..symbol.len() - 1]);
                    let operands = [Term::Identity, Term::Variable(0, 0)].into();
                    let change = Term::Binary(operator.unwrap_or(|_, new| Ok(new)), operands);
                    Term::Bind([right, Term::Update([left, change].into(), 1)].into())
                }
            };
        }
        Ok(left)
    }

    fn term(&mut self) -> Parsed {
        check_stack();
        let is_format = |token: &str| token.starts_with('@');
        let is_string = |(it, rest)| it == "\"" || (is_format(it) && split(rest).0 == "\"");
        let is_field = |token: &str| token.strip_prefix('.').is_some_and(is_word);
        let mut term = match self.token {
            token if is_string((token, self.rest)) => self.string()?,
            "." if is_string(split(self.rest)) => Term::Identity,
            token if is_field(token) => Term::Identity,
            _ => self.primary()?,
        };
        loop {
            let is_dotted = self.eat(".");
            let key = match self.token {
                "[" => self.subscript(is_dotted)?,
                _ if is_dotted => Some(self.string()?),
                token if is_field(token) => Some(literal(&self.take()[1..])),
                "?" => {
                    term = self.expect("?").map(|()| Term::Try([term, Term::Empty].into()))?;
                    continue;
                }
                _ => return Ok(term),
            };
            term = match key {
                Some(key) => Term::Index([term, key].into(), self.eat("?")),
                None => term.pipe(Term::Iterate(self.eat("?"))),
            };
        }
    }

    fn subscript(&mut self, is_dotted: bool) -> Parsed<Option<Term>> {
        self.take();
        let mut key = if matches!(self.token, ":" | "]") { None } else { Some(self.query()?) };
        if !is_dotted && self.eat(":") {
            let is_open = key.is_some() && self.token == "]";
            let (start, end) = (key.or(Some(NULL)), if is_open { NULL } else { self.query()? });
            key = Some(Term::Object(vec![(literal("start"), start), (literal("end"), Some(end))]));
        }
        self.expect("]").map(|()| key)
    }

    fn primary(&mut self) -> Parsed {
        Ok(match self.take() {
            "." => Term::Identity,
            ".." => self.call("recurse", Vec::new()),
            "-" => self.term()?.pipe(Term::Native(|_, input, _| operators::negate(input), vec![])),
            "(" => self.query_to(")")?,
            "[" if self.token == "]" => self.expect("]").map(|()| literal(Vec::new()))?,
            "[" => Term::Array(self.query_to("]")?.into()),
            "{" => self.object()?,
            "if" => self.conditional()?,
            "try" => Term::Try(
                [self.term()?, if self.eat("catch") { self.term()? } else { Term::Empty }].into(),
            ),
            keyword @ ("reduce" | "foreach") => self.fold(keyword == "reduce")?,
            "break" => self.take_if(is_variable).map(|name| self.variable(name, true))?,
            at @ "$__loc__" => literal(Value::object([
                ("file", "<top-level>".into()),
                ("line", self.line(at).into()),
            ])),
            word @ ("null" | "true" | "false") if self.token != "(" => literal(json::parse(word)?),
            number if is_number(number) => literal(json::parse(number)?),
            it if is_name(it) => self.arguments(&mut Self::query).map(|all| self.call(it, all))?,
            name if is_variable(name) => self.variable(name, false),
            format if format.starts_with('@') => self.call(format, Vec::new()),
            token => self.unexpected(token)?,
        })
    }

    fn variable(&self, name: &'s str, is_label: bool) -> Term {
        let fits = |known: &Name<'s>| match known {
            Name::Variable(known, _) => !is_label && *known == name,
            _ => is_label && *known == Name::Label(name),
        };
        match (self.find(fits), self.globals.get(&name[1..].to_owned())) {
            ((Some(Name::Variable(_, slot)), depth), _) => Term::Variable(depth, slot),
            ((Some(_), depth), _) => Term::Break(depth),
            (_, Some(value)) if !is_label => literal(value.clone()).pipe(Term::Identity),
            _ => refuse(format_args!("{name}, which is not defined")),
        }
    }

    fn string(&mut self) -> Parsed {
        let format = if self.token.starts_with('@') { self.take() } else { "@text" };
        let (mut parts, mut before) = (Vec::new(), "\"");
        while self.token == replace(&mut before, ")") {
            let (text, rest) = split_string(self.rest).ok_or("unfinished string")?;
            parts.push(literal(json::unescape(text)?));
            (self.token, self.rest) = split(rest.strip_prefix("\\(").unwrap_or(&rest[1..]));
            if rest.starts_with('"') {
                let sum = parts.into_iter().reduce(|sum, part| sum.binary(operators::add, part));
                return Ok(sum.unwrap_or(Term::Empty));
            }
            parts.push(self.query()?.pipe(self.call(format, Vec::new())));
        }
        self.unexpected(self.token)
    }

    fn conditional(&mut self) -> Parsed {
        let (test, then) = (self.query_to("then")?, self.query()?);
        let otherwise = match self.take() {
            "elif" => self.conditional()?,
            "else" => self.query_to("end")?,
            "end" => Term::Identity,
            token => self.unexpected(token)?,
        };
        Ok(Term::If([test, then, otherwise].into()))
    }

    fn fold(&mut self, is_reduce: bool) -> Parsed {
        let source = self.expression(0)?;
        let (pattern, names) = self.expect("as").and_then(|()| self.patterns("("))?;
        let (start, outer) = (self.query_to(";")?, self.scope.len());
        self.scope.extend(names);
        let update = self.query()?;
        let extract = if !is_reduce && self.eat(";") { self.query()? } else { Term::Identity };
        self.scope.truncate(outer);
        let terms = [source, pattern, start, update, extract];
        self.expect(")").map(|()| Term::Fold(terms.into(), is_reduce))
    }

    fn key(&mut self) -> Parsed {
        if !self.eat("(") {
            return if is_word(self.token) { Ok(literal(self.take())) } else { self.string() };
        }
        match self.query_to(")")? {
            _ if self.token != ":" => self.unexpected(self.token),
            Term::Literal(key) if key.text().is_none() => Err(format!("{key} is not a valid key")),
            key if is_odd_key(&key) => refuse("a constant key that is not a string"),
            key => Ok(key),
        }
    }

    fn object(&mut self) -> Parsed {
        let mut entries = Vec::new();
        while !self.eat("}") {
            let name = self.token.strip_prefix('$');
            let key = if name.is_some() { self.primary()? } else { self.key()? };
            entries.push(if name != Some("__loc__") && self.eat(":") {
                (key, self.list("|", &mut |it| it.expression(0))?.into_iter().reduce(Term::pipe))
            } else if let Some(name) = name {
                (literal(name), Some(key))
            } else {
                (key, None)
            });
            if self.token != "}" {
                self.expect(",")?;
            }
        }
        Ok(Term::Object(entries))
    }

    /// A filter that fills the top frame's slots from its input, and the names for them.
    fn patterns(&mut self, end: &str) -> Parsed<(Term, Vec<Name<'s>>)> {
        if is_variable(self.token) && split(self.rest).0 == end {
            let names = vec![Name::Frame, Name::Variable(self.take(), 0)];
            return self.expect(end).map(|()| (Term::Identity, names));
        }
        let mut names = vec![Name::Frame];
        self.scope.push(Name::Frame);
        let choices = self.list("?//", &mut |it| it.pattern(names.len(), &mut names))?;
        self.scope.pop();
        let pattern = choices.into_iter().rev().reduce(|b, a| Term::Retry([a, b].into()));
        self.expect(end).map(|()| (GUARD.pipe(pattern.unwrap_or(Term::Empty)), names))
    }

    /// The names before `own` are those of earlier alternatives, and keep their slots.
    fn pattern(&mut self, own: usize, names: &mut Vec<Name<'s>>) -> Parsed {
        check_stack();
        let is_array = self.eat("[");
        if !is_array && !self.eat("{") {
            let name = self.take_if(is_variable)?;
            let is_same = |known: &Name<'s>| matches!(known, Name::Variable(it, _) if *it == name);
            if names[own..].iter().any(is_same) {
                refuse("a pattern that names a variable twice");
            }
            let slot = names.iter().position(is_same).unwrap_or(names.len());
            names.push(Name::Variable(name, slot));
            return Ok(Term::Store(slot));
        }
        let index = |key| Term::Index([Term::Identity, key].into(), false);
        let mut parts = Vec::new();
        self.list(",", &mut |it| {
            let (name, is_short) = (it.token, !is_array && is_variable(it.token));
            if is_array {
                // jq takes an array apart from its end, which shows in the error that comes first.
                parts.insert(0, index(literal(parts.len())).pipe(it.pattern(own, names)?));
            } else if is_short {
                parts.push(index(literal(&name[1..])).pipe(it.pattern(own, names)?));
            }
            if !is_array && (!is_short || it.token == ":") {
                let key = if is_short { literal(&name[1..]) } else { it.key()? };
                parts.push(index(key).pipe(it.expect(":").and_then(|()| it.pattern(own, names))?));
            }
            Ok(())
        })?;
        // An operator runs its right side first, and gives both sides the same input.
        let all = parts.into_iter().reduce(|first, next| next.binary(|it, _| Ok(it), first));
        self.expect(if is_array { "]" } else { "}" }).map(|()| all.unwrap_or(Term::Empty))
    }
}

/// jq works such a term out while it compiles, if it is constant, and rejects it as a key then.
fn is_odd_key(term: &Term) -> bool {
    match term {
        Term::Pipe(sides) => {
            matches!(&sides[..], [only, Term::Identity] | [Term::Identity, only]
                if is_odd_key(only) || matches!(only, Term::Literal(key) if key.text().is_none()))
        }
        Term::Binary(_, sides) => sides.iter().any(is_odd_key),
        _ => matches!(term, Term::Array(_) | Term::Object(_)),
    }
}
