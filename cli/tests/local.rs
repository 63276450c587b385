//! The real binary, in the cases that need nothing beyond 127.0.0.1.

use std::path::Path;
use std::process::{Command, Output};

use serde_json::Value as Json;

fn dive(config: &Path, words: &[&str]) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_dive"));
    command.env("XDG_CONFIG_HOME", config).args(words).output().unwrap()
}

fn demo(loss: &str) -> (bool, Json) {
    let config = tempfile::tempdir().unwrap();
    let output = dive(config.path(), &["demo", "--seconds", "2", "--loss", loss, "--json"]);
    assert_eq!(config.path().read_dir().unwrap().count(), 0, "the demo left files behind");
    let outcome = serde_json::from_slice(&output.stdout);
    (output.status.success(), outcome.unwrap_or_else(|_| panic!("{output:?}")))
}

#[test]
fn the_demo_agrees_under_loss() {
    let (succeeded, outcome) = demo("20");
    assert!(succeeded && outcome["agree"] == true, "{outcome}");
    assert!(outcome["lost"].as_u64() > Some(50), "{outcome}");
    assert!(outcome["peers"][3]["entities"].as_u64() > Some(10), "{outcome}");
}

#[test]
fn the_demo_fails_when_nothing_gets_through() {
    let (succeeded, outcome) = demo("100");
    assert!(!succeeded && outcome["agree"] == false, "{outcome}");
}

#[test]
fn a_ticket_is_the_same_by_name_and_from_a_file() {
    let config = tempfile::tempdir().unwrap();
    let ticket = dive(config.path(), &["invite", "lobby"]).stdout;
    assert!(ticket.starts_with(b"dive:"));
    let file = config.path().join("ticket");
    std::fs::write(&file, &ticket).unwrap();

    let other = tempfile::tempdir().unwrap();
    assert_eq!(dive(other.path(), &["invite", &format!("@{}", file.display())]).stdout, ticket);
    assert_ne!(dive(other.path(), &["invite", "lobby"]).stdout, ticket);
}

#[test]
fn tickets_and_token_files_agree_and_mistakes_are_named() {
    let config = tempfile::tempdir().unwrap();
    let line = |words: &[&str]| String::from_utf8(dive(config.path(), words).stdout).unwrap();
    let token = line(&["token", "lobby"]);
    let digits = token.strip_prefix("dive-token:").unwrap().strip_suffix("@lobby\n").unwrap();
    let ticket = line(&["invite", "lobby", "--open", "--via", "a.example:9"]);
    assert_eq!(ticket, format!("dive:open@lobby?token={digits}&via=a.example:9\n"));
    assert_eq!(line(&["token", ticket.trim()]), token);
    assert!(!line(&["token"]).contains(digits));

    let proxy = ["proxy", "--no-multicast", "--listen"];
    for (words, cause) in [
        (vec!["token", "dive:open@lobby"], "has no token"),
        (vec!["invite", "lobby", "--via", "nowhere"], "HOST:PORT"),
        (vec!["invite", "lobby", "--via", "[::]:4000"], "not every address"),
        (vec!["ls", "lobby", "--via", "127.0.0.1"], "HOST:PORT"),
        ([&proxy[..], &["9"]].concat(), "cannot listen at \"9\""),
        ([&proxy[..], &["127.0.0.1:0", "--tokens", token.trim()]].concat(), "not the token itself"),
    ] {
        let output = dive(config.path(), &words);
        let errors = String::from_utf8(output.stderr).unwrap();
        assert!(output.status.code() == Some(1) && errors.contains(cause), "{words:?}: {errors}");
    }
}

#[test]
fn completions_and_manual_pages_know_commands_verbs_and_options() {
    let folder = tempfile::tempdir().unwrap();
    for shell in ["bash", "zsh", "fish"] {
        let script =
            String::from_utf8(dive(folder.path(), &["completions", shell]).stdout).unwrap();
        assert!(["proxy", "unlink", "interface"].iter().all(|word| script.contains(word)));
    }
    let pages = folder.path().join("man/man1");
    assert!(dive(folder.path(), &["manual", pages.to_str().unwrap()]).status.success());
    let page = |name: &str| std::fs::read_to_string(pages.join(name)).unwrap();
    assert!(page("dive.1").contains(r"dive\-watch(1)"));
    assert!(page("dive.1").contains("DIVE_VIEWER"));
    let inner = page("dive-bridge-osc.1");
    assert!(inner.contains(r"\-\-listen") && inner.contains(env!("CARGO_PKG_VERSION")));
}

#[cfg(unix)]
#[test]
fn a_file_that_a_ticket_is_printed_to_becomes_private() {
    use std::os::unix::fs::PermissionsExt;

    let config = tempfile::tempdir().unwrap();
    let file = std::fs::File::create(config.path().join("ticket")).unwrap();
    file.set_permissions(PermissionsExt::from_mode(0o644)).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_dive"));
    command.env("XDG_CONFIG_HOME", config.path()).args(["invite", "lobby"]);
    assert!(command.stdout(file.try_clone().unwrap()).status().unwrap().success());
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}
