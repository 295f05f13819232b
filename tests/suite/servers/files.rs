//! Attachments through the HTTP API.

use serde_json::{Value, json};

use super::client::{Response, Server};
use crate::sandbox::{Shell, attachment_contents};

fn send_with_attachment(server: &Server, upload: Value) -> Response {
    let message = json!({ "to": "bob", "attach": [upload] });
    server.request("POST", "/messages", message.to_string())
}

#[test]
fn a_file_is_uploaded_attached_and_served_in_a_form_that_no_browser_renders() {
    let project = Shell::project();
    let server = Server::start(&project, "--as alice");
    let page = "<script>alert(1)</script>\r\n".repeat(400_000);

    let upload = server
        .request("POST", "/uploads?name=../../x.html", &page)
        .json(201);
    let sent = send_with_attachment(&server, upload["id"].clone()).json(201);

    assert_eq!(sent["attachments"][0]["file_name"], "_.._.._x.html");
    let opened = project.json(&format!("show {}", sent["id"]));
    assert!(attachment_contents(&opened) == [page.as_bytes()]);
    assert!(
        opened["attachments"][0]["path"]
            .as_str()
            .unwrap()
            .ends_with("/_.._.._x.html")
    );
    let route = format!("/messages/{}/attachment", sent["id"].as_str().unwrap());
    let got = server.request("GET", &route, "");
    assert!(got.body == page);
    assert!(got.headers.contains("application/octet-stream"));
    assert!(got.headers.contains("nosniff"));
    server
        .request("GET", &format!("{route}?n=1"), "")
        .fails(404, "not_found", "has 1 attachment");
    send_with_attachment(&server, json!(project.path("README"))).fails(
        404,
        "not_found",
        "no upload",
    );
    server
        .request("POST", "/uploads?name=x", vec![0; (20 << 20) + 1])
        .fails(413, "too_large", "20 MiB");
}
