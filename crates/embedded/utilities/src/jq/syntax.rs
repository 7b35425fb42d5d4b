//! Parses a program, and rewrites the two forms that jaq lacks: `$__loc__`, and patterns joined by `?//`.
//!
//! jaq's parser would reject `P ?// Q`, so among the tokens that becomes the array pattern `[MARK, P, Q]`. In the tree,
//! a binding with such a pattern then becomes a chain of `try` and `catch`.

use std::mem::{replace, take};

use jaq_core::load::lex::{StrPart, Tok, Token};
use jaq_core::load::parse::{self, BinaryOp};
use jaq_core::load::{Arena, Lexer, Parser, span};
use jaq_core::path::Part;

type Term<'s> = parse::Term<&'s str>;
type Pattern<'s> = parse::Pattern<&'s str>;

// No program can spell these variables.
const MARK: &str = "$?//";
const SUBJECT: &str = "$?subject";
const INPUT: &str = "$?input";

pub fn parse<'s>(source: &'s str, arena: &'s Arena) -> Result<Term<'s>, String> {
    let expected = |what: &str, found: Option<&str>| match found.filter(|text| !text.is_empty()) {
        Some(text) => format!("expected {what} at `{text:.20}`"),
        None => format!("expected {what} at the end"),
    };
    let mut tokens = Lexer::new(source)
        .lex()
        .map_err(|errors| expected(errors[0].0.as_str(), Some(errors[0].1)))?;
    // A program with no filter, or only definitions, passes its input on.
    if tokens.last().is_none_or(|last| last.0 == ";") {
        tokens.push(symbol("."));
    }
    mark_alternatives(&mut tokens);
    let mut term = Parser::new(&tokens)
        .parse(|parser| parser.term())
        .map_err(|errors| expected(errors[0].0.as_str(), errors[0].1.map(|token| token.0)))?;
    Rewriter { source, arena }.term(&mut term);
    Ok(term)
}

fn symbol(text: &str) -> Token<&str> {
    Token(text, Tok::Sym)
}

fn mark_alternatives(tokens: &mut Vec<Token<&str>>) {
    let is_alternative =
        |rest: &[Token<&str>]| matches!(rest, [_, Token("?", _), Token("//", _), _, ..]);
    let mut at = 0;
    while at < tokens.len() {
        if at > 0 && tokens[at - 1].0 == "as" && is_alternative(&tokens[at..]) {
            let mut list = vec![Token(MARK, Tok::Var), symbol(",")];
            while is_alternative(&tokens[at..]) {
                list.extend(tokens.drain(at..at + 3).take(1));
                list.push(symbol(","));
            }
            list.extend([tokens.remove(at), symbol("]")]);
            tokens.insert(at, Token("[", Tok::Block(list)));
        }
        mark_within(&mut tokens[at]);
        at += 1;
    }
}

fn mark_within(token: &mut Token<&str>) {
    match &mut token.1 {
        Tok::Block(tokens) => mark_alternatives(tokens),
        Tok::Str(parts) => interpolations(parts).for_each(mark_within),
        _ => {}
    }
}

fn interpolations<S, T>(parts: &mut [StrPart<S, T>]) -> impl Iterator<Item = &mut T> {
    parts
        .iter_mut()
        .filter_map(|part| if let StrPart::Term(term) = part { Some(term) } else { None })
}

struct Rewriter<'s> {
    source: &'s str,
    arena: &'s Arena,
}

impl<'s> Rewriter<'s> {
    fn term(&self, term: &mut Term<'s>) {
        if let Term::Obj(entries) = term {
            for entry in
                entries.iter_mut().filter(|entry| matches!(entry, (Term::Var("$__loc__"), None)))
            {
                entry.1 = Some(replace(&mut entry.0, string("__loc__")));
            }
        }
        children(term).into_iter().for_each(|child| self.term(child));
        match term {
            Term::Var(name) if *name == "$__loc__" => {
                let line = self.source[..span(self.source, name).start].split('\n').count();
                let line = Term::Num(self.arena.alloc(line.to_string()).as_str());
                let file = string("<top-level>");
                *term = Term::Obj(vec![(string("file"), Some(file)), (string("line"), Some(line))]);
            }
            Term::BinOp(subject, BinaryOp::Pipe(Some(pattern)), body) => {
                if let Some(choices) = alternatives(pattern) {
                    *term = bind_first_that_works(take(subject), choices, body);
                }
            }
            Term::Fold(_, subject, pattern, _) => {
                if let Some(choices) = alternatives(pattern) {
                    let names = variables(choices);
                    let list = names.iter().map(|name| Term::Var(*name)).reduce(|left, right| {
                        Term::BinOp(left.into(), BinaryOp::Comma, right.into())
                    });
                    **subject = bind_first_that_works(
                        take(subject),
                        choices,
                        &Term::Arr(list.map(Box::new)),
                    );
                    *pattern = Pattern::Arr(names.into_iter().map(Pattern::Var).collect());
                }
            }
            _ => {}
        }
    }
}

