//! The export to call, with its arguments checked before any of the guest runs.

use wasmtime::{ExternType, FuncType, Instance, Module, Store, Val, ValType, format_err};

use crate::failure::{Failure, list};
use crate::host::State;

const START: &str = "_start";
const INITIALIZE: &str = "_initialize";

pub struct Entry<'a> {
    name: &'a str,
    params: Vec<Val>,
    result_count: usize,
}

impl<'a> Entry<'a> {
    pub fn find(
        module: &Module,
        function: Option<&'a str>,
        args: &[String],
    ) -> Result<Self, Failure> {
        let name = function.unwrap_or(START);
        let Some(ExternType::Func(signature)) = module.get_export(name) else {
            let functions = module.exports().filter(|export| export.ty().func().is_some());
            let advice = match list(functions.map(|export| export.name().to_owned())) {
                Some(names) => format!("`function` can be one of {names}"),
                None => "it exports no function at all".into(),
            };
            return Err(Failure::Unusable(format!("exports no function `{name}`: {advice}")));
        };
        let params = parse_arguments(&signature, if function.is_some() { args } else { &[] });
        let params = params.map_err(|problem| {
            let (params, results) = (join(signature.params()), join(signature.results()));
            Failure::BadArguments(format!(
                "exports `{name}({params}) -> ({results})`, but {problem}"
            ))
        })?;
        Ok(Self { name, params, result_count: signature.results().len() })
    }

    /// Returns the results, one to a line.
    pub fn call(&self, store: &mut Store<State>, instance: Instance) -> wasmtime::Result<String> {
        if self.name != INITIALIZE
            && let Some(initialize) = instance.get_func(&mut *store, INITIALIZE)
        {
            initialize.call(&mut *store, &[], &mut [])?;
        }
        let function = instance.get_func(&mut *store, self.name);
        let function = function.ok_or_else(|| format_err!("`{}` is not exported", self.name))?;
        let mut results = vec![Val::I32(0); self.result_count];
        function.call(store, &self.params, &mut results)?;
        Ok(results.iter().filter_map(show).map(|number| number + "\n").collect())
    }
}

fn parse_arguments(signature: &FuncType, args: &[String]) -> Result<Vec<Val>, String> {
    let is_number = |ty| matches!(ty, ValType::I32 | ValType::I64 | ValType::F32 | ValType::F64);
    if !signature.params().chain(signature.results()).all(is_number) {
        return Err("only i32, i64, f32 and f64 can be passed and printed".into());
    }
    if signature.params().len() != args.len() {
        return Err(format!("the number of arguments given is {}", args.len()));
    }
    let convert = |(ty, text): (ValType, &String)| {
        parse(&ty, text).ok_or_else(|| format!("`{text:.80}` is not an {ty}"))
    };
    signature.params().zip(args).map(convert).collect()
}

/// An integer has no sign in WebAssembly, so both the signed and the unsigned range fit.
fn parse(ty: &ValType, text: &str) -> Option<Val> {
    let overflowed = |is_infinite: bool| is_infinite && text.contains(|c: char| c.is_ascii_digit());
    match ty {
        ValType::I32 => {
            text.parse().or_else(|_| text.parse().map(u32::cast_signed)).ok().map(Val::I32)
        }
        ValType::I64 => {
            text.parse().or_else(|_| text.parse().map(u64::cast_signed)).ok().map(Val::I64)
        }
        ValType::F32 => {
            text.parse::<f32>().ok().filter(|x| !overflowed(x.is_infinite())).map(Val::from)
        }
        ValType::F64 => {
            text.parse::<f64>().ok().filter(|x| !overflowed(x.is_infinite())).map(Val::from)
        }
        _ => None,
    }
}

fn show(value: &Val) -> Option<String> {
    match value {
        Val::I32(number) => Some(number.to_string()),
        Val::I64(number) => Some(number.to_string()),
        Val::F32(bits) => Some(f32::from_bits(*bits).to_string()),
        Val::F64(bits) => Some(f64::from_bits(*bits).to_string()),
        _ => None,
    }
}

fn join(types: impl Iterator<Item = ValType>) -> String {
    types.map(|ty| ty.to_string()).collect::<Vec<_>>().join(", ")
}
