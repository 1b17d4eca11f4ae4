mod declarations;
mod saving;
mod warnings;

use std::collections::BTreeSet;

use super::*;
use crate::model::{Distribution, Repo, RepoPath, RootId};

fn rules(text: &str) -> RepoRules {
    let host = "git.example.com:8443".parse().unwrap();
    let repo = Repo { host, id: 7, path: "acme/infra".into() };
    Rules::parse("repos.yaml", text.as_bytes()).unwrap().for_repo(&repo)
}

/// Rules with one entry, for every repository.
fn rule(keys: &str) -> RepoRules {
    rules(&format!("repos: [{{id: /.*/, {keys}}}]"))
}

fn resolve(rules: &RepoRules, text: impl AsRef<[u8]>) -> Result<RepoConfig, ConfigError> {
    RepoConfig::resolve(rules, Some(("mangrove.yaml", text.as_ref())))
}

fn path(text: &str) -> RepoPath {
    text.parse().unwrap()
}

fn id(dir: &str) -> RootId {
    RootId { dir: path(dir), workspace: "blue".parse().unwrap(), name: None }
}

fn discovered(rules: &RepoRules) -> RootConfig {
    RepoConfig::resolve(rules, None).unwrap().discovered(id("envs/prod")).unwrap().config
}

#[test]
fn the_last_matching_rule_that_sets_a_key_wins() {
    let rules = rules(
        "
repos:
  - id: /.*/
    apply_requirements: [approved, mergeable]
    approval_scope: commit
    fmt: off
    var_files: [all.tfvars]
    env: {A: first, B: 1}
  - id: git.example.com/Acme/infra
    apply_requirements: []
    repo_locks: {mode: on_apply}
    env: {A: second}
  - id: /:8443/acme/
    self_approval: true
    backend_config: ['key={dir}']
  - id: git.example.com/acme/infra-2
    fmt: fail
",
    );
    let expected = RootConfig {
        autoplan: true,
        var_files: vec!["all.tfvars".into()],
        backend_config: vec!["key=envs/prod".into()],
        fmt: FmtMode::Off,
        apply_requirements: vec![],
        approval_scope: ApprovalScope::Commit,
        self_approval: true,
        lock_mode: LockMode::OnApply,
        ..RootConfig::default()
    };
    assert_eq!(discovered(&rules), expected);
    assert_eq!(Vec::from_iter(rules.env(&id(".")).into_values()), ["second", "1"]);
    assert!(!format!("{rules:?}").contains("second"));
}

#[test]
fn rules_may_be_json_or_empty() {
    let json = rules("{\n\t\"repos\":[{\"id\":\"/.*/\",\"self_approval\":true}]}");
    assert!(discovered(&json).self_approval);
    for empty in ["", "# nothing yet\n", "---\n", "repos:\n", "{}"] {
        assert_eq!(discovered(&rules(empty)), RootConfig::default(), "{empty:?}");
    }
}

