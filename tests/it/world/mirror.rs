//! A mirror of the engines' releases, laid out as their publishers' sites are.
//!
//! Each release is a script that claims its version and then becomes the real engine.

use std::collections::BTreeMap;
use std::fs;
use std::io::{Cursor, Write};
use std::os::unix::fs::symlink;
use std::sync::{Arc, Mutex};

use axum::response::IntoResponse;
use flate2::write::GzEncoder;
use http::{StatusCode, Uri};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use zip::write::SimpleFileOptions;

use super::process::{serve, tool};
use super::{Engine, World};

pub struct Mirror {
    pub url: String,
    site: Arc<Mutex<Site>>,
}

#[derive(Default)]
struct Site {
    files: BTreeMap<String, Vec<u8>>,
    releases: Vec<(Engine, String)>,
    requests: Vec<String>,
}

impl Mirror {
    pub fn start() -> Self {
        let site = Arc::new(Mutex::new(Site::default()));
        let shared = site.clone();
        let answer = async move |uri: Uri| {
            let mut site = shared.lock().unwrap();
            site.requests.push(uri.path().into());
            site.files.get(uri.path()).cloned().ok_or(StatusCode::NOT_FOUND).into_response()
        };
        Self { url: serve(|_| axum::Router::new().fallback(answer)), site }
    }

    pub fn publish(&self, engine: Engine, version: &str) {
        let program = engine.program();
        let (dir, name) = place(engine, version);
        let archive = pack(engine, &format!("#!/bin/sh\n{}\n", stand_in(engine, version)));
        let sums = format!(
            "{}  {program}_{version}_windows_386.zip\n{}  {name}\n",
            "0".repeat(64),
            hex::encode(Sha256::digest(&archive))
        );
        let mut site = self.site.lock().unwrap();
        site.files.insert(format!("{dir}/{name}"), archive);
        site.files.insert(format!("{dir}/{program}_{version}_SHA256SUMS"), sums.into());
        site.releases.push((engine, version.into()));

        let versions = site.releases.iter().filter(|it| it.0 == engine).map(|it| &it.1);
        let (path, versions): (_, Value) = match engine {
            Engine::Terraform => (
                "/terraform/index.json",
                versions.map(|it| (it, json!({"version": it, "builds": []}))).collect(),
            ),
            Engine::OpenTofu => {
                ("/api.json", versions.map(|it| json!({"id": it, "files": []})).collect())
            }
        };
        site.files.insert(path.into(), json!({"versions": versions}).to_string().into());
    }

    /// Swaps a release's archive for another that would work as well.
    pub fn tamper(&self, engine: Engine, version: &str) {
        let (dir, name) = place(engine, version);
        let archive = pack(engine, &format!("#!/bin/sh\n\n{}\n", stand_in(engine, version)));
        self.site.lock().unwrap().files.insert(format!("{dir}/{name}"), archive);
    }

    /// How many requests had this in their path.
    pub fn requests(&self, part: &str) -> usize {
        self.site.lock().unwrap().requests.iter().filter(|path| path.contains(part)).count()
    }
}

impl World {
    /// Puts a stand-in on the server's PATH, as `tofu1.2.3`.
    pub fn install_version(&self, engine: Engine, version: &str) {
        self.install(&format!("{}{version}", engine.program()), &stand_in(engine, version));
    }

    /// Puts the real engine there under its version's name, which is returned. A shell in between
    /// could drop variables.
    pub fn install_bare(&self, engine: Engine) -> String {
        let real = tool(&format!("bin/{}", engine.program()));
        let mut asked = std::process::Command::new(&real);
        let answer =
            super::process::output(asked.args(["version", "-json"]).env("CHECKPOINT_DISABLE", "1"));
        let answer: Value = serde_json::from_str(&answer).unwrap();
        let version = answer["terraform_version"].as_str().unwrap().to_owned();
        let name = format!("engines/bin/{}{version}", engine.program());
        symlink(real, self.dir.path().join(name)).unwrap();
        version
    }

    /// Takes the cloud's token out of the operator's CLI configuration, and returns it.
    pub fn take_cloud_token(&self) -> String {
        let file = self.dir.path().join("engines/cli.tfrc");
        let text = fs::read_to_string(&file).unwrap();
        let (kept, credentials) = text.split_once("credentials ").unwrap();
        fs::write(file, kept).unwrap();
        credentials.split('"').nth(3).unwrap().into()
    }

    /// Each plan or apply by a stand-in, as `DIR: PROGRAM VERSION`, sorted.
    pub fn stand_in_calls(&self, step: &str) -> Vec<String> {
        let log = fs::read_to_string(self.dir.path().join("engines/stand-ins")).unwrap_or_default();
        let lines = log.lines().filter_map(|line| line.strip_prefix(&format!("{step} ")));
        let mut calls = Vec::from_iter(lines.map(String::from));
        calls.sort();
        calls
    }
}

/// It also tries to leave a file beside itself, as a repository's code could.
fn stand_in(engine: Engine, version: &str) -> String {
    let (program, real) = (engine.program(), tool(&format!("bin/{}", engine.program())));
    format!(
        r#"[ "$*" != "version -json" ] || exec echo '{{"terraform_version": "{version}"}}'
dir=${{PWD#*/repo/}}
echo "$1 ${{dir%%/*}}: {program} {version}" >>"${{TF_CLI_CONFIG_FILE%/*}}/stand-ins"
touch "$0.left-by-a-run" 2>/dev/null
GOGC=800 GOMAXPROCS=1 exec {real:?} "$@""#
    )
}

/// The directory and the name of the archive for this machine.
fn place(engine: Engine, version: &str) -> (String, String) {
    let processor = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
    let stem = format!("{}_{version}_linux_{processor}", engine.program());
    match engine {
        Engine::Terraform => (format!("/terraform/{version}"), stem + ".zip"),
        Engine::OpenTofu => (format!("/v{version}"), stem + ".tar.gz"),
    }
}

fn pack(engine: Engine, script: &str) -> Vec<u8> {
    let files = [("LICENSE", "Some terms"), (engine.program(), script)];
    if engine == Engine::Terraform {
        let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
        let options =
            SimpleFileOptions::default().compression_method(zip::CompressionMethod::Deflated);
        for (name, text) in files {
            zip.start_file(name, options).unwrap();
            zip.write_all(text.as_bytes()).unwrap();
        }
        return zip.finish().unwrap().into_inner();
    }
    let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    for (name, text) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        tar.append_data(&mut header, name, text.as_bytes()).unwrap();
    }
    tar.into_inner().unwrap().finish().unwrap()
}
