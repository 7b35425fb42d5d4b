//! Runs JavaScript inside a workspace, with the common parts of Node's library.
//!
//! [`run`] starts a QuickJS engine with a memory limit, boots the library, runs the [`Program`] and its event loop, and
//! returns the exit code. There is no timeout here: the caller is a job's own process, which its supervisor kills.
//!
//! The library is JavaScript too (`lib/`), built into the binary (`library`) and compiled a file at a time on first use.
//! It reaches the outside only through the `host` object that this crate builds, which programs never see: files and
//! streams through the workspace's `Root` (`files`), and hashes, encodings and URLs (`codecs`). `modules` lets the
//! engine's `import` use the library's resolver. So a program has no network and starts no process.

mod bytes;
mod codecs;
mod files;
mod library;
mod modules;
mod state;

use std::rc::Rc;

use rquickjs::function::IntoArgs;
use rquickjs::{Context, Ctx, FromJs, Function, Object, Promise, Runtime, Undefined, Value, qjs};
use runward_workspace::{Guest, guest_text};

use bytes::Bytes;
use state::{Ending, State, define};

/// Of the caller's 8 MiB. The rest is for the frames around and between the engine's checks.
const STACK_BYTES: usize = 6 << 20;
/// What Node exits with when its heap is full.
const OUT_OF_MEMORY_CODE: i32 = 134;
const REFUSED_CODE: i32 = 2;

pub enum Program {
    /// As `node -e`: the arguments follow `process.argv[0]` directly.
    Source(String),
    File(String),
}

/// Runs the program until nothing is left to wait for, and returns its exit code.
pub fn run(program: Program, guest: Guest<'_>) -> i32 {
    try_run(program, guest).unwrap_or(REFUSED_CODE)
}

/// As [`run`], but `None` if the program was stopped for using what the runtime lacks. The report says what.
pub fn try_run(program: Program, guest: Guest<'_>) -> Option<i32> {
    let Guest { root, cwd, args, env, stdin, stdout, stderr, memory_bytes, report } = guest;
    let state = Rc::new(State::new(root, [stdin, stdout, stderr], memory_bytes));
    let outcome = execute(&state, |host| {
        match program {
            Program::Source(source) => host.set("source", source)?,
            Program::File(path) => host.set("entry", path)?,
        }
        host.set("cwd", guest_text(&cwd).as_ref())?;
        host.set("args", args)?;
        host.set("env", env)?;
        host.set("pid", std::process::id())?;
        host.set("arch", std::env::consts::ARCH)
    });
    let code = match (state.ending.get(), outcome) {
        (Some(Ending::Exit(code)), _) => Some(code),
        (Some(Ending::Refused), _) => None,
        (Some(Ending::OutOfMemory), _) | (None, Err(rquickjs::Error::Allocation)) => {
            let limit = memory_bytes >> 20;
            state.complain("JavaScript heap out of memory");
            report.notes.push(format!("JavaScript ran into its memory limit of {limit} MiB."));
            report.out_of_memory = true;
            Some(OUT_OF_MEMORY_CODE)
        }
        (None, _) => {
            state.refuse("a way to describe the error that ended the program");
            None
        }
    };
    report.notes.append(&mut state.notes.borrow_mut());
    code
}

fn execute(
    state: &Rc<State>,
    describe: impl FnOnce(&Object<'_>) -> rquickjs::Result<()>,
) -> rquickjs::Result<()> {
    let runtime = Runtime::new()?;
    runtime.set_memory_limit(usize::try_from(state.memory_bytes).unwrap_or(usize::MAX));
    runtime.set_max_stack_size(STACK_BYTES);
    runtime.set_loader(modules::Imports, modules::Imports);
    // The only error that a program cannot catch, so `process.exit` and refusals end by way of it.
    let watched = state.clone();
    runtime.set_interrupt_handler(Some(Box::new(move || watched.has_ended())));
    let tracked = state.clone();
    runtime.set_host_promise_rejection_tracker(Some(Box::new(
        move |ctx, promise, reason, handled| {
            // At once, since a flood of promises may never let the library look at its rejections.
            if tracked.end_if_out_of_memory(&reason) {
                return;
            }
            if hook::<()>(&ctx, "trackRejection", (promise, reason, handled)).is_err() {
                tracked.end_if_out_of_memory(&ctx.catch());
            }
        },
    )));
    Context::full(&runtime)?.with(|ctx| {
        let host = Object::new(ctx.clone())?;
        describe(&host)?;
        install(&host, state)?;
        files::install(&host, state)?;
        codecs::install(&host, state)?;
        modules::install(&host)?;
        ctx.store_userdata(host.clone()).map_err(|_| rquickjs::Error::Unknown)?;
        let mut step = library::compile(ctx.clone(), "internal/boot".into())
            .and_then(|boot| boot.call::<_, ()>((Undefined, Undefined, Undefined, host)));
        while !state.has_ended() {
            if step.is_err() {
                let error = ctx.catch();
                if state.end_if_out_of_memory(&error) {
                    break;
                }
                hook::<()>(&ctx, "uncaught", (error,)).inspect_err(|_| {
                    state.end_if_out_of_memory(&ctx.catch());
                })?;
            }
            step = hook(&ctx, "runLoop", ());
        }
        Ok(())
    })
}

/// Calls a function that the library has put on `host`.
fn hook<'js, R: FromJs<'js>>(
    ctx: &Ctx<'js>,
    name: &str,
    args: impl IntoArgs<'js>,
) -> rquickjs::Result<R> {
    let host = ctx.userdata::<Object<'js>>().ok_or(rquickjs::Error::Unknown)?.clone();
    host.get::<_, Function>(name)?.call(args)
}

fn install<'js>(host: &Object<'js>, state: &Rc<State>) -> rquickjs::Result<()> {
    define!(host, state, {
        exit(code: i32) => {
            state.end(Ending::Exit(code & 0xff));
            Ok(())
        },
        refuse(what: Bytes) => {
            state.refuse(&what.into_text());
            Ok(())
        },
        note(sentence: String) => {
            state.note(sentence);
            Ok(())
        },
    });
    let run_jobs = |ctx: Ctx<'js>| match ctx.drain_jobs() {
        Ok(()) => Ok(()),
        Err(error) => Err(ctx.throw(error.into_value(&ctx)?)),
    };
    // A rejection is thrown, and a pending promise gives nothing.
    let peek = |promise: Promise<'js>| {
        promise.result::<Value>().transpose().map(|value| value.map(|value| vec![value]))
    };
    host.set("library", Function::new(host.ctx().clone(), library::compile)?)?;
    host.set("runJobs", Function::new(host.ctx().clone(), run_jobs)?)?;
    host.set("disguise", Function::new(host.ctx().clone(), disguise)?)?;
    host.set("peek", Function::new(host.ctx().clone(), peek)?)
}

/// Makes `typeof` and tests of truth take the object for `undefined`, as browsers do with `document.all`.
#[expect(unsafe_code)]
fn disguise<'js>(ctx: Ctx<'js>, object: Object<'js>) -> Object<'js> {
    // SAFETY: the context and the object are alive, and the call only sets a flag of the object.
    unsafe { qjs::JS_SetIsHTMLDDA(ctx.as_raw().as_ptr(), object.as_raw()) };
    object
}
