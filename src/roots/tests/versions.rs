//! What chooses an engine's version.

use super::*;
use crate::roots::versions::Wishes;

fn requiring(constraint: &str) -> String {
    format!("terraform {{\n required_version = \"{constraint}\"\n}}\n")
}

#[test]
fn the_nearest_version_file_is_an_input_and_so_is_its_absence() {
    let bare = files(&[("live/a/main.tf", ""), ("live/b/main.tf", ""), ("other/main.tf", "")]);
    for name in [".terraform-version", ".opentofu-version"] {
        let above = bare.clone().with(&format!("live/{name}"), "1.9.0");
        assert_eq!(above.affected_since(&bare), ["live/a", "live/b"]);
        assert_eq!(bare.affected_since(&above), ["live/a", "live/b"]);

        let shadowed = above.with(&format!("live/a/{name}"), "-> ../../pin").with("pin", "1.8.0");
        let edited = shadowed.clone().edited(&format!("live/{name}")).with(name, "latest");
        assert_eq!(edited.affected_since(&shadowed), ["live/b", "other"]);
        assert_eq!(shadowed.clone().edited("pin").affected_since(&shadowed), ["live/a"]);
    }
    let pinned = |version| {
        let file = format!("projects: [{{dir: other, terraform_version: {version}}}]");
        bare.clone().with("mangrove.yaml", &file)
    };
    assert_eq!(pinned("1.9.1").affected_since(&pinned("1.9.0")), ["other"]);
}

#[test]
fn a_version_file_is_read_as_people_save_it() {
    let exactly = || Pin::Exactly("1.9.0".parse().unwrap());
    for (text, pin) in [
        ("\u{feff}v1.9.0\r\n", exactly()),
        ("1\x00.\x009\x00.\x000\x00\r\x00\n\x00", exactly()),
        ("# Ours\n\n 1.9.0 # for now", exactly()),
        ("latest\n", Pin::Latest(String::new())),
        ("latest:^1.9", Pin::Latest("^1.9".into())),
        ("latest-allowed", Pin::LatestAllowed),
        ("min-required", Pin::MinRequired),
        ("1.9", Pin::Unreadable),
        ("", Pin::Unreadable),
    ] {
        let root = files(&[("main.tf", ""), (".terraform-version", text)]).root(".");
        assert_eq!(root.versions.terraform.file.unwrap().1, pin, "{text:?}");
    }
}

#[test]
fn opentofus_version_file_shows_the_engine_unless_terraforms_is_nearer() {
    let repo = files(&[("a/main.tf", ""), ("b/main.tf", ""), ("b/.terraform-version", "1.5.7")]);
    let repo = repo.with(".terraform-version", "1.5.7").with(".opentofu-version", "1.9.0");
    let repo = repo.with("a/.terraform.lock.hcl", "# \"terraform init\"");
    assert_eq!(
        ["a", "b"].map(|it| repo.root(it).distribution),
        [Some(Distribution::OpenTofu), None]
    );
}

#[test]
fn each_engine_is_held_to_the_constraints_that_it_reads() {
    let versions = files(&[
        ("app/main.tf", &call("../modules/x")),
        ("app/versions.tf", &requiring(">= 1.5, != 1.5.1")),
        ("app/versions.tofu", &requiring("~> 1.8")),
        ("modules/x/main.tf", &requiring("< 2, nonsense")),
    ])
    .root("app")
    .versions;
    let written = |wishes: Wishes| Vec::from_iter(wishes.required.into_iter().map(String::from));
    assert_eq!(written(versions.terraform), [">= 1.5", "!= 1.5.1", "< 2"]);
    assert_eq!(written(versions.opentofu), ["~> 1.8", "< 2"]);
}
