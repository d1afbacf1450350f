//! A real PostgreSQL server, with its data in a temporary folder.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

/// PostgreSQL refuses to run as root, so root's servers run as `nobody`.
const NOBODY: u32 = 65534;

/// A running server, which is stopped when this is dropped.
pub struct Server {
    programs: PathBuf,
    folder: TempDir,
    user: Option<u32>,
    port: u16,
}

impl Server {
    /// The folder with the server's programs: on the PATH, or else Debian's.
    pub fn programs() -> Option<PathBuf> {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let debian = fs::read_dir("/usr/lib/postgresql")
            .into_iter()
            .flatten()
            .flatten();
        let mut folders =
            std::env::split_paths(&path).chain(debian.map(|version| version.path().join("bin")));
        folders.find(|folder| {
            ["initdb", "pg_ctl"]
                .iter()
                .all(|name| folder.join(name).is_file())
        })
    }

    /// Starts a new server on loopback, with its default durability.
    pub fn start() -> Result<Self> {
        // Unlike /tmp, this is always on a disk, where a sync costs what it really does.
        let folder = tempfile::tempdir_in("/var/tmp")?;
        let user = (folder.path().metadata()?.uid() == 0).then_some(NOBODY);
        chown(folder.path(), user, user)?;
        let server = Self {
            programs: Self::programs().context("PostgreSQL's `initdb` is not on the PATH")?,
            folder,
            user,
            port: TcpListener::bind("127.0.0.1:0")?.local_addr()?.port(),
        };
        server.run(
            "initdb",
            &[
                "--username=gate",
                "--auth=trust",
                "--encoding=UTF8",
                "--no-locale",
                "--no-sync",
            ],
        )?;
        let settings = format!(
            "listen_addresses = '127.0.0.1'\nport = {}\nunix_socket_directories = ''\nmax_connections = 300\n",
            server.port
        );
        server.write("postgresql.conf", settings.as_bytes())?;
        server.resume()?;
        Ok(server)
    }

    /// Its port on 127.0.0.1.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// The URL of its one database.
    pub fn url(&self) -> String {
        format!("postgres://gate@127.0.0.1:{}/postgres", self.port)
    }

    /// Writes a file in its data folder, for it alone.
    pub fn write(&self, name: &str, content: &[u8]) -> Result<()> {
        let path = self.data().join(name);
        fs::write(&path, content)?;
        fs::set_permissions(&path, fs::Permissions::from_mode(0o600))?;
        Ok(chown(path, self.user, self.user)?)
    }

    /// Stops it at once, as a crash would. It recovers from its journal when it is resumed.
    pub fn crash(&self) -> Result<()> {
        self.run("pg_ctl", &["stop", "--mode=immediate"])
    }

    /// Starts it again, and waits until it takes connections.
    pub fn resume(&self) -> Result<()> {
        self.run("pg_ctl", &["start", "--log=log"])
            .with_context(|| fs::read_to_string(self.folder.path().join("log")).unwrap_or_default())
    }

    fn data(&self) -> PathBuf {
        Path::join(self.folder.path(), "data")
    }

    fn run(&self, program: &str, args: &[&str]) -> Result<()> {
        let mut command = Command::new(self.programs.join(program));
        command
            .args(args)
            .env_clear()
            .env("PGDATA", self.data())
            .current_dir(&self.folder);
        if let Some(user) = self.user {
            command.uid(user).gid(user);
        }
        let output = command
            .output()
            .with_context(|| format!("cannot run {program}"))?;
        ensure!(
            output.status.success(),
            "{program} failed: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        Ok(())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // It may have been stopped already.
        let _ = self.crash();
    }
}
