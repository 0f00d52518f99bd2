//! Deciding what a packument changes in a package's row. No I/O.

use chrono::{DateTime, Utc};

use super::{Answer, FetchedPackument, Listing, Outcome};
use crate::{
    Word,
    entity::package::{Model, Origin, State},
};

/// The row as it should be after storing a packument that was requested at `asked_at`.
pub fn revise(before: &Model, packument: &FetchedPackument, asked_at: DateTime<Utc>) -> Model {
    let checked = Model { checked_at: Some(asked_at), fetch_error: None, ..before.clone() };
    let read = || Model { etag: packument.etag.clone(), rev: packument.rev.clone(), ..checked.clone() };
    let unpublished = |at: Option<DateTime<Utc>>, security_hold| Model {
        state: Word(State::Unpublished),
        unpublished_at: at.or(before.unpublished_at).or(Some(asked_at)),
        security_hold,
        ..read()
    };
    match &packument.answer {
        Answer::Unchanged => checked,
        Answer::Failed(reason) => Model { fetch_error: Some(reason.clone()), ..checked },
        Answer::Unpublished { at, security_hold, .. } => unpublished(*at, *security_hold),
        Answer::NotFound if before.version.is_some() => unpublished(None, before.security_hold),
        Answer::NotFound => Model { state: Word(State::NotFound), ..read() },
        Answer::Published(listing) => {
            let served = Model { unpublished_at: None, security_hold: false, ..read() };
            if listing.is_pi || *before.origin == Origin::Added {
                listed(served, listing)
            } else {
                Model { state: Word(State::NotPi), ..served }
            }
        }
    }
}

fn listed(row: Model, listing: &Listing) -> Model {
    Model {
        state: Word(State::Listed),
        version: Some(listing.latest.version.clone()),
        published_at: listing.latest.published_at,
        deprecated: listing.latest.deprecated.clone(),
        provenance: listing.latest.provenance,
        ..listing.metadata.clone().apply_to(row)
    }
}

pub fn outcome(before: &Model, after: &Model) -> Outcome {
    if let Some(reason) = &after.fetch_error {
        return Outcome::Failed(reason.clone());
    }
    match (*before.state, *after.state) {
        (State::Listed, State::Listed) if before.version == after.version => Outcome::Same,
        (State::Listed, State::Listed) => Outcome::NewVersion,
        (_, State::Listed) => Outcome::Admitted,
        (State::Listed, _) => Outcome::Withdrawn,
        (_, State::Unpublished) => Outcome::Unpublished,
        (_, State::NotPi) => Outcome::NotPi,
        (_, State::NotFound | State::Unchecked) => Outcome::NotFound,
    }
}

/// Whether the two rows differ in more than the crawler's bookkeeping.
pub fn differs_for_readers(before: &Model, after: &Model) -> bool {
    let Model { checked_at, etag, rev, .. } = before.clone();
    *before != Model { checked_at, etag, rev, ..after.clone() }
}
