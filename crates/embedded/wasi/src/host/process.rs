//! The calls that name no file: arguments, environment, clocks, random bytes, and the sockets that a guest lacks.

use std::time::{Duration, UNIX_EPOCH};

use super::abi::{Errno, Memory, Result};
use super::{Call, State};

const REALTIME: u32 = 0;
const MONOTONIC: u32 = 1;
const PROCESS_CPU_TIME: u32 = 2;
const THREAD_CPU_TIME: u32 = 3;
/// The coarsest that Linux, macOS and Windows have.
const CLOCK_RESOLUTION_NANOS: u64 = 1000;

/// Arguments or environment entries as C has them, each ending in NUL.
pub struct Strings(Vec<String>);

impl Strings {
    pub fn new(texts: impl Iterator<Item = String>) -> Self {
        Self(texts.map(|text| text + "\0").collect())
    }

    fn put_sizes(&self, memory: &mut Memory<'_>, count_out: u32, bytes_out: u32) -> Result {
        memory.put_size(count_out, self.0.len())?;
        memory.put_size(bytes_out, self.0.iter().map(String::len).sum())
    }

    /// Writes the strings one after another at `buffer`, and the address of each at `pointers`.
    fn put(&self, memory: &mut Memory<'_>, pointers: u32, buffer: u32) -> Result {
        memory.put(buffer, self.0.concat().as_bytes())?;
        let (mut addresses, mut address) = (Vec::new(), buffer);
        for text in &self.0 {
            addresses.extend(address.to_le_bytes());
            // Only the address after the last string can wrap, since all of them fitted.
            address = address.wrapping_add(text.len() as u32);
        }
        memory.put(pointers, &addresses)
    }
}

impl State {
    pub(super) fn now(&self, clock: u32) -> std::result::Result<Duration, Errno> {
        match clock {
            REALTIME => Ok(UNIX_EPOCH.elapsed().unwrap_or_default()),
            MONOTONIC => Ok(self.started.elapsed()),
            PROCESS_CPU_TIME | THREAD_CPU_TIME => Err(Errno::Badf),
            _ => Err(Errno::Inval),
        }
    }
}

impl Call<'_> {
    pub fn args_sizes_get(&mut self, count_out: u32, bytes_out: u32) -> Result {
        self.state.args.put_sizes(&mut self.memory, count_out, bytes_out)
    }

    pub fn args_get(&mut self, pointers: u32, buffer: u32) -> Result {
        self.state.args.put(&mut self.memory, pointers, buffer)
    }

    pub fn environ_sizes_get(&mut self, count_out: u32, bytes_out: u32) -> Result {
        self.state.env.put_sizes(&mut self.memory, count_out, bytes_out)
    }

    pub fn environ_get(&mut self, pointers: u32, buffer: u32) -> Result {
        self.state.env.put(&mut self.memory, pointers, buffer)
    }

    pub fn clock_res_get(&mut self, clock: u32, out: u32) -> Result {
        self.state.now(clock)?;
        self.memory.put_words(out, &[CLOCK_RESOLUTION_NANOS])
    }

    pub fn clock_time_get(&mut self, clock: u32, _precision: u64, out: u32) -> Result {
        let nanos = self.state.now(clock)?.as_nanos().try_into().map_err(|_| Errno::Overflow)?;
        self.memory.put_words(out, &[nanos])
    }

    /// From the kernel, since a generator's state would repeat in forked workers.
    pub fn random_get(&mut self, buffer: u32, length: u32) -> Result {
        getrandom::fill(self.memory.bytes(buffer, length)?).map_err(|_| Errno::Io.into())
    }

    /// A guest has one thread, so there is no other to yield to.
    pub fn sched_yield(&mut self) -> Result {
        Ok(())
    }

    pub fn proc_raise(&mut self, _signal: u32) -> Result {
        Err(Errno::Notsup.into())
    }

    pub fn sock_accept(&mut self, fd: u32, _flags: u32, _out: u32) -> Result {
        self.not_a_socket(fd)
    }

    pub fn sock_recv(&mut self, fd: u32, _: u32, _: u32, _: u32, _: u32, _: u32) -> Result {
        self.not_a_socket(fd)
    }

    pub fn sock_send(&mut self, fd: u32, _: u32, _: u32, _: u32, _: u32) -> Result {
        self.not_a_socket(fd)
    }

    pub fn sock_shutdown(&mut self, fd: u32, _how: u32) -> Result {
        self.not_a_socket(fd)
    }

    fn not_a_socket(&self, fd: u32) -> Result {
        self.state.descriptors.get(fd).and(Err(Errno::Notsock.into()))
    }
}