fn children<'t, 's>(term: &'t mut Term<'s>) -> Vec<&'t mut Term<'s>> {
    match term {
        Term::Id
        | Term::Recurse
        | Term::Num(_)
        | Term::Var(_)
        | Term::Break(_)
        | Term::Arr(None) => Vec::new(),
        Term::Arr(Some(only))
        | Term::Neg(only)
        | Term::Label(_, only)
        | Term::TryCatch(only, None) => {
            vec![&mut **only]
        }
        Term::BinOp(left, _, right) | Term::TryCatch(left, Some(right)) => {
            vec![&mut **left, &mut **right]
        }
        Term::Str(_, parts) => interpolations(parts).collect(),
        Term::Obj(entries) => entries
            .iter_mut()
            .flat_map(|(key, value)| [Some(key), value.as_mut()])
            .flatten()
            .collect(),
        Term::Fold(_, subject, _, args) => args.iter_mut().chain([&mut **subject]).collect(),
        Term::IfThenElse(branches, otherwise) => branches
            .iter_mut()
            .flat_map(|(test, then)| [test, then])
            .chain(otherwise.as_deref_mut())
            .collect(),
        Term::Def(defs, body) => {
            defs.iter_mut().map(|def| &mut def.body).chain([&mut **body]).collect()
        }
        Term::Call(_, args) => args.iter_mut().collect(),
        Term::Path(subject, path) => {
            let keys = path.0.iter_mut().flat_map(|(part, _)| match part {
                Part::Index(key) => [Some(key), None],
                Part::Range(start, end) => [start.as_mut(), end.as_mut()],
            });
            keys.flatten().chain([&mut **subject]).collect()
        }
    }
}

fn string(text: &str) -> Term<'_> {
    Term::Str(None, vec![StrPart::Str(text)])
}

fn alternatives<'p, 's>(pattern: &'p Pattern<'s>) -> Option<&'p [Pattern<'s>]> {
    let Pattern::Arr(list) = pattern else { return None };
    if let [Pattern::Var(MARK), choices @ ..] = &list[..] { Some(choices) } else { None }
}

fn variables<'s>(patterns: &[Pattern<'s>]) -> Vec<&'s str> {
    let of = |pattern: &Pattern<'s>| match pattern {
        Pattern::Var(name) => vec![*name],
        Pattern::Arr(items) => variables(items),
        Pattern::Obj(entries) => {
            entries.iter().flat_map(|(_, inner)| variables(std::slice::from_ref(inner))).collect()
        }
    };
    patterns.iter().flat_map(of).collect()
}

/// The variables of every choice are bound, those of the unused ones to `null`.
fn bind_first_that_works<'s>(
    subject: Term<'s>,
    choices: &[Pattern<'s>],
    body: &Term<'s>,
) -> Term<'s> {
    let pipe = |left: Term<'s>, pattern: Option<Pattern<'s>>, right: Term<'s>| {
        Term::BinOp(left.into(), BinaryOp::Pipe(pattern), right.into())
    };
    let attempts =
        choices.iter().map(|choice| pipe(Term::Var(SUBJECT), Some(choice.clone()), body.clone()));
    let chain = attempts.rev().reduce(|later, attempt| {
        Term::TryCatch(attempt.into(), Some(pipe(Term::Var(INPUT), None, later).into()))
    });
    let nulls = variables(choices).into_iter().map(|name| (Term::Call("null", Vec::new()), name));
    nulls
        .chain([(Term::Id, INPUT), (subject, SUBJECT)])
        .fold(chain.unwrap_or_default(), |rest, (value, name)| {
            pipe(value, Some(Pattern::Var(name)), rest)
        })
}
