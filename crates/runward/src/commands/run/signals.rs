//! The signals that `run` passes on to its job, or stops the job for.

use std::io;

use crate::platform::{Signal, SignalListener, is_ignored};

pub struct Signals {
    /// None under `nohup`.
    hangup: Option<SignalListener>,
    interrupt: SignalListener,
    terminate: SignalListener,
    put_back: Option<Signal>,
}

impl Signals {
    pub fn listen() -> io::Result<Self> {
        let listen = SignalListener::new;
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
