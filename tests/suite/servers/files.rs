//! Attachments through the HTTP API.

use serde_json::json;

use super::client::Server;
use crate::attachments::contents;
use crate::sandbox::Place;

#[test]
fn a_file_is_uploaded_named_in_a_message_and_comes_back_as_no_page() {
    let project = Place::project();
    let server = Server::start(&project, "--as alice");
    let headers = [
        format!("Host: {}", server.host),
        format!("Authorization: Bearer {}", server.token),
    ];
    let ask = |line: &str, body: &[u8]| server.raw(line, &headers, body);
    let send = |attach| {
        ask(
            "POST /api/messages",
            json!({ "to": "bob", "attach": [attach] })
                .to_string()
                .as_bytes(),
        )
    };
    let page = "<script>alert(1)</script>\r\n".repeat(400_000);

    let upload = ask("POST /api/uploads?name=../../x.html", page.as_bytes()).json(201);
    let sent = send(upload["id"].clone()).json(201);

    assert!(
        contents(&sent) == [page.as_bytes()]
            && sent["attachments"][0]["path"]
                .as_str()
                .unwrap()
                .ends_with("/_.._.._x.html")
    );
    let route = format!(
        "GET /api/messages/{}/attachment",
        sent["id"].as_str().unwrap()
    );
    let got = ask(&route, b"");
    assert!(
        got.body == page
            && got.headers.contains("application/octet-stream")
            && got.headers.contains("nosniff")
    );
    ask(&format!("{route}?n=1"), b"").fails(404, "not_found", "has 1 attachment");
    send(json!(project.path("README"))).fails(404, "not_found", "no upload");
    ask("POST /api/uploads?name=x", &vec![0; (20 << 20) + 1]).fails(413, "too_large", "20 MiB");
}