#[test]
fn placeholders_expand_and_other_braces_stay() {
    for (value, dir, expected) in [
        ("{dir}:{dirname}:{workspace}", "envs/prod", "envs/prod:prod:blue"),
        ("{dir}:{dirname}:{dir_encoded}", ".", ".:root:_root"),
        ("{dir_encoded}", "eu-1/my_app.v2", "eu-1__my_5fapp_2ev2"),
        (r#"{"tags":{"dir":"{dir}"},"x":{}}"#, "a", r#"{"tags":{"dir":"a"},"x":{}}"#),
        ("{dir = 1} }{ {id} ${HOME}", "a", "{dir = 1} }{ {id} ${HOME}"),
    ] {
        assert_eq!(rule(&format!("env: {{V: '{value}'}}")).env(&id(dir))["V"], expected);
    }
}

#[test]
fn no_two_directories_share_an_encoded_name() {
    let rules = rule("env: {V: '{dir_encoded}'}");
    let dirs = [".", "_root", "root", "a/b", "a-b", "a_b", "a__b", "a_/b", "a/_b", "a.b", "a_2eb"];
    let names = BTreeSet::from(dirs.map(|dir| rules.env(&id(dir))["V"].clone()));
    assert_eq!(names.len(), dirs.len());
}

#[test]
fn broken_rules_name_the_line_the_cause_and_the_fix() {
    for (entry, expected) in [
        ("self_aproval: true", "unknown key `self_aproval`; did you mean `self_approval`?"),
        ("apply_requirements: [aproved]", "unknown value `aproved`; did you mean `approved`?"),
        ("apply_requirements: approved", "expected a list"),
        ("approval_scope: never", "use one of: plan, commit, any"),
        ("workflow: defualt-one", "there is no workflow `defualt-one`"),
        ("env: {A: 'hunter2{dirnmae}'}", "did you mean `{dirname}`?"),
        ("env: {A: '{ Workspace }'}", "did you mean `{workspace}`?"),
        ("env: {A: '${dir}'}", "write `{dir}` with single braces"),
        ("env: {A: '{{dir}}'}", "write `{dir}` with single braces"),
        ("env: {A=hunter2: b}", "write a variable as `NAME: value`"),
        ("env: A=hunter2", "expected `key: value` pairs"),
        ("backend_config: [password=hunter2]", "`password` is a credential"),
        ("autodiscover: {ignore_paths: [/a]}", "remove the leading `/`"),
        ("branch: release/1.0", r"write `/^release/1\.0$/`"),
        ("repo_config_file: ../a.yaml", "a path from the top of the repository"),
        ("repo_config_file: /etc/a.yaml", "a path from the top of the repository"),
        ("autoplan_max_roots: many", "expected a whole number"),
        ("id: /b/", "duplicate"),
    ] {
        let text = format!("repos:\n  - id: /.*/\n    {entry}\n");
        let error = Rules::parse("repos.yaml", text.as_bytes()).unwrap_err().to_string();
        assert!(error.starts_with("repos.yaml:3: ") && error.contains(expected), "{error}");
        assert!(!error.contains("hunter2"), "{error}");
    }
    for id in ["acme/infra", "example.com/acme/*", "https://example.com/acme/infra", "/(/"] {
        let error = Rules::parse("flag", format!("repos: [id: '{id}']").as_bytes()).unwrap_err();
        assert!(error.to_string().starts_with(&format!("flag:1: `{id}`")), "{error}");
    }
}

#[test]
fn broken_repo_files_name_the_line_the_cause_and_the_fix() {
    for (line, expected) in [
        ("    workspce: a", "did you mean `workspace`?"),
        ("    autoplan: {when_modifed: []}", "did you mean `when_modified`?"),
        ("    autoplan: sometimes", "true, false, or `key: value` pairs"),
        ("    autoplan: {when_modified: ['[a']}", "unclosed character class"),
        ("    workspace: ../a", "is not a workspace name"),
        ("    workspaces: [a, ../b]", "is not a workspace name"),
        ("    workspaces: [a, a]", "`a` is listed twice"),
        ("    workspaces: []", "list a workspace"),
        ("    workspaces: /(/", "`/(/` is not valid"),
        ("    workspaces: {a: b}", "a list of names, a glob, or"),
        ("    workspaces: [a]\n    workspace: b", "only one of `workspace` and `workspaces`"),
        ("  - {dir: a, workspaces: [b, default]}", "declared twice in workspace `default`"),
        ("    name: a b", "a name is made of"),
        ("    terraform_version: ~> 1.5", "write one exact version"),
        ("    var_files: [../../x.tfvars]", "not a file inside the repository"),
        ("    var_files: [/etc/x.tfvars]", "not a file inside the repository"),
        ("    backend_config: [../../x.hcl]", "not a file inside the repository"),
        ("    self_approval: true", "unknown key `self_approval`"),
        ("  - dir: ./a/", "`a` is declared twice"),
        ("  - dir: ../b", "is not a path inside the repository"),
        ("  - dir: envs/[", "unclosed character class"),
        ("    branch: main", "write `/^main$/`"),
        ("    branch: /(/", "`/(/` is not valid"),
        ("  - dir: envs\\b", "forward slashes"),
        ("  - name: b", "the key `dir` is missing"),
        ("  - {dir: b, name: n}\n  - {dir: c, name: n}", "two projects are named `n`"),
        ("  - &p {dir: b, nmae: n}", "did you mean `name`?"),
        ("    autoplan:\n\tenabled: true", "tab"),
        ("version: 4", "write `version: 3`"),
        ("workflows: {a: {}}", "allow_custom_workflows: true"),
    ] {
        let text = format!("projects:\n  - dir: a\n{line}\n");
        let error = resolve(&RepoRules::default(), &text).unwrap_err().to_string();
        let place = format!("mangrove.yaml:{}: ", text.lines().count());
        assert!(error.starts_with(&place) && error.contains(expected), "{line}: {error}");
    }
    let atlantis = RepoConfig::resolve(&RepoRules::default(), Some(("atlantis.yaml", b"fmt: off")));
    assert_eq!(atlantis.unwrap_err().to_string(), "atlantis.yaml:1: add the line `version: 3`");
}

#[test]
fn a_repo_file_weakens_a_gate_only_where_the_rules_allow_that_key() {
    let keys = ["apply_requirements", "repo_locks", "fmt"];
    for (key, text) in [
        ("apply_requirements", "projects: [{dir: a, apply_requirements: []}]"),
        ("repo_locks", "projects: [{dir: a, repo_locks: {mode: disabled}}]"),
        ("repo_locks", "projects: [{dir: a, repo_locking: false}]"),
        ("fmt", "projects: [{dir: a, fmt: warn}]"),
        ("fmt", "{fmt: off, projects: [dir: a]}"),
    ] {
        for allowed in keys {
            let rules = rule(&format!("fmt: fail, allowed_overrides: [{allowed}, workflow]"));
            match resolve(&rules, text) {
                Ok(config) => {
                    assert_eq!(allowed, key, "{text}");
                    assert_ne!(config.projects()[0].config, discovered(&rules), "{text}");
                }
                Err(error) => {
                    assert_ne!(allowed, key, "{error}");
                    assert!(error.to_string().contains("`allowed_overrides`"), "{error}");
                }
            }
        }
    }
    let stricter = resolve(&rule("fmt: warn"), "fmt: fail").unwrap();
    assert_eq!(stricter.discovered(id("a")).unwrap().config.fmt, FmtMode::Fail);
}

#[test]
fn many_projects_may_share_an_anchor() {
    let aliases: String = (0..300).map(|n| format!("- {{<<: *p, dir: d{n}}}\n")).collect();
    let text = format!("projects:\n- &p {{dir: a, fmt: off}}\n{aliases}");
    assert_eq!(resolve(&RepoRules::default(), text).unwrap().projects().len(), 301);
}

#[test]
fn discovery_follows_the_rules_and_then_the_repo_file() {
    for (keys, text, expected) in [
        ("", "", true),
        ("", "projects: [dir: b]", false),
        ("", "{projects: [dir: b], autodiscover: {mode: enabled}}", true),
        ("", "autodiscover: {mode: disabled}", false),
        ("autodiscover: {mode: enabled}", "autodiscover: {mode: disabled}", true),
        ("", "autodiscover: {ignore_paths: ['envs/a/**']}", false),
        ("", "autodiscover: {ignore_paths: ['./envs/{a,b}/']}", false),
        ("", "autodiscover: {ignore_paths: ['*', envs]}", true),
        ("autodiscover: {ignore_paths: []}", "autodiscover: {ignore_paths: ['**']}", true),
    ] {
        let config = resolve(&rule(keys), text).unwrap();
        assert_eq!(config.discovers(&path("envs/a")), expected, "{keys} / {text}");
    }
}

#[test]
fn when_modified_matches_as_a_dockerignore_does() {
    for (patterns, changed, expected) in [
        ("'*.tf'", "envs/a/main.tf", true),
        ("'*.tf'", "envs/a/sub/main.tf", false),
        ("'*.tf'", "envs/ab/main.tf", false),
        ("'/**/*.tf*'", "envs/a/x.tfvars", true),
        ("'**.tf'", "envs/a/sub/main.tf", true),
        ("'../../modules/**/*.tf'", "modules/x/y/main.tf", true),
        ("../../modules", "modules/x/main.tf", true),
        ("'../../mod*'", "modules/x/main.tf", true),
        ("main.tf", "envs/a/main.tf", true),
        ("'**', '!*.md'", "envs/a/README.md", false),
        ("'**', '!*.md', README.md", "envs/a/README.md", true),
        ("'*.{tf,json}'", "envs/a/main.tf", false),
        ("'../../../**', ''", "envs/a/main.tf", false),
        ("", "envs/a/main.tf", false),
    ] {
        let text =
            format!("projects: [{{dir: envs/a, autoplan: {{when_modified: [{patterns}]}}}}]");
        let config = resolve(&RepoRules::default(), text).unwrap();
        let when_modified = config.projects()[0].when_modified.as_ref().unwrap();
        let selected = when_modified.select(&[path(changed)]).next().is_some();
        assert_eq!(selected, expected, "{patterns} on {changed}");
    }
}

#[test]
fn the_first_repo_file_is_read_and_a_yml_twin_is_refused() {
    let usual = RepoRules::default();
    let name = |files: &[&str]| RepoConfig::file_name(&usual, |name| files.contains(&name));
    assert_eq!(name(&[]), Ok(None));
    assert_eq!(name(&["atlantis.yaml"]), Ok(Some("atlantis.yaml")));
    assert_eq!(name(&["atlantis.yaml", "mangrove.yaml"]), Ok(Some("mangrove.yaml")));
    let error = name(&["atlantis.yaml", "mangrove.yml"]).unwrap_err().to_string();
    assert!(error.starts_with("mangrove.yml: the repo file must be named `mangrove.yaml`"));
}

#[test]
fn the_examples_load() {
    let rules = Rules::parse("repos.yaml", include_bytes!("../../config/repos.yaml")).unwrap();
    let repo = |path: &str| Repo {
        host: "gitlab.example.com".parse().unwrap(),
        id: 42,
        path: path.to_owned(),
    };
    let env = rules.for_repo(&repo("acme/platform")).env(&id("envs/prod"));
    assert!(env["TF_HTTP_ADDRESS"].ends_with("/terraform/state/envs__prod"));
    let example = include_bytes!("../../config/mangrove.yaml");
    let config = resolve(&rules.for_repo(&repo("acme/infra")), example).unwrap();
    assert_eq!(config.projects().len(), 6);
}

#[test]
fn a_file_past_a_limit_is_refused_and_one_of_real_size_is_not() {
    let list = |item: &str, times| vec![item; times].join(",");
    let projects = |number, each: &str| -> String {
        (0..number).map(|n| format!("- {{dir: d{n}, {each}}}\n")).collect()
    };
    let anchored =
        |items| format!("projects:\n- {{dir: a, var_files: &all [{}]}}\n", list("x", items));
    for (text, refusal) in [
        (anchored(5) + &projects(2_500, "var_files: *all"), None),
        (anchored(5_000) + &projects(300, "var_files: *all"), Some("with its aliases expanded")),
        ("#".repeat(8_000_001), Some("larger than the limit of 8 MB")),
    ] {
        let error = resolve(&rule(""), &text).err().map(|error| error.to_string());
        assert_eq!(error.is_some(), refusal.is_some(), "{error:?}");
        assert!(error.as_ref().zip(refusal).is_none_or(|(e, part)| e.contains(part)), "{error:?}");
    }
}

#[test]
fn lifetimes_are_times_and_zero_turns_one_off() {
    let lifetimes =
        rules("repos: [{id: /.*/, lock_ttl: 2d, plan_ttl: 90}, {id: /.*/, plan_ttl: 0}]")
            .lifetimes();
    assert_eq!((lifetimes.lock.map(|ttl| ttl.as_secs()), lifetimes.plan), (Some(172_800), None));
    let error = Rules::parse("r", b"repos: [{id: /.*/, lock_ttl: soon}]").unwrap_err();
    assert!(error.to_string().starts_with("r:1: write a number of seconds"), "{error}");
}

#[test]
fn a_repo_file_adds_guards_and_weakens_only_those_that_the_rules_let_it() {
    let budget =
        |amount| format!("budget: {{currency: eur, root: {{monthly_increase: {amount}}}}}");
    let served = format!("{}, destroy_guard: true", budget(100));
    let lent = format!("{served}, allowed_overrides: [budget, destroy_guard]");
    let yearly = "budget: {currency: EUR, root: {yearly_increase: 1201}}";
    for (keys, file, expected) in [
        ("", "destroy_guard: {except: [a.b]}", "destroy_guard"),
        (&*served, "", "budget, destroy_guard"),
        (&served, &*budget(50), "budget, budget (repo file), destroy_guard"),
        (
            &served,
            "destroy_guard: {except: ['*']}",
            "budget, destroy_guard, destroy_guard (repo file)",
        ),
        (&served, &budget(101), "1: this is laxer than the server's `budget`"),
        (&served, yearly, "1: this is laxer than the server's `budget`"),
        (&served, "projects: [{dir: a, destroy_guard: false}]", "1: this is laxer"),
        (&lent, "destroy_guard: false", "budget"),
        (&lent, &budget(101), "budget, destroy_guard"),
        ("", "budget: {currency: USD}", "1: this budget has no ceiling"),
        ("", "budget: {root: {monthly_total: 1}}", "1: the key `currency` is missing"),
        ("", "budget: {currency: USD, root: {monthly_totl: 1}}", "1: unknown key `monthly_totl`"),
    ] {
        match resolve(&rule(keys), file).and_then(|config| config.discovered(id("a"))) {
            Ok(project) => {
                let names = Vec::from_iter(project.config.guards.iter().map(|it| it.name.as_str()));
                assert_eq!(names.join(", "), expected, "{file}");
            }
            Err(error) => {
                assert!(error.to_string().contains(&format!(".yaml:{expected}")), "{error}")
            }
        }
    }
    assert_eq!(discovered(&rule(&served)).cost.currency.unwrap().as_str(), "EUR");
}
