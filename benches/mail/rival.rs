//! hcom, the fastest other mail hook that we know of.
//!
//! It gives out identities through its launcher, so it launches two stand-ins for the client, which save
//! the environment that they were given.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::Options;
use crate::stage::{Stage, output, payload};

const STAND_IN: &str = r#"#!/bin/sh
[ "$1" != --version ] || { echo '2.1.300 (Claude Code)'; exit; }
env | grep '^HCOM_' > "$HOME/draft" && mv "$HOME/draft" "$HOME/launched"
while [ -e "$HOME/running" ]; do sleep 1; done
"#;

/// The indexes of the two identities.
const SENDER: usize = 0;
const READER: usize = 1;

pub struct Hcom {
    stage: Stage,
    program: PathBuf,
    launchers: Vec<Child>,
    /// The sender's variables, and the reader's.
    identities: Vec<Vec<(String, String)>>,
}

impl Hcom {
    pub fn start(options: &Options, program: &Path) -> Result<Self> {
        let stage = Stage::emptied(options, "hcom")?;
        let home = stage.dir.clone();
        fs::create_dir_all(home.join(".hcom/.tmp/flags"))?;
        for file in [".hcom/.tmp/flags/update_check", "running"] {
            fs::write(home.join(file), "")?;
        }
        fs::write(home.join("claude"), STAND_IN)?;
        fs::set_permissions(home.join("claude"), fs::Permissions::from_mode(0o755))?;

        let mut hcom = Self {
            stage,
            program: program.canonicalize()?,
            launchers: Vec::new(),
            identities: Vec::new(),
        };
        for who in [SENDER, READER] {
            // Its launcher wants a terminal.
            let mut launcher = hcom.command(Path::new("script"));
            launcher
                .args(["-qec", "hcom claude", "/dev/null"])
                .stdin(Stdio::piped())
                .stdout(Stdio::null());
            hcom.launchers.push(launcher.spawn()?);
            let start = Instant::now();
            while !home.join("launched").exists() {
                ensure!(
                    start.elapsed().as_secs() < 30,
                    "its launcher did not start the client"
                );
                std::thread::sleep(Duration::from_millis(50));
            }
            let saved = fs::read_to_string(home.join("launched"))?;
            fs::remove_file(home.join("launched"))?;
            let pairs = saved.lines().filter_map(|line| line.split_once('='));
            hcom.identities.push(
                pairs
                    .map(|(name, value)| (name.to_owned(), value.to_owned()))
                    .collect(),
            );
            output(&mut hcom.hook_of(who, "SessionStart")?)?;
            output(&mut hcom.hook_of(who, "UserPromptSubmit")?)?;
        }
        Ok(hcom)
    }

    pub fn hook(&self, event: &str) -> Result<Command> {
        self.hook_of(READER, event)
    }

    pub fn send(&self, text: &str) -> Command {
        let reader = self.identities[READER]
            .iter()
            .find(|(name, _)| name == "HCOM_INSTANCE_NAME");
        let mut command = self.command(&self.program);
        command.envs(self.identities[SENDER].iter().cloned());
        command.args([
            "send",
            &format!("@{}", reader.map_or("", |(_, name)| name)),
            "--",
            text,
        ]);
        command
    }

    fn hook_of(&self, who: usize, event: &str) -> Result<Command> {
        let mut command = self.command(&self.program);
        command.arg(if event == "PostToolUse" {
            "post".to_owned()
        } else {
            event.to_lowercase()
        });
        let identity = self
            .identities
            .get(who)
            .context("it has no such identity")?;
        command.envs(identity.iter().cloned());
        command.stdin(payload(&self.stage, &format!("hcom-{who}"), event)?);
        Ok(command)
    }

    fn command(&self, program: &Path) -> Command {
        let home = &self.stage.dir;
        let bin = self.program.parent().unwrap_or(Path::new("/"));
        let mut command = self.stage.timed(program);
        command.env("HOME", home).env(
            "PATH",
            format!("{}:{}:/usr/bin:/bin", home.display(), bin.display()),
        );
        command
    }
}

impl Drop for Hcom {
    fn drop(&mut self) {
        let _ = fs::remove_file(self.stage.dir.join("running"));
        for launcher in &mut self.launchers {
            let _ = launcher.wait();
        }
    }
}
