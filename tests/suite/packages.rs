//! The mail stays out of the project's packages, and out of other users' reach.

use crate::sandbox::Shell;

const HATCHLING_PROJECT: &str = "[build-system]\nbuild-backend = \"hatchling.build\"\n";

#[test]
fn only_the_owner_can_enter_the_store_and_its_view_even_if_they_were_open() {
    let project = Shell::repository();
    for script in [
        "umask 022; msg init",
        "chmod 755 .agent-mail .git/agent-mail; rm .agent-mail/.npmignore; msg join bob",
        "umask 022; rm -rf .agent-mail; msg who",
    ] {
        project.ok(script);
        assert_eq!(
            project.ok("find .agent-mail .git/agent-mail -prune -perm 700"),
            ".agent-mail\n.git/agent-mail\n",
            "{script}"
        );
        assert_eq!(project.read(".agent-mail/.npmignore"), "*\n", "{script}");
    }
    assert_eq!(project.ok("git status --porcelain"), "");
}

#[test]
fn a_project_that_uses_hatchling_gets_a_line_in_its_gitignore_once_and_is_told() {
    let project = Shell::project();
    project.write(".gitignore", "dist");
    project.write("pyproject.toml", HATCHLING_PROJECT);
    project
        .run("msg who")
        .ok()
        .stderr_has("hatchling would put");
    assert_eq!(project.read(".gitignore"), "dist");

    project.run("msg init").ok().stdout_has("to .gitignore");
    assert_eq!(project.run("msg init && msg who").ok().stderr, "");
    assert_eq!(project.read(".gitignore"), "dist\n/.agent-mail/\n");
}
