//! Taking the examples out of a page of the manual, so that tests can run them as written.

/// The `sh` blocks between a heading and the next heading. Each is made to stop at its first
/// failing command.
pub fn shell_blocks(page: &str, heading: &str) -> Vec<String> {
    let (_, after_heading) = page.split_once(&format!("## {heading}\n")).unwrap();
    let section = after_heading.split("\n##").next().unwrap();

    let mut scripts = Vec::new();
    for after_fence in section.split("```sh\n").skip(1) {
        let (script, _) = after_fence.split_once("```").unwrap();
        scripts.push(format!("set -e\n{script}"));
    }
    scripts
}
