//! A package's versions, and what changed in behaviour between two of them.

use axum::response::Response;
use piprobe_shared::{Verdict, text};

use super::Extent;
use crate::{
    http::{Link, Name, RequestContext, Result},
    query::{
        detail::{Detail, Release},
        pin::{Pinned, ProbeState},
    },
    ui::{Html, Page, each, format, join, lists, maybe, parts::*, when},
};

const VERSIONS: usize = 8;
/// The form for any two versions suggests this many.
const SUGGESTED_VERSIONS: usize = 30;

pub fn versions(pinned: &Pinned, detail: &Detail, extent: &Extent) -> Html {
    let (name, all) = (&pinned.package.name, &detail.versions);
    let pi = pinned.pi.as_deref().unwrap_or_default();
    let probed = |release: &&Release| release.verdicts.contains_key(pi);
    // Older versions are shown too if they were probed.
    let mut older_probed = 0..extent.most(VERSIONS);
    let shown = all
        .iter()
        .enumerate()
        .filter(|(at, release)| *at < extent.most(VERSIONS) || (probed(release) && older_probed.next().is_some()));
    let rows = shown.map(|(at, release)| {
        let page = pinned_link(release.version, name, release.version, pi);
        let badges = [
            when(release.removed, || badge("bad", "Removed")),
            when(release.deprecated.is_some(), || badge("warn", "Deprecated")),
        ];
        let before = probed(&release).then(|| all[at + 1..].iter().find(probed)).flatten();
        let changes = maybe(before, |before| {
            let href = Link::to(format!("/diff/{name}")).with("from", before.version).with("to", release.version);
            link(&href.with("pi", pi).done(), &format!("Since {}", before.version))
        });
        let verdict = release.verdicts.get(pi).map_or_else(|| muted("Not probed"), |&verdict| verdict_badge(verdict));
        [cluster([page].into_iter().chain(badges)), maybe(release.published_at, time), verdict, changes]
    });
    let table = table("Versions", &["Version", "Published", &format!("On Pi {pi}"), "What changed"], rows);
    let previous = all.iter().skip_while(|release| release.version != pinned.package.version()).nth(1).or(all.first());
    let form = maybe(previous.filter(|_| all.len() > 1), |previous| {
        diff_form(pinned, previous.version, pinned.package.version())
    });
    let log = Link::to("/changes").with("package", name).with("show", "all").done();
    when(!all.is_empty(), || {
        join([table, extent.rest(all.len(), VERSIONS, "versions"), form, cluster([link(&log, "Its change log")])])
    })
}

fn diff_form(pinned: &Pinned, from: &str, to: &str) -> Html {
    let field = |label: &str, name: &str, value: &str| {
        markup! { <label class="field">{label}<input type="text" name=name value=value list="releases" size="12" required /></label> }
    };
    let suggested = each(
        pinned.records.versions.iter().take(SUGGESTED_VERSIONS),
        |row| markup! { <option value=row.version.as_str()></option> },
    );
    markup! {
        <form class="inline-form" action=format!("/diff/{}", pinned.package.name)>
            {field("From version", "from", from)}
            {field("To version", "to", to)}
            <datalist id="releases">{suggested}</datalist>
            {hidden("pi", pinned.pi.as_deref().unwrap_or_default())}
            <button>"What changed in behaviour"</button>
        </form>
    }
}

pub async fn show_diff(context: RequestContext, name: Name) -> Result<Response> {
    let diff = context.version_diff(name.package()?).await?;
    let (from, to) = (&diff.from.package, &diff.to.package);
    let pi = diff.to.pi.as_deref().unwrap_or_default();
    let title = format!("{} from {} to {}", to.name, from.version(), to.version());
    let lead = format!("What changed in its behaviour, on Pi {pi}.");
    let is_waiting = [&diff.from, &diff.to].iter().any(|side| side.probe == ProbeState::Queued);
    let sides = each([from, to], |package| {
        let page = pinned_link(package.version(), &package.name, package.version(), pi);
        let tokens = maybe(package.measured_tokens(), |tokens| {
            let tools = text::count(package.tools().len(), "tool");
            note(&format!("{tools}, {} tokens per request.", format::number(tokens)))
        });
        markup! { <div class=format!("verdict {}", tone(package.verdict))>{cluster([page, verdict_badge(package.verdict)])}{paragraph(&package.summary())}{tokens}</div> }
    });
    let differences = match &diff.differences {
        Some(none) if none.is_empty() => empty(
            "No change in behaviour",
            "Both have the same verdict, outcomes, tools, hosts and warnings, and about the same cost.",
            Html::default(),
        ),
        Some(differences) => markup! { <div class="panel">{lists::differences(differences)}</div> },
        None if is_waiting => empty(
            "Waiting for a probe",
            "The version that has no report is at the front of the queue.",
            Html::default(),
        ),
        None => {
            let unprobed = if from.verdict == Verdict::Pending { from } else { to };
            let why = format!("{} has no report, and cannot be probed now.", unprobed.version());
            empty("Nothing to compare", &why, Html::default())
        }
    };
    let body = markup! {
        {page_heading(&title, &lead, button_link(&format::package_url(&to.name), "Back to the package"))}
        <div class="halves">{sides}</div>
        {section("differences", "Differences", differences)}
        {diff_form(&diff.to, from.version(), to.version())}
    };
    Ok(Page { is_waiting, is_unlisted: true, ..Page::new(&title, &lead, body) }.respond(&context))
}
