//! Declared projects, and changes to the repo file itself.

use super::*;

fn repo(file: &str) -> Files {
    let repo = files(&[
        ("a/main.tf", &call("../modules/m")),
        ("b/main.tf", ""),
        ("modules/m/main.tf", ""),
    ]);
    if file.is_empty() { repo } else { repo.with("mangrove.yaml", file) }
}

#[test]
fn declared_projects_are_traced_like_discovered_ones() {
    let base = repo("projects: [{dir: a, workspace: blue}, {dir: a, name: green}, dir: modules/m]");
    assert_eq!(names(&base.roots()), ["a (blue)", "green", "modules/m"]);
    assert_eq!(base.clone().edited("modules/m/main.tf").affected_since(&base).len(), 3);

    let outside = repo("projects: [dir: link]").with("link", "-> /srv").root("link");
    assert_eq!(outside.opaque.unwrap(), "link leads out of the repository");

    let both = repo("{autodiscover: {mode: enabled}, projects: [{dir: a, workspace: blue}]}");
    assert_eq!(names(&both.roots()), ["a (blue)", "b"]);
}

#[test]
fn when_modified_replaces_the_selection_and_not_the_inputs() {
    let base = repo("projects: [{dir: a, autoplan: {when_modified: ['../b/*.tf']}}]");
    let matched = base.clone().edited("b/main.tf").since(&base).roots.remove(0);
    assert_eq!(matched.reasons[0].to_string(), "b/main.tf → a (matches when_modified)");
    let unmatched = base.clone().edited("modules/m/main.tf").since(&base).roots.remove(0);
    assert_eq!(unmatched.reasons, []);
    assert_ne!(unmatched.inputs, base.root("a").inputs);
}

#[test]
fn a_changed_repo_file_affects_the_roots_whose_settings_it_changes() {
    let two = "projects: [dir: a, dir: b]";
    let cases: &[(&str, &str, &[&str])] = &[
        (two, "projects: [dir: b, dir: ./a] # same", &[]),
        (
            two,
            "projects: [{dir: a, var_files: [x]}, dir: b]",
            &["a (changes this root's settings)"],
        ),
        (
            two,
            "projects: [dir: a, {dir: b, terraform_distribution: opentofu}]",
            &["b (changes this root's settings)"],
        ),
        (
            two,
            "projects: [{dir: a, terraform_version: 1.9.8}, dir: b]",
            &["a (changes this root's settings)"],
        ),
        (
            two,
            "{parallel_plan: false, destroy_guard: true, plan_output: summary, projects: [dir: a, {dir: b, autoplan: false}]}",
            &[],
        ),
        ("projects: [dir: a]", "projects: [dir: '*']", &["b (adds this root)"]),
        ("projects: [dir: a]", two, &["b (adds this root)"]),
        ("", "projects: [dir: a]", &["a (adds this root)"]),
        ("autodiscover: {ignore_paths: [b]}", "", &["b (adds this root)"]),
        ("nonsense: 1", "version: 3", &[]),
    ];
    for (before, after, expected) in cases {
        let survey = repo(after).since(&repo(before));
        let reasons = survey.roots.iter().flat_map(|root| &root.reasons).map(Reason::to_string);
        let expected = expected.iter().map(|end| format!("mangrove.yaml → {end}"));
        assert_eq!(Vec::from_iter(reasons), Vec::from_iter(expected), "{before} to {after}");
    }
}

#[test]
fn a_root_that_the_change_itself_hides_is_named() {
    let ignore = "autodiscover: {ignore_paths: [a]}";
    for (before, after, hidden) in [
        ("", ignore, true),
        ("", "autodiscover: {mode: disabled}", true),
        ("", "projects: [dir: b]", true),
        ("nonsense: 1", ignore, true),
        ("projects: [dir: a]", "projects: [{dir: a, autoplan: {when_modified: []}}]", true),
        ("projects: [dir: a]", "projects: [{dir: a, workspace: scratch}]", true),
        ("projects: [dir: a]", "projects: [{dir: a, branch: /never/}]", true),
        ("projects: [dir: a]", "projects: [dir: typo]", true),
        ("projects: [dir: '*']", "projects: [dir: 'b*']", true),
        ("projects: [dir: a]", "projects: [{dir: a, name: renamed}]", false),
        ("", "autodiscover: {ignore_paths: [b]}", false),
        (ignore, "autodiscover: {ignore_paths: [a, b]}", false),
    ] {
        let survey = repo(after).edited("modules/m/main.tf").since(&repo(before));
        let names: Vec<_> = survey.hidden.iter().map(RootId::to_string).collect();
        assert_eq!(names, Vec::from_iter(hidden.then_some("a")), "{before} to {after}");
    }
}

