//! Git's URLs: when two name one repository, and how a URL is shown.
//!
//! A repository can be reached by ssh or https, with or without a token, a port or `.git`. The
//! comparison looks only at the text, and at the file system for local paths. It asks no host.

use std::path::{Path, PathBuf};

use crate::git::without_passwords;
use crate::text;

const DEFAULT_PORTS: [&str; 3] = [":22", ":80", ":443"];
const MAX_DISPLAY_LENGTH: usize = 200;

/// Whether two URLs name one repository. A relative path is read from `base`.
pub(super) fn is_same_repository(base: &Path, first: &str, second: &str) -> bool {
    let first_address = host_and_path(first);
    if first_address != host_and_path(second) {
        return false;
    }
    if first_address.is_none() {
        return first == second || is_same_folder(base, first, second);
    }
    match (home_owner(first), home_owner(second)) {
        (Some(first_user), Some(second_user)) => first_user == second_user,
        _ => true,
    }
}

/// The last two parts of the repository's path, such as `team/app`. They tell a fork from its
/// source, and stay the same through an ssh alias, a proxy or a mirror.
pub(super) fn owner_and_name(base: &Path, url: &str) -> String {
    let path = match (host_and_path(url), resolve_folder(base, url)) {
        (Some(address), _) => address,
        (None, Some(folder)) => folder.display().to_string(),
        (None, None) => url.to_owned(),
    };
    let path = path.to_lowercase();

    // Azure DevOps has `_git` before the name in its https URLs, and not in its ssh URLs.
    let parts = path.trim_end_matches(".git").rsplit('/');
    let mut last_two: Vec<&str> = parts
        .filter(|part| !matches!(*part, "" | "_git"))
        .take(2)
        .collect();
    last_two.reverse();
    last_two.join("/")
}

/// The URL as another clone could use it, with no password or token.
pub(super) fn for_other_clones(base: &Path, url: &str) -> String {
    if host_and_path(url).is_none() {
        return match base.join(url).canonicalize() {
            Ok(path) => path.display().to_string(),
            Err(_) => url.to_owned(),
        };
    }

    // For ssh, the user's name is part of the address.
    let is_ssh = url.starts_with("ssh://") || !url.contains("://");
    if is_ssh {
        url.to_owned()
    } else {
        without_passwords(url)
    }
}

/// The URL as one safe line, with no password or token.
pub(super) fn display(url: &str) -> String {
    text::line(&without_passwords(url), MAX_DISPLAY_LENGTH)
}

/// How a URL is reached, which decides how a stranger would try to read it.
#[derive(Debug, PartialEq)]
pub(super) enum Access {
    Local,
    /// `git://`, which has no way to tell a stranger from anyone else.
    WithoutLogin,
    /// The URL, with no user or password.
    Http(String),
    /// `https_url` has the same host and path.
    Ssh {
        https_url: String,
    },
    /// A remote helper, such as `s3://` or `gcrypt::`.
    Other,
}

pub(super) fn access(url: &str) -> Access {
    let names_a_helper = url
        .split_once("::")
        .is_some_and(|(helper, _)| !helper.contains(['/', '[']));
    if names_a_helper {
        return Access::Other;
    }

    match url.split_once("://") {
        Some(("file", _)) => Access::Local,
        Some(("git", _)) => Access::WithoutLogin,
        Some((scheme @ ("http" | "https"), rest)) => {
            let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
            Access::Http(format!("{scheme}://{}/{path}", without_user(authority)))
        }
        Some(("ssh" | "git+ssh" | "ssh+git", rest)) => {
            let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
            let (host, _port) = split_after_host(without_user(authority));
            ssh_access(host, path)
        }
        Some(_) => Access::Other,
        None if host_and_path(url).is_none() => Access::Local,
        None => {
            let user_end = url.find([':', '[']).unwrap_or_default();
            let host_start = url[..user_end].rfind('@').map_or(0, |at_sign| at_sign + 1);
            let (host, path) = split_after_host(&url[host_start..]);
            ssh_access(host, path)
        }
    }
}

fn ssh_access(host: &str, path: &str) -> Access {
    Access::Ssh {
        https_url: format!("https://{host}/{}", path.trim_start_matches('/')),
    }
}

fn without_user(authority: &str) -> &str {
    authority.rsplit('@').next().unwrap_or(authority)
}

