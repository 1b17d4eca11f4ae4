//! Large repositories, and small ones that would explode if followed naively.

use super::*;

/// Roots of ten files each, all different, over fifty modules that share one more.
fn monorepo(roots: usize) -> Files {
    let resources = |seed: &str| -> String {
        let resource = |n| {
            format!(
                "resource \"aws_instance\" \"r{n}\" {{\n  ami = data.aws_ami.base.id\n  \
                 instance_type = \"t3.micro\"\n  tags = {{\n    Name = \"${{var.name}}-{seed}\"\n  }}\n}}\n"
            )
        };
        (0..4).map(resource).collect()
    };
    let variable = "variable \"name\" {\n  default = \"x\"\n}\n";
    let mut repo = files(&[("modules/base/main.tf", &resources("base")), ("shared/a.json", "{}")]);
    for n in 0..50 {
        let code = call("../base") + variable + &resources(&n.to_string());
        repo = repo.with(&format!("modules/m{n}/main.tf"), &code);
    }
    for n in 0..roots {
        let dir = format!("teams/t{}/r{n}", n % 40);
        let calls =
            [n, n + 1, n + 2].map(|m| call(&format!("../../../modules/m{}", m % 50))).concat();
        let read = "locals {\n  policy = file(\"${path.module}/../../../shared/a.json\")\n}\n";
        repo = repo
            .with(
                &format!("{dir}/backend.tf"),
                &backend("s3", &format!("bucket = \"b\"; key = \"{n}\"")),
            )
            .with(&format!("{dir}/main.tf"), &format!("# {n}\n{calls}{variable}{read}"))
            .with(&format!("{dir}/terraform.tfvars"), &format!("name = \"r{n}\"\n"));
        for name in ["a.tf", "b.tf", "c.tf", "d.tf", "README.md", "files/a.yaml", "files/b.yaml"] {
            repo = repo.with(&format!("{dir}/{name}"), &resources(&format!("{n}{name}")));
        }
    }
    repo
}

#[test]
fn a_monorepo_is_surveyed_reading_no_blob_twice() {
    let roots = 100;
    let base = monorepo(roots);
    let head = base.clone().edited("modules/m7/main.tf");
    let mut store = Store::default();
    let entries = [&head, &base].map(|files| files.store(&mut store));
    let changed = head.changed_from(&base);

    let [tree, base_tree] = entries.map(|entries| Tree::new(entries, &store));
    let survey = head.in_context(|context| survey(&tree, &base_tree, &changed, context)).unwrap();

    assert_eq!((survey.roots.len(), affected(&survey).len()), (roots, roots * 3 / 50));
    let reads = store.reads.borrow();
    assert_eq!(reads.len(), BTreeSet::from_iter(reads.iter()).len());
}

#[test]
fn modules_that_multiply_are_still_all_reached() {
    let twice = |n: usize| call(&format!("../m{n}")) + &call(&format!("./../m{n}"));
    let root = files(&[("main.tf", &call("./modules/m0")), ("modules/m40/main.tf", "")]);
    let repo =
        (0..40).fold(root, |repo, n| repo.with(&format!("modules/m{n}/main.tf"), &twice(n + 1)));
    let root = repo.root(".");
    assert_eq!(root.modules.len(), 41);
    assert_eq!(root.opaque.unwrap(), "it calls too many modules to follow");
}

#[test]
fn values_that_explode_end_as_unknown() {
    for (step, levels) in [
        ("[local.NEXT, local.NEXT]", 60),
        ("\"${local.NEXT}${local.NEXT}\"", 60),
        ("true ? \"a${local.NEXT}\" : \"b${local.NEXT}\"", 40),
        ("local.NEXT", 5000),
    ] {
        let local = |n: usize| format!("l{n} = {}\n", step.replace("NEXT", &format!("l{}", n + 1)));
        let locals: String = (0..levels).map(local).collect();
        let code = format!(
            "locals {{\n{locals}l{levels} = \"../x\"\n z = file(\"a/${{title(local.l0)}}\")\n}}"
        );
        assert!(files(&[("app/main.tf", &code)]).root("app").opaque.is_some(), "{step}");
    }
    let nested = |depth| format!("locals {{\n a = {}1{}\n}}", "[".repeat(depth), "]".repeat(depth));
    let opaque =
        [60, 100_000].map(|depth| files(&[("main.tf", &nested(depth))]).root(".").opaque.is_some());
    assert_eq!(opaque, [false, true]);

    let endless = r#"${templatefile("t", {})}${templatefile("t", {})}"#;
    let repo = files(&[("main.tf", r#"locals { a = templatefile("t", {}) }"#), ("t", endless)]);
    assert_eq!(repo.root(".").opaque.unwrap(), ". nests too many templates to follow");
}

#[test]
fn code_past_a_limit_makes_its_root_opaque_and_overflows_no_stack() {
    let long = |start: &str, end: &str| start.repeat(50_000) + "1" + &end.repeat(50_000);
    let chains =
        [long("1+", ""), long("!", ""), long("a?1:", ""), long("f(", ")"), long("\"${", "}\"")];
    let texts = chains.iter().map(|value| format!("locals {{\n a = {value}\n}}"));
    for text in texts.chain(["a {\n".repeat(50_000), " ".repeat(crate::roots::LARGEST_FILE + 1)]) {
        let repo = files(&[("main.tf", &backend("s3", "key = \"a\"")), ("more.tf", &text)]);
        assert!(repo.root(".").opaque.is_some(), "{:.30}", text);
    }
}
