//! Which version of an engine runs a root, where it comes from, and how it logs in.

use std::fs;

use super::kit::{has, lacks};
use crate::world::Engine::{OpenTofu, Terraform};
use crate::world::{Edit, Mirror, Setup, World, cloud_root, resource, root, scenario, write};

fn app(dir: &str) -> Edit {
    root(dir, &resource("a", dir))
}

fn requiring(dir: &str, constraint: &str) -> Edit {
    let code = format!("terraform {{\n  required_version = \"{constraint}\"\n}}\n");
    write(&format!("{dir}/versions.tf"), &code)
}

fn pinned(dir: &str, version: &str) -> [Edit; 2] {
    [app(dir), write(&format!("{dir}/.opentofu-version"), version)]
}

fn on_terraform(dir: &str, version: &str) -> [Edit; 2] {
    let project =
        format!("dir: {dir}, terraform_distribution: terraform, terraform_version: {version}");
    let file = format!("version: 3\nautodiscover: {{mode: enabled}}\nprojects: [{{{project}}}]\n");
    [app(dir), write("mangrove.yaml", &file)]
}

fn downloads(world: &World) -> Vec<String> {
    let entries = fs::read_dir(world.server().data_dir().join("bin")).unwrap();
    let mut names =
        Vec::from_iter(entries.map(|it| it.unwrap().file_name().into_string().unwrap()));
    names.sort();
    names
}

scenario!(a_server_without_engines_downloads_each_version_once);
async fn a_server_without_engines_downloads_each_version_once(setup: Setup) {
    let mirror = Mirror::start();
    for version in ["1.8.0", "1.9.0", "1.10.0", "1.11.0-rc1"] {
        mirror.publish(OpenTofu, version);
    }
    mirror.tamper(OpenTofu, "1.8.0");
    mirror.publish(Terraform, "1.5.7");
    let setup = setup.installed(&[]).without_option("--default-tf-distribution");
    let setup = setup.option("--tf-download-url", &mirror.url);
    let world = setup.option("--tofu-download-url", &mirror.url).start().await;

    let open = [app("a"), requiring("a", ">= 1.9"), app("unit"), write("unit/terragrunt.hcl", "")];
    let exact = [on_terraform("old", "v1.5.7"), pinned("bad", "1.8.0"), pinned("typo", "1.80.0")];
    let mr = world.open("alice", open.into_iter().chain(exact.into_iter().flatten())).await;
    let planned = ["a: tofu 1.10.0", "old: terraform 1.5.7", "unit: tofu 1.10.0"];
    assert_eq!(world.stand_in_calls("plan"), planned);
    assert_eq!([mirror.requests("api.json"), mirror.requests("tofu_1.10.0_linux")], [1, 1]);
    has(&mr.report("bad").await, "tar.gz` is unusable: it does not have the published checksum");
    has(
        &mr.report("typo").await,
        "`typo/.opentofu-version` asks for OpenTofu 1.80.0, which could not be downloaded",
    );
    // Nothing of a failed download stays, and no run could write here.
    assert_eq!(downloads(&world), ["terraform1.5.7", "tofu1.10.0"]);

    mirror.publish(OpenTofu, "1.11.0");
    world.restart_server().await;
    world.open("carol", pinned("new", "latest")).await;
    fs::remove_file(world.server().data_dir().join("bin/tofu1.10.0")).unwrap();
    assert_eq!(downloads(&world), ["terraform1.5.7", "tofu1.11.0"]);
    mr.approve("bob").await;
    has(&mr.say("alice", "mangrove apply -d a").await, "**Applied** `a`");
    assert_eq!(world.stand_in_calls("apply"), ["a: tofu 1.10.0"]);
    world.finish().await;
}

scenario!(an_installed_version_is_used_before_any_download);
async fn an_installed_version_is_used_before_any_download(setup: Setup) {
    let mirror = Mirror::start();
    mirror.publish(OpenTofu, "1.99.0");
    let setup = setup.option("--tofu-download-url", &mirror.url);
    let world = setup.option("--default-tf-version", "v1.9.0").build().await;
    world.install_version(OpenTofu, "1.9.0");
    world.install_version(OpenTofu, "1.8.0");
    let refusal = world.launch().option("--default-tf-version", "1.7.0");
    has(
        &refusal.env("ATLANTIS_TF_DOWNLOAD", "false").refusal().await,
        "put `tofu1.7.0` on its PATH, or turn on `--tf-download`",
    );
    world.start_server().await;

    let open =
        [app("default"), requiring("default", "~> 1.8"), app("new"), requiring("new", "> 1.9")];
    let exact = [pinned("old", "1.8.0"), on_terraform("absent", "1.5.7")];
    let mr = world.open("alice", open.into_iter().chain(exact.into_iter().flatten())).await;
    assert_eq!(world.stand_in_calls("plan"), ["default: tofu 1.9.0", "old: tofu 1.8.0"]);
    assert_eq!(world.plans(), ["new"]);
    assert_eq!(mirror.requests(""), 0);
    has(
        &mr.report("absent").await,
        "`terraform_version` asks for Terraform 1.5.7, which the server does not have; put \
         `terraform1.5.7` on its PATH, or give this `--offline` server a mirror with \
         `--tf-download-url`",
    );
    world.finish().await;
}

scenario!(runs_log_in_with_the_tfe_token_and_never_show_it on github_terraform);
async fn runs_log_in_with_the_tfe_token_and_never_show_it(setup: Setup) {
    let setup = setup.option("--tfe-hostname", "@CLOUD@");
    let world = setup.option("--tfe-token-file", "@STATE@/token").build().await;
    let token = world.take_cloud_token();
    fs::write(world.state_dir().join("token"), &token).unwrap();
    let version = world.install_bare(Terraform);
    world.start_server().await;

    let code = r#"resource "terraform_data" "a" {
  provisioner "local-exec" {
    interpreter = ["printenv"]
    command     = "TF_TOKEN_${replace("@CLOUD@", ".", "_")}"
  }
}
"#;
    let edits =
        [cloud_root("app", "cloud", "local", code), write("app/.terraform-version", &version)];
    let mr = world.open("alice", edits).await;
    mr.approve("bob").await;
    let result = mr.say("alice", "mangrove apply -d app").await;
    has(&result, "(local-exec): (redacted)");
    lacks(&(result + &world.server().log()), &token);
    has(&world.cloud().state(), "terraform_data");
    world.finish().await;
}
