//! Compiles scripts and ES modules. What a name means is decided in `lib/internal/esm.js`.

use rquickjs::context::EvalOptions;
use rquickjs::convert::List;
use rquickjs::loader::{ImportAttributes, Loader, Resolver};
use rquickjs::{Ctx, Function, Module, Object, Promise, Result};

use crate::hook;

pub struct Imports;

impl Resolver for Imports {
    fn resolve<'js>(
        &mut self,
        ctx: &Ctx<'js>,
        base: &str,
        name: &str,
        attributes: Option<ImportAttributes<'js>>,
    ) -> Result<String> {
        let kind = attributes.map(|attributes| attributes.get_type()).transpose()?.flatten();
        hook(ctx, "esm", ("resolve", name, base, kind))
    }
}

impl Loader for Imports {
    fn load<'js>(
        &mut self,
        ctx: &Ctx<'js>,
        name: &str,
        _attributes: Option<ImportAttributes<'js>>,
    ) -> Result<Module<'js>> {
        declare(ctx, name, hook(ctx, "esm", ("read", name))?)
    }
}

pub fn install(host: &Object<'_>) -> Result<()> {
    host.set("script", Function::new(host.ctx().clone(), script)?)?;
    host.set("evaluate", Function::new(host.ctx().clone(), evaluate)?)
}

/// Evaluates a function expression, in sloppy mode.
pub fn script(ctx: Ctx<'_>, name: String, source: String) -> Result<Function<'_>> {
    let mut options = EvalOptions::default();
    options.strict = false;
    options.filename = Some(name);
    ctx.eval_with_options(source, options)
}

/// Loads its imports too.
fn declare<'js>(ctx: &Ctx<'js>, name: &str, source: String) -> Result<Module<'js>> {
    hook::<()>(ctx, "esm", ("begin", name))?;
    match Module::declare(ctx.clone(), name, source) {
        Ok(module) => hook::<()>(ctx, "esm", ("finish", name, module.meta()?)).map(|()| module),
        Err(_) => {
            let error = ctx.catch();
            hook::<()>(ctx, "esm", ("fail", name, error.clone()))?;
            Err(ctx.throw(error))
        }
    }
}

/// The promise of the module's evaluation, and its namespace.
fn evaluate(ctx: Ctx<'_>, name: String, source: String) -> Result<List<(Promise<'_>, Object<'_>)>> {
    let (module, promise) = declare(&ctx, &name, source)?.eval()?;
    Ok(List((promise, module.namespace()?)))
}
