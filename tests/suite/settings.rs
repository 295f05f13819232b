//! `msg config`.

use crate::sandbox::{Shell, pluck};

/// The value, the source and the default of the setting `retention`, as in `3d user 7d`.
fn retention(project: &Shell) -> String {
    let setting = project.json("config retention");
    format!(
        "{} {} {}",
        setting["value"], setting["source"], setting["default"]
    )
    .replace('"', "")
}

#[test]
fn the_clones_value_overrides_the_users_which_overrides_the_default() {
    let project = Shell::project();
    assert_eq!(retention(&project), "7d default 7d");
    project.ok("msg config --user retention 3d");
    assert_eq!(retention(&project), "3d user 7d");
    project.ok("msg config retention 1d");
    assert_eq!(retention(&project), "1d clone 7d");
    project.ok("msg config retention --unset");
    assert_eq!(project.ok("msg config retention"), "3d\n");
}

#[test]
fn a_mistyped_key_or_value_is_an_error() {
    let project = Shell::project();
    project
        .run("msg config sync.atuo false")
        .fails("no setting")
        .stderr_has("sync.auto");
    project
        .run("msg config sync.auto maybe")
        .fails("true or false");
    project
        .run("msg config ttl.status soon")
        .fails("not a duration");
    project
        .run("msg config sync.remote nowhere")
        .fails("no git remote");
    project
        .run("msg config sync.branch 'a..b'")
        .fails("sync.branch");
    assert!(
        pluck(&project.json("config"), "source")
            .iter()
            .all(|source| source == "default")
    );
}

#[test]
fn a_settings_file_works_however_it_was_saved_and_keeps_its_comments() {
    let project = Shell::project();
    let file = ".git/agent-mail/local/settings/config.toml";
    project.write(file, "\u{feff}# mine\r\n[ttl]\r\nstatus = \"9m\" # why\r\n");
    assert_eq!(project.ok("msg config ttl.status"), "9m\n");
    project.ok("msg config ttl.status 8m");
    assert_eq!(project.read(file), "# mine\n[ttl]\nstatus = \"8m\" # why\n");
}

#[test]
fn a_typo_in_the_file_stops_commands_but_not_delivery() {
    let project = Shell::project();
    let bob = project.session("bob");
    project.send("bob hi");
    project.write(
        ".git/agent-mail/local/settings/config.toml",
        "retenshun = \"1d\"\n",
    );
    project.run("msg send bob again").fails("retenshun");
    assert_eq!(bob.prompt().bodies(), ["hi"]);
    project.ok("msg config retenshun --unset && msg send bob again");
}
