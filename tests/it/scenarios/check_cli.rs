//! `mangrove check`, and the JSON Schemas that editors check the same files with.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use insta::assert_snapshot;
use serde_json::Value;
use tempfile::TempDir;

use super::kit::has;
use crate::world::Description;

/// The exit code, then all that it prints.
fn check(dir: &Path, arguments: &str) -> String {
    let mut command = Command::new(env!("CARGO_BIN_EXE_mangrove"));
    command.arg("check").args(arguments.split_whitespace()).current_dir(dir);
    let output = command.env("GIT_CEILING_DIRECTORIES", dir.parent().unwrap()).output().unwrap();
    let text = String::from_utf8([output.stderr, output.stdout].concat()).unwrap();
    format!("{} {}", output.status.code().unwrap(), text.trim_end())
}

fn in_project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn schema_faults(schema: &str, text: &str) -> Vec<String> {
    let bytes = fs::read(in_project(&format!("config/{schema}.schema.json"))).unwrap();
    let schema: &Value = Box::leak(serde_json::from_slice(&bytes).unwrap());
    // Editors read YAML 1.2, in which `off` is text.
    let options = serde_saphyr::options! { strict_booleans: true };
    let value = serde_saphyr::from_str_with_options(text, options).unwrap();
    Description(schema).faults(schema, &value, "")
}

