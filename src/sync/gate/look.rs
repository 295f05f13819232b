//! Finding out whether a stranger can read a remote, by trying to read it as one.
//!
//! The read is a `git ls-remote` with no credentials of any kind: no token from the URL, no
//! helper, header, cookie, client certificate or `.netrc`, and no login for a proxy. It keeps only
//! the settings that say how to reach the host and which certificates to believe.
//!
//! Git has no machine-readable form for an HTTP status, so a refusal is told by its wording.
//! Whatever is not recognised counts as unknown.

use std::time::Duration;

use crate::git::{Git, GitOutput, without_passwords, without_proxy_login};
use crate::rules::exposure::Visibility;
use crate::sync::remote::Remote;
use crate::sync::urls::{self, Access};

/// A host that drops packets to its HTTPS port must not hold up the mail for long.
const SILENCE_LIMIT: Duration = Duration::from_secs(10);

/// The last words of the keys in the section `http` that the read keeps, apart from the proxy.
const KEPT_HTTP_KEYS: [&str; 6] = [
    "curloptresolve",
    "proxysslcainfo",
    "sslbackend",
    "sslcainfo",
    "sslcapath",
    "sslverify",
];

#[derive(Debug, PartialEq)]
enum Answer {
    Read,
    /// HTTP status 401.
    LoginRequired,
    /// HTTP status 403 or 404.
    Denied,
    Other,
}

/// Mail is as exposed as the more exposed of the fetch URL and the push URL.
pub(super) fn look(remote: &Remote) -> Visibility {
    let at_fetch_url = look_at_url(remote, remote.fetch_url());
    if !remote.pushes_elsewhere() {
        return at_fetch_url;
    }
    at_fetch_url.max(look_at_url(remote, remote.push_url()))
}

fn look_at_url(remote: &Remote, url: &str) -> Visibility {
    match urls::access(url) {
        Access::Local => Visibility::Private,
        Access::WithoutLogin => Visibility::Public,
        Access::Other => Visibility::Unknown,
        Access::Http(url) => match read_as_stranger(remote, &url) {
            Answer::Read => Visibility::Public,
            Answer::LoginRequired | Answer::Denied => Visibility::Private,
            Answer::Other => Visibility::Unknown,
        },
        // The web server of an ssh host may know nothing of git, or show the repository at another
        // path. So only a request to log in is evidence.
        Access::Ssh { https_url } => match read_as_stranger(remote, &https_url) {
            Answer::Read => Visibility::Public,
            Answer::LoginRequired => Visibility::Private,
            Answer::Denied | Answer::Other => Visibility::Unknown,
        },
    }
}

fn read_as_stranger(remote: &Remote, url: &str) -> Answer {
    let mut git = Git::anonymous().unattended(SILENCE_LIMIT.min(remote.timeout));

    for setting in &remote.git_settings {
        let key = without_passwords(&setting.key);
        let value = setting.value.as_deref().unwrap_or("true");
        let Some(http_key) = key.strip_prefix("http.") else {
            continue;
        };

        let last_word = http_key.rsplit('.').next().unwrap_or_default();
        if last_word == "proxy" {
            git = git.set(&key, without_proxy_login(value));
        } else if KEPT_HTTP_KEYS.contains(&last_word) {
            git = git.set(&key, value);
        }
    }
    if let Some(proxy) = remote.settings("proxy").last() {
        git = git.set("http.proxy", without_proxy_login(proxy));
    }

    match git.args(["ls-remote", "--heads", url]).try_run() {
        Ok(output) => classify(&output),
        Err(_) => Answer::Other,
    }
}

fn classify(output: &GitOutput) -> Answer {
    if output.ok {
        return Answer::Read;
    }

    // Other lines may hold the text of the host's error page.
    let mut lines = output.stderr.lines();
    let reason = lines
        .find_map(|line| line.strip_prefix("fatal: "))
        .unwrap_or_default();

    if reason.starts_with("could not read Username") {
        return Answer::LoginRequired;
    }
    let is_not_found = reason.starts_with("repository '") && reason.ends_with("' not found");
    if is_not_found || reason.ends_with("The requested URL returned error: 403") {
        return Answer::Denied;
    }
    Answer::Other
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_on_the_way_to_the_host_is_no_refusal() {
        for stderr in [
            "fatal: unable to access 'https://h/x/': CONNECT tunnel failed, response 403",
            "fatal: unable to access 'https://h/x/': Could not resolve host: h",
            "fatal: unable to access 'https://h/x/': The requested URL returned error: 429",
            "remote: could not read Username\nfatal: https://h/x/info/refs not valid",
        ] {
            let output = GitOutput {
                is_no: false,
                ok: false,
                stdout: Vec::new(),
                stderr: stderr.to_owned(),
            };
            assert_eq!(classify(&output), Answer::Other, "{stderr}");
        }
    }
}
