//! Who the HTTP server answers.

use std::fs;
use std::path::{Path, PathBuf};

use super::client::Server;
use crate::sandbox::Shell;

#[test]
fn nothing_of_the_api_is_answered_without_the_token() {
    let project = Shell::project();
    let server = Server::start(&project, "");
    let id = project.send("--as alice bob hello");
    assert!(server.host.starts_with("127.0.0.1:"));
    assert_ne!(server.token, Server::start(&project, "").token);
    let host = format!("Host: {}", server.host);
    let token = &server.token;
    let paths = [
        "me",
        "agents",
        "messages",
        "threads",
        "events",
        "events?token=x",
        "nothing",
    ];
    let lines = paths
        .map(|path| format!("GET /api/{path}"))
        .into_iter()
        .chain([
            format!("GET /api/messages?token={token}"),
            format!("POST /api/messages/{id}/read?as=bob"),
            "POST /api/messages".to_owned(),
        ]);
    for line in lines {
        for header in [
            "Accept: */*",
            "Authorization: Bearer ",
            &format!("Authorization: Bearer {}", &token[1..]),
        ] {
            let response = server.raw_request(&line, &[host.clone(), header.to_owned()], b"");
            response.fails(401, "unauthorized", "token");
            assert!(response.headers.contains("www-authenticate: bearer"));
        }
    }
    assert_eq!(project.pending("bob"), ["hello"]);
}

#[test]
fn another_sites_host_or_origin_is_refused_even_with_the_token() {
    let project = Shell::project();
    let server = Server::start(&project, "");
    let [host, bearer] = server.credentials().try_into().unwrap();
    for line in ["GET /", "GET /api/me", "GET /api/events"] {
        for name in [
            "example.com",
            "localhost.example.com:80",
            "127.0.0.1.example.com",
            "localhost:1@example.com",
        ] {
            server
                .raw_request(line, &[format!("Host: {name}"), bearer.clone()], b"")
                .fails(403, "forbidden", "Host");
        }
        server
            .raw_request(line, std::slice::from_ref(&bearer), b"")
            .fails(403, "forbidden", "Host");
        let longer = format!("https://{}.example.com", server.host);
        let other_scheme = format!("ftp://{}", server.host);
        for origin in [
            "http://example.com",
            "null",
            "http://127.0.0.1:1",
            "https://127.0.0.1:1",
            &longer,
            &other_scheme,
        ] {
            let headers = [host.clone(), bearer.clone(), format!("Origin: {origin}")];
            server
                .raw_request(line, &headers, b"")
                .fails(403, "forbidden", "another site");
        }
    }
    for scheme in ["http", "https"] {
        let forwarded = [
            "Host: localhost:9".to_owned(),
            format!("Origin: {scheme}://localhost:9"),
            bearer.clone(),
        ];
        assert_eq!(
            server.raw_request("GET /api/me", &forwarded, b"").json(200)["name"],
            "pat"
        );
    }
}

#[test]
fn the_page_holds_no_token_and_may_load_nothing_from_elsewhere() {
    let project = Shell::project();
    let server = Server::start(&project, "");
    let page = server.raw_request("GET /", &server.credentials()[..1], b"");
    assert_eq!(page.status, 200);
    assert!(page.body.contains("<title>"));
    assert!(!page.body.contains(&server.token));
    assert!(
        page.headers
            .contains("content-security-policy: default-src 'none'; script-src 'self'"),
        "{page:?}"
    );
    assert!(!page.headers.contains("unsafe"));
    assert!(!page.headers.contains("access-control"));
}

#[test]
fn every_file_of_the_page_is_served_from_the_binary_without_the_token() {
    let project = Shell::project();
    let server = Server::start(&project, "");
    let page = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/http/page");

    for file in files_under(&page) {
        let path = file.strip_prefix(&page).unwrap().to_str().unwrap();
        if path.ends_with(".ts") {
            continue;
        }
        let request = format!("GET /{}", path.replace("index.html", ""));
        let response = server.raw_request(&request, &server.credentials()[..1], b"");
        assert_eq!(response.body, fs::read_to_string(&file).unwrap(), "{path}");
    }
}

fn files_under(dir: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(dir).unwrap() {
        let path = entry.unwrap().path();
        if path.is_dir() {
            files.extend(files_under(&path));
        } else {
            files.push(path);
        }
    }
    files
}
