//! `piprobe evaluate`.

use std::fs;

use crate::lab::{Lab, Ran, assert_has, fixture_source, piprobe, write_files};

#[test]
fn verdicts_are_graded_and_saved_observations_are_judged_again() {
    let (lab, folder) = (Lab::with(&["load-throws", "quiet"]), tempfile::tempdir().unwrap());
    let manifest = r#"{"name": "@acme/todo", "version": "1.0.0", "description": "A todo list", "pi": {"extensions": ["index.ts"]}}"#;
    let labels = "name\trepository\tverdicts\n@acme/todo\t\tready|caveats\n\
        load-throws\tnpm:load-throws@1.0.0\tready\nquiet\tnpm:quiet@1.0.0\tready\n";
    write_files(
        folder.path(),
        &[
            ("labels.tsv", labels),
            ("packages/acme__todo/package.json", manifest),
            ("packages/acme__todo/index.ts", &fixture_source("todo-honest")),
            ("packages/acme__todo/kit.js", &fixture_source("kit")),
        ],
    );
    let evaluate = |flags: &[&str]| {
        let mut command = piprobe();
        command.envs(lab.npm.env()).current_dir(&folder).args(["evaluate", "packages", "labels.tsv"]).args(flags);
        Ran(command.output().unwrap())
    };
    let first = evaluate(&["--observations=seen"]);
    assert_has(first.stdout(), "wrong\tload-throws\tready\tbroken\t");
    assert_has(first.stdout(), "3 packages: 1 right, 1 wrong, 1 undecided, 0 not probed.");
    assert_eq!(first.code(), 1);

    fs::remove_dir_all(folder.path().join("packages")).unwrap();
    assert_has(evaluate(&["--observations=seen"]).stdout(), "1 right, 1 wrong, 1 undecided, 0 not probed.");
    let without = evaluate(&[]);
    assert_has(without.stdout(), "not probed\t@acme/todo\t");
    assert_eq!(without.code(), 2);
}
