//! Which packages to recommend for a job.
