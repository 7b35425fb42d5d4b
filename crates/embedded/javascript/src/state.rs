//! What one run keeps outside the engine's heap.

use std::cell::{Cell, RefCell};
use std::fs::File;
use std::io::{self, Write};

use rquickjs::{Ctx, Value};
use runward_workspace::{Errno, Poller, Root, error_number};

const MAX_NOTES: usize = 8;
const MAX_NOTE_CHARS: usize = 300;

#[derive(Clone, Copy)]
pub enum Ending {
    Exit(i32),
    OutOfMemory,
    Refused,
}

pub struct State {
    pub root: Root,
    /// By the descriptor numbers that the program sees.
    pub files: RefCell<Vec<Option<File>>>,
    pub poller: RefCell<Poller>,
    pub memory_bytes: u64,
    pub notes: RefCell<Vec<String>>,
    pub ending: Cell<Option<Ending>>,
}

/// Puts functions on `host`. Each body gives an `io::Result`, whose error is thrown as a bare errno.
macro_rules! define {
    ($host:ident, $state:ident, { $($name:ident($($arg:ident: $type:ty),*) => $body:expr,)* }) => {$({
        let $state = $state.clone();
        let function = move |ctx: rquickjs::Ctx<'js>, $($arg: $type),*| $state.attempt(&ctx, || $body);
        $host.set(stringify!($name), rquickjs::Function::new($host.ctx().clone(), function)?)?;
    })*};
}
pub(crate) use define;

impl State {
    pub fn new(root: Root, stdio: [File; 3], memory_bytes: u64) -> Self {
        let files = RefCell::new(stdio.map(Some).into());
        Self {
            root,
            files,
            memory_bytes,
            poller: RefCell::default(),
            notes: RefCell::default(),
            ending: Cell::new(None),
        }
    }

    /// The engine notices an ending only after some more instructions, which must have no effect.
    pub fn attempt<T>(
        &self,
        ctx: &Ctx<'_>,
        action: impl FnOnce() -> io::Result<T>,
    ) -> rquickjs::Result<T> {
        let result = if self.has_ended() { Err(Errno::CANCELED.into()) } else { action() };
        result.map_err(|error| {
            let errno = Errno::from_io_error(&error).unwrap_or(Errno::INVAL);
            ctx.throw(Value::new_int(ctx.clone(), error_number(errno)))
        })
    }

    pub fn has_ended(&self) -> bool {
        self.ending.get().is_some()
    }

    pub fn end(&self, ending: Ending) {
        self.ending.set(self.ending.get().or(Some(ending)));
    }

    pub fn note(&self, sentence: String) {
        let sentence = sentence.chars().take(MAX_NOTE_CHARS).collect();
        let mut notes = self.notes.borrow_mut();
        if notes.len() < MAX_NOTES && !notes.contains(&sentence) {
            notes.push(sentence);
        }
    }

    pub fn refuse(&self, what: &str) {
        self.complain(&format!("node: not supported: {what}"));
        self.note(format!(
            "The embedded `node` does not support {what:.200}, so it stopped there."
        ));
        self.end(Ending::Refused);
    }

    pub fn complain(&self, line: &str) {
        if let Some(stderr) = &mut self.files.borrow_mut()[2] {
            let _ = writeln!(stderr, "{line}");
        }
    }

    pub fn end_if_out_of_memory(&self, thrown: &Value<'_>) -> bool {
        let is_out = match thrown.as_exception() {
            Some(error) => {
                error.get::<_, String>("name").is_ok_and(|name| name == "InternalError")
                    && error.message().is_none_or(|message| {
                        ["out of memory", "Invalid error message", ""].contains(&message.as_str())
                    })
            }
            // With no room even for an error the engine throws `null`, as a program may.
            None => {
                thrown.is_null() && peak_bytes().is_none_or(|peak| peak > self.memory_bytes / 2)
            }
        };
        if is_out {
            self.end(Ending::OutOfMemory);
        }
        is_out
    }
}

fn peak_bytes() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kibibytes = status.split_once("VmHWM:")?.1.split_whitespace().next()?;
    Some(kibibytes.parse::<u64>().ok()? << 10)
}
