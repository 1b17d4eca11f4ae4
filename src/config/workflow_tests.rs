use super::*;
use crate::model::Repo;

fn rules(text: &str) -> Result<RepoRules, ConfigError> {
    let repo = Repo { host: "h".parse().unwrap(), id: 7, path: "acme/infra".into() };
    Ok(Rules::parse("repos.yaml", text.as_bytes())?.for_repo(&repo))
}

/// The plan stage of the repo file's first project.
fn plan_stage(server: &str, file: &str) -> Result<Vec<Instruction>, String> {
    let rules = rules(server).map_err(|error| error.to_string())?;
    let config = RepoConfig::resolve(&rules, Some(("atlantis.yaml", file.as_bytes())));
    let choice = config.map_err(|error| error.to_string())?.projects()[0].config.workflow.clone();
    Ok(rules.workflows.steps_of(choice.as_ref()).unwrap().steps(Phase::Plan))
}

fn step(version: u8, text: &str) -> Result<Instruction, String> {
    let server = "repos: [{id: /.*/, allowed_overrides: [workflow], allow_custom_workflows: true}]";
    let file = format!(
        "version: {version}\nprojects: [{{dir: a, workflow: w}}]\nworkflows:\n  w:\n    plan:\n      \
         steps:\n      - {text}\n"
    );
    plan_stage(server, &file).map(|mut steps| steps.remove(0))
}

#[test]
fn extra_args_are_split_only_where_they_were_written_for_a_shell() {
    for (written, expected) in [
        (r#"["-var 'a=b c'", -lock=false]"#, &["-var=a=b c", "-lock=false"][..]),
        (r#"[-var, "a=b c", --var-file, x]"#, &["-var=a=b c", "-var-file=x"]),
        (r#"["-var=a=b c"]"#, &["-var=a=b c"]),
        (r#"['-target=a.b["c"]', '-var-file="x y"']"#, &[r#"-target=a.b["c"]"#, "-var-file=x y"]),
        (r#"[-backend-config, '"key=$A"']"#, &["-backend-config=key=$A"]),
        ("[-parallelism, 5]", &["-parallelism", "5"]),
    ] {
        let args = Vec::from_iter(expected.iter().map(|arg| arg.to_string()));
        let found = step(3, &format!("plan: {{extra_args: {written}}}"));
        assert_eq!(found, Ok(Instruction::Builtin(Builtin::Plan, args)));
    }
}

#[test]
fn version_2_takes_a_level_of_quotes_from_a_command() {
    for (version, expected) in [(2, "echo a  b"), (3, "echo 'a  b'")] {
        assert_eq!(step(version, "run: echo 'a  b'").unwrap().script().unwrap().command, expected);
    }
}

#[test]
fn a_script_saved_on_windows_reaches_the_shell_with_plain_line_ends() {
    let found = step(3, "run: |\r\n          one\r\n          two\r").unwrap();
    assert_eq!(found.script().unwrap().command, "one\ntwo\n");
}

#[test]
fn a_broken_step_names_its_line_and_the_fix() {
    for (text, expected) in [
        ("pln", "did you mean `plan`?"),
        ("rnu: ls", "did you mean `run`?"),
        ("apply", "belongs in the stage of its own name"),
        ("plan: {extra_arg: []}", "did you mean `extra_args`?"),
        ("{plan: , extra_args: []}", "a step has one key"),
        ("plan: {extra_args: [\"-var 'a\"]}", "is not closed"),
        ("run: {command: ls, shellArgs: -c}", "needs a `shell`"),
        ("run: {command: ls, output: hid}", "did you mean `hide`?"),
        ("run: {command: ls, output: [filter_regex: '(']}", "no regular expression"),
        ("run: ' '", "the command is empty"),
        ("env: {name: A}", "either a `value` or a `command`"),
        ("env: {name: A, value: b, command: c}", "either a `value` or a `command`"),
    ] {
        let error = step(3, text).unwrap_err();
        assert!(error.starts_with("atlantis.yaml:7: ") && error.contains(expected), "{error}");
    }
}

#[test]
fn a_repo_file_gets_only_the_workflows_that_the_rules_allow() {
    const OVERRIDE: &str = "allowed_overrides: [workflow]";
    const CUSTOM: &str = "allowed_overrides: [workflow], allow_custom_workflows: true";
    let workflow = |name, says| format!("{name}: {{plan: {{steps: [run: {says}]}}}}");
    let served = ["default", "a", "b"].map(|name| workflow(name, name)).join(", ");
    for (keys, chosen, own, expected) in [
        ("", None, None, "default"),
        ("workflow: a", None, None, "a"),
        ("", Some("a"), None, "add it to `allowed_overrides`"),
        (OVERRIDE, Some("b"), None, "b"),
        (OVERRIDE, Some("c"), None, "there is no workflow `c`"),
        (&format!("{OVERRIDE}, allowed_workflows: [a]"), Some("b"), None, "are only: a"),
        (OVERRIDE, Some("a"), Some("a"), "`allow_custom_workflows: true`"),
        (CUSTOM, Some("a"), Some("a"), "own"),
        (CUSTOM, None, Some("default"), "default"),
        ("allow_custom_workflows: true", Some("c"), Some("c"), "`allowed_overrides`"),
    ] {
        let server = format!("workflows: {{{served}}}\nrepos: [{{id: /.*/, {keys}}}]");
        let chosen = chosen.map(|name| format!("workflow: {name}")).unwrap_or_default();
        let own = own.map(|name| workflow(name, "own")).unwrap_or_default();
        let file = format!("version: 3\nprojects: [{{dir: x, {chosen}}}]\nworkflows: {{{own}}}");
        match plan_stage(&server, &file) {
            Ok(steps) => assert_eq!(steps[0].script().unwrap().command, expected, "{keys} {file}"),
            Err(error) => assert!(expected.len() > 7 && error.contains(expected), "{error}"),
        }
    }
}

#[test]
fn hooks_add_up_over_the_entries_that_match() {
    let text = "repos:\n- {id: /.*/, pre_workflow_hooks: [run: a]}\n\
        - {id: /other/, pre_workflow_hooks: [run: b]}\n\
        - {id: /infra/, pre_workflow_hooks: [{run: c, commands: 'apply, unlock'}]}";
    let rules = rules(text).unwrap();
    let run_for = |command| {
        let hooks = rules.workflows.hooks(HookTime::Pre).iter().filter(|it| it.is_for(command));
        String::from_iter(hooks.map(|hook| hook.script.command.as_str()))
    };
    assert_eq!([run_for("plan"), run_for("apply")], ["a", "ac"]);
}

#[test]
fn only_names_of_variables_are_expanded() {
    let value = |name: &str| (name == "A").then(|| "$A".to_owned());
    assert_eq!(expand("$A/${A}b $1 ${{ .A }} $", value).unwrap(), "$A/$Ab $1 ${{ .A }} $");
    assert_eq!(expand("$Ab", value), None);
}
