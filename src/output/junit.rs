//! Gate results as a JUnit report: one test case for each gate on each subject.

use piprobe_shared::text;

use super::Unprobed;
use crate::gate::GateResult;

const MAX_TEXT_CHARS: usize = 4000;

pub fn render(results: &[GateResult], errors: &[Unprobed]) -> String {
    let mut cases: String =
        results.iter().map(|result| case(&result.subject, &result.gate, "failure", &result.failures)).collect();
    cases.extend(errors.iter().map(|error| case(&error.source, "probe", "error", std::slice::from_ref(&error.reason))));
    let failures = results.iter().filter(|result| !result.failures.is_empty()).count();
    let totals = format!(r#"tests="{}" failures="{failures}" errors="{}""#, results.len() + errors.len(), errors.len());
    format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {totals}>\n  <testsuite name=\"piprobe\" {totals}>\n{cases}  </testsuite>\n</testsuites>\n"
    )
}

fn case(subject: &str, name: &str, element: &str, problems: &[String]) -> String {
    let start = format!(r#"    <testcase classname="{}" name="{}""#, escape(subject), escape(name));
    let problems: Vec<_> = problems.iter().map(|problem| escape(problem)).collect();
    match problems.first() {
        None => format!("{start}/>\n"),
        Some(first) => format!(
            "{start}>\n      <{element} message=\"{first}\">{}</{element}>\n    </testcase>\n",
            problems.join("\n")
        ),
    }
}

fn escape(untrusted: &str) -> String {
    // XML has no way to write these two, and `one_line` spells out the control characters.
    let line = text::one_line(untrusted, MAX_TEXT_CHARS).replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
    quick_xml::escape::escape(line).into_owned()
}
