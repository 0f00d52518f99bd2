//! Counts of the requests that this process has answered.

use std::{
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::Duration,
};

use axum::http::StatusCode;

const BUCKET_SECONDS: [f64; 8] = [0.001, 0.0025, 0.01, 0.05, 0.25, 1.0, 5.0, f64::INFINITY];

#[derive(Default)]
pub struct Traffic {
    by_class: [AtomicU64; 4],
    by_duration: [AtomicU64; BUCKET_SECONDS.len()],
    total_micros: AtomicU64,
}

impl Traffic {
    pub fn record(&self, status: StatusCode, took: Duration) {
        self.by_class[usize::from(status.as_u16() / 100).clamp(2, 5) - 2].fetch_add(1, Relaxed);
        self.by_duration[BUCKET_SECONDS.partition_point(|&bound| bound < took.as_secs_f64())].fetch_add(1, Relaxed);
        self.total_micros.fetch_add(took.as_micros() as u64, Relaxed);
    }

    pub fn by_class(&self) -> impl Iterator<Item = (&'static str, u64)> {
        ["2xx", "3xx", "4xx", "5xx"].into_iter().zip(self.by_class.iter().map(|count| count.load(Relaxed)))
    }

    /// Each bound in seconds, with the number of requests that took at most that long.
    pub fn within(&self) -> impl Iterator<Item = (f64, u64)> {
        BUCKET_SECONDS.into_iter().zip(self.by_duration.iter().scan(0, |sum, count| {
            *sum += count.load(Relaxed);
            Some(*sum)
        }))
    }

    pub fn total_seconds(&self) -> f64 {
        self.total_micros.load(Relaxed) as f64 / 1e6
    }
}
