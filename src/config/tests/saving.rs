//! Files as people save and type them.

use super::*;

/// The same text from other editors and generators.
fn as_saved(text: &str) -> [Vec<u8>; 9] {
    let utf16 = |text: &str, unit: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(unit).collect();
    let (marked, windows) = (format!("\u{feff}{text}"), text.replace('\n', "\r\n"));
    [
        text.into(),
        text.trim_end().into(),
        format!("---\n{text}---\n# The end\n").into(),
        utf16(text, u16::to_le_bytes),
        utf16(&marked, u16::to_le_bytes),
        utf16(&marked, u16::to_be_bytes),
        utf16(&format!("\u{feff}{windows}"), u16::to_le_bytes),
        windows.into(),
        marked.into(),
    ]
}

#[test]
fn a_repo_file_reads_the_same_however_it_was_saved() {
    let text = "\
version: 3
parallel_plan: true
automerge: false
projects:
  - &base
    dir: envs/café
    autoplan: no
    terraform_distribution: opentofu
    var_files: ['{workspace}.tfvars']
  - <<: *base
    workspace: 2024
    autoplan: {enabled: true}
";
    for bytes in as_saved(text) {
        let config = resolve(&rule("var_files: [replaced.tfvars]"), bytes).unwrap();
        let [first, second] = config.projects() else { panic!("{config:?}") };
        assert_eq!(second.id.to_string(), "envs/café (2024)");
        assert_eq!(second.config.var_files, ["2024.tfvars"]);
        assert_eq!(second.distribution, Some(Distribution::OpenTofu));
        assert_eq!((first.config.autoplan, second.config.autoplan), (false, true));
    }
    let latin1 = resolve(&RepoRules::default(), b"# caf\xe9\n").unwrap_err();
    assert!(latin1.to_string().ends_with("save it as UTF-8"));
}

#[test]
fn rules_and_settings_read_the_same_however_they_were_saved() {
    let text =
        "repos:\n- id: /.*/\n  pre_workflow_hooks:\n  - run: |\n      a\n      b\n  fmt: off\n";
    let clean = format!("{:?}", Rules::parse("r", text.as_bytes()).unwrap());
    for bytes in as_saved(text) {
        assert_eq!(FileKind::of("r", &bytes), Ok(FileKind::Rules));
        assert_eq!(format!("{:?}", Rules::parse("r", &bytes).unwrap()), clean);
    }
    for bytes in as_saved("# café\nport: 080\n") {
        assert_eq!(FileKind::of("s", &bytes), Ok(FileKind::Settings));
        assert_eq!(read_settings_file("s", &bytes, &["port"]).unwrap()[0].values, ["080"]);
    }
}

#[test]
fn a_slip_gets_its_line_and_its_fix_however_the_file_was_saved() {
    for (line, expected) in [
        ("\tname: a", "this line is indented with a tab; use plain spaces"),
        ("  \tname: a", "this line is indented with a tab; use plain spaces"),
        ("\u{a0}\u{a0}name: a", "this line is indented with a special space; use plain spaces"),
        ("  workspace:\u{a0}a: b", "this line has a no-break space; use plain spaces"),
        (" name: a", "check the indentation and the quotes"),
        ("  Workspace: a", "unknown key `Workspace`; did you mean `workspace`?"),
        ("  terraformVersion: 1", "did you mean `terraform_version`?"),
        ("  depends-on: []", "did you mean `depends_on`?"),
        ("  terraform_distribution: OpenTofu", "did you mean `opentofu`?"),
        ("  when_modified: []", "`when_modified` belongs under `autoplan`"),
        ("  extra_inputs: [*.sh]", "if this is a pattern that starts with `*`, quote it"),
        ("  extra_inputs:\n  - !a.sh", "quote a pattern that starts with `!`"),
        ("  repo_locking: maybe", "expected `true` or `false`"),
        ("  execution_order_group: first", "expected a whole number"),
        ("  name: [a]", "expected one value, not a list or `key: value` pairs"),
        ("- dir:", "the value is missing"),
        ("---\nversion: 3", "a second document starts here; remove the `---`"),
    ] {
        let text = format!("projects:\n- dir: a\n{line}\n");
        for bytes in as_saved(&text) {
            let number = text.lines().count() + usize::from(bytes.starts_with(b"---"));
            let error = resolve(&RepoRules::default(), bytes).unwrap_err().to_string();
            let place = format!("mangrove.yaml:{number}: ");
            assert!(error.starts_with(&place) && error.ends_with(expected), "{line}: {error}");
        }
    }
}

#[test]
fn what_looks_like_a_date_or_a_number_stays_as_it_is_written() {
    for text in ["2024-01-31", "012345678901", "1.10", "1e3", "0x1F", "1_000", "no"] {
        let file = format!(
            "projects:\n- {{dir: {text}, name: {text}, workspace: {text}, var_files: [{text}]}}\n\
             - {{dir: b, depends_on: [{text}], workspaces: [{text}]}}"
        );
        let config = resolve(&RepoRules::default(), file).unwrap();
        let [one, other] = config.projects() else { panic!("{config:?}") };
        let read = [
            one.id.dir.as_str(),
            one.id.name.as_deref().unwrap(),
            one.id.workspace.as_str(),
            &one.config.var_files[0],
            &other.depends_on[0].text,
            other.id.workspace.as_str(),
        ];
        assert_eq!(read, [text; 6]);
    }
}

#[test]
fn a_merge_is_shallow_and_what_is_written_or_merged_first_wins() {
    let text = "
projects:
- &one {dir: a, workspace: one, autoplan: {enabled: false, when_modified: &files ['*.tf']}}
- &two {dir: b, workspace: two, var_files: *files}
- {dir: c, <<: [*one, *two], autoplan: {when_modified: *files}}
";
    let config = resolve(&RepoRules::default(), text).unwrap();
    let merged = &config.projects()[2];
    assert_eq!(merged.id.to_string(), "c (one)");
    assert_eq!(merged.config.var_files, ["*.tf"]);
    assert!(merged.config.autoplan && merged.when_modified.is_some());
}

#[test]
fn a_file_is_known_by_its_keys_and_then_by_its_name() {
    use FileKind::*;
    for (name, text, expected) in [
        ("a.yaml", "version: 3", RepoFile),
        ("a.yaml", "Projcts: []", RepoFile),
        ("a.yaml", "{version: 3, workflows: {}, policies: {}}", RepoFile),
        ("a.yaml", "parallel_plan: true", RepoFile),
        ("atlantis.yaml", "parallel-plan: true", Settings),
        ("atlantis.yaml", "repo-alowlist: '*'", Settings),
        ("atlantis.yaml", "repos: []", Rules),
        ("a.json", r#"{"repo": []}"#, Rules),
        ("a.yaml", "workflows: {}", Rules),
        ("ci/mangrove.yaml", "workflows: {}", RepoFile),
        ("mangrove.yaml", "", RepoFile),
    ] {
        assert_eq!(FileKind::of(name, text.as_bytes()), Ok(expected), "{name}: {text}");
    }
}
