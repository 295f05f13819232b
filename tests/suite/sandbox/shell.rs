//! Making a sandbox, and running scripts in it.
//!
//! Each script gets a new `sh` with a cleared environment, so no test sees the developer's home,
//! git settings or agent client. `PATH` starts with the binaries under test, and then the stand-in
//! clients of `tests/stand-ins`. Nothing stops a script from naming a path outside the sandbox.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use super::output::Output;
use super::process::Running;

const STAND_INS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stand-ins");

/// The files of a store in which hooks and the worker record their failures.
const FAILURE_LOGS: [&str; 2] = ["hook.log", "sync-trouble.json"];

const GITCONFIG: &str = "\
[user]
\tname = Pat
\temail = pat@example.com
[init]
\tdefaultBranch = main
[pull]
\trebase = false
[advice]
\tdetachedHead = false
[maintenance]
\tauto = false
[receive]
\tautogc = false
";

/// The folder of the binaries under test.
pub fn bin_dir() -> &'static Path {
    Path::new(env!("CARGO_BIN_EXE_msg")).parent().unwrap()
}

/// The top folder of a sandbox, which is removed on drop.
struct Root(PathBuf);

impl Drop for Root {
    fn drop(&mut self) {
        if std::thread::panicking() {
            print_failure_logs(&self.0);
        }

        // The worker may write once more before it sees that its store has gone.
        for _ in 0..50 {
            if fs::remove_dir_all(&self.0).is_ok() {
                return;
            }
            std::thread::sleep(Duration::from_millis(50));
        }
    }
}

/// Prints what went wrong in the background, which a failed test cannot see for itself.
fn print_failure_logs(dir: &Path) {
    let Ok(entries) = fs::read_dir(dir) else {
        return;
    };
    for entry in entries.flatten() {
        let path = entry.path();
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            print_failure_logs(&path);
        } else if FAILURE_LOGS.iter().any(|name| entry.file_name() == *name) {
            let log = fs::read_to_string(&path).unwrap_or_default();
            eprintln!("{}:\n{log}", path.display());
        }
    }
}

/// A working directory in a sandbox, and the environment that commands get there. Its methods take
/// paths from that directory.
#[derive(Clone)]
pub struct Shell {
    pub dir: PathBuf,
    root: Arc<Root>,
    /// Of two entries with one name, the later wins.
    env: Vec<(String, String)>,
}

impl Shell {
    /// A new sandbox, with a home, a clock and nothing else. The user's name in git is Pat.
    pub fn empty() -> Self {
        let temporary = tempfile::Builder::new()
            .prefix("agent-mail-")
            .tempdir()
            .unwrap();
        let dir = temporary.keep().canonicalize().unwrap();
        let shell = Self {
            root: Arc::new(Root(dir.clone())),
            dir,
            env: Vec::new(),
        };

        shell.write("home/.gitconfig", GITCONFIG);
        fs::create_dir(shell.path("tmp")).unwrap();
        shell.with_own_clock()
    }

    /// A repository with one commit, in the folder `project` of a new sandbox.
    pub fn repository() -> Self {
        let shell = Self::empty().at("project");
        shell.write("README", "hello\n");
        shell.ok("git init -q && git add README && git commit -qm start");
        shell
    }

    /// As [`Self::repository`], after `msg init`, with the names alice and bob.
    pub fn project() -> Self {
        let shell = Self::repository();
        shell.ok("msg init && msg join alice && msg join bob");
        shell
    }

    /// A bare repository with one commit, in the folder `remote.git` of a new sandbox.
    pub fn remote() -> Self {
        let seed = Self::repository();
        seed.ok("git clone -q --bare . ../remote.git");
        seed.at("../remote.git")
    }

    /// Clones this repository into a folder beside it. `msg init` has not run in the clone. It has
    /// a data directory of its own, as on another computer, and so nobody else's recovery key.
    pub fn clone_as(&self, name: &str) -> Self {
        self.ok(&format!("git clone -q . ../{name}"));
        self.at(&format!("../{name}")).with_data_of(name)
    }

