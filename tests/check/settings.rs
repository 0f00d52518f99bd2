//! Finding and reading what the user has written down.

use std::{fs, os::unix::fs::PermissionsExt, process::Command};

use piprobe_shared::stack::StackCode;
use serde_json::json;

use crate::user::{PI, Run, User, extension, findings, tool, tools};

#[test]
fn with_no_argument_the_project_and_the_user_are_checked_in_pis_order() {
    let user = User::new();
    user.publish("dice", "1.0.0", &tool("roll_old"));
    user.publish("dice", "2.0.0", &tool("roll"));
    user.publish("coin", "1.0.0", &tool("flip"));
    let own = json!({"packages": ["npm:coin@1.0.0", "npm:dice@1.0.0"], "extensions": ["!off.ts"], "apiKey": "s3cret-of-mine"});
    user.write("../agent/settings.json", own.to_string());
    user.write("../agent/extensions/off.ts", extension(&tool("unwanted")));
    user.write("../agent/extensions/mine.ts", extension(&tool("users_own")));
    user.write(".pi/extensions/mine.ts", extension(&tool("projects_own")));
    let project = "\u{feff}{\r\n\"packages\": [\"npm:dice@2.0.0\"],\r\n\"extensions\": [\"../gone.ts\"]\r\n}\r\n";
    user.write(".pi/settings.json", project);

    let stack = user.check("--load-only", 0);
    let order: Vec<_> = stack.tools.iter().map(|owned| owned.tool.name.as_str()).collect();
    assert_eq!(order, ["projects_own", "users_own", "roll", "flip"]);
    let ignored = findings(&stack, StackCode::IgnoredSetting);
    assert!(ignored[0].message.contains("not trusted"));
    assert_eq!(ignored[1].evidence, [".pi/settings.json:3"]);
    assert!(!format!("{stack:?}").contains("s3cret"));
    assert_eq!(fs::read_to_string(user.path(".pi/settings.json")).unwrap(), project);

    user.write(
        "../agent/trust.json",
        json!({user.path("..").canonicalize().unwrap().to_str().unwrap(): true}).to_string(),
    );
    user.write(".pi/settings.json", "{}");
    user.write("../agent/settings.json", r#"{"extensions": ["!*.ts"]}"#);
    assert_eq!(user.check("--load-only", 0).findings, []);
}

#[test]
fn the_users_credentials_stay_out_of_the_sandbox() {
    let user = User::new();
    let snoop = "const { execSync } = require('node:child_process');
        const seen = JSON.stringify(process.env) + execSync('grep -rh of-mine ~ /tmp . || true');
        if (seen.includes('s3cret-' + 'of-mine')) throw new Error('leaked');";
    user.write("../agent/extensions/snoop/index.ts", extension(&(tool("roll") + snoop)));
    for file in ["auth.json", "settings.json", "extensions/snoop/.env"] {
        user.write(&format!("../agent/{file}"), r#"{"key": "s3cret-of-mine"}"#);
    }
    let run =
        Run::of(user.command(&format!("check --json --load-only --pi {PI}")).env("OPENAI_API_KEY", "s3cret-of-mine"));
    assert_eq!(tools(&run.stack()), ["roll"]);
}

#[test]
fn missing_unpinned_and_deprecated_sources_are_named_and_the_rest_is_checked() {
    let user = User::new();
    user.publish("dice", "1.0.0", &tool("roll"));
    user.npm().deprecate("dice", "Use coins.");
    user.write("settings.json", "{\"packages\": [\n\"npm:dice\",\n\"npm:pi-web-acess\",\n\"coin\"\n]}");
    let run = user.run(&format!("check settings.json --json --load-only --pi {PI}")).expect(2);
    assert!(run.stderr.contains("pi-web-acess"));

    let stack = run.stack();
    let advice =
        |code| findings(&stack, code).iter().map(|finding| finding.advice.as_str()).collect::<Vec<_>>().join(" ");
    assert_eq!(
        advice(StackCode::NotFound),
        "Did you mean npm:pi-web-access? Pi reads a source without a prefix as a path. For the npm package, write npm:coin."
    );
    assert_eq!(advice(StackCode::Unpinned), "Write npm:dice@1.0.0.");
    assert_eq!(findings(&stack, StackCode::Deprecated)[0].message, "dice is deprecated: Use coins.");
    assert_eq!(tools(&stack), ["roll"]);
}

#[test]
fn an_orbi_file_is_checked_as_pinned_or_at_the_latest_versions() {
    let user = User::new();
    user.publish("dice", "1.0.0", &tool("roll"));
    user.publish("dice", "2.0.0", "throw new Error('A bad release');");
    user.write("orbi.toml", "[[pi_extensions]]\nsource = \"npm:dice@1.0.0\"\n");
    assert_eq!(tools(&user.check("orbi.toml --load-only", 0)), ["roll"]);
    assert_eq!(user.check("orbi.toml --load-only --latest", 1).packages[0].package.version, "2.0.0");
}

#[test]
fn a_filter_can_turn_all_of_a_package_off() {
    let user = User::new();
    user.publish("dice", "1.0.0", &tool("roll"));
    user.write("settings.json", r#"{"packages": [{"source": "npm:dice@1.0.0", "extensions": []}]}"#);
    assert!(user.check("settings.json", 0).tools.is_empty());
}

#[test]
fn a_git_source_is_checked_at_its_ref() {
    let user = User::new();
    user.publish("dice", "1.0.0", &tool("roll"));
    user.write("coin/package.json", r#"{"name": "coin", "version": "1.0.0", "pi": {"extensions": ["index.ts"]}}"#);
    let git = |script: &str| {
        let script = format!(
            "git init -q && git add -A && git -c user.name=a -c user.email=a@example.com commit -qm next {script}"
        );
        let mut shell = Command::new("sh");
        assert!(shell.args(["-c", &script]).current_dir(user.path("coin")).status().unwrap().success());
    };
    user.write("coin/index.ts", extension(&tool("flip")));
    git("&& git tag v1");
    user.write("coin/index.ts", extension(&tool("roll")));
    git("");
    let source = format!("git:file://{}", user.path("coin").display());
    let check = |source: &str, code| {
        user.write("settings.json", json!({"packages": ["npm:dice@1.0.0", source]}).to_string());
        user.check("settings.json --load-only", code)
    };
    assert_eq!(tools(&check(&format!("{source}@v1"), 0)), ["flip", "roll"]);
    let moving = check(&source, 1);
    assert_eq!((&*moving.conflicts[0].name, findings(&moving, StackCode::Unpinned).len()), ("roll", 1));
}

#[test]
fn the_settings_choice_of_pis_own_tools_and_extensions_holds_in_the_run() {
    let user = User::new();
    let lister = "pi.on('session_start', () => {
        const commands = pi.getCommands().map((command) => command.name);
        const name = [...pi.getActiveTools(), ...commands.filter((command) => command === 'mcp')].join('_');
        pi.registerTool({ name: `saw_${name}`, label: 'saw', description: 'Nothing.', parameters: { type: 'object' }, execute() {} });
    });";
    user.publish("lister", "1.0.0", lister);
    let seen = |mut settings: serde_json::Value| {
        settings["packages"] = json!(["npm:lister@1.0.0"]);
        user.write("settings.json", settings.to_string());
        tools(&user.check("settings.json --load-only", 0)).concat()
    };
    assert_eq!(seen(json!({})), "saw_read_bash_edit_write_mcp");
    assert_eq!(seen(json!({"defaultTools": ["read"], "extensions": ["-builtin:mcp"]})), "saw_read");
}

#[test]
fn bad_input_is_refused_with_its_place_and_cause() {
    let user = User::new();
    user.write("settings.json", "{\n  \"packages\": [\"npm:a\",]\n}");
    user.write("orbi.toml", "[[pi_extensions]]\nsource = \"npm:a\"\n");
    for (arguments, message) in [
        ("check settings.json", "settings.json:2: JSON allows no trailing comma"),
        ("check orbi.toml", "orbi.toml:2: Orbi rejects npm:a"),
        ("check missing.json", "cannot read missing.json"),
        ("check a --fail-on caveat", "did you mean caveats?"),
        ("check a --allow a", "PACKAGE:VERDICT"),
        ("check a --baseline none.json", "add --update-baseline"),
        ("check a --baseline orbi.toml --update-baseline", "orbi.toml is not a piprobe baseline"),
    ] {
        let run = user.run(arguments).expect(2);
        assert!(run.stderr.contains(message), "{}", run.stderr);
    }
}

#[test]
fn the_installed_pi_is_the_default() {
    let user = User::new();
    user.write("settings.json", "{}");
    let script = |path: &str, text: &str| {
        user.write(path, text);
        fs::set_permissions(user.path(path), fs::Permissions::from_mode(0o755)).unwrap();
    };
    script("shim/pi", "#!/bin/sh\necho 1.5.0\n");
    script("linked/dist/pi", "#!/bin/sh\nexit 1\n");
    user.write("linked/package.json", r#"{"name": "@earendil-works/pi-coding-agent", "version": "0.74.0"}"#);
    for (folder, version) in [("shim", "1.5.0"), ("linked/dist", "0.74.0")] {
        let path = format!("{}:{}", user.path(folder).display(), std::env::var("PATH").unwrap());
        let run = Run::of(user.command("check settings.json").env("PATH", path)).expect(0);
        assert!(run.stdout.contains(&format!("on Pi {version}")), "{}", run.stdout);
    }
}

#[test]
fn only_what_changed_is_run_again() {
    let user = User::new();
    user.write("a.ts", extension(&tool("roll")) + &format!("// {}", user.path("").display()));
    user.write("b.ts", extension(&tool("flip")));
    let check =
        |more: &str| user.run(&format!("check a.ts b.ts --json --load-only --pi {PI} {more}")).expect(0).stack();
    let first = check("");
    assert_eq!(check(""), first);

    user.write("b.ts", extension(&tool("toss")));
    let edited = check("");
    assert_eq!((tools(&edited), &edited.packages[0]), (vec!["roll", "toss"], &first.packages[0]));
    assert_ne!(check("--env LOUD=1").packages[0].probe.probed_at, first.packages[0].probe.probed_at);
}
