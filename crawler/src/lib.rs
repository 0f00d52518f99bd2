//! npm clients, discovery, schedules, the probe queue and delivery of subscriptions.

pub mod crawl;
pub mod leader;
pub mod notify;
pub mod queue;
