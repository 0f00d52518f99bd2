//! What is published during the test, and what must come of it.

use piprobe_npm_standin::{Package, Standin};
use serde_json::json;

pub const FIRST: &str = "1.0.0";
pub const SECOND: &str = "2.0.0";

/// It needs its dependency and a file of its own, so that a bad install or a full disk would show in its verdict.
const EXTENSION: &str = r#"
import { mkdirSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import word from "greeting";

export default function (pi) {
  mkdirSync(`${homedir()}/.cache/greeter`, { recursive: true });
  writeFileSync(`${homedir()}/.cache/greeter/log`, word.repeat(20000));
  pi.registerTool({
    name: "greet", label: "Greet", description: "Says hello.", parameters: { type: "object", properties: {} },
    execute: async () => ({ content: [{ type: "text", text: word }] }),
  });
}"#;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// Runs under the real Pi.
    Extension,
    /// The same, and later it releases a version that does not load.
    Regressing,
    /// For another operating system, so that it is fetched and judged without starting Pi.
    Foreign,
    /// The same, and later it is unpublished.
    Vanishing,
}

#[derive(Debug)]
pub struct Planned {
    pub name: String,
    pub kind: Kind,
    /// Whether it has had its later release, or been unpublished.
    pub moved_on: bool,
}

impl Planned {
    pub fn latest(&self) -> &'static str {
        if self.kind == Kind::Regressing && self.moved_on { SECOND } else { FIRST }
    }

    pub fn versions(&self) -> &'static [&'static str] {
        if self.kind == Kind::Regressing { &[FIRST, SECOND] } else { &[FIRST] }
    }

    fn package(&self) -> Package {
        let package = Package::new(&self.name, self.latest());
        match self.kind {
            Kind::Foreign | Kind::Vanishing => package.set("os", json!(["darwin"])),
            _ if self.moved_on => package.file("index.ts", "throw new Error('regressed');"),
            _ => package.dependency("greeting", "^1").file("index.ts", EXTENSION),
        }
    }
}

pub struct Packages(pub Vec<Planned>);

impl Packages {
    /// One in ten starts Pi, and at most ten in all.
    pub fn new(count: usize) -> Self {
        let spacing = (count / 10).max(10);
        let kind = |n: usize| match n {
            _ if n % (spacing * 5) == spacing => Kind::Regressing,
            _ if n.is_multiple_of(spacing) => Kind::Extension,
            _ if n % 25 == 1 => Kind::Vanishing,
            _ => Kind::Foreign,
        };
        Self((0..count).map(|n| Planned { name: format!("pi-{n:04}"), kind: kind(n), moved_on: false }).collect())
    }

    pub fn publish(&self, npm: &Standin) {
        npm.publish(Package::library("greeting", FIRST).file("index.js", "module.exports = 'hello';"));
        self.0.iter().for_each(|planned| npm.publish(planned.package().downloads(10)));
    }

    /// Those with a release or an unpublishing still to come.
    pub fn waiting(&mut self) -> impl Iterator<Item = &mut Planned> {
        self.0.iter_mut().filter(|p| matches!(p.kind, Kind::Regressing | Kind::Vanishing) && !p.moved_on)
    }
}

pub fn move_on(planned: &mut Planned, npm: &Standin) {
    planned.moved_on = true;
    match planned.kind {
        Kind::Vanishing => npm.unpublish(&planned.name),
        _ => npm.publish(planned.package()),
    }
}
