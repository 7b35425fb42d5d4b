//! Taking timings so that they can be compared.

use std::time::{Duration, Instant};

use anyhow::Result;

/// Does the thing once, checks the outcome, and returns how long the part that counts took.
pub type Trial<'a> = &'a mut dyn FnMut() -> Result<Duration>;

/// Sorted, and never empty.
pub struct Samples(Vec<Duration>);

impl Samples {
    pub fn percentile(&self, percent: usize) -> Duration {
        self.0[(self.0.len() * percent).div_ceil(100) - 1]
    }

    pub fn median(&self) -> Duration {
        self.percentile(50)
    }
}

/// Gives each trial `turn` runs in a row, round after round, so that the machine's drift hits all of them alike. A
/// longer turn keeps the work that a server does after its reply out of the next trial's figure.
///
/// One more round comes first, to warm up, and is not counted.
pub fn interleave<const N: usize>(
    rounds: usize,
    turn: usize,
    trials: [Trial<'_>; N],
) -> Result<[Samples; N]> {
    let mut samples = interleave_each(rounds, turn, Duration::ZERO, trials.into())?.into_iter();
    Ok(std::array::from_fn(|_| samples.next().expect("each trial has samples")))
}

/// [`interleave`], with a `pause` before each run.
pub fn interleave_each(
    rounds: usize,
    turn: usize,
    pause: Duration,
    mut trials: Vec<Trial<'_>>,
) -> Result<Vec<Samples>> {
    let mut timings = vec![Vec::new(); trials.len()];
    for round in 0..=rounds {
        for index in
            (0..timings.len()).map(|place| (place + round) % trials.len()).collect::<Vec<_>>()
        {
            for _ in 0..turn {
                std::thread::sleep(pause);
                let took = trials[index]()?;
                timings[index].extend((round > 0).then_some(took));
            }
        }
    }
    timings.iter_mut().for_each(|timings| timings.sort());
    Ok(timings.into_iter().map(Samples).collect())
}

/// Shares `total` runs of `work` among the clients, a thread each, and returns how long all of them took.
pub fn in_parallel<C: Send>(
    clients: &mut [C],
    total: usize,
    work: impl Fn(&mut C) -> Result<Duration> + Sync,
) -> Result<Duration> {
    let (count, work) = (clients.len(), &work);
    let began = Instant::now();
    std::thread::scope(|scope| {
        let threads = clients.iter_mut().enumerate().map(|(index, client)| {
            scope.spawn(move || {
                (index..total).step_by(count).try_for_each(|_| work(client).map(drop))
            })
        });
        let threads: Vec<_> = threads.collect();
        threads.into_iter().try_for_each(|thread| thread.join().expect("a client does not panic"))
    })?;
    Ok(began.elapsed())
}
