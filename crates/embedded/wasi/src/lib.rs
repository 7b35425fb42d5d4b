//! Runs a WebAssembly program, or one of a module's functions, inside a workspace.
//!
//! [`run`] is the whole interface. It reads the module (`load`), has wasmtime compile it or takes the machine code from
//! the session's [`Cache`], checks the arguments against the export (`function`), and calls it within a memory budget
//! (`limits`). The guest's imports are WASI preview 1, all of it implemented in `host` with blocking calls on the
//! workspace's `Root`. However the guest ends, `failure` turns that into an exit code and one sentence.
//!
//! There is no timeout here: the caller is a job's own process, which its supervisor kills.

mod cache;
mod failure;
mod function;
mod host;
mod limits;
mod load;

use std::io::Write;
use std::path::Path;

use runward_workspace::{Guest, guest_join, guest_text};
use wasmtime::{Config, Engine, Linker, Module, Store};

pub use crate::cache::Cache;
use crate::failure::Failure;
use crate::function::Entry;
use crate::host::State;

/// Half of the stack that the caller promises; host calls use the rest.
const STACK_BYTES: usize = 4 << 20;

/// Runs the module at `path`, or its export `function`, and returns the exit code.
///
/// It blocks, and needs a stack of 8 MiB.
pub fn run(path: &str, function: Option<&str>, cache: &Cache, mut guest: Guest<'_>) -> i32 {
    let Err(failure) = execute(path, function, cache, &mut guest) else { return 0 };
    if let Some(sentence) = failure.sentence(path) {
        let text = format!("wasm: {sentence}\n{}", failure.backtrace());
        // The note says the same if stderr is gone.
        let _ = guest.stderr.write_all(text.as_bytes());
        guest.report.notes.push(sentence);
    }
    guest.report.out_of_memory |= matches!(failure, Failure::OutOfMemory(_));
    failure.exit_code()
}

fn execute(
    path: &str,
    function: Option<&str>,
    cache: &Cache,
    guest: &mut Guest<'_>,
) -> Result<(), Failure> {
    let bytes = load::read(&guest.root, &guest_join(&guest.cwd, path))?;
    let engine = engine()?;
    let module = cache.module(&engine, &bytes, guest.root.path()).map_err(Failure::invalid)?;
    drop(bytes);
    let entry = Entry::find(&module, function, &guest.args)?;
    let args = if function.is_some() { &[][..] } else { &guest.args[..] };
    let mut store = Store::new(&engine, State::new(path, args, guest)?);
    store.limiter(|state| &mut state.limits);
    let linker = host::linker(&engine)?;
    check_imports(&module, &linker, &mut store)?;
    let outcome = linker
        .instantiate(&mut store, &module)
        .and_then(|instance| entry.call(&mut store, instance));
    if store.data().named_a_path() && guest.cwd != Path::new("/") {
        let cwd = guest_text(&guest.cwd);
        guest.report.notes.push(format!(
            "WASI has no working directory: unless {path} follows $PWD, its relative paths started at /, not at {cwd}."
        ));
    }
    if let Some(calls) = failure::list(store.data().unsupported.iter().map(ToString::to_string)) {
        guest.report.notes.push(format!(
            "The embedded runtime does not support what {path} asked of {calls}, and answered ENOTSUP."
        ));
    }
    store.data().print(&outcome?)
}

fn engine() -> wasmtime::Result<Engine> {
    let mut config = Config::new();
    // wasmtime wants the second size to be the larger, though nothing here is async.
    config.max_wasm_stack(STACK_BYTES).async_stack_size(2 * STACK_BYTES);
    // One instance gains nothing from a shared memory image.
    config.memory_init_cow(false);
    Engine::new(&config)
}

fn check_imports(
    module: &Module,
    linker: &Linker<State>,
    store: &mut Store<State>,
) -> Result<(), Failure> {
    let missing = module
        .imports()
        .filter(|import| linker.get_by_import(&mut *store, import).is_none())
        .map(|import| format!("{}.{}", import.module(), import.name()));
    match failure::list(missing) {
        None => Ok(()),
        Some(names) => Err(Failure::Unusable(format!(
            "imports {names}, but only WASI preview 1 ({}) is provided",
            host::MODULE
        ))),
    }
}
