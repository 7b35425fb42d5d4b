use std::io;

use tokio::signal::unix::{self, SignalKind};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Signal {
    Hangup,
    Interrupt,
    Terminate,
}

impl Signal {
    fn kind(self) -> SignalKind {
        match self {
            Self::Hangup => SignalKind::hangup(),
            Self::Interrupt => SignalKind::interrupt(),
            Self::Terminate => SignalKind::terminate(),
        }
    }

    pub fn number(self) -> i32 {
        self.kind().as_raw_value()
    }
}

pub struct Signals {
    /// None under `nohup`.
    hangup: Option<unix::Signal>,
    interrupt: unix::Signal,
    terminate: unix::Signal,
    put_back: Option<Signal>,
}

impl Signals {
    pub fn listen() -> io::Result<Self> {
        let listen = |signal: Signal| unix::signal(signal.kind());
        Ok(Self {
            hangup: (!is_ignored(Signal::Hangup)).then(|| listen(Signal::Hangup)).transpose()?,
            interrupt: listen(Signal::Interrupt)?,
            terminate: listen(Signal::Terminate)?,
            put_back: None,
        })
    }

    pub async fn next(&mut self) -> Signal {
        if let Some(signal) = self.put_back.take() {
            return signal;
        }
        let hangup = async { self.hangup.as_mut()?.recv().await };
        tokio::select! {
            Some(()) = hangup => Signal::Hangup,
            _ = self.interrupt.recv() => Signal::Interrupt,
            _ = self.terminate.recv() => Signal::Terminate,
        }
    }

    pub fn put_back(&mut self, signal: Option<Signal>) {
        self.put_back = signal;
    }
}

/// Whether our parent had us ignore it. Always false where there is no `/proc`.
fn is_ignored(signal: Signal) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let mask = mask.and_then(|mask| u128::from_str_radix(mask.trim(), 16).ok());
    mask.is_some_and(|mask| mask & (1 << (signal.number() - 1)) != 0)
}
