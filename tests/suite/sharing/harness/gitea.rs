//! A real Gitea on loopback, with one user and that user's token.
//!
//! `scripts/gitea.sh` installs the program. Gitea will not run as root, so a test that is root runs
//! it as `nobody`. That is why it has a folder of its own, with a copy of the program in it.

use std::fs;
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::sandbox::{Running, Shell, wait_until};

const USER: &str = "pat";
const NOBODY: u32 = 65534;

pub struct Gitea {
    shell: Shell,
    address: String,
    token: String,
    /// This is dropped first, which ends the server before its folder goes.
    _server: Running,
    _folder: TempDir,
}

impl Gitea {
    /// Starts a host that takes at most `push_limit` bytes in one push. The token is stored as the
    /// git login of the shell's sandbox.
    pub fn start(shell: &Shell, push_limit: usize) -> Self {
        let program = std::env::var("AGENT_MAIL_TEST_GITEA").expect("scripts/gitea.sh sets this");
        let folder = tempfile::tempdir().unwrap();
        let port = free_port();
        fs::copy(program, folder.path().join("gitea")).unwrap();
        fs::write(folder.path().join("app.ini"), settings(port, push_limit)).unwrap();
        if is_root() {
            shell.ok(&format!("chown -R {NOBODY} {}", folder.path().display()));
        }

        run(&folder, "migrate");
        let created = run(
            &folder,
            &format!(
                "admin user create --username {USER} --email {USER}@example.com \
                 --random-password --must-change-password=false --access-token"
            ),
        );
        let token = created.lines().find(|line| line.contains("Access token"));
        let token = token.and_then(|line| line.split_whitespace().last());
        let token = token.expect("Gitea prints the token").to_owned();

        let address = format!("127.0.0.1:{port}");
        let server = Running::start(command(&folder, "web"), None);
        wait_until("Gitea answers", || {
            let probe = shell.run(&format!("curl -sf http://{address}/api/healthz"));
            probe.code == 0
        });

        let login = format!("http://{USER}:{token}@{address}\n");
        fs::write(shell.home().join(".git-credentials"), login).unwrap();
        shell.ok("git config --global credential.helper store");
        Self {
            shell: shell.clone(),
            address,
            token,
            _server: server,
            _folder: folder,
        }
    }

    /// Makes a private repository with one commit.
    pub fn create(&self, repository: &str) {
        let options = json!({ "name": repository, "private": true, "auto_init": true });
        self.request("POST", "user/repos", &options);
    }

    pub fn url(&self, repository: &str) -> String {
        format!("http://{}/{USER}/{repository}.git", self.address)
    }

    /// Calls the API at a path below the user's repositories. The call must succeed.
    #[track_caller]
    pub fn api(&self, method: &str, path: &str, body: Value) -> String {
        self.request(method, &format!("repos/{USER}/{path}"), &body)
    }

    #[track_caller]
    fn request(&self, method: &str, path: &str, body: &Value) -> String {
        let Self { address, token, .. } = self;
        self.shell.ok(&format!(
            "curl -sS --fail-with-body -X {method} -H 'Authorization: token {token}' \
             -H 'Content-Type: application/json' -d '{body}' 'http://{address}/api/v1/{path}'"
        ))
    }
}

/// Everything that would reach beyond this machine is off.
fn settings(port: u16, push_limit: usize) -> String {
    format!(
        "[server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\n\
         ROOT_URL = http://127.0.0.1:{port}/\nDISABLE_SSH = true\nOFFLINE_MODE = true\n\
         [database]\nDB_TYPE = sqlite3\nSQLITE_JOURNAL_MODE = WAL\n\
         [security]\nINSTALL_LOCK = true\n\
         [cron.update_checker]\nENABLED = false\n\
         [actions]\nENABLED = false\n\
         [log]\nLEVEL = Error\n\
         [git.config]\nreceive.maxInputSize = {push_limit}\n"
    )
}

fn free_port() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.local_addr().unwrap().port()
}

fn is_root() -> bool {
    // SAFETY: the call takes no arguments, and cannot fail.
    unsafe { libc::geteuid() == 0 }
}

fn command(folder: &TempDir, arguments: &str) -> Command {
    let folder = folder.path();
    let mut command = Command::new(folder.join("gitea"));
    command
        .args(arguments.split_whitespace())
        .arg("--config")
        .arg(folder.join("app.ini"))
        .current_dir(folder)
        .env_clear()
        .env("PATH", std::env::var("PATH").unwrap())
        .env("HOME", folder)
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    if is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}

#[track_caller]
fn run(folder: &TempDir, arguments: &str) -> String {
    let running = Running::start(command(folder, arguments), None);
    running.finish().ok().stdout
}
