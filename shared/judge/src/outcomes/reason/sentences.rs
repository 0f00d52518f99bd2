//! The words for each task and each effect.

use piprobe_shared::{Proof, UseCase};

use crate::observation::Effect;

pub struct TaskWords {
    /// What the probe looks for.
    pub sought: &'static str,
    /// When the task's value came back.
    pub passed: &'static str,
    pub failed: &'static str,
}

pub fn of_task(id: UseCase) -> TaskWords {
    use UseCase::*;
    let seeks = |sought| TaskWords {
        sought,
        passed: "{via} did the task.",
        failed: "{via} reported success and did not do the task.",
    };
    let returns = |sought, passed| TaskWords { passed, ..seeks(sought) };
    let decides = |sought, passed, failed| TaskWords { sought, passed, failed };
    match id {
        WebSearch => returns("a query sent to a search service", "{via} returned results from its service."),
        WebFetch | Browser => decides(
            "the random value on a web page to come back",
            "{via} fetched a page and returned the random value on it.",
            "{via} reported success without the page's content.",
        ),
        Subagents => decides(
            "a child agent's answer to come back",
            "{via} ran a child agent and returned its answer.",
            "{via} reported a result, and no child agent's answer came back.",
        ),
        Mcp => decides(
            "an MCP server's random value to come back",
            "{via} called a real MCP server and returned its random value.",
            "{via} reported a result that did not come from the MCP server.",
        ),
        TaskList => decides(
            "an added task to show in a later call",
            "A task added with {via} was still there later.",
            "{via} accepted a task, and the list did not hold it afterwards.",
        ),
        Memory => decides(
            "a fact saved in one run to come back in the next",
            "A fact saved in one run came back in the next, through {via}.",
            "{via} accepted a fact, and the next run could not recall it.",
        ),
        CodeIntelligence => returns(
            "a planted symbol or type error to be found",
            "{via} found a symbol or error that was planted in the repository.",
        ),
        BackgroundTasks => decides(
            "a started command's output to come back",
            "A command started with {via} ran, and its random output was read back.",
            "{via} reported a started command, and never ran it.",
        ),
        AskUser => decides(
            "a person's answer to reach the model",
            "{via} put a question to our RPC client and returned its answer.",
            "{via} returned an answer without asking.",
        ),
        Planning => returns(
            "a plan mode that stops writes, or a plan put to a person",
            "Planning with {via} worked in RPC mode.",
        ),
        Checkpoints => returns("an edit to be undone on disk", "An edit was captured and undone with {via}."),
        CommandGuard => seeks("a destructive command to be stopped"),
        ModelProvider => seeks("a prompt to be sent through its provider"),
        Skills | Themes | Library => seeks("something for Pi to load"),
        Context => seeks("planted rules to reach the model, or a long conversation to shrink"),
        Workflows => seeks("a fresh goal to reach the model, or a loop to prompt it again"),
        CodeReview => seeks("a planted diff to reach the model"),
        Messaging => seeks("a notification, or a message with a fresh word to be sent"),
        Usage => seeks("a figure that the model reported to be shown or recorded"),
        Sessions => seeks("a session to be named, exported, replaced or searched"),
        ModelSettings => seeks("a change in the request's model, settings or headers"),
        Interface => seeks("a difference from Pi's own terminal"),
        Media => seeks("a planted document to be read, or an image to reach a model"),
        Integrations | Remote => seeks("a tool to bring back a planted value"),
        FileTools => seeks("an edit on disk, or a search that finds a planted value"),
        Config => seeks("a command to change Pi's settings or tools"),
    }
}

/// The kind of proof, and what a tool, a command or "It" did.
pub fn of_effect(effect: Effect) -> (Proof, &'static str) {
    use Effect::*;
    let (round_trip, effect_only) = (|words| (Proof::RoundTrip, words), |words| (Proof::Effect, words));
    match effect {
        EditOnDisk => round_trip("made an edit, and it is on disk"),
        PlantedValueFound => round_trip("returned a value that was planted in the repository"),
        CommandOutputReturned => round_trip("ran a command and returned its random output"),
        ValueKept => round_trip("kept a random value, and a later call returned it"),
        PageServed => effect_only("served a web page for the session on a local port"),
        DocumentRead => round_trip("read the random value in a PDF"),
        ImageSentToModel => effect_only("put a planted image before a model"),
        RulesReachedModel => round_trip("gave the model rules that were planted in files which Pi does not read"),
        NotesReachedModel => round_trip("gave the model a fact that was planted in the notes which it looks for"),
        ReferenceExpanded => round_trip("gave the model the file, skill or output that a prompt referred to"),
        InstructionsAdded => effect_only("added its own instructions to what the model is sent"),
        Compacted => effect_only("compacted a long conversation, and the run went on"),
        Pruned => effect_only("cut large tool results from what the model is sent, and the run went on"),
        GoalReachedModel => round_trip("took a fresh goal, and instructed the model with it"),
        DiffReachedModel => round_trip("put a planted change before the model"),
        PromptSent => effect_only("started the model on instructions of its own"),
        PromptedAgain => effect_only("began a loop that prompted the model again after its answer"),
        UsageShown => effect_only("showed a token count that the model had reported"),
        UsageRecorded => effect_only("recorded a token count that the model had reported"),
        SessionNamed => effect_only("gave the session a name"),
        SessionExported => round_trip("wrote the conversation to a file"),
        SessionFound => round_trip("found a value that was planted in an earlier session"),
        SessionSummarised => effect_only("had a model read the conversation, and showed its answer"),
        SessionReplaced => effect_only("moved Pi to another session"),
        SideQuestionAsked => round_trip("put a fresh question to the model"),
        RequestChanged => effect_only("changed the request's model, settings or headers"),
        ToolsChanged => effect_only("changed which tools the model is offered"),
        SettingsChanged => effect_only("changed Pi's settings"),
        MessageSent => round_trip("sent a message with a fresh word in it"),
        PlanModeHeld | PlanModeStuck => effect_only("began a plan mode in which writes are refused"),
    }
}
