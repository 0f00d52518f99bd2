//! Searching a package's slash commands for one that does a task.

use std::collections::{HashSet, VecDeque};

use crate::{
    agent::{self, has_word, position},
    session::{CallResult, Person, Session},
};

const MAX_COMMANDS: usize = 6;
const MAX_LINES: usize = 20;
/// Subcommands of most packages that start something. They are tried after those that a task names.
const STARTING: &str = "on enable start run now new set add";
/// These would undo what a search is after, or end Pi.
pub const UNDOING: &str = "off disable stop cancel pause clear reset delete remove uninstall logout quit exit help";

/// Command lines that may do a task, the likeliest first.
pub struct CommandSearch {
    queue: VecDeque<String>,
    tried: HashSet<String>,
    verbs: String,
    argument: String,
}

impl CommandSearch {
    /// Each command is tried with the argument and without it, and then with each subcommand that its description,
    /// the README or its own output names. The person types the argument into any dialog that asks for a text.
    pub fn new(session: &mut Session, verbs: &str, argument: &str) -> Self {
        let (verbs, argument) = (format!("{verbs} {STARTING}"), argument.to_owned());
        let mut commands = if session.stays_up() { session.loaded().commands } else { Vec::new() };
        commands.sort_by_key(|command| {
            (
                has_word(&command.name, UNDOING),
                position(&command.name, &verbs).unwrap_or(usize::MAX),
                command.name.len(),
            )
        });
        commands.truncate(MAX_COMMANDS);
        session.person = Person::Proceeds(argument.clone());
        let mut search = Self { queue: VecDeque::new(), tried: HashSet::new(), verbs, argument };
        for command in &commands {
            search.add(&format!("/{}", command.name));
        }
        for command in &commands {
            let name = format!("/{}", command.name);
            let alternatives = command.description.split([' ', '(', '[', '<']).filter(|word| word.contains('|'));
            let alternatives: String = alternatives.map(|list| format!("\n{name} {list}")).collect();
            search.add_subcommands(&name, &[&command.description, &alternatives, session.sandbox.readme()].join("\n"));
        }
        search
    }

    /// Runs lines until one ends without an error. Returns the command's name, with its slash.
    pub async fn next(&mut self, session: &mut Session<'_>) -> anyhow::Result<Option<(String, CallResult)>> {
        while let Some(line) = self.queue.pop_front().filter(|_| self.tried.len() < MAX_LINES && session.is_open()) {
            if !self.tried.insert(line.clone()) {
                continue;
            }
            let name = line.split(' ').next().unwrap_or_default();
            let Some(result) = session.command(&line).await? else { continue };
            self.add_subcommands(name, &result.text);
            if !result.is_error {
                return Ok(Some((name.to_owned(), result)));
            }
        }
        Ok(None)
    }

    fn add(&mut self, line: &str) {
        self.queue.extend([format!("{line} {}", self.argument).trim_end().to_owned(), line.to_owned()]);
    }

    fn add_subcommands(&mut self, name: &str, text: &str) {
        let mut words = agent::subcommands(text, name);
        words.retain(|word| !has_word(word, UNDOING));
        words.sort_by_key(|word| position(word, &self.verbs).unwrap_or(usize::MAX));
        words.into_iter().take(MAX_LINES).for_each(|word| self.add(&format!("{name} {word}")));
        // A whole example, if it has no placeholder.
        let examples = text.lines().filter_map(|line| line[line.find(&format!("{name} "))?..].split(['`', '#']).next());
        let is_usable = |line: &&str| {
            line.split(' ').count() > 2
                && !line.contains(['<', '[', '|'])
                && !line.contains("  ")
                && !has_word(line, UNDOING)
        };
        self.queue.extend(examples.map(str::trim).filter(is_usable).take(2).map(str::to_owned));
    }
}
