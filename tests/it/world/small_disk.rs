//! A real file system that a test can fill, mounted where only the server and its runs see it.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::World;
use super::process::tethered;

pub struct SmallDisk(PathBuf);

impl World {
    pub async fn start_server_on_a_small_disk(&self) -> SmallDisk {
        let (server, data) = (&self.server, self.server.data_dir());
        fs::create_dir_all(&data).unwrap();
        let usual = server.command(&server.args());
        let mount = r#"mount -t tmpfs -o size=32m,mode=700 tmpfs "$0" && exec "$@""#;
        let mut command = tethered(Path::new("unshare"), &server.dir);
        command.args(["--user", "--map-root-user", "--mount", "sh", "-c", mount]).arg(&data);
        command.arg(usual.get_program()).args(usual.get_args());
        command.envs(usual.get_envs().filter_map(|(name, value)| Some((name, value?))));
        server.start_with(command).await;
        self.courier.redirect(Some(server.url("/events")));
        SmallDisk(format!("/proc/{}/root{}/ballast", server.pid(), data.display()).into())
    }
}

impl SmallDisk {
    /// Leaves so many bytes free.
    pub fn fill_up_to(&self, free: u64) {
        let mut ballast = File::options().create(true).append(true).open(&self.0).unwrap();
        let end = io::copy(&mut io::repeat(0).take(64 << 20), &mut ballast);
        assert_eq!(end.unwrap_err().kind(), io::ErrorKind::StorageFull);
        ballast.set_len(ballast.metadata().unwrap().len().saturating_sub(free)).unwrap();
    }
}
