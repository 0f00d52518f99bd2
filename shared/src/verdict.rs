//! The answer to "can I leave this package in a Pi run that nobody watches?".

crate::keyword_enum! {
    /// Ordered from worst to best, so the least of several verdicts is the worst.
    pub enum Verdict {
        Suspicious,
        Broken,
        NeedsSetup,
        NeedsUi,
        Caveats,
        Unproven,
        Ready,
        NotApplicable,
        /// Not probed yet. The catalog shows this; no report carries it.
        Pending,
    }
}

impl Verdict {
    /// Whether `probe` and `check` exit 0.
    pub fn passes(self) -> bool {
        matches!(self, Self::Ready | Self::Caveats | Self::Unproven | Self::NotApplicable)
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Suspicious => "Suspicious",
            Self::Broken => "Broken",
            Self::NeedsSetup => "Needs set-up",
            Self::NeedsUi => "Needs a UI",
            Self::Caveats => "Caveats",
            Self::Unproven => "Unproven",
            Self::Ready => "Ready",
            Self::NotApplicable => "Not applicable",
            Self::Pending => "Pending",
        }
    }

    pub fn meaning(self) -> &'static str {
        match self {
            Self::Suspicious => {
                "Without being asked, it sent a planted secret to a host that did not issue it, or set something up to run outside Pi."
            }
            Self::Broken => {
                "It fails to install or load, ships nothing that it declares, crashes or hangs an ordinary run, or was shown to fail its main job."
            }
            Self::NeedsSetup => {
                "No job of it works before it is given a key, a service, a model, a configuration or its install scripts."
            }
            Self::NeedsUi => "What it offers the model is gone, or waits, when nobody is there to answer.",
            Self::Caveats => "It runs, with at least one warning to read before leaving it unattended.",
            Self::Unproven => "It loads without trouble, but the probe did not see it do a job.",
            Self::Ready => "It did a job, and the probe saw nothing to warn about.",
            Self::NotApplicable => "It is a library, or is made for another operating system.",
            Self::Pending => "It has not been probed yet.",
        }
    }
}
