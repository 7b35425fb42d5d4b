//! jq's grammar. A definition of `prelude.jq` is parsed only when a program calls it, which keeps the start short.

use std::mem::{replace, take};

use super::escape::{check_stack, refuse};
use super::lexer::{Lexer, after, is_name, is_number, is_word};
use super::number::Number;
use super::term::{Patterns, Step, Term};
use super::value::{Map, Value};
use super::{builtins, json, operators};

const PRELUDE: &str = include_str!("prelude.jq");

/// The error says what is wrong with the syntax.
type Parsed<T = Term> = Result<T, String>;

/// Each name but a function's has a frame when the program runs.
#[derive(Clone, Copy, PartialEq)]
enum Name<'s> {
    Variable(&'s str),
    Label(&'s str),
    Parameter(&'s str),
    /// With its arity and its number.
    Function(&'s str, usize, usize),
}

struct Parser<'s> {
    source: &'s str,
    lexer: Lexer<'s>,
    globals: &'s Map,
    scope: Vec<Name<'s>>,
    functions: Vec<Term>,
    /// The definitions of the prelude that have been parsed.
    library: Vec<Name<'s>>,
    in_prelude: bool,
}

/// The bodies of the program's functions. The last is the program itself.
pub fn parse(source: &str, globals: &Map) -> Parsed<Vec<Term>> {
    let (lexer, scope, functions, library) = (Lexer::new(source), vec![], vec![], vec![]);
    let mut parser =
        Parser { source, lexer, globals, scope, functions, library, in_prelude: false };
    let main = parser.query_to("")?;
    parser.functions.push(main);
    Ok(parser.functions)
}

impl<'s> Parser<'s> {
    fn unexpected<T>(&self) -> Parsed<T> {
        match self.lexer.token {
            "module" | "import" | "include" | "::" => refuse("modules"),
            "\u{feff}" => refuse("a byte order mark in a program"),
            token @ ("$" | "@" | "\0") => refuse(format_args!("{token:?} here in a program")),
            "" => Err("unexpected end of the program".into()),
            token => Err(format!("unexpected `{token}` on line {}", self.line(self.lexer))),
        }
    }

    fn line(&self, place: Lexer<'s>) -> usize {
        self.source[..self.source.len().saturating_sub(place.rest.len())].split('\n').count()
    }

    fn take_if(&mut self, fits: impl Fn(&str) -> bool) -> Parsed<&'s str> {
        if fits(self.lexer.token) { Ok(self.lexer.take()) } else { self.unexpected() }
    }

    fn expect(&mut self, wanted: &str) -> Parsed<()> {
        self.take_if(|token| token == wanted).map(drop)
    }

    fn variable_name(&mut self) -> Parsed<&'s str> {
        Ok(&self.take_if(|token| after('$', token).is_some_and(|name| name != "__loc__"))?[1..])
    }

    fn list<T>(
        &mut self,
        [separator, end]: [&str; 2],
        mut item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.lexer.eat(separator) {
            items.push(item(self)?);
        }
        self.expect(end).map(|()| items)
    }

    /// The innermost name that fits, and how many frames lie between here and there.
    fn find(&self, fits: impl Fn(Name<'s>) -> bool) -> (Option<Name<'s>>, usize) {
        let at = self.scope.iter().rposition(|name| fits(*name));
        let inner = self.scope[at.map_or(0, |at| at + 1)..].iter();
        (
            at.map(|at| self.scope[at]),
            inner.filter(|name| !matches!(name, Name::Function(..))).count(),
        )
    }

    fn query_to(&mut self, end: &str) -> Parsed {
        let query = self.query()?;
        self.expect(end).map(|()| query)
    }

    fn query(&mut self) -> Parsed {
        let left = self.commas()?;
        Ok(if self.lexer.eat("|") { left.pipe(self.query()?) } else { left })
    }

    fn commas(&mut self) -> Parsed {
        let outer = self.scope.len();
        let left = if self.lexer.eat("def") {
            self.definition()?;
            self.query()?
        } else if self.lexer.eat("label") {
            let name = self.variable_name()?;
            self.scope.push(Name::Label(name));
            self.expect("|")?;
            Term::Label(self.query()?.into())
        } else {
            match self.expression(0)? {
                source if self.lexer.eat("as") => {
                    let (patterns, names) = self.patterns("|")?;
                    self.scope.extend(names);
                    Term::Bind(patterns, [source, self.query()?].into())
                }
                expression => expression,
            }
        };
        self.scope.truncate(outer);
        Ok(if self.lexer.eat(",") { Term::Comma([left, self.commas()?].into()) } else { left })
    }

    /// Leaves the function's name in scope.
    fn definition(&mut self) -> Parsed<()> {
        let name = self.take_if(is_name)?;
        let parameter = |parser: &mut Self| {
            parser.take_if(|token| is_name(token) || after('$', token).is_some())
        };
        let parameters =
            if self.lexer.eat("(") { self.list([";", ")"], parameter)? } else { vec![] };
        self.expect(":")?;
        let (number, outer) = (self.functions.len(), self.scope.len());
        self.functions.push(Term::Identity);
        self.scope.push(Name::Function(name, parameters.len(), number));
        let mut values = Vec::new();
        for parameter in &parameters {
            let name = Name::Parameter(parameter.trim_start_matches('$'));
            if self.scope[outer..].contains(&name) {
                refuse("two parameters with one name");
            }
            self.scope.push(name);
        }
        // `def f($a): body` means `def f(a): a as $a | body`.
        for name in parameters.iter().filter_map(|parameter| after('$', parameter)) {
            values.push(self.call(name, Vec::new()));
            self.scope.push(Name::Variable(name));
        }
        self.functions[number] = values.into_iter().rfold(self.query_to(";")?, |body, value| {
            Term::Bind(Patterns { slots: 1, choices: vec![(0, vec![])] }, [value, body].into())
        });
        self.scope.truncate(outer + 1);
        Ok(())
    }

    fn call(&mut self, name: &'s str, arguments: Vec<Term>) -> Term {
        let arity = arguments.len();
        let fits = |known| match known {
            Name::Function(known, takes, _) => (known, takes) == (name, arity),
            _ => arity == 0 && known == Name::Parameter(name),
        };
        let (own, depth) = self.find(fits);
        let is_visible = self.in_prelude || !name.starts_with('_');
        let known = || self.library.iter().copied().find(|known| fits(*known));
        match own
            .or_else(|| is_visible.then(known)?)
            .or_else(|| is_visible.then(|| self.load(name, arity))?)
        {
            Some(Name::Function(.., number)) => Term::Call(number, depth, arguments),
            Some(_) => Term::Parameter(depth),
            None => builtins::call(name, arguments)
                .filter(|_| is_visible)
                .unwrap_or_else(|| refuse(format_args!("{name}/{arity}, which is not defined"))),
        }
    }

    fn load(&mut self, name: &str, arity: usize) -> Option<Name<'s>> {
        let header = format!("\ndef {name}{}", if arity == 0 { ':' } else { '(' });
        let mut found =
            memchr::memmem::find_iter(PRELUDE.as_bytes(), &header).map(|at| &PRELUDE[at..]);
        let separators =
            |text: &str| text.chars().take_while(|c| *c != ':').filter(|c| *c == ';').count();
        let mut lexer = Lexer::new(found.find(|text| separators(text) == arity.saturating_sub(1))?);
        lexer.take();
        let outer = (self.lexer, take(&mut self.scope), replace(&mut self.in_prelude, true));
        self.lexer = lexer;
        self.definition().expect("the prelude is valid");
        self.library.append(&mut self.scope);
        (self.lexer, self.scope, self.in_prelude) = outer;
        self.library.last().copied()
    }

    /// Operators that bind less tightly than `lowest` are left to the caller.
    fn expression(&mut self, lowest: u8) -> Parsed {
        let level_of = |token| match token {
            "//" => Some(0),
            "=" | "|=" | "+=" | "-=" | "*=" | "/=" | "%=" | "//=" => Some(1),
            "or" => Some(2),
            "and" => Some(3),
            "==" | "!=" | "<" | "<=" | ">" | ">=" => Some(4),
            "+" | "-" => Some(5),
            "*" | "/" | "%" => Some(6),
            _ => None,
        };
        let mut left = self.term()?;
        while let Some(level) = level_of(self.lexer.token).filter(|level| *level >= lowest) {
            let symbol = self.lexer.take();
            let right = self.expression(level + u8::from(symbol != "//"))?;
            if matches!(level, 1 | 4) && level_of(self.lexer.token) == Some(level) {
                return self.unexpected();
            }
            let truth = Term::Native(|_, input, _| Ok(input.is_true().into()), vec![]);
            left = match (symbol, operators::named(symbol)) {
                ("//", _) => Term::Alternative([left, right].into()),
                (_, Some(operator)) => left.binary(operator, right),
                ("or", _) => Term::If([left, Term::Literal(true.into()), right].into()).pipe(truth),
                ("and", _) => {
                    Term::If([left, right, Term::Literal(false.into())].into()).pipe(truth)
                }
                ("|=", _) => Term::Update([left, right].into()),
                _ => Term::Assign(
                    operators::named(&symbol[..symbol.len() - 1]),
                    [left, right].into(),
                ),
            };
        }
        Ok(left)
    }

    fn term(&mut self) -> Parsed {
        let mut term = self.primary()?;
        loop {
            let is_dotted = self.lexer.eat(".");
            term = if is_dotted && self.lexer.at_string() {
                let key = self.string()?;
                self.index(term, key)
            } else if self.lexer.eat("[") {
                self.subscript(term, is_dotted)?
            } else if is_dotted {
                return self.unexpected();
            } else if let Some(field) = after('.', self.lexer.token) {
                self.lexer.take();
                self.index(term, Term::text(field))
            } else if self.lexer.eat("?") {
                Term::Try(term.into(), None)
            } else {
                return Ok(term);
            };
        }
    }

    fn index(&mut self, target: Term, key: Term) -> Term {
        Term::Index([target, key].into(), self.lexer.eat("?"))
    }

    fn subscript(&mut self, target: Term, is_dotted: bool) -> Parsed {
        if self.lexer.eat("]") {
            return Ok(target.pipe(Term::Iterate(self.lexer.eat("?"))));
        }
        let (has_start, null) = (self.lexer.token != ":", || Term::Literal(Value::Null));
        let mut key = if has_start { self.query()? } else { null() };
        if !is_dotted && self.lexer.eat(":") {
            let end = if has_start && self.lexer.token == "]" { null() } else { self.query()? };
            key = Term::Object(vec![
                (Term::text("start"), Some(key)),
                (Term::text("end"), Some(end)),
            ]);
        }
        self.expect("]").map(|()| self.index(target, key))
    }

    fn primary(&mut self) -> Parsed {
        check_stack();
        let before = self.lexer;
        if before.at_string() {
            return self.string();
        } else if after('.', before.token).is_some()
            || (before.token == "." && Lexer::new(before.rest).at_string())
        {
            return Ok(Term::Identity);
        }
        Ok(match self.lexer.take() {
            "." => Term::Identity,
            ".." => self.call("recurse", Vec::new()),
            "-" => self.term()?.pipe(Term::Native(|_, input, _| -input, vec![])),
            "(" => self.query_to(")")?,
            "[" if self.lexer.eat("]") => Term::Literal(Vec::new().into()),
            "[" => Term::Array(self.query_to("]")?.into()),
            "{" => self.object()?,
            "if" => self.conditional()?,
            "try" => {
                let body = self.term()?.into();
                Term::Try(
                    body,
                    if self.lexer.eat("catch") { Some(self.term()?.into()) } else { None },
                )
            }
            keyword @ ("reduce" | "foreach") => self.fold(keyword == "foreach")?,
            "break" => {
                let name = self.variable_name()?;
                match self.find(|known| known == Name::Label(name)) {
                    (Some(_), depth) => Term::Break(depth),
                    _ => refuse(format_args!("the label ${name}, which is not defined")),
                }
            }
            name if is_name(name) && self.lexer.eat("(") => {
                let arguments = self.list([";", ")"], Self::query)?;
                self.call(name, arguments)
            }
            "null" => Term::Literal(Value::Null),
            truth @ ("true" | "false") => Term::Literal((truth == "true").into()),
            name if is_name(name) => self.call(name, Vec::new()),
            token if let Some(name) = after('$', token) => self.variable(name, before),
            token if let Some(name) = after('@', token) => self.formatted(Term::Identity, name),
            token if let Some(number) = Number::parse(token).filter(|_| is_number(token)) => {
                Term::Literal(Value::Number(number))
            }
            _ => {
                self.lexer = before;
                return self.unexpected();
            }
        })
    }

    fn variable(&self, name: &'s str, place: Lexer<'s>) -> Term {
        if let (Some(_), depth) = self.find(|known| known == Name::Variable(name)) {
            return Term::Variable(depth);
        }
        match self.globals.get(&name.to_owned()) {
            _ if name == "__loc__" => {
                let line = self.line(place).into();
                Term::Literal(Value::object([("file", "<top-level>".into()), ("line", line)]))
            }
            // The pipe keeps it from being folded, as jq does not count a global as a constant.
            Some(value) => Term::Literal(value.clone()).pipe(Term::Identity),
            None => refuse(format_args!("${name}, which is not defined")),
        }
    }

    fn formatted(&mut self, term: Term, format: &str) -> Term {
        term.pipe(self.call("format", vec![Term::text(format)]))
    }

    fn string(&mut self) -> Parsed {
        let format = if self.lexer.token == "\"" { "text" } else { &self.lexer.take()[1..] };
        let mut sum: Option<Term> = None;
        loop {
            let (text, rest) = json::unescape(self.lexer.rest)?;
            let so_far = match sum {
                Some(sum) => sum.binary(std::ops::Add::add, Term::text(&text)),
                None => Term::text(&text),
            };
            let Some(inner) = rest.strip_prefix("\\(") else {
                self.lexer = Lexer::new(rest.strip_prefix('"').ok_or("unfinished string")?);
                return Ok(so_far);
            };
            self.lexer = Lexer::new(inner);
            let part = self.query()?;
            if self.lexer.token != ")" {
                return self.unexpected();
            }
            sum = Some(so_far.binary(std::ops::Add::add, self.formatted(part, format)));
        }
    }

    fn conditional(&mut self) -> Parsed {
        let (test, then) = (self.query_to("then")?, self.query()?);
        let otherwise = match self.take_if(|token| ["elif", "else", "end"].contains(&token))? {
            "elif" => self.conditional()?,
            "else" => self.query_to("end")?,
            _ => Term::Identity,
        };
        Ok(Term::If([test, then, otherwise].into()))
    }

    fn fold(&mut self, is_foreach: bool) -> Parsed {
        let source = self.expression(0)?;
        self.expect("as")?;
        let (patterns, names) = self.patterns("(")?;
        let (start, outer) = (self.query_to(";")?, self.scope.len());
        self.scope.extend(names);
        let update = self.query()?;
        let extract =
            if is_foreach && self.lexer.eat(";") { self.query()? } else { Term::Identity };
        self.scope.truncate(outer);
        self.expect(")")?;
        Ok(Term::Fold(patterns, [source, start, update].into(), is_foreach.then(|| extract.into())))
    }

    fn key(&mut self) -> Parsed {
        if self.lexer.at_string() {
            return self.string();
        } else if !self.lexer.eat("(") {
            return self.take_if(is_word).map(Term::text);
        }
        match self.query_to(")")? {
            _ if self.lexer.token != ":" => self.unexpected(),
            Term::Literal(key) if key.text().is_none() => {
                Err(format!("Cannot use {} as object key", key.described()))
            }
            Term::Array(_) | Term::Object(_) => refuse("an array or object as a key"),
            key => Ok(key),
        }
    }

    fn object(&mut self) -> Parsed {
        let mut entries = Vec::new();
        while !self.lexer.eat("}") {
            let name = after('$', self.lexer.token);
            let key = if name.is_some() { self.primary()? } else { self.key()? };
            entries.push(match name {
                _ if name != Some("__loc__") && self.lexer.eat(":") => {
                    let mut value = self.expression(0)?;
                    while self.lexer.eat("|") {
                        value = value.pipe(self.expression(0)?);
                    }
                    (key, Some(value))
                }
                Some(name) => (Term::text(name), Some(key)),
                None => (key, None),
            });
            if self.lexer.token != "}" {
                self.expect(",")?;
            }
        }
        Ok(Term::Object(entries))
    }

    /// The patterns, and the name of each slot.
    fn patterns(&mut self, end: &str) -> Parsed<(Patterns, Vec<Name<'s>>)> {
        let mut names = Vec::new();
        let choices = self.list(["?//", end], |parser| {
            let (whole, steps) = parser.pattern(&mut names)?;
            let mut slots: Vec<_> = steps.iter().map(|step| step.slot).collect();
            slots.sort_unstable();
            if slots.windows(2).any(|pair| pair[0] == pair[1]) {
                refuse("a pattern that names a variable twice");
            }
            Ok((whole, steps))
        })?;
        Ok((Patterns { slots: names.len(), choices }, names))
    }

    fn pattern(&mut self, names: &mut Vec<Name<'s>>) -> Parsed<(usize, Vec<Step>)> {
        check_stack();
        let is_array = self.lexer.eat("[");
        if !is_array && !self.lexer.eat("{") {
            let name = Name::Variable(self.variable_name()?);
            let known = names.iter().position(|known| *known == name);
            names.extend(known.is_none().then_some(name));
            return Ok((known.unwrap_or(names.len() - 1), Vec::new()));
        }
        let (container, mut steps, mut count) = (names.len(), Vec::new(), 0_usize);
        names.push(Name::Variable(""));
        let mut part = |parser: &mut Self, key| -> Parsed<()> {
            let (slot, inner) = parser.pattern(names)?;
            // jq takes an array apart from its end, which shows in the error that comes first.
            let at = if is_array { 0 } else { steps.len() };
            steps.splice(at..at, [Step { container, key, slot }].into_iter().chain(inner));
            Ok(())
        };
        self.list([",", if is_array { "]" } else { "}" }], |parser| {
            count += 1;
            if is_array {
                part(parser, Term::Literal((count - 1).into()))
            } else if let Some(name) = after('$', parser.lexer.token) {
                part(parser, Term::text(name))?;
                if parser.lexer.eat(":") { part(parser, Term::text(name)) } else { Ok(()) }
            } else {
                let key = parser.key()?;
                parser.expect(":").and_then(|()| part(parser, key))
            }
        })?;
        Ok((container, steps))
    }
}
