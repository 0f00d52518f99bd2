use proptest::prelude::*;

use crate::stack::{Entry, Filter, Format, Source, StackFile, export};

const SETTINGS: &str = r#"{
  "theme": "dark",
  "packages": [
    "npm:pi-demo@1.2.3",
    {"source": "npm:@acme/pack", "extensions": ["!legacy.ts"], "skills": []}
  ],
  "extensions": ["./guard.ts", "-builtin:mcp"]
}
"#;

const ORBI: &str = r#"base_branch = "main"

[[pi_extensions]]
source = "npm:pi-demo@1.2.3"
[pi_extensions.env]
DEMO_TOKEN = "s3cret"

[[pi_extensions]]
source = "npm:pi-off@1.0.0"
enabled = false
"#;

fn parse(name: &str, text: &str) -> StackFile {
    StackFile::parse(name, text.as_bytes()).unwrap()
}

fn error(name: &str, text: &str) -> String {
    StackFile::parse(name, text.as_bytes()).unwrap_err().to_string()
}

fn sources(entries: &[Entry]) -> Vec<String> {
    entries.iter().map(|entry| entry.source.to_string()).collect()
}

#[test]
fn settings_give_packages_with_their_filters_and_lines() {
    let file = parse("settings.json", SETTINGS);
    assert_eq!(sources(&file.packages), ["npm:pi-demo@1.2.3", "npm:@acme/pack"]);
    assert_eq!(file.packages[1].place.as_deref(), Some("settings.json:5"));
    assert_eq!(file.packages[1].filter.skills, Some(Vec::new()));
    assert_eq!(sources(&file.extensions), ["./guard.ts"]);
    assert_eq!(file.extension_patterns, ["-builtin:mcp"]);
    assert!(file.findings.is_empty());
}

#[test]
fn orbi_gives_enabled_sources_and_keeps_no_value_from_env() {
    let file = parse("orbi.toml", ORBI);
    assert_eq!(sources(&file.packages), ["npm:pi-demo@1.2.3"]);
    let kept = format!("{file:?}");
    assert!(kept.contains("DEMO_TOKEN") && !kept.contains("s3cret"));
}

#[test]
fn a_byte_order_mark_and_crlf_change_nothing() {
    for (name, text) in [("settings.json", SETTINGS), ("orbi.toml", ORBI)] {
        assert_eq!(
            parse(name, &format!("\u{feff}{}", text.replace('\n', "\r\n"))),
            StackFile { has_byte_order_mark: true, ..parse(name, text) }
        );
    }
}

#[test]
fn settings_without_packages_are_an_empty_stack() {
    for text in ["", "\n", "{}", r#"{"packages": []}"#, r#"{"packages": null, "skills": {"old": "form"}}"#] {
        assert_eq!(parse("settings.json", text), StackFile { format: Format::Settings, ..StackFile::default() });
    }
}

#[test]
fn pasted_text_is_known_by_its_content() {
    assert_eq!(parse("pasted", SETTINGS).format, Format::Settings);
    assert_eq!(parse("pasted", ORBI).format, Format::Orbi);
    let list = parse("pasted", "# mine\npi install npm:a@1.0.0\nb, @c/d\r\n");
    assert_eq!(sources(&list.packages), ["npm:a@1.0.0", "npm:b", "npm:@c/d"]);
}

#[test]
fn errors_name_the_file_the_line_and_the_cause() {
    for (name, text, start) in [
        ("s.json", "{\n// mine\n}", "s.json:2: JSON allows no comments"),
        ("s.json", "{\"packages\": [\n\"npm:a\",\n]}", "s.json:2: JSON allows no trailing comma"),
        ("s.json", "{\"packages\": [],\n}", "s.json:1: JSON allows no trailing comma"),
        ("s.json", "{\n“packages”: []}", "s.json:2: strings take straight quotes"),
        ("s.json", "```json\n{}\n```", "s.json:1: a Markdown code fence"),
        ("o.toml", "\na\u{a0}= 1", "o.toml:2: invalid TOML: a no-break space"),
        ("s.json", "{\"packages\": [\n", "s.json:1: the file ends before"),
        ("s.json", "{\n\"packages\": \"npm:a\"}", "s.json:2: \"packages\" must be a list"),
        ("s.json", "{\"packages\": [\n\n{\"skills\": []}]}", "s.json:3: a package must be a string, or"),
        ("s.json", "{\"packages\": [\n\"npm:a b\"]}", "s.json:2: \"a b\" is not an npm package name"),
        ("s.json", "{\0}\0", "s.json:1: it is not UTF-8"),
        ("o.toml", "[[pi_extensions]]\nsource = \"npm:a@^1\"", "o.toml:2: Orbi rejects npm:a@^1, which has no exact"),
        ("o.toml", "\n[pi_extensions]\nsource = \"npm:a@1.0.0\"", "o.toml:2: each extension must be a table"),
        ("o.toml", "\n\n[[pi_extensions]]\n", "o.toml:3: each [[pi_extensions]] table needs"),
        ("o.toml", "[[pi_extensions]]\nsource = npm:a", "o.toml:2: invalid TOML"),
    ] {
        let message = error(name, text);
        assert!(message.starts_with(start), "{message}");
    }
}

