//! WASI preview 1, as the guest imports it.
//!
//! Every call blocks, and every path goes through [`Root`], which keeps it in the workspace and knows what is protected.

mod abi;
mod descriptors;
mod files;
mod paths;
mod poll;
mod process;

use std::collections::BTreeSet;
use std::time::Instant;
use std::{io, iter};

use runward_workspace::{Guest, Poller, Root, guest_text};
use wasmtime::{Caller, Engine, Error, Extern, Linker, format_err};

use self::abi::{Errno, Fault, Memory, Result};
use self::descriptors::{Descriptor, Descriptors};
use self::process::Strings;
use crate::failure::{Exit, Failure};
use crate::limits::Limits;

pub const MODULE: &str = "wasi_snapshot_preview1";
const BROKEN_PIPE_EXIT: i32 = 141;

pub struct State {
    pub limits: Limits,
    /// The calls that were answered with `ENOTSUP`.
    pub unsupported: BTreeSet<&'static str>,
    args: Strings,
    env: Strings,
    /// Where the monotonic clock reads zero.
    started: Instant,
    root: Root,
    descriptors: Descriptors,
    poller: Poller,
    /// For a function's results, since the guest may close its own.
    stdout: Descriptor,
    named_a_path: bool,
}

/// One call from the guest. Each method named as in WASI is that call.
struct Call<'a> {
    state: &'a mut State,
    memory: Memory<'a>,
}

impl State {
    pub fn new(program: &str, args: &[String], guest: &Guest<'_>) -> io::Result<Self> {
        let others = guest.env.iter().filter(|(name, _)| *name != "PWD");
        let env = iter::once(format!("PWD={}", guest_text(&guest.cwd)))
            .chain(others.map(|(name, value)| format!("{name}={value}")));
        Ok(Self {
            limits: Limits::new(guest.memory_bytes),
            unsupported: BTreeSet::new(),
            args: Strings::new(iter::once(program.into()).chain(args.iter().cloned())),
            env: Strings::new(env),
            started: Instant::now(),
            root: guest.root.clone(),
            descriptors: Descriptors::new(guest)?,
            stdout: Descriptor::stream(&guest.stdout, abi::RIGHT_WRITE)?,
            poller: Poller::default(),
            named_a_path: false,
        })
    }

    pub fn named_a_path(&self) -> bool {
        self.named_a_path
    }

    pub fn print(&self, text: &str) -> std::result::Result<(), Failure> {
        let mut rest = text.as_bytes();
        while !rest.is_empty() {
            match self.stdout.write(rest) {
                Ok(count) => rest = &rest[count..],
                Err(Fault::BrokenPipe) => return Err(Failure::Exit(BROKEN_PIPE_EXIT)),
                Err(Fault::Errno(errno)) => {
                    return Err(Failure::Unusable(format!(
                        "could not print its results: {errno:?}"
                    )));
                }
            }
        }
        Ok(())
    }
}

pub fn linker(engine: &Engine) -> wasmtime::Result<Linker<State>> {
    let mut linker = Linker::new(engine);
    linker.func_wrap(MODULE, "proc_exit", |code: i32| -> wasmtime::Result<()> {
        Err(Error::new(Exit(code & 0xff)))
    })?;
    macro_rules! define {
        ($($name:ident($($arg:ident),*))*) => {$(
            linker.func_wrap(MODULE, stringify!($name), |mut caller: Caller<'_, State>, $($arg),*| {
                dispatch(&mut caller, stringify!($name), |call| call.$name($($arg),*))
            })?;
        )*};
    }
    define! {
        args_get(pointers, buffer)
        args_sizes_get(count_out, bytes_out)
        clock_res_get(clock, out)
        clock_time_get(clock, precision, out)
        environ_get(pointers, buffer)
        environ_sizes_get(count_out, bytes_out)
        fd_advise(fd, offset, length, advice)
        fd_allocate(fd, offset, length)
        fd_close(fd)
        fd_datasync(fd)
        fd_fdstat_get(fd, out)
        fd_fdstat_set_flags(fd, flags)
        fd_fdstat_set_rights(fd, base, inheriting)
        fd_filestat_get(fd, out)
        fd_filestat_set_size(fd, size)
        fd_filestat_set_times(fd, accessed, modified, flags)
        fd_pread(fd, vectors, count, offset, out)
        fd_prestat_dir_name(fd, buffer, length)
        fd_prestat_get(fd, out)
        fd_pwrite(fd, vectors, count, offset, out)
        fd_read(fd, vectors, count, out)
        fd_readdir(fd, buffer, length, cookie, out)
        fd_renumber(from, to)
        fd_seek(fd, offset, whence, out)
        fd_sync(fd)
        fd_tell(fd, out)
        fd_write(fd, vectors, count, out)
        path_create_directory(fd, path, length)
        path_filestat_get(fd, lookup, path, length, out)
        path_filestat_set_times(fd, lookup, path, length, accessed, modified, flags)
        path_link(fd, lookup, path, length, new_fd, new_path, new_length)
        path_open(fd, lookup, path, length, how, rights, inheriting, flags, out)
        path_readlink(fd, path, length, buffer, room, out)
        path_remove_directory(fd, path, length)
        path_rename(fd, path, length, new_fd, new_path, new_length)
        path_symlink(target, target_length, fd, path, length)
        path_unlink_file(fd, path, length)
        poll_oneoff(subscriptions, events, count, out)
        proc_raise(signal)
        random_get(buffer, length)
        sched_yield()
        sock_accept(fd, flags, out)
        sock_recv(fd, vectors, count, flags, size_out, flags_out)
        sock_send(fd, vectors, count, flags, out)
        sock_shutdown(fd, how)
    }
    Ok(linker)
}

fn dispatch(
    caller: &mut Caller<'_, State>,
    name: &'static str,
    body: impl FnOnce(&mut Call<'_>) -> Result,
) -> wasmtime::Result<i32> {
    let Some(Extern::Memory(memory)) = caller.get_export("memory") else {
        return Err(format_err!("it calls WASI but exports no `memory`"));
    };
    let (bytes, state) = memory.data_and_store_mut(caller);
    match body(&mut Call { state, memory: Memory(bytes) }) {
        Ok(()) => Ok(0),
        Err(Fault::Errno(errno)) => {
            state.unsupported.extend(matches!(errno, Errno::Notsup).then_some(name));
            Ok(errno as i32)
        }
        Err(Fault::BrokenPipe) => Err(Error::new(Exit(BROKEN_PIPE_EXIT))),
    }
}
