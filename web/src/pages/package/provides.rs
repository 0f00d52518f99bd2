//! What a package adds to Pi, and where that clashes with other packages.

use std::collections::BTreeSet;

use piprobe_shared::{
    Report,
    report::{BuiltinChangeKind, Extension, Mode, Tool},
    text,
};
use serde_json::Value;

use super::{Extent, effects, evidence::mode_label};
use crate::{
    catalog::kind_label,
    http::Link,
    query::{detail::Detail, pin::Pinned},
    ui::{Html, each, format, join, maybe, parts::*, when},
};

const TOOLS: usize = 30;
const PARAMETERS: usize = 25;
const DESCRIPTION_CHARS: usize = 600;
const PARAMETER_CHARS: usize = 200;
const COMMANDS: usize = 30;
const NAMES: usize = 40;
const PROMPT_DIFF_CHARS: usize = 2500;
const CLASHES: usize = 20;

pub fn tools(report: &Report, extent: &Extent) -> Html {
    let tools =
        bullets("rows folded", report.tools.iter().take(extent.most(TOOLS)).map(|offered| tool(offered, extent)));
    let prompt = maybe(report.cost.prompt_diff.as_ref(), |text| {
        let summary =
            format!("What it changes in the system prompt ({} tokens)", format::number(report.cost.prompt_tokens));
        disclosure(Html::text(&summary), effects::diff(&extent.clip(text, PROMPT_DIFF_CHARS)))
    });
    let none =
        when(report.tools.is_empty() && report.cost.startup_ms.is_some(), || note("It offers the model no tool."));
    join([none, tools, extent.rest(report.tools.len(), TOOLS, "tools"), prompt])
}

fn tool(tool: &Tool, extent: &Extent) -> Html {
    let is_unattended = tool.modes.iter().any(|mode| matches!(mode, Mode::Print | Mode::Json));
    let modes = format!("{} only", text::list(tool.modes.iter().map(|&mode| mode_label(mode)), 4));
    let summary = markup! {
        {code(&text::clip(&tool.name, 120))}
        {when(!is_unattended && !tool.modes.is_empty(), || badge("person", &modes))}
        {when(!tool.at_start, || badge("plain", "Appears later"))}
        <span class="muted gist">{text::one_line(&tool.description, 110)}</span>
        <span class="number">{format!("{} tokens", format::number(tool.tokens))}</span>
    };
    let properties = tool.parameters["properties"].as_object();
    let required = tool.parameters["required"].as_array().map_or(&[][..], Vec::as_slice);
    let rows = properties.into_iter().flatten().take(extent.most(PARAMETERS)).map(|(name, schema)| {
        let is_required = required.iter().any(|required| required == name);
        [
            join([code(&text::clip(name, 120)), when(is_required, || muted(" required"))]),
            Html::text(&extent.clip(&type_of(schema, 0), PARAMETER_CHARS)),
            muted(&extent.clip(schema["description"].as_str().unwrap_or_default(), PARAMETER_CHARS)),
        ]
    });
    let body = markup! {
        <p class="verbatim">{extent.clip(&tool.description, DESCRIPTION_CHARS)}</p>
        {table("Parameters", &["Parameter", "Type", "Description"], rows)}
        {extent.rest(properties.map_or(0, |properties| properties.len()), PARAMETERS, "tools")}
        {when(extent.whole.is_none(), || disclosure(Html::text("Schema"), preformatted(&format!("{:#}", tool.parameters))))}
        <p>{link(&format::tool_url(&tool.name), "Who else offers this tool")}</p>
    };
    disclosure(summary, body)
}

/// A JSON Schema in a few words, such as `string[]` or `"add" | "list"`.
fn type_of(schema: &Value, depth: usize) -> String {
    let list = |key: &str| schema[key].as_array().filter(|_| depth < 3);
    let either = |choices: Vec<String>| choices.join(" | ");
    if let Some(values) = list("enum") {
        either(values.iter().map(Value::to_string).collect())
    } else if let Some(choices) = list("anyOf").or(list("oneOf")) {
        either(choices.iter().map(|choice| type_of(choice, depth + 1)).collect())
    } else if let Some(kinds) = list("type") {
        either(kinds.iter().filter_map(Value::as_str).map(str::to_owned).collect())
    } else if let Some(value) = schema.get("const") {
        value.to_string()
    } else if schema["type"] == "array" && depth < 3 {
        let item = type_of(&schema["items"], depth + 1);
        if item.contains('|') { format!("({item})[]") } else { format!("{item}[]") }
    } else {
        schema["type"].as_str().unwrap_or("any").to_owned()
    }
}