#[test]
fn oversized_input_is_refused() {
    assert!(error("s.json", &" ".repeat(2 << 20)).contains("larger than 1 MiB"));
    assert!(error("pasted", &"a ".repeat(501)).contains("more than 500"));
    assert!(error("s.json", &format!(r#"{{"extensions": ["{}"]}}"#, "{a,b}".repeat(20))).contains("too many choices"));
}

#[test]
fn what_pi_would_silently_ignore_is_reported() {
    let text = r#"{"Packages": [], "packages": [], "packages": ["npm:a@1.0.0", {"source": "npm:a@2.0.0", "skill": []}],
        "extensions": ["npm:b"]}"#;
    let file = parse("settings.json", text);
    let messages: Vec<_> = file.findings.iter().map(|finding| finding.message.as_str()).collect();
    assert_eq!(
        messages,
        [
            "\"packages\" is set twice, and Pi reads only the last.",
            "The key \"Packages\" is ignored without a word.",
            "The key \"skill\" is ignored without a word.",
            "Pi takes npm:b under \"extensions\" for a path, and loads nothing from it.",
            "a is listed twice; Pi loads npm:a@1.0.0 only.",
        ]
    );
    assert_eq!(sources(&parse("app/.pi/settings.json", text).packages), ["npm:a@2.0.0"]);
}

fn entries() -> impl Strategy<Value = Vec<Entry>> {
    let source = prop_oneof![
        "npm:(@[a-c]/)?[a-z]{1,4}@[1-9]\\.[0-9]\\.0",
        "git:host/[a-c]/r@v[1-9]",
        "\\./[a-c \"'\\\\#é]{0,6}x"
    ];
    let patterns = proptest::option::of(proptest::collection::vec("[!+-]?[a-c*/\"]{1,5}", 0..3));
    let entry = (source, patterns.clone(), patterns).prop_map(|(source, extensions, skills)| Entry {
        filter: Filter { extensions, skills, ..Filter::default() },
        ..Source::from_setting(&source).unwrap().into()
    });
    proptest::collection::vec(entry, 0..6)
        .prop_map(|packages| StackFile { packages, ..StackFile::default() }.without_repeats(false).packages)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn an_export_reads_back_as_the_same_stack(entries in entries()) {
        let read = parse("settings.json", &export::settings_json(&entries)).packages;
        prop_assert_eq!(&read.into_iter().map(|entry| Entry { place: None, ..entry }).collect::<Vec<_>>(), &entries);
        prop_assert_eq!(sources(&parse("orbi.toml", &export::orbi_toml(&entries)).packages), sources(&entries));
    }

    #[test]
    fn a_damaged_file_is_read_or_refused_at_one_of_its_lines(
        text in prop_oneof![Just(SETTINGS), Just(ORBI)],
        at in 0..SETTINGS.len(),
        cut in 0..8usize,
        inserted in "[\\[\\]{}\",:=#/\\\\\n\u{1b}é“ a0]{0,3}",
    ) {
        let damaged = format!("{}{inserted}{}", &text[..at.min(text.len())], &text[(at + cut).min(text.len())..]);
        if let Err(error) = StackFile::parse("pasted", damaged.as_bytes()) {
            prop_assert!((1..=damaged.split('\n').count()).contains(&error.line));
            prop_assert!(!error.cause.contains(char::is_control));
        }
    }
}
