//! Leaves a running program by unwinding, which no `try` can catch, and guards against deep recursion.
// The thread-local is `const`, which the lint does not see on the GNU target for Windows.
#![allow(clippy::missing_const_for_thread_local)]

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use crate::context::{Result, Stop};

/// A part of what the shell's threads have. A real overflow would abort the process.
const STACK_BYTES: usize = 32 << 20;
/// jq has bounds of its own on how deep a value is, none of which is below this.
pub const MAX_NESTING: usize = 4096;

thread_local! {
    static NESTING: Cell<usize> = const { Cell::new(0) };
    static STACK_START: Cell<usize> = const { Cell::new(0) };
}

fn stack_position() -> usize {
    let marker = 0_u8;
    (&raw const marker).addr()
}

/// Turns [`leave`] into an ordinary error.
pub fn catch(work: impl FnOnce() -> Result) -> Result {
    STACK_START.set(stack_position());
    NESTING.set(0);
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| match payload.downcast() {
        Ok(stop) => Err(*stop),
        Err(_) => Err(Stop::Refused("this program, on which it failed internally".into())),
    })
}

pub fn leave(stop: Stop) -> ! {
    resume_unwind(Box::new(stop))
}

pub fn refuse(what: impl std::fmt::Display) -> ! {
    leave(Stop::Refused(what.to_string()))
}

/// For every step of a recursion through a program.
pub fn check_stack() {
    if STACK_START.get().abs_diff(stack_position()) > STACK_BYTES {
        refuse("recursion this deep");
    }
}

/// For every step of a recursion into a value.
pub fn nested<T>(work: impl FnOnce() -> T) -> T {
    let depth = NESTING.replace(NESTING.get() + 1);
    if depth > MAX_NESTING {
        refuse(format_args!("values nested more than {MAX_NESTING} deep"));
    }
    let result = work();
    NESTING.set(depth);
    result
}
