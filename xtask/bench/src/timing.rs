//! Medians of repeated work.

use std::hint::black_box;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};

const ROUNDS: usize = 41;

pub fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times.get(times.len() / 2).copied().unwrap_or_default()
}

/// The time of one call: the median over rounds of `batch` calls each.
pub fn time<T>(batch: u32, mut work: impl FnMut() -> Result<T>) -> Result<Duration> {
    Ok(median(
        (0..ROUNDS)
            .map(|_| round(batch, &mut work))
            .collect::<Result<_>>()?,
    ))
}

/// Times two kinds of work in alternating rounds, so that a noisy moment hits both.
pub fn time_both<A, B>(
    batch: u32,
    mut one: impl FnMut() -> Result<A>,
    mut other: impl FnMut() -> Result<B>,
) -> Result<(Duration, Duration)> {
    let rounds = (0..ROUNDS).map(|_| Ok((round(batch, &mut one)?, round(batch, &mut other)?)));
    let (ones, others) = rounds.collect::<Result<_>>()?;
    Ok((median(ones), median(others)))
}

/// The time for each call when every caller, on a thread of its own, makes `calls_each`.
pub fn crowd(
    calls_each: u32,
    mut callers: Vec<impl FnMut() -> Result<()> + Send>,
) -> Result<Duration> {
    let started = Instant::now();
    thread::scope(|scope| {
        let threads: Vec<_> = callers
            .iter_mut()
            .map(|call| scope.spawn(|| (0..calls_each).try_for_each(|_| call())))
            .collect();
        threads
            .into_iter()
            .try_for_each(|thread| thread.join().map_err(|_| anyhow!("a caller panicked"))?)
    })?;
    Ok(started.elapsed() / (u32::try_from(callers.len())? * calls_each))
}

fn round<T>(batch: u32, work: &mut impl FnMut() -> Result<T>) -> Result<Duration> {
    let started = Instant::now();
    for _ in 0..batch {
        black_box(work()?);
    }
    Ok(started.elapsed() / batch)
}
