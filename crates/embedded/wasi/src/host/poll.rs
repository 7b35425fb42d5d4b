//! `poll_oneoff`: sleeping, and waiting for descriptors.

use std::time::{Duration, Instant};

use runward_workspace::{Direction, Watch, waiting_bytes};

use super::Call;
use super::abi::{self, Errno, Result};

const MAX_SUBSCRIPTIONS: u32 = 4096;
const SUBSCRIPTION_WORDS: usize = 6;

const CLOCK: u8 = 0;
const READABLE: u8 = 1;
const WRITABLE: u8 = 2;

enum Wait {
    For(Duration),
    /// An index into the descriptors that are polled.
    On(usize),
    Refused(Errno),
}

impl Call<'_> {
    pub fn poll_oneoff(&mut self, subscriptions: u32, events: u32, count: u32, out: u32) -> Result {
        if !(1..=MAX_SUBSCRIPTIONS).contains(&count) {
            return Err(Errno::Inval.into());
        }
        let size = count * 8 * SUBSCRIPTION_WORDS as u32;
        let words: Vec<_> = abi::words(self.memory.bytes(subscriptions, size)?).collect();
        let (mut waits, mut polled) = (Vec::new(), Vec::new());
        for &[user_data, tag, id, nanos, _, flags] in words.as_chunks::<SUBSCRIPTION_WORDS>().0 {
            let (tag, id) = (tag as u8, id as u32);
            let wait = match (tag, self.state.descriptors.get(id)) {
                (CLOCK, _) => self.clock_wait(id, Duration::from_nanos(nanos), flags & 1 != 0),
                (READABLE | WRITABLE, Ok(descriptor)) => {
                    let direction =
                        if tag == READABLE { Direction::Read } else { Direction::Write };
                    polled.push(Watch::new(&descriptor.file, direction));
                    Wait::On(polled.len() - 1)
                }
                (READABLE | WRITABLE, Err(_)) => Wait::Refused(Errno::Badf),
                _ => return Err(Errno::Inval.into()),
            };
            waits.push((user_data, tag, wait));
        }
        let soonest = waits.iter().filter_map(|(.., wait)| match wait {
            Wait::For(span) => Some(*span),
            Wait::On(_) => None,
            Wait::Refused(_) => Some(Duration::ZERO),
        });
        let began = Instant::now();
        self.state.poller.wait(&mut polled, soonest.min())?;
        let waited = began.elapsed();
        let mut happened = Vec::new();
        for (user_data, tag, wait) in waits {
            let (errno, bytes, hung_up) = match wait {
                Wait::For(span) if span <= waited => (Errno::Success, 0, false),
                Wait::On(index) if polled[index].ready => {
                    let Watch { file, hung_up, .. } = polled[index];
                    let bytes = if tag == READABLE { waiting_bytes(file).unwrap_or(1) } else { 1 };
                    (Errno::Success, bytes, hung_up)
                }
                Wait::Refused(errno) => (errno, 0, false),
                _ => continue,
            };
            happened.push([
                user_data,
                errno as u64 | (u64::from(tag) << 16),
                bytes,
                hung_up.into(),
            ]);
        }
        self.memory.put_words(events, happened.as_flattened())?;
        self.memory.put_size(out, happened.len())
    }

    fn clock_wait(&self, clock: u32, time: Duration, absolute: bool) -> Wait {
        let Ok(now) = self.state.now(clock) else { return Wait::Refused(Errno::Inval) };
        Wait::For(if absolute { time.saturating_sub(now) } else { time })
    }
}
