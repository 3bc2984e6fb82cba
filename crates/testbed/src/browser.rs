//! A headless Chromium, driven through ChromeDriver as a user would drive it.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use fantoccini::actions::{InputSource, KeyAction, KeyActions};
use fantoccini::wd::WebDriverCompatibleCommand;
use fantoccini::{Client, ClientBuilder, Locator, elements::Element};
use hyper_util::client::legacy::connect::HttpConnector;
use serde_json::{Value, json};

use crate::processes::{Processes, free_ports};
use crate::{eventually, items, text};

const FLAGS: [&str; 9] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];

/// Elements are named by CSS selectors.
pub struct Browser {
    client: Client,
    processes: Processes,
}

impl Browser {
    pub const ENTER: &str = "\u{e007}";
    pub const TAB: &str = "\u{e004}";
    pub const PAGE_UP: &str = "\u{e00e}";
    pub const END: &str = "\u{e010}";
    pub const RIGHT: &str = "\u{e014}";

    pub async fn start() -> Result<Self> {
        let (processes, port) = (Processes::new()?, free_ports(1)?[0]);
        let (directory, mut driver) = (&processes.directory, Command::new("chromedriver"));
        driver.arg(format!("--port={port}")).env("TMPDIR", directory);
        processes
            .spawn(&mut driver, &directory.join("driver.log"))
            .context("install chromium and chromium-driver")?;
        eventually("ChromeDriver", async || {
            tokio::net::TcpStream::connect(("127.0.0.1", port)).await.ok()
        })
        .await?;

        // Chromium refuses to start as root with its sandbox.
        let flags =
            FLAGS.into_iter().chain(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        let options = json!({ "args": Vec::from_iter(flags), "prefs": { "download.default_directory": directory } });
        let capabilities =
            json!({ "goog:chromeOptions": options, "goog:loggingPrefs": { "browser": "SEVERE" } });
        let mut builder = ClientBuilder::new(HttpConnector::new());
        let client = builder
            .capabilities(serde_json::from_value(capabilities)?)
            .connect(&format!("http://127.0.0.1:{port}"))
            .await?;
        let browser = Self { client, processes };
        browser.resize(1280, 800).await?;
        Ok(browser)
    }

    pub async fn open(&self, url: &str) -> Result<()> {
        Ok(self.client.goto(url).await?)
    }

    pub async fn url(&self) -> Result<String> {
        Ok(self.client.current_url().await?.into())
    }

    /// The value of a JavaScript expression, which may await.
    pub async fn eval(&self, expression: &str) -> Result<Value> {
        Ok(self
            .client
            .execute(&format!("return (async () => ({expression}))()"), Vec::new())
            .await?)
    }

    /// Of those that are visible, with any white space as one blank.
    pub async fn texts(&self, selector: &str) -> Result<Vec<String>> {
        let all = format!(
            "[...document.querySelectorAll({})].filter((it) => it.checkVisibility())",
            json!(selector)
        );
        let texts = self
            .eval(&format!(r"{all}.map((it) => it.innerText.replace(/\s+/g, ' ').trim())"))
            .await?;
        Ok(items(&texts).iter().map(|it| text(it).into()).collect())
    }

    /// Waits until one of them has `part` in its text.
    pub async fn until(&self, selector: &str, part: &str) -> Result<()> {
        self.until_texts(selector, part, |texts| texts.iter().any(|it| it.contains(part))).await
    }

    /// Waits until exactly these are there, in this order.
    pub async fn until_all(&self, selector: &str, wanted: &[&str]) -> Result<()> {
        self.until_texts(selector, &format!("{wanted:?}"), |texts| texts == wanted).await
    }

    pub async fn until_true(&self, expression: &str) -> Result<()> {
        eventually(expression, async || self.eval(expression).await.ok().filter(|it| *it == true))
            .await
            .map(drop)
    }

    async fn until_texts(
        &self,
        selector: &str,
        wanted: &str,
        is_it: impl Fn(&[String]) -> bool,
    ) -> Result<()> {
        let what = format!("{wanted} in {selector}");
        let found =
            eventually(&what, async || self.texts(selector).await.ok().filter(|it| is_it(it)))
                .await;
        if let Err(error) = found {
            let (has, page) =
                (self.texts(selector).await?.join(" | "), self.texts("body").await?.concat());
            return Err(error.context(format!("it has {has:.1000}, in the page {page:.3000}")));
        }
        Ok(())
    }

    pub async fn click(&self, selector: &str) -> Result<()> {
        self.find(selector).await?.click().await.with_context(|| format!("cannot click {selector}"))
    }

    /// Types over what the field has.
    pub async fn fill(&self, selector: &str, text: &str) -> Result<()> {
        let select_all_and_erase = "\u{e009}a\u{e000}\u{e003}";
        Ok(self.find(selector).await?.send_keys(&format!("{select_all_and_erase}{text}")).await?)
    }

    /// Chooses from a `select` by typing, since a script's click on an option is no input.
    pub async fn choose(&self, selector: &str, option: &str) -> Result<()> {
        self.until_true(&format!(
            "[...document.querySelector({}).options].some((it) => it.text == {})",
            json!(selector),
            json!(option)
        ))
        .await?;
        Ok(self.find(selector).await?.send_keys(option).await?)
    }

    /// Wherever the focus is.
    pub async fn press(&self, keys: &str) -> Result<()> {
        let strokes =
            keys.chars().flat_map(|value| [KeyAction::Down { value }, KeyAction::Up { value }]);
        Ok(self
            .client
            .perform_actions(strokes.fold(KeyActions::new("keys".into()), InputSource::then))
            .await?)
    }

    async fn find(&self, selector: &str) -> Result<Element> {
        self.until(selector, "").await?;
        Ok(self.client.find(Locator::Css(selector)).await?)
    }

    pub async fn resize(&self, width: u32, height: u32) -> Result<()> {
        let params =
            json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
        let call = json!({ "cmd": "Emulation.setDeviceMetricsOverride", "params": params });
        Ok(self.client.issue_cmd(Extension("goog/cdp/execute", call)).await.map(drop)?)
    }

    /// Keeps a picture, if `SCREENSHOTS` names a directory.
    pub async fn screenshot(&self, name: &str) -> Result<()> {
        if let Some(directory) = std::env::var_os("SCREENSHOTS") {
            std::fs::write(
                Path::new(&directory).join(format!("{name}.png")),
                self.client.screenshot().await?,
            )?;
        }
        Ok(())
    }

    /// Waits until the file has come whole.
    pub async fn downloaded(&self, name: &str) -> Result<PathBuf> {
        let file = self.processes.directory.join(name);
        eventually(name, async || file.exists().then(|| file.clone())).await
    }

    /// Fails if a script has thrown, or the content security policy has blocked something.
    pub async fn check_console(&self) -> Result<()> {
        let entries =
            self.client.issue_cmd(Extension("se/log", json!({ "type": "browser" }))).await?;
        let errors =
            Vec::from_iter(items(&entries).iter().filter(|entry| entry["source"] != "network"));
        ensure!(errors.is_empty(), "the console has {errors:#?}");
        Ok(())
    }
}

/// One of ChromeDriver's own commands.
#[derive(Debug)]
struct Extension(&'static str, Value);

impl WebDriverCompatibleCommand for Extension {
    fn endpoint(
        &self,
        base: &url::Url,
        session: Option<&str>,
    ) -> Result<url::Url, url::ParseError> {
        base.join(&format!("session/{}/{}", session.unwrap_or_default(), self.0))
    }

    fn method_and_body(&self, _: &url::Url) -> (http::Method, Option<String>) {
        (http::Method::POST, Some(self.1.to_string()))
    }
}