/// Splits at the colon that follows the host. An IPv6 address has colons inside its brackets.
fn split_after_host(text: &str) -> (&str, &str) {
    match text.find("]:") {
        Some(bracket) if text.starts_with('[') => (&text[..=bracket], &text[bracket + 2..]),
        _ if text.starts_with('[') => (text, ""),
        _ => text.split_once(':').unwrap_or((text, "")),
    }
}

/// `host/path`, whichever transport the URL uses. `None` for a path on this machine.
fn host_and_path(url: &str) -> Option<String> {
    let (authority, path) = match url.split_once("://") {
        Some(("file", _)) => return None,
        Some((_, rest)) => rest.split_once('/').unwrap_or((rest, "")),
        // The short form of ssh is `user@host:path`. A slash before the colon makes it a path.
        None => url
            .split_once(':')
            .filter(|(authority, _)| !authority.contains('/'))?,
    };

    let host = without_user(authority);
    let host = DEFAULT_PORTS
        .iter()
        .find_map(|port| host.strip_suffix(port))
        .unwrap_or(host);
    let path = path.trim_matches('/').trim_end_matches(".git");
    Some(format!("{}/{path}", host.to_lowercase()))
}

/// The user in whose home folder ssh looks for the path, if the path is relative.
fn home_owner(url: &str) -> Option<&str> {
    let (authority, path) = match url.strip_prefix("ssh://") {
        Some(rest) => rest.split_once("/~/")?,
        None => url.split_once(':')?,
    };
    if path.starts_with(['/', '~']) {
        return None;
    }
    let (user, _host) = authority.split_once('@')?;
    Some(user)
}

fn is_same_folder(base: &Path, first: &str, second: &str) -> bool {
    let first_folder = resolve_folder(base, first);
    first_folder.is_some() && first_folder == resolve_folder(base, second)
}

fn resolve_folder(base: &Path, url: &str) -> Option<PathBuf> {
    let path = url.trim_start_matches("file://");
    base.join(path).canonicalize().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_same(first: &str, second: &str) -> bool {
        is_same_repository(Path::new("/"), first, second)
    }

    #[test]
    fn an_ssh_remote_is_asked_at_the_same_host_over_https() {
        for (url, expected) in [
            ("git@example.com:team/app.git", "example.com/team/app.git"),
            ("example.com:/srv/a@b", "example.com/srv/a@b"),
            ("ssh://git@example.com:2222/app", "example.com/app"),
            ("git@[::1]:app", "[::1]/app"),
            ("ssh://[::1]:22/app", "[::1]/app"),
        ] {
            let https_url = format!("https://{expected}");
            assert_eq!(access(url), Access::Ssh { https_url });
        }
    }

    #[test]
    fn only_a_path_is_local_and_no_url_keeps_its_login() {
        for url in ["../mail.git", "/srv/a:b", "./a::b", "file:///srv/app"] {
            assert_eq!(access(url), Access::Local, "{url}");
        }
        for url in ["gcrypt::/srv/app", "ext::sh -c x", "s3://bucket/app"] {
            assert_eq!(access(url), Access::Other, "{url}");
        }
        assert_eq!(access("git://example.com/app"), Access::WithoutLogin);
        assert_eq!(
            access("https://pat:to ken@example.com:8443/app"),
            Access::Http("https://example.com:8443/app".to_owned())
        );
    }

    #[test]
    fn owner_and_name_are_the_same_by_any_way_to_a_repository() {
        for url in [
            "git@work-alias:Team/app.git",
            "https://example.com/team/app/",
            "http://proxy:8080/git/team/app",
            "https://example.com/org/team/_git/app",
            "/nowhere/team/app/.git",
        ] {
            assert_eq!(owner_and_name(Path::new("/"), url), "team/app", "{url}");
        }
    }

    #[test]
    fn a_repository_is_the_same_by_any_transport_and_with_any_token() {
        let ours = "https://example.com/team/app";
        for url in [
            "git@example.com:team/app.git",
            "ssh://git@Example.com:22/team/app/",
            "https://x:t@example.com/team/app",
        ] {
            assert!(is_same(ours, url), "{url}");
        }
        for url in [
            "git@example.com:pat/app",
            "https://example.org/team/app",
            "https://example.com:8443/team/app",
            "team/app",
        ] {
            assert!(!is_same(ours, url), "{url}");
        }
        assert!(!is_same("team@box:app.git", "pat@box:app.git"));
        assert!(is_same("team@box:/srv/app.git", "pat@box:/srv/app.git"));
    }
}
