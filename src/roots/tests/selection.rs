//! The flags that narrow or widen which changes select a root.

use super::*;

fn selected(base: &Files, path: &str) -> (String, bool) {
    let survey = base.clone().edited(path).since(base);
    (affected(&survey).join(", "), survey.unclaimed.iter().any(|it| it.as_str() == path))
}

fn two_users() -> Files {
    files(&[
        ("a/main.tf", &call("../modules/m")),
        ("b/main.tf", &call("../modules/m")),
        ("b/init.tf", ""),
        ("modules/m/main.tf", &call("../inner")),
        ("modules/inner/main.tf", ""),
    ])
}

#[test]
fn the_file_list_decides_for_undeclared_roots_only() {
    let mut base =
        two_users().with("mangrove.yaml", "{autodiscover: {mode: enabled}, projects: [dir: b]}");
    base.flags.autoplan_file_list = "**/*.tf, **/*.md, !**/outputs.tf".parse().ok();
    for (path, roots, is_unclaimed) in [
        ("a/main.tf", "a", false),
        ("a/README.md", "a", false),
        ("a/outputs.tf", "", true),
        ("a/data.json", "", true),
        ("a/prod.tfvars", "", false),
        ("b/outputs.tf", "b", false),
        ("b/README.md", "", true),
        ("modules/m/main.tf", "a, b", false),
        ("modules/m/outputs.tf", "b", false),
    ] {
        assert_eq!(selected(&base, path), (roots.into(), is_unclaimed), "{path}");
    }
}

#[test]
fn modules_select_projects_with_their_own_patterns_only_on_request() {
    let file = "projects: [&a {dir: a, autoplan: {when_modified: [main.tf]}}, {<<: *a, dir: b}]";
    for (all, marks, expected) in
        [(false, "", ""), (true, "", "a, b"), (false, "**/init.tf", "b"), (true, "a", "a")]
    {
        let mut base = two_users().with("mangrove.yaml", file);
        base.flags.autoplan_modules = all;
        base.flags.autoplan_modules_from_projects = marks.parse().ok();
        let change = selected(&base, "modules/inner/main.tf");
        assert_eq!(change, (expected.into(), expected.is_empty()), "{all} {marks}");
        assert_eq!(selected(&base, "b/init.tf"), (String::new(), true));
    }
}
