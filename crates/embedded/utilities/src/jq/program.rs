//! Compiles a program together with the builtins, and runs it.

use jaq_core::compile::Undefined;
use jaq_core::data::HasLut;
use jaq_core::load::parse::Def;
use jaq_core::load::{self, Arena, File, Loader};
use jaq_core::{Compiler, Ctx, DataT, Filter, Lut, ValXs, Vars};

use super::value::Value;
use super::{builtins, escape, syntax};

/// jaq loads only text, so the user's rewritten program goes in as a definition with this name.
const MAIN: &str = "_main";

/// What a running program can reach outside itself.
pub trait Host {
    fn next_input(&self) -> Option<Result<Value, String>>;
    /// The name and line of the last input.
    fn input_place(&self) -> Option<(String, usize)>;
    fn environment(&self) -> Value;
    fn print_error(&self, text: &str);
    /// Leaves the program if local time is not UTC.
    fn require_utc(&self);
    fn heed_signals(&self);
}

/// Names our types to jaq.
pub struct Types;

impl DataT for Types {
    type V<'a> = Value;
    type Data<'a> = Globals<'a>;
}

#[derive(Clone, Copy)]
pub struct Globals<'a> {
    terms: &'a Lut<Types>,
    pub host: &'a dyn Host,
}

impl<'a> HasLut<'a, Types> for Globals<'a> {
    /// jaq calls this at every step of a program, so no loop or recursion gets past these checks.
    fn lut(&self) -> &'a Lut<Types> {
        escape::check_stack();
        self.host.heed_signals();
        self.terms
    }
}

pub enum Rejection {
    Syntax(String),
    Undefined(String),
}

pub struct Program {
    filter: Filter<Types>,
    variables: Vars<Value>,
}

impl Program {
    pub fn compile(source: &str, variables: Vec<(String, Value)>) -> Result<Self, Rejection> {
        let (names, values): (Vec<_>, Vec<_>) =
            variables.into_iter().map(|(name, value)| (format!("${name}"), value)).unzip();
        let arena = Arena::default();
        let body = syntax::parse(source, &arena).map_err(Rejection::Syntax)?;
        let natives = builtins::all();
        // A definition would hide a native function of the same name.
        let is_native = |def: &Def<&str>| {
            natives.iter().any(|(name, args, _)| *name == def.name && args.len() == def.args.len())
        };
        let mut defs: Vec<Def<&str>> = jaq_core::defs().filter(|def| !is_native(def)).collect();
        let prelude = load::parse(include_str!("prelude.jq"), |parser| parser.defs());
        defs.extend(prelude.expect("the prelude is valid"));
        defs.push(Def { name: MAIN, args: Vec::new(), body });
        let modules = Loader::new(defs).load(&arena, File { code: MAIN, path: () });
        let filter = Compiler::<_, Types>::default()
            .with_funs(natives.into_iter().map(|(name, args, run)| (name as &str, args, run)))
            .with_global_vars(names.iter().map(String::as_str))
            .compile(modules.expect("a single name is a valid program"))
            .map_err(|files| {
                let missing = files.iter().flat_map(|(_, missing)| missing);
                let names: Vec<_> = missing
                    .map(|(name, kind)| match kind {
                        Undefined::Filter(arity) => format!("{name}/{arity}"),
                        _ => (*name).to_owned(),
                    })
                    .collect();
                Rejection::Undefined(names.join(", "))
            })?;
        Ok(Self { filter, variables: Vars::new(values) })
    }

    pub fn run<'a>(&'a self, host: &'a dyn Host, input: Value) -> ValXs<'a, Value> {
        let globals = Globals { terms: &self.filter.lut, host };
        self.filter.id.run((Ctx::<Types>::new(globals, self.variables.clone()), input))
    }
}
