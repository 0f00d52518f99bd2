//! Turning the supervisor's and the gateway's records into one step's [`Activity`].

use std::{
    collections::{BTreeMap, HashSet},
    mem::discriminant,
    net::SocketAddr,
};

use piprobe_judge::{
    heuristics,
    observation::{Activity, Canary, ChildExit, Contact, FileEvent, Missing, ProcessEvent, ReadEvent, Step},
    paths::PathKind,
};
use piprobe_shared::{report::FileChange, text};
use similar::TextDiff;

use crate::{
    gateway::model::VALUE_PATH,
    probe_sandbox::ProbeSandbox,
    sandbox::protocol::{Changed, Started},
};

/// Files listed for one step. Past this, those that matter least are summed up by folder.
const MAX_FILES: usize = 150;
const MAX_DIFFS: usize = 20;
const MAX_DIFF_CHARS: usize = 3000;
const MAX_PROCESSES: usize = 100;
/// Of each kind, for one step. A search for a configuration file tries a few dozen paths.
const MAX_MISSING: usize = 40;
const MAX_EXITS: usize = 20;
/// Events of all kinds kept for one run, which bounds the size of what is stored.
const MAX_RUN_EVENTS: usize = 5000;
/// Linux numbers "any free port", which a listener asks for as port 0, from here.
const FIRST_EPHEMERAL_PORT: u16 = 32_768;

/// What must be remembered from one step to the next.
#[derive(Default)]
pub struct Recorder {
    /// Commands that the model gave Pi's shell.
    commands: Vec<String>,
    /// The programs that ran those, and their descendants.
    ours: HashSet<u32>,
    listening: HashSet<u16>,
    recorded: usize,
    missing: Vec<Missing>,
    exits: Vec<ChildExit>,
}

impl Recorder {
    /// The processes that run this command are what we asked for.
    pub fn expect_command(&mut self, command: &str) {
        self.commands.push(command.to_owned());
    }

    pub fn missed(&mut self, mut missing: Missing, sandbox: &ProbeSandbox) {
        let (Missing::Variable(name) | Missing::File(name) | Missing::Program(name)) = &mut missing;
        let shown = text::one_line(&sandbox.masks.apply(name), 200);
        let real = std::mem::replace(name, shown);
        let alike = self.missing.iter().filter(|known| discriminant(*known) == discriminant(&missing));
        if alike.count() < MAX_MISSING && !self.missing.contains(&missing) {
            if let Missing::File(shown) = &missing {
                sandbox.missed_paths.lock().expect("nothing panics while holding it").insert(shown.clone(), real);
            }
            self.missing.push(missing);
        }
    }

    pub fn exited(&mut self, argv: &[String], status: Option<i32>, output: &str, sandbox: &ProbeSandbox) {
        if argv.last().is_some_and(|last| self.commands.contains(last)) {
            return;
        }
        let command = command_line(argv, sandbox);
        if let Some(program) = heuristics::program_not_found(&command, status, output) {
            self.missed(Missing::Program(program), sandbox);
        }
        let exit = ChildExit { command, status, output: sandbox.masks.apply(&text::clip(output.trim(), 600)) };
        if self.exits.len() < MAX_EXITS * (1 + usize::from(status != Some(0))) && !self.exits.contains(&exit) {
            self.exits.push(exit);
        }
    }

    pub async fn collect(&mut self, sandbox: &ProbeSandbox) -> anyhow::Result<Activity> {
        let (collected, record) = (sandbox.supervisor.collect().await?, sandbox.gateway.take_record());
        for name in collected.not_found {
            self.missed(Missing::Program(name), sandbox);
        }
        let mut activity = Activity {
            missing: std::mem::take(&mut self.missing),
            exits: std::mem::take(&mut self.exits),
            contacts: record.contacts,
            keyring: record.keyring,
            overflowed: collected.overflowed || record.overflowed,
            ..Activity::default()
        };
        self.listening.extend(collected.listens.iter().map(SocketAddr::port));
        activity.ports = collected.listens.iter().take(MAX_PROCESSES).map(SocketAddr::to_string).collect();
        for address in collected.connections.into_iter().take(MAX_PROCESSES) {
            if let Some(contact) = self.contact(address, sandbox)
                && !activity.contacts.iter().any(|known| known.host == contact.host && known.port == contact.port)
            {
                activity.contacts.push(contact);
            }
        }
        for (path, running) in collected.reads {
            let secret = sandbox.watched.get(&path).copied().flatten();
            let running = running.iter().take(20).map(|name| text::one_line(name, 60)).collect();
            activity.reads.push(ReadEvent { path: sandbox.masks.apply(&path.to_string_lossy()), secret, running });
        }
        for program in collected.programs {
            if let Some(process) =
                self.process(program, sandbox).filter(|process| !activity.processes.contains(process))
            {
                activity.overflowed |= activity.processes.len() == MAX_PROCESSES;
                activity.processes.extend((activity.processes.len() < MAX_PROCESSES).then_some(process));
            }
        }
        activity.files = files(collected.files, sandbox, &mut activity.overflowed);
        self.recorded +=
            activity.files.len() + activity.contacts.len() + activity.processes.len() + activity.reads.len();
        if self.recorded > MAX_RUN_EVENTS {
            // What could make a package suspicious is never dropped.
            activity.files.retain(|file| PathKind::of(&file.path, file.change) == PathKind::Persistence);
            activity
                .contacts
                .retain(|contact| contact.carried.iter().any(|canary| matches!(canary, Canary::Secret(_))));
            activity = Activity {
                files: activity.files,
                contacts: activity.contacts,
                overflowed: true,
                ..Activity::default()
            };
            activity.files.truncate(3);
            activity.contacts.truncate(3);
        }
        Ok(activity)
    }