    /// The same shell, with the data directory of the clone that has this name.
    pub fn with_data_of(&self, name: &str) -> Self {
        let data_dir = self.home().join("data").join(name);
        self.with_env("XDG_DATA_HOME", data_dir.to_str().unwrap())
    }

    /// The same shell in another directory, which is made if it is missing.
    pub fn at(&self, path: &str) -> Self {
        fs::create_dir_all(self.path(path)).unwrap();
        Self {
            dir: self.path(path).canonicalize().unwrap(),
            ..self.clone()
        }
    }

    pub fn with_env(&self, name: &str, value: &str) -> Self {
        let mut shell = self.clone();
        shell.env.push((name.to_owned(), value.to_owned()));
        shell
    }

    /// The same shell, with this folder first on `PATH`.
    pub fn with_programs(&self, folder: &Path) -> Self {
        let path = self.ok("printf %s \"$PATH\"");
        self.with_env("PATH", &format!("{}:{path}", folder.display()))
    }

    /// The same shell, where commands act under a name.
    pub fn named(&self, name: &str) -> Self {
        self.with_env("AGENT_MAIL_NAME", name)
    }

    /// The value that [`Self::with_env`] last gave to a variable.
    pub(super) fn variable(&self, name: &str) -> Option<&str> {
        let (_, value) = self.env.iter().rfind(|(known, _)| known == name)?;
        Some(value)
    }

    pub(super) fn root(&self) -> &Path {
        &self.root.0
    }

    pub fn home(&self) -> PathBuf {
        self.root().join("home")
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.dir.join(path)
    }

    /// Writes a file, and makes its folder if that is missing.
    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// Writes an executable file, such as a git hook.
    pub fn write_script(&self, path: &str, script: &str) {
        self.write(path, script);
        self.ok(&format!("chmod +x {path}"));
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        match fs::read_to_string(self.path(path)) {
            Ok(text) => text,
            Err(error) => panic!("{path}: {error}"),
        }
    }

    /// A program with this shell's directory and environment, no input, and piped output.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let path = self.search_path();

        // Given a bare name and another `PATH`, Rust would fork all of this large process.
        let program_file = std::env::split_paths(&path)
            .map(|folder| folder.join(program.as_ref()))
            .find(|file| file.is_file())
            .unwrap_or_else(|| program.as_ref().into());

        let mut command = Command::new(program_file);
        command
            .current_dir(&self.dir)
            .env_clear()
            .env("PATH", path)
            .env("HOME", self.home())
            .env("TMPDIR", self.root().join("tmp"))
            .env("GIT_CONFIG_NOSYSTEM", "1")
            .env("GIT_CEILING_DIRECTORIES", self.root())
            .env("TZ", "UTC")
            .envs(self.env.iter().cloned())
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    fn search_path(&self) -> String {
        if let Some(path) = self.variable("PATH") {
            return path.to_owned();
        }
        let inherited_path = std::env::var("PATH").unwrap();
        format!("{}:{STAND_INS}:{inherited_path}", bin_dir().display())
    }

    /// As [`Self::command`], for a script.
    pub fn script_command(&self, script: &str) -> Command {
        let mut command = self.command("sh");
        command.args(["-c", script]);
        command
    }

    /// Starts a script, and does not wait for it.
    pub fn start(&self, script: &str) -> Running {
        Running::start(self.script_command(script), None)
    }

    /// Runs a script to its end, whatever its exit code.
    #[track_caller]
    pub fn run(&self, script: &str) -> Output {
        self.start(script).finish()
    }

    #[track_caller]
    pub fn run_with_stdin(&self, script: &str, input: impl Into<Vec<u8>>) -> Output {
        Running::start(self.script_command(script), Some(input.into())).finish()
    }

    /// Runs a script that must succeed, and returns its stdout.
    #[track_caller]
    pub fn ok(&self, script: &str) -> String {
        self.run(script).ok().stdout
    }
}
