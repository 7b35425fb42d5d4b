//! Leaves a running program by unwinding, since jaq has no error that `try` cannot catch.
// The thread-local is `const`, which the lint does not see on the GNU target for Windows.
#![allow(clippy::missing_const_for_thread_local)]

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use crate::context::{Result, Stop};

/// A part of what the shell's threads have. A real overflow would abort the process.
const STACK_BYTES: usize = 32 << 20;

thread_local! {
    static STACK_START: Cell<usize> = const { Cell::new(0) };
}

fn stack_position() -> usize {
    let marker = 0_u8;
    (&raw const marker).addr()
}

/// Turns [`leave`] into an ordinary error.
pub fn catch(work: impl FnOnce() -> Result) -> Result {
    STACK_START.set(stack_position());
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| match payload.downcast() {
        Ok(stop) => Err(*stop),
        Err(other) => resume_unwind(other),
    })
}

pub fn leave(stop: Stop) -> ! {
    resume_unwind(Box::new(stop))
}

/// For every step of a recursion whose depth the user chooses.
pub fn check_stack() {
    if STACK_START.get().abs_diff(stack_position()) > STACK_BYTES {
        leave(Stop::Refused("recursion this deep".into()));
    }
}
