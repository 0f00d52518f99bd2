//! Progress on standard error: a line for each piece of work on a terminal, and only downloads elsewhere.

use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use piprobe_probe::Progress;
use piprobe_shared::text;

#[derive(Clone, Default)]
pub struct Spinners(MultiProgress);

impl Spinners {
    /// A line that lasts as long as the returned value.
    pub fn add(&self, label: &str) -> Progress {
        if self.0.is_hidden() {
            return Progress::new(|stage| {
                if stage.starts_with("Fetching") {
                    eprintln!("{stage}");
                }
            });
        }
        let style = ProgressStyle::with_template("{spinner} {prefix:.bold} {wide_msg:.dim} {elapsed}").expect("valid");
        let bar = ProgressBar::new_spinner().with_style(style).with_finish(ProgressFinish::AndClear);
        let bar = self.0.add(bar.with_prefix(text::one_line(label, 50)));
        bar.enable_steady_tick(Duration::from_millis(100));
        Progress::new(move |stage| bar.set_message(stage.to_owned()))
    }

    /// Prints without the lines getting in the way.
    pub fn suspend<T>(&self, print: impl FnOnce() -> T) -> T {
        self.0.suspend(print)
    }
}