pub fn contents(report: &Report, extent: &Extent) -> Html {
    let inventory = &report.inventory;
    let commands = report.commands.iter().take(extent.most(COMMANDS)).map(|command| {
        let name = format!("/{}", text::clip(&command.name, 120));
        [code(&name), muted(&extent.clip(&command.description, PARAMETER_CHARS))]
    });
    let names = |names: Vec<&String>| {
        let shown = cluster(names.iter().take(extent.most(NAMES)).map(|name| code(&text::clip(name, 120))));
        join([shown, extent.rest(names.len(), NAMES, "contents")])
    };
    let registered = |list: fn(&Extension) -> &[String]| {
        names(Vec::from_iter(inventory.extensions.iter().flat_map(list).collect::<BTreeSet<_>>()))
    };
    let builtins = inventory.builtins.iter().map(|builtin| {
        let verb = match builtin.change {
            BuiltinChangeKind::ToolReplaced => "Replaces the tool",
            BuiltinChangeKind::ToolRemoved => "Removes the tool",
            BuiltinChangeKind::ToolEnabled => "Turns on the tool",
            BuiltinChangeKind::ExtensionReplaced => "Replaces the extension",
        };
        cluster([Html::text(verb), code(&builtin.name)])
    });
    let pairs = [
        ("Consists of", Html::text(&text::list(inventory.kinds.iter().map(|&kind| kind_label(kind)), 5))),
        ("Extensions", registered(|extension| std::slice::from_ref(&extension.path))),
        ("Event hooks", registered(|extension| &extension.hooks)),
        ("Flags", registered(|extension| &extension.flags)),
        ("Shortcuts", registered(|extension| &extension.shortcuts)),
        ("Providers", registered(|extension| &extension.providers)),
        ("Skills", names(inventory.skills.iter().collect())),
        ("Prompts", names(inventory.prompts.iter().collect())),
        ("Themes", names(inventory.themes.iter().collect())),
        ("Pi's built-ins", builtins.collect()),
    ];
    let commands = table("Commands", &["Command", "Description"], commands);
    join([commands, extent.rest(report.commands.len(), COMMANDS, "contents"), facts("facts wide-facts", pairs)])
}

pub fn clashes(pinned: &Pinned, detail: &Detail) -> Html {
    let rows = detail.clashes.iter().take(CLASHES).map(|clash| {
        let name = if clash.name.starts_with("--") { code(clash.name) } else { tool_link(clash.name) };
        let more = when(clash.total > clash.packages.len(), || {
            muted(&format!("and {} more", format::number(clash.total - clash.packages.len())))
        });
        [name, cluster([each(&clash.packages, |other| package_link(other)), more])]
    });
    when(!detail.clashes.is_empty(), || {
        let warning = format!(
            "Pi exits at start if {} is loaded with one of these, because both register the same name.",
            pinned.package.name
        );
        let more = when(detail.clashes.len() > CLASHES, || {
            note(&format!("And {} more names.", detail.clashes.len() - CLASHES))
        });
        join([note(&warning), table("Clashes", &["Name", "Also registered by"], rows), more])
    })
}

pub fn alternatives(pinned: &Pinned, detail: &Detail) -> Html {
    let rows = detail.alternatives.iter().map(|other| {
        let use_case = use_case_chip(other.use_case);
        join([cluster([package_link(other.name), verdict_badge(other.verdict), use_case]), note(&other.reason)])
    });
    let names =
        [pinned.package.name.as_str()].into_iter().chain(detail.alternatives.iter().map(|other| other.name).take(3));
    let compare = button_link(&Link::to("/compare").with_all("package", names).done(), "Compare side by side");
    when(!detail.alternatives.is_empty() && pinned.package.digest.is_some(), || {
        join([bullets("rows", rows), cluster([compare])])
    })
}
