use serde_json::{Value, json};

use super::*;

const TOFU: &str = include_str!("testdata/tofu.json");
const REAL_PLANS: [(&str, &str); 2] = [
    (TOFU, include_str!("testdata/tofu-again.json")),
    (include_str!("testdata/terraform.json"), include_str!("testdata/terraform-again.json")),
];

fn changes(json: impl ToString) -> Changes {
    Plan::parse(json.to_string().as_bytes()).unwrap().changes()
}

fn plan_of(mode: &str, change: Value) -> Value {
    json!({"format_version": "1.2", "planned_values": {}, "resource_changes": [
        {"address": "a.b", "mode": mode, "type": "a", "name": "b", "provider_name": "p", "change": change},
    ]})
}

/// The real plan, with `field` of the resource called `name` set, or of the plan if that is empty.
fn edited(name: &str, field: &str, value: Value) -> Value {
    let mut plan: Value = serde_json::from_str(TOFU).unwrap();
    let mut place = &mut plan;
    if !name.is_empty() {
        let resources = place["resource_changes"].as_array_mut().unwrap();
        place = resources.iter_mut().find(|resource| resource["name"] == name).unwrap();
    }
    *field.split('.').fold(place, |place, key| &mut place[key]) = value;
    plan
}

#[test]
fn both_engines_are_summarised_as_they_count() {
    for (json, _) in REAL_PLANS {
        let changes = changes(json);
        let expected = Changes {
            is_unseen: false,
            formerly: Vec::new(),
            add: 2,
            change: 1,
            destroy: 2,
            import: 1,
            moved: 1,
            forget: 1,
            outputs: vec!["changed".into()],
            destroyed: vec![r#"terraform_data.destroyed["k"]"#.into()],
            replaced: vec!["terraform_data.replaced".into()],
            digest: changes.digest.clone(),
        };
        assert_eq!(changes, expected);
    }
}

#[test]
fn an_outline_names_every_change_and_leads_with_what_is_lost() {
    for (json, _) in REAL_PLANS {
        let mut outline = Plan::parse(json.as_bytes()).unwrap().outline();
        outline[2..].sort();
        let expected = [
            r#"- destroy  terraform_data.destroyed["k"]"#,
            "- replace  terraform_data.replaced",
            "! forget   terraform_data.forgotten",
            "! import   terraform_data.imported",
            "! move     terraform_data.new_name (was terraform_data.old_name)",
            "! output   changed",
            "! update   terraform_data.updated",
            "+ create   terraform_data.added",
        ];
        assert_eq!(outline, expected);
    }
}

#[test]
fn planning_twice_gives_one_digest() {
    for (first, second) in REAL_PLANS {
        assert_ne!(first, second);
        assert_eq!(changes(first).digest, changes(second).digest);
    }
}

#[test]
fn actions_are_counted() {
    for (mode, actions, add_change_destroy_forget) in [
        ("managed", json!(["no-op"]), [0, 0, 0, 0]),
        ("managed", json!(["create", "delete"]), [1, 0, 1, 0]),
        ("managed", json!(["create", "forget"]), [1, 0, 0, 1]),
        ("managed", json!(["forget", "create"]), [1, 0, 0, 1]),
        ("data", json!(["delete"]), [0, 0, 0, 0]),
        ("ephemeral", json!(["open"]), [0, 0, 0, 0]),
    ] {
        let c = changes(plan_of(mode, json!({"actions": actions})));
        assert_eq!([c.add, c.change, c.destroy, c.forget], add_change_destroy_forget, "{actions}");
    }
}

#[test]
fn the_digest_covers_all_that_apply_would_do() {
    let mut seen = vec![changes(TOFU).digest];
    for (name, field, value) in [
        ("added", "address", json!("terraform_data.other")),
        ("added", "provider_name", json!("example.test/other/terraform")),
        ("added", "change.after_unknown.input", json!(true)),
        ("updated", "change.before.input", json!("other")),
        ("updated", "change.after.input", json!("another secret")),
        ("updated", "change.before_sensitive.input", json!(true)),
        ("updated", "change.after_sensitive.input", json!(false)),
        ("replaced", "change.actions", json!(["create", "delete"])),
        ("forgotten", "change.actions", json!(["delete"])),
        ("destroyed", "deposed", json!("0badcafe")),
        ("imported", "change.importing.id", json!("other")),
        ("new_name", "previous_address", json!("terraform_data.other")),
        ("deferred", "change.after.backend", json!("http")),
        ("", "output_changes.changed.after", json!(3)),
        ("", "action_invocations", json!([{"config_values": {"command": "true"}}])),
        ("", "action_invocations", json!([{"config_values": {"command": "false"}}])),
    ] {
        let digest = changes(edited(name, field, value)).digest;
        assert!(!seen.contains(&digest), "{name} {field}");
        seen.push(digest);
    }
}

#[test]
fn the_digest_ignores_the_rest() {
    let mut plan: Value = serde_json::from_str(TOFU).unwrap();
    plan["resource_changes"].as_array_mut().unwrap().reverse();
    for (name, field, value) in [
        ("", "resource_changes", plan["resource_changes"].take()),
        ("", "timestamp", json!("2001-01-01T00:00:00Z")),
        ("", "resource_drift", json!([{"address": "terraform_data.untouched"}])),
        ("", "output_changes.untouched.after", json!(3)),
        ("untouched", "address", json!("terraform_data.other")),
        ("new_name", "change.before.input", json!("drifted")),
    ] {
        assert_eq!(changes(edited(name, field, value)), changes(TOFU), "{name} {field}");
    }
}

#[test]
fn the_last_digit_of_a_huge_number_counts() {
    let plan = plan_of("managed", json!({"actions": ["create"], "after": "N"})).to_string();
    let digest = |number| changes(plan.replace(r#""N""#, number)).digest;
    assert_ne!(digest("100000000000000000000001"), digest("100000000000000000000002"));
}

#[test]
fn what_is_not_understood_is_an_error() {
    for (json, cause) in [
        (edited("", "errored", json!(true)).to_string(), "planning failed"),
        (edited("", "format_version", json!("2.0")).to_string(), "format 2.0"),
        (edited("", "format_version", json!("10.0")).to_string(), "format 10.0"),
        (edited("added", "change.actions", json!(["melt"])).to_string(), "unknown action"),
        (edited("added", "change.actions", json!([])).to_string(), "unknown action"),
        (edited("added", "mode", json!("other")).to_string(), "unknown variant"),
        (r#"{"format_version": "1.0", "values": {}}"#.into(), "not a plan"),
        ("{}".into(), "missing field `format_version`"),
        (TOFU[..TOFU.len() / 2].into(), "EOF"),
        (String::new(), "EOF"),
    ] {
        let error = Plan::parse(json.as_bytes()).err().expect(cause).to_string();
        assert!(error.contains(cause), "{error}");
    }
}
