//! Git's URLs: when two name one repository, and how one is shown.

use std::path::Path;

use crate::git::without_passwords;
use crate::text;

/// The host and the path, whichever transport is used. `None` for a path on this machine.
fn on_a_host(url: &str) -> Option<String> {
    let (host, path) = match url.split_once("://") {
        Some(("file", _)) => return None,
        Some((_, rest)) => rest.split_once('/').unwrap_or((rest, "")),
        None => url
            .split_once(':')
            .filter(|(host, _)| !host.contains('/'))?,
    };
    let host = host.rsplit('@').next().unwrap_or(host);
    let host = [":22", ":80", ":443"]
        .iter()
        .find_map(|port| host.strip_suffix(port))
        .unwrap_or(host);
    Some(format!(
        "{}/{}",
        host.to_lowercase(),
        path.trim_matches('/').trim_end_matches(".git")
    ))
}

/// The user in whose home folder ssh looks for the path.
fn home_of(url: &str) -> Option<&str> {
    let (place, path) = url
        .strip_prefix("ssh://")
        .map_or(url.split_once(':'), |rest| rest.split_once("/~/"))?;
    place
        .split_once('@')
        .filter(|_| !path.starts_with(['/', '~']))
        .map(|(user, _)| user)
}

/// A relative path is read from `top`.
pub(super) fn is_same(top: &Path, a: &str, b: &str) -> bool {
    let folder = |url: &str| {
        top.join(url.trim_start_matches("file://"))
            .canonicalize()
            .ok()
    };
    match (on_a_host(a), on_a_host(b)) {
        (None, None) => a == b || folder(a).is_some_and(|it| Some(it) == folder(b)),
        (one, other) => one == other && home_of(a).zip(home_of(b)).is_none_or(|(a, b)| a == b),
    }
}

/// As another clone could use it, with no password or token.
pub(super) fn for_others(top: &Path, url: &str) -> String {
    match on_a_host(url) {
        // In these the user's name is part of the address.
        Some(_) if url.starts_with("ssh://") || !url.contains("://") => url.to_owned(),
        Some(_) => without_passwords(url),
        None => top
            .join(url)
            .canonicalize()
            .map_or(url.to_owned(), |path| path.display().to_string()),
    }
}

pub(super) fn shown(url: &str) -> String {
    text::line(&without_passwords(url), 200)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repository_is_the_same_by_any_transport_and_with_any_token() {
        let is_ours = |url| is_same(Path::new("/"), "https://example.com/team/app", url);
        for url in [
            "git@example.com:team/app.git",
            "ssh://git@Example.com:22/team/app/",
            "https://x:t@example.com/team/app",
        ] {
            assert!(is_ours(url), "{url}");
        }
        for url in [
            "git@example.com:pat/app",
            "https://example.org/team/app",
            "https://example.com:8443/team/app",
            "team/app",
        ] {
            assert!(!is_ours(url), "{url}");
        }
        assert!(!is_same(
            Path::new("/"),
            "team@box:app.git",
            "pat@box:app.git"
        ));
        assert!(is_same(
            Path::new("/"),
            "team@box:/srv/app.git",
            "pat@box:/srv/app.git"
        ));
    }
}