#[test]
fn each_kind_of_file_is_checked_alone_or_against_the_rules() {
    let home = TempDir::new().unwrap();
    let dir = home.path();
    let put = |name: &str, text: &str| fs::write(dir.join(name), text).unwrap();
    assert_snapshot!(check(dir, ""), @"0 there is no mangrove.yaml or atlantis.yaml, and none is needed");

    put("atlantis.yml", "version: 3\nprojects:\n- dir: app\n  workflow: terragrunt\n");
    for arguments in ["", "atlantis.yml"] {
        assert_eq!(
            check(dir, arguments),
            "1 error: atlantis.yml: the repo file must be named `atlantis.yaml`; rename or delete this"
        );
    }
    fs::rename(dir.join("atlantis.yml"), dir.join("atlantis.yaml")).unwrap();
    assert_snapshot!(check(dir, ""), @"0 atlantis.yaml: a repo file with 1 project, valid in form; add --repo-config to check what it may set");

    put(
        "rules",
        "repos:\n- id: /acme/\n  allowed_overrides: [workflow]\nworkflows:\n  terragrunt:\n",
    );
    assert_snapshot!(check(dir, "rules"), @"0 rules: valid server rules with 1 entry");
    has(
        &check(dir, "atlantis.yaml --repo-config rules"),
        "1 error: atlantis.yaml:4: the server rules decide `workflow`",
    );

    let git =
        |arguments: &str| Command::new("git").args(arguments.split(' ')).current_dir(dir).output();
    git("init").unwrap();
    git("remote add origin git@git.example.test:acme/infra.git").unwrap();
    assert_snapshot!(check(dir, "--repo-config rules"), @"
    0 warning: atlantis.yaml: `app` does not exist, so it is no root
    rules: valid server rules with 1 entry
    atlantis.yaml: a repo file with 1 project, valid under the rules for git.example.test/acme/infra
    ");
    has(
        &check(dir, "--repo-config rules --repo git.example.test/other/infra"),
        "1 error: atlantis.yaml:4:",
    );

    put(
        "order",
        "projects:\n- {dir: ., name: network}\n- {dir: ., name: app, depends_on: [netwrok]}",
    );
    let slip = "order:3: `depends_on` names `netwrok`, which is no root; did you mean `network`?";
    has(&check(dir, "order"), &format!("0 warning: {slip}"));
    has(&check(dir, "order --repo-config rules"), &format!("1 error: {slip}"));

    put("settings", "repo-allowlist: [a.test/a/*, a.test/b/*]\nsandbox: off\nlanguage: es\n");
    assert_snapshot!(check(dir, "settings"), @"
    0 warning: settings:3: --language has no effect: comments are in English, with fixed wording
    settings: valid settings with 3 flags
    ");
    for (line, expected) in [
        ("gh-tokn: a", "`gh-tokn` is not a flag; did you mean `gh-token`?"),
        ("checkout-strategy: rebase", "`checkout-strategy`: invalid value 'rebase'"),
        ("webhook-http-headers: [a]", "--webhook-http-headers"),
        ("locking-db-type: redis", "--locking-db-type is not supported"),
        ("repo-config-json: {repos: [id: a]}", "`repo-config-json`:1: `a` names no repository"),
    ] {
        put("settings", &format!("port: 1\n{line}"));
        has(&check(dir, "settings"), &format!("1 error: settings:2: {expected}"));
    }
    has(&check(dir, "nowhere"), "1 error: cannot read nowhere");
}

#[test]
fn the_examples_pass_and_a_misspelt_key_does_not() {
    let arguments = "mangrove.yaml --repo-config repos.yaml --repo gitlab.example.com/acme/infra";
    assert!(check(&in_project("config"), arguments).starts_with("0 "));
    has(&check(&in_project("config"), "server.yaml"), "0 server.yaml: valid settings");
    for (name, key) in [("mangrove", "when_modified:"), ("repos", "monthly_increase:")] {
        let text = fs::read_to_string(in_project(&format!("config/{name}.yaml"))).unwrap();
        assert_eq!(schema_faults(name, &text), [""; 0]);
        assert_ne!(schema_faults(name, &text.replace(key, "misspelt:")), [""; 0]);
    }
    for (step, is_valid) in [("init", true), ("inti", false), ("plan: {extra_arg: []}", false)] {
        let text = format!("workflows: {{a: {{plan: {{steps: [{step}]}}}}}}");
        assert_eq!(schema_faults("repos", &text).is_empty(), is_valid, "{step}");
    }
}

#[test]
fn public_atlantis_files_are_judged_as_their_index_says() {
    let dir = in_project("../shared/data/atlantis-configs");
    let Ok(index) = fs::read_to_string(dir.join("index.tsv")) else {
        return eprintln!("skipped: {} is not there", dir.display());
    };
    for row in index.lines().skip(1) {
        let [file, _, _, _, kind, projects, valid] = row.split('\t').collect::<Vec<_>>()[..] else {
            panic!("{row}")
        };
        let verdict = check(&dir, file);
        assert!(verdict.starts_with(if valid == "yes" { "0 " } else { "1 " }), "{verdict}");
        if valid == "yes" {
            let (schema, expected) = match kind {
                "repo" => ("mangrove", format!("a repo file with {projects} project")),
                _ => ("repos", "valid server rules".into()),
            };
            has(&verdict, &expected);
            let text = fs::read_to_string(dir.join(file)).unwrap();
            assert_eq!(schema_faults(schema, &text), [""; 0], "{file}");
        }
    }
}

#[test]
fn what_would_stop_the_server_or_every_plan_is_not_called_valid() {
    let home = TempDir::new().unwrap();
    let dir = home.path();
    let put = |name: &str, text: &str| fs::write(dir.join(name), text).unwrap();
    put("rules.yaml", "repos: []\nmetrics: {prometheus: {endpoint: /healthz}}");
    has(&check(dir, "rules.yaml"), "1 error: rules.yaml: the rules' `metrics");
    put("settings.yaml", "port: 1\nwebhooks: [{event: aply, kind: http, url: 'http://127.0.0.1'}]");
    has(&check(dir, "settings.yaml"), "1 error: settings.yaml");
    put("settings.yaml", "port: 1\nautomerge-method: ''\ndefault-tf-version: '1.5'");
    has(&check(dir, "settings.yaml"), "0 settings.yaml: valid");

    assert!(
        Command::new("git").args(["init", "--quiet"]).current_dir(dir).status().unwrap().success()
    );
    put("main.tf", "resource \"terraform_data\" \"a\" {}\n");
    let project = |name, other| {
        format!("- {{name: {name}, dir: ., workspace: {name}, depends_on: [{other}]}}\n")
    };
    put("mangrove.yaml", &format!("projects:\n{}{}", project("a", "b"), project("b", "a")));
    has(&check(dir, ""), "1 error: mangrove.yaml: these roots depend on each other");
}
