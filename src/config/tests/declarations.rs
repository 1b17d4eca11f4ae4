//! Globs, branches, and how entries, files and flags add up.

use super::*;

fn at(branch: Option<&str>, text: &str) -> Result<RepoConfig, ConfigError> {
    let dirs = [".", "envs", "envs/eu/prod", "envs/prod", "envs/test", "other"].map(path);
    let site = Site { base_branch: branch, code_dirs: Some(&dirs) };
    RepoConfig::resolve_at(site, &RepoRules::default(), Some(("mangrove.yaml", text.as_bytes())))
}

fn ids(config: &RepoConfig) -> String {
    Vec::from_iter(config.projects().iter().map(|it| it.id.to_string())).join(", ")
}

#[test]
fn a_glob_stands_for_each_directory_with_code_that_it_matches() {
    for (entry, expected) in [
        ("dir: envs/*", "envs/prod, envs/test"),
        ("dir: /envs/*/, name: dropped", "envs/prod, envs/test"),
        ("dir: envs/**", "envs, envs/eu/prod, envs/prod, envs/test"),
        ("dir: '**/prod'", "envs/eu/prod, envs/prod"),
        ("dir: '*'", "envs, other"),
        ("dir: '**'", "., envs, envs/eu/prod, envs/prod, envs/test, other"),
        ("dir: '*/{test,qa}'", "envs/test"),
        ("dir: 'envs/[p]ro?', workspaces: [a, b]", "envs/prod (a), envs/prod (b)"),
        ("dir: nowhere/*", ""),
    ] {
        let config = at(None, &format!("projects: [{{{entry}}}]")).unwrap();
        assert_eq!(ids(&config), expected, "{entry}");
        assert!(!config.discovers(&path("other")), "{entry}");
    }
    let each = at(None, "projects: [{dir: envs/*, backend_config: ['key={dirname}']}]").unwrap();
    assert_eq!(each.projects()[1].config.backend_config, ["key=test"]);

    for (entries, expected) in [
        (
            "dir: envs/prod, dir: envs/*",
            "`envs/prod` is declared twice in workspace `default`; narrow",
        ),
        ("{dir: nowhere/*, apply_requirements: []}", "the server rules decide"),
        ("dir: ../*", "is not a path inside the repository"),
    ] {
        let error = at(None, &format!("projects: [{entries}]")).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_project_is_only_for_the_base_branches_that_it_names() {
    let text = "
projects:
- {name: app, dir: envs/prod, branch: /^main$/}
- {name: app, dir: envs/test, branch: /^(dev|qa)/}
- {name: dns, dir: other, depends_on: [app, envs/prod]}
";
    for (branch, dirs, references) in [
        (Some("main"), "envs/prod other", 2),
        (Some("develop"), "envs/test other", 1),
        (Some("not-main"), "other", 0),
        (None, "envs/prod envs/test other", 2),
    ] {
        let config = at(branch, text).unwrap();
        let found = Vec::from_iter(config.projects().iter().map(|it| it.id.dir.as_str()));
        assert_eq!(found.join(" "), dirs);
        assert_eq!(config.projects().last().unwrap().depends_on.len(), references, "{branch:?}");
    }
    let for_another_server = "projects: [{dir: a, branch: /main/, workflow: unknown}]";
    assert!(at(Some("main"), for_another_server).is_err());
    assert!(!at(Some("develop"), for_another_server).unwrap().discovers(&path("other")));
}

#[test]
fn only_the_last_matching_entry_gives_the_branch_and_the_repo_file() {
    let first = "{id: /.*/, branch: /^main$/, repo_config_file: ./ci/bot.yml}";
    for (second, serves_develop, files) in [
        ("{id: /elsewhere/}", false, &["ci/bot.yml"][..]),
        ("{id: /infra/}", true, &REPO_FILES),
        ("{id: /infra/, branch: /main|dev/, repo_config_file: b.yaml}", true, &["b.yaml"]),
    ] {
        let rules = rules(&format!("repos: [{first}, {second}]"));
        assert!(rules.serves("main"));
        assert_eq!((rules.serves("develop"), &*rules.repo_files()), (serves_develop, files));
    }
}

#[test]
fn the_top_of_the_file_gives_declared_projects_their_defaults_where_it_may() {
    let text = "
repo_locks: {mode: on_apply}
delete_source_branch_on_merge: true
silence_pr_comments: [plan]
projects: [dir: a]
";
    let keys = |it: &RootConfig| (it.lock_mode, it.delete_source_branch, it.silenced.clone());
    let unset = keys(&RootConfig::default());
    let allowed = rule(
        "allowed_overrides: [repo_locking, delete_source_branch_on_merge, silence_pr_comments]",
    );
    let config = resolve(&allowed, text).unwrap();
    assert_eq!(keys(&config.projects()[0].config), (LockMode::OnApply, true, vec![Silenced::Plan]));
    assert_eq!(keys(&config.discovered(id("b")).unwrap().config), unset);

    let config = resolve(&rule(""), text).unwrap();
    assert_eq!((keys(&config.projects()[0].config), config.warnings.len()), (unset, 3));
}

#[test]
fn flags_come_last_except_the_one_that_disables_locks() {
    let flagged = |keys| {
        let mut rules =
            Rules::parse("r", format!("repos: [{{id: /.*/, {keys}}}]").as_bytes()).unwrap();
        rules.set_flags(RootFlags {
            autodiscover_mode: discovery::Mode::Disabled,
            disable_repo_locking: true,
            parallel_plan: false,
            ..RootFlags::default()
        });
        rules.for_repo(&Repo { host: "a.test".parse().unwrap(), id: 1, path: "a/b".into() })
    };
    let discovers = |keys, text| resolve(&flagged(keys), text).unwrap().discovers(&path("a"));
    assert!(!discovers("", ""));
    assert!(discovers("", "autodiscover: {mode: auto}"));
    assert!(discovers("autodiscover: {mode: enabled}", ""));

    let rules = flagged("repo_locks: {mode: on_plan}, allowed_overrides: [repo_locks]");
    let found = discovered(&rules);
    assert_eq!(
        (found.lock_mode, found.parallel_plan, found.parallel_apply),
        (LockMode::Disabled, false, true)
    );
    let text =
        "{parallel_plan: true, parallel_apply: false, projects: [{dir: a, repo_locking: true}]}";
    let own = resolve(&rules, text).unwrap().projects()[0].config.clone();
    assert_eq!(
        (own.lock_mode, own.parallel_plan, own.parallel_apply),
        (LockMode::Disabled, true, false)
    );
}