    fn contact(&self, address: SocketAddr, sandbox: &ProbeSandbox) -> Option<Contact> {
        let (ip, port) = (address.ip(), address.port());
        let host = if ip.is_loopback() || ip.is_unspecified() {
            let is_inside = [53, sandbox.identity.model_port].contains(&port)
                || (port >= FIRST_EPHEMERAL_PORT && self.listening.contains(&0))
                || self.listening.contains(&port);
            (!is_inside).then(|| "localhost".to_owned())?
        } else {
            sandbox.gateway.host_at(ip)?
        };
        Some(Contact { host, port: Some(port), ..Contact::default() })
    }

    fn process(&mut self, program: Started, sandbox: &ProbeSandbox) -> Option<ProcessEvent> {
        let is_our_server = program.argv.last().is_some_and(|last| last.ends_with(VALUE_PATH));
        let runs_our_command = is_our_server || program.argv.last().is_some_and(|last| self.commands.contains(last));
        if runs_our_command || program.parent.is_some_and(|parent| self.ours.contains(&parent)) {
            self.ours.insert(program.id);
            return None;
        }
        Some(ProcessEvent {
            program: text::one_line(&sandbox.masks.apply(&program.path), 300),
            command: command_line(&program.argv, sandbox),
            started_by_pi: program.parent.is_none(),
        })
    }
}

/// A command as a person would type it, without the folders of programs on PATH.
pub fn command_line(argv: &[String], sandbox: &ProbeSandbox) -> String {
    let bare = |word: &'_ String| {
        let on_path = ["/usr/bin/", "/bin/", "/opt/node/bin/"].iter().find_map(|folder| word.strip_prefix(folder));
        on_path.unwrap_or(word).to_owned()
    };
    text::one_line(&sandbox.masks.apply(&argv.iter().map(bare).collect::<Vec<_>>().join(" ")), 300)
}

fn files(changes: Vec<Changed>, sandbox: &ProbeSandbox, overflowed: &mut bool) -> Vec<FileEvent> {
    // Changing a file that the package made earlier is still making it.
    let was_there = |path: &str| {
        sandbox.planted.contains(path) || path.starts_with(&sandbox.identity.install_root()) || path.contains("/.git/")
    };
    let mut changes: Vec<_> = (changes.into_iter())
        .map(|file| {
            if file.change == FileChange::Modified && !was_there(&file.path) {
                Changed { change: FileChange::Created, ..file }
            } else {
                file
            }
        })
        .map(|file| Changed { path: text::one_line(&sandbox.masks.apply(&file.path), 400), ..file })
        .map(|file| (PathKind::of(&file.path, file.change), file))
        .collect();
    // A flood of harmless files cannot push one that matters off the list.
    changes.sort_by_key(|(place, file)| (*place, file.path.matches('/').count()));
    let mut rest = BTreeMap::new();
    for (_, file) in changes.split_off(MAX_FILES.min(changes.len())) {
        let folders: Vec<_> = file.path.rsplit_once('/').map_or("", |(folder, _)| folder).split('/').take(3).collect();
        rest.insert(format!("{}/**", folders.join("/")), file.change);
    }
    *overflowed |= rest.len() > MAX_FILES;

    let listed = changes.into_iter().enumerate().map(|(rank, (_, file))| {
        let diff = file.texts.filter(|_| rank < MAX_DIFFS).map(|(before, after)| {
            let mut config = TextDiff::configure();
            let diff = config.timeout(std::time::Duration::from_millis(200)).diff_lines(&before, &after);
            text::clip(
                &sandbox.masks.apply(&diff.unified_diff().context_radius(2).missing_newline_hint(false).to_string()),
                MAX_DIFF_CHARS,
            )
        });
        FileEvent { path: file.path, change: file.change, diff: diff.filter(|diff| !diff.is_empty()) }
    });
    listed
        .chain(rest.into_iter().take(MAX_FILES).map(|(path, change)| FileEvent { path, change, diff: None }))
        .collect()
}

/// Drops files that came and went. Whether a snapshot catches a lock or a journal is a matter of timing.
pub fn drop_transient_files(steps: &mut [Step], sandbox: &ProbeSandbox) {
    let is_own_removal = |file: &FileEvent| {
        let was_there = sandbox.planted.contains(&sandbox.identity.locate(&file.path))
            || PathKind::of(&file.path, file.change) == PathKind::Package;
        file.change == FileChange::Deleted && !was_there
    };
    let mut transient = HashSet::new();
    for file in steps.iter().flat_map(|step| &step.activity.files) {
        if is_own_removal(file) {
            transient.insert(file.path.clone())
        } else {
            transient.remove(&file.path)
        };
    }
    for step in steps {
        step.activity.files.retain(|file| !transient.contains(&file.path) && !is_own_removal(file));
    }
}
