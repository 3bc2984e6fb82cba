//! Who is let in.

use std::os::unix::fs::PermissionsExt;

use crate::visit::*;

fn call(
    method: &str,
    url: &str,
    headers: &[(&str, &str)],
    body: String,
) -> http::Response<ureq::Body> {
    let agent =
        ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().new_agent();
    let request =
        http::Request::builder().method(method).uri(url).header("content-type", "application/json");
    let request =
        headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    agent.run(request.body(body).unwrap()).unwrap()
}

#[tokio::test]
async fn it_wants_the_secret_its_own_host_and_its_own_origin() -> Result<()> {
    let t = Turn::take("guard").await;
    t.admin("ui --listen 0.0.0.0:0").fails(2, "only on loopback");
    let job = t.api.create(opted_in(job("train"))).await?;
    let Ui { url, origin, .. } =
        &Ui::start(t.command(&t.manager.kubeconfig, "ui --no-browser")).await?;
    let welcome = call("GET", url, &[], String::new());
    let policy = welcome.headers()["content-security-policy"].to_str()?;
    assert!(policy.starts_with("default-src 'none'") && !policy.contains("unsafe"), "{policy}");
    let (cookie, terms) = welcome.headers()["set-cookie"].to_str()?.split_once(';').unwrap();
    assert!(terms.contains("HttpOnly") && terms.contains("SameSite=Strict"), "{terms}");

    let (forged, cookie) = (format!("{cookie}0"), ("cookie", cookie));
    for (path, headers, code) in [
        ("/fleet", &[cookie][..], 200),
        ("/", &[], 401),
        ("/assets/app.js", &[], 401),
        ("/?token=", &[], 401),
        ("/", &[("cookie", &forged)], 401),
        ("/", &[cookie, ("host", "rebound.example")], 403),
        ("/", &[cookie, ("origin", "http://other.example")], 403),
        ("/jobs/guard/..%2Fsecrets/1", &[cookie], 404),
    ] {
        assert_eq!(
            call("GET", &format!("{origin}{path}"), headers, String::new()).status(),
            code,
            "{path} {headers:?}"
        );
    }

    let subject = json!({ "apiVersion": "batch/v1", "kind": "Job", "resource": "jobs", "name": "train", "uid": uid(&job) });
    let (own, body) =
        (("origin", &**origin), json!([{ "namespace": t.namespace, "origin": subject }]));
    for (headers, code) in [
        (&[own][..], 401),
        (&[cookie], 403),
        (&[cookie, ("origin", "null")], 403),
        (&[cookie, ("origin", "http://127.0.0.1:1")], 403),
        (&[cookie, own], 200),
    ] {
        assert_eq!(
            call("POST", &format!("{origin}/actions/jobs/Delete"), headers, body.to_string())
                .status(),
            code,
            "{headers:?}"
        );
        assert_eq!(t.api.get(JOBS, "train").await?.is_none(), code == 200, "{headers:?}");
    }
    Ok(())
}

#[tokio::test]
async fn it_opens_the_browser_with_a_token_that_works_once() -> Result<()> {
    let t = Turn::take("opener").await;
    let directory = tempfile::tempdir()?;
    let opener = directory.path().join("xdg-open");
    std::fs::write(&opener, "#!/bin/sh\necho \"$1\" >\"$0.url\"\n")?;
    std::fs::set_permissions(&opener, std::fs::Permissions::from_mode(0o700))?;
    let mut command = t.command(&t.tenant_kubeconfig, "ui");
    command.env("PATH", directory.path());
    let ui = Ui::start(command).await?;
    let url = eventually(async || {
        std::fs::read_to_string(opener.with_extension("url")).ok().filter(|it| it.ends_with('\n'))
    })
    .await;
    let codes = [url.trim(), url.trim(), &ui.url]
        .map(|url| call("GET", url, &[], String::new()).status().as_u16());
    assert_eq!(codes, [200, 401, 200]);
    Ok(())
}