#[test]
fn a_linked_repo_file_is_followed() {
    let base = repo("-> ci/bot.yaml").with("ci/bot.yaml", "");
    let head = base.clone().with("ci/bot.yaml", "projects: [dir: b]").edited("a/main.tf");
    let survey = head.since(&base);
    assert_eq!((affected(&survey), survey.hidden.len()), (vec!["b".to_owned()], 1));
}

#[test]
fn a_repo_file_that_cannot_be_used_fails_the_survey() {
    for (head, expected) in [
        (repo("projcts: []"), "mangrove.yaml:1: unknown key"),
        (repo("-> /etc/passwd"), "mangrove.yaml: this leads to no file"),
        (repo("").with("atlantis.yml", "version: 3"), "atlantis.yml: the repo file must be named"),
        (repo("").rule("var_files: [../../x.tfvars]"), "rules:1: `../../x.tfvars` is not a file"),
    ] {
        let Err(SurveyError::Config(error)) = head.try_since(&repo("")) else {
            panic!("{expected}")
        };
        assert!(error.to_string().starts_with(expected), "{error}");
    }
}

#[test]
fn a_glob_follows_directories_that_come_and_go() {
    let base = repo("projects: [dir: '*']").with("docs/README.md", "");
    assert_eq!(names(&base.roots()), ["a", "b"]);
    let head = base.clone().without("b/main.tf").with("c/terragrunt.hcl", "");
    let survey = head.since(&base);
    let affected = survey.roots.iter().filter(|root| !root.reasons.is_empty());
    let roles = Vec::from_iter(affected.map(|root| (root.id.dir.as_str(), root.role)));
    assert_eq!(roles, [("b", Role::Deleted), ("c", Role::Live)]);
}

#[test]
fn what_is_for_another_branch_or_does_not_exist_is_skipped_and_said_to_be() {
    let base = repo(
        "autodiscover: {mode: enabled}\n\
         projects:\n\
         - {dir: a, branch: /^develop$/}\n\
         - {dir: gone, autoplan: {when_modified: [../modules]}}",
    );
    let survey = base.clone().edited("a/main.tf").edited("modules/m/main.tf").since(&base);
    assert_eq!(names(live(&survey)), ["b"]);
    let skipped = survey.skipped.iter().map(|it| (it.dir.as_str(), &*it.reason, it.is_changed));
    assert_eq!(
        Vec::from_iter(skipped),
        [
            ("a", "it is declared only for other base branches", true),
            ("gone", "it is declared, but does not exist", true),
        ]
    );
}

#[test]
fn the_rules_may_name_another_repo_file() {
    let base = repo("nonsense: 1").with("ci/bot.yaml", "projects: [dir: a]");
    let base = base.rule("repo_config_file: ci/bot.yaml");
    assert_eq!(names(&base.roots()), ["a"]);
    assert_eq!(names(&base.clone().without("ci/bot.yaml").roots()), ["a", "b"]);

    let head = base.clone().with("ci/bot.yaml", "projects: [dir: a, dir: b]\nemoji_reaction: eyes");
    let survey = head.since(&base);
    assert_eq!(survey.roots[1].reasons[0].to_string(), "ci/bot.yaml → b (adds this root)");
    assert_eq!((survey.unclaimed.len(), survey.warnings.len()), (0, 1));

    let other = head.clone().edited("mangrove.yaml").since(&head);
    assert_eq!((affected(&other).len(), other.unclaimed.len(), other.warnings.len()), (0, 1, 0));
}
