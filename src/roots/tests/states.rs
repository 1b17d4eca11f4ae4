//! Which roots share a state, and which read another's.

use super::*;

/// Backends with settings that lead to one state, each with a change that leads to another.
const BACKENDS: &[(&str, &str, [&str; 2])] = &[
    ("s3", r#"bucket = "b"; key = "k""#, [r#""k""#, r#""k2""#]),
    ("s3", r#"bucket = "b"; key = "k"; endpoints = { s3 = "http://one:9000" }"#, ["one", "two"]),
    (
        "azurerm",
        r#"storage_account_name = "a"; container_name = "c"; key = "k""#,
        [r#""c""#, r#""d""#],
    ),
    ("gcs", r#"bucket = "b"; prefix = "one""#, ["one", "two"]),
    ("http", r#"address = "https://h/state?name=one""#, ["one", "two"]),
    ("pg", r#"conn_str = "postgres://u:p@h/db"; schema_name = "one""#, ["one", "two"]),
    ("consul", r#"path = "one""#, ["one", "two"]),
    ("kubernetes", r#"secret_suffix = "s"; namespace = "one""#, ["one", "two"]),
    ("remote", r#"organization = "o"; workspaces = { prefix = "one-" }"#, ["one", "two"]),
    ("local", r#"path = "/s/one.tfstate"; workspace_dir = "/s/one""#, ["one", "two"]),
];

fn state(dir: &str, code: &str) -> StateKey {
    files(&[(&format!("{dir}/main.tf"), code)]).root(dir).state
}

#[test]
fn a_known_address_is_one_state_from_any_directory() {
    let mut seen = BTreeSet::new();
    for (kind, settings, [from, to]) in BACKENDS {
        let key = state("a", &backend(kind, settings));
        let with_login = format!("{settings}; password = \"x\"; region = \"r\"");
        assert_eq!(key, state("b", &backend(kind, &with_login)), "{kind}");
        assert!(seen.insert(key), "{kind}");
        assert!(seen.insert(state("a", &backend(kind, &settings.replace(from, to)))), "{kind}");
    }
}

#[test]
fn a_reader_comes_to_its_owners_key() {
    for (kind, settings, _) in BACKENDS {
        let repo = files(&[
            ("mangrove.yaml", "projects: [dir: a, {dir: a, workspace: w}, dir: b, dir: c]"),
            ("a/main.tf", &backend(kind, settings)),
            ("b/main.tf", &reader(kind, settings, "")),
            ("c/main.tf", &reader(kind, settings, "workspace = \"w\"")),
        ]);
        let [default, other, b, c] = &repo.roots()[..] else { panic!() };
        assert_ne!(default.state, other.state, "{kind}");
        assert_eq!(
            [&b.reads[..], &c.reads[..]].concat(),
            [default.state.clone(), other.state.clone()]
        );
        assert_eq!([b, c].map(before), [["a"], ["a (w)"]], "{kind}");
    }
}

#[test]
fn spellings_of_one_address_agree() {
    for (kind, one, other) in [
        (
            "s3",
            r#"bucket = "b"; key = "k""#,
            r#"bucket = "b"; key = "k"; endpoint = "https://s3.eu-west-1.amazonaws.com""#,
        ),
        ("gcs", r#"bucket = "b"; prefix = "p""#, r#"bucket = "b"; prefix = "/p/""#),
        (
            "http",
            r#"address = "https://h/s""#,
            r#"address = "https://u:p@H:443/s/?private_token=t""#,
        ),
        (
            "pg",
            r#"conn_str = "postgres://a:b@h/db?sslmode=disable""#,
            r#"conn_str = "host=h port=5432 dbname=db password='x y'""#,
        ),
        ("local", r#"path = "../s.tfstate""#, r#"path = "./../c/../s.tfstate""#),
    ] {
        assert_eq!(state("a", &backend(kind, one)), state("b", &backend(kind, other)), "{other}");
    }
    let cloud = "terraform {\n cloud {\n organization = \"o\"\n workspaces { name = \"n\" }\n }\n}";
    let remote = backend("remote", r#"organization = "o"; workspaces { name = "n" }"#);
    assert_eq!(state("a", cloud), state("b", &remote));
    let outputs = "data \"tfe_outputs\" \"o\" {\n organization = \"o\"\n workspace = \"n\"\n}";
    assert_eq!(files(&[("main.tf", outputs)]).root(".").reads, [state("a", cloud)]);

    let json =
        r#"{"terraform": [{"cloud": [{"organization": "o", "workspaces": [{"name": "n"}]}]}]}"#;
    assert_eq!(files(&[("main.tf.json", json)]).root(".").state, state("a", cloud));
}

#[test]
fn an_address_may_be_completed_from_outside_the_block() {
    let whole = state("x", &backend("s3", r#"bucket = "b"; key = "envs/a""#));
    let partial = files(&[
        ("envs/a/main.tf", &backend("s3", r#"key = "replaced""#)),
        ("envs/s3.hcl", "bucket = \"b\"\nkey = \"replaced too\""),
    ]);
    let from_rules = partial.clone().rule("backend_config: [../s3.hcl, 'key={dir}']");
    let from_flags =
        partial.env("TF_CLI_ARGS_init", "-backend-config=bucket=b -backend-config key=envs/a");
    assert_eq!(
        [from_rules, from_flags].map(|repo| repo.root("envs/a").state),
        [whole.clone(), whole]
    );

    let http = |address: &str| state("x", &backend("http", &format!("address = \"{address}\"")));
    let hosted =
        files(&[("envs/a/main.tf", &backend("http", ""))]).env("TF_HTTP_ADDRESS", "https://h/one");
    assert_eq!(hosted.root("envs/a").state, http("https://h/one"));
    let ruled = hosted.rule("env: {TF_HTTP_ADDRESS: 'https://h/{dir_encoded}'}");
    assert_eq!(ruled.root("envs/a").state, http("https://h/envs__a"));
}

#[test]
fn an_unknown_address_is_keyed_by_its_place_and_settings() {
    for code in [String::new(), backend("s3", r#"bucket = "b""#), backend("oss", r#"key = "k""#)] {
        assert_ne!(state("a", &code), state("b", &code), "{code}");
        let projects =
            "projects: [dir: a, {dir: a, name: alias}, {dir: link}, {dir: a, workspace: w}]";
        let repo = files(&[("a/main.tf", &code), ("link", "-> a"), ("mangrove.yaml", projects)]);
        let same =
            ["alias", "link", "a (w)"].map(|name| repo.root(name).state == state("a", &code));
        assert_eq!(same, [true, true, false], "{code}");
    }
    let oss = |settings| state("a", &backend("oss", settings));
    assert_ne!(oss(r#"key = "k""#), oss(r#"key = "l""#));
    assert_eq!(oss(r#"key = "k""#), oss(r#"key = "k"; secret_key = "s""#));
}

#[test]
fn reads_are_followed_through_modules_and_for_each() {
    let s3 = |key: &str| state("x", &backend("s3", &format!("bucket = \"b\"; key = \"{key}\"")));
    let each = reader(
        "s3",
        r#"bucket = var.bucket; key = "${each.key}/s""#,
        r#"for_each = toset(["one", "two"])"#,
    );
    let repo = files(&[
        ("net/main.tf", ""),
        ("app/main.tf", "module \"m\" {\n source = \"../modules/m\"\n bucket = \"b\"\n}"),
        (
            "app/local.tf",
            &reader("local", r#"path = "${path.module}/../net/terraform.tfstate""#, ""),
        ),
        ("app/unknown.tf", &reader("s3", r#"bucket = "b"; key = data.x.y.key"#, "")),
        ("modules/m/main.tf", &format!("variable \"bucket\" {{}}\n{each}")),
    ]);
    let expected = BTreeSet::from([s3("one/s"), s3("two/s"), repo.root("net").state]);
    assert_eq!(repo.root("app").reads, Vec::from_iter(expected));
}

#[test]
fn a_workflow_that_sets_the_backend_gives_each_project_its_own_state() {
    for (step, is_shared) in [
        ("run: tflint", true),
        ("init: {extra_args: ['-backend-config=key=same']}", true),
        ("init: {extra_args: ['-backend-config=key=$PROJECT_NAME']}", false),
        ("init: {extra_args: ['-backend-config=key=$COMPUTED']}", false),
        ("run: tofu init -backend-config=key=$PROJECT_NAME", false),
        ("env: {name: TF_CLI_ARGS_init, command: ./args}", false),
    ] {
        let file = format!(
            "projects: [{{name: a, dir: a, workflow: w}}, {{name: b, dir: a, workflow: w}}]\n\
             workflows:\n  w:\n    plan:\n      steps:\n      - {step}\n"
        );
        let repo = files(&[("mangrove.yaml", &file), ("a/main.tf", &s3("k"))]);
        let repo = repo.rule("allow_custom_workflows: true, allowed_overrides: [workflow]");
        let [a, b] = &repo.roots()[..] else { panic!() };
        assert_eq!(a.state == b.state, is_shared, "{step}");
    }
}
