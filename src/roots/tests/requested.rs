use super::*;

#[test]
fn a_comment_can_add_a_workspace_or_a_directory_that_is_left_undeclared() {
    let declared = "version: 3\nprojects: [{dir: a}]\n";
    let ignored = "version: 3\nautodiscover: {ignore_paths: [b]}\n";
    for (repo_file, dir, workspace, is_added) in [
        ("version: 3", "a", "blue", true),
        ("version: 3", "a", "default", false),
        ("version: 3", "module", "blue", false),
        ("version: 3", "absent", "default", false),
        (declared, "a", "blue", false),
        (declared, "b", "default", true),
        (declared, "b", "blue", true),
        (ignored, "b", "default", false),
    ] {
        let base = files(&[("atlantis.yaml", repo_file), ("module/main.tf", "")])
            .with("a/main.tf", &(s3("a") + &call("../module")))
            .with("b/main.tf", &s3("b"));
        let id =
            RootId { dir: dir.parse().unwrap(), workspace: workspace.parse().unwrap(), name: None };
        let head =
            Files { requested: vec![id], ..base.clone().edited("a/main.tf").edited("b/main.tf") };
        let mut added = head.since(&base).roots;
        added.retain(|root| base.roots().iter().all(|known| known.id != root.id));
        assert_eq!(added.len(), usize::from(is_added), "{dir} {workspace} with {repo_file}");
        assert!(added.iter().all(|root| root.reasons.is_empty() && !root.is_declared));
    }
}
