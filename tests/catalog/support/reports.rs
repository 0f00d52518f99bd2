//! Reports that spell out only what a test cares about.

use piprobe_shared::{
    Outcome, Report, UseCase, Verdict,
    report::{Depth, HostEffect, Network, PackageId, Phase, ProbeInfo, UseCaseResult},
};

pub const PI: &str = "1.11.0";

pub fn report(name: &str, version: &str, verdict: Verdict) -> Report {
    let probe = ProbeInfo {
        probed_at: chrono::Utc::now(),
        duration_ms: 1000,
        piprobe_version: "0.1.0".into(),
        node_version: "22.22.3".into(),
        rules_version: 1,
        depth: Depth::Full,
        network: Network::Off,
        flaky: false,
        live_model: None,
        configuration: Default::default(),
    };
    let package = PackageId { name: name.into(), version: version.into(), ..Default::default() };
    Report { summary: format!("It is {verdict}."), ..Report::new(package, PI.into(), verdict, probe) }
}

pub trait Edit {
    fn on_pi(self, version: &str) -> Self;
    fn calling(self, host: &str) -> Self;
    fn passing(self, job: UseCase, tokens: i64) -> Self;
}

impl Edit for Report {
    fn on_pi(self, version: &str) -> Self {
        Self { pi_version: version.into(), ..self }
    }

    fn calling(mut self, host: &str) -> Self {
        let effect =
            HostEffect { host: host.into(), phase: Phase::Use, ports: vec![443], requests: vec![], carried: vec![] };
        self.effects.hosts.push(effect);
        self
    }

    fn passing(mut self, id: UseCase, tokens_added: i64) -> Self {
        self.use_cases.push(UseCaseResult {
            proof: None,
            id,
            outcome: Outcome::Passed,
            reason: "It worked.".into(),
            trials: vec![],
        });
        Self { tokens_added, ..self }
    }
}
