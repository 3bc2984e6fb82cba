//! What every page has: the navigation, and a banner when what it shows may be old.

use axum::extract::State;
use http::StatusCode;
use maud::{DOCTYPE, Markup, html};

use super::{links::Here, widgets};
use crate::cluster::object_name;
use crate::ui::live::{Health, Manager};

const SECTIONS: [(&str, &str); 4] =
    [("Jobs", "/"), ("Fleet", "/fleet"), ("Teams", "/teams"), ("Try a job", "/try")];

pub(super) struct Frame<'a> {
    pub manager: &'a Manager,
    pub here: &'a Here,
    pub section: &'static str,
}

impl Frame<'_> {
    /// The namespace in the URL, or what is wrong with it.
    pub(super) fn namespace(&self) -> Result<Option<&str>, Markup> {
        match self.here.get("namespace").map(str::trim) {
            Some(name) if let Err(cause) = object_name(name) => Err(widgets::empty(
                "That is no namespace",
                html! { "Of " code { (name) } ": " (cause) "." },
            )),
            name => Ok(name),
        }
    }

    /// The browser replaces what is in `#page`, and keeps the rest.
    pub(super) async fn around(&self, title: &str, content: Markup) -> Markup {
        let (cluster, health) = (&self.manager.cluster, self.manager.health().await);
        html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    title { (title) " · jobferry" }
                    link rel="icon" href="/assets/icon.svg";
                    link rel="stylesheet" href="/assets/style.css";
                    script src="/assets/theme.js" {}
                    script type="module" src="/assets/app.js" {}
                }
                body {
                    a.skip href="#main" { "Skip to the content" }
                    div #page {
                        header.top {
                            a.brand href="/" { img src="/assets/icon.svg" alt=""; "jobferry" }
                            nav aria-label="Sections" {
                                @for (name, path) in SECTIONS {
                                    a href=(Here::at(path).with("namespace", self.here.get("namespace")))
                                        aria-current=[(name == self.section).then_some("page")] { (name) }
                                }
                            }
                            span.server title="The manager" { (cluster.config.cluster_url.authority().map_or("", |it| it.host())) }
                            button #theme.quiet type="button" aria-label="Switch between light and dark" { i.half {} }
                        }
                        div #health role="status" { (banner(health)) }
                        main #main tabindex="-1" { (content) }
                    }
                    p #offline.banner.bad role="alert" hidden {}
                    div #notices aria-live="polite" {}
                    dialog #confirm aria-labelledby="question" {
                        form method="dialog" {
                            h2 #question {}
                            p #consequence {}
                            ul #subjects {}
                            div.buttons {
                                button value="" autofocus { "Cancel" }
                                button #proceed.danger value="yes" {}
                            }
                        }
                    }
                }
            }
        }
    }
}

fn banner(health: Health) -> Markup {
    let (title, details) = match health {
        Health::Good => return html! {},
        Health::Away(cause) => (
            "Reconnecting…",
            format!("The manager does not answer ({cause}). What is shown may be out of date."),
        ),
        Health::LoggedOut => (
            "Logged out.",
            "The manager refuses your credentials. Log in to it, and run jobferry ui again.".into(),
        ),
        Health::NoController(complaint) => {
            ("Out of date.", format!("{complaint} No job is placed until one is back."))
        }
    };
    html! { p.banner { strong { (title) } " " (details) } }
}

pub(crate) async fn not_found(State(manager): State<Manager>, here: Here) -> (StatusCode, Markup) {
    let content =
        widgets::empty("There is no such page", html! { a href="/" { "Go to the jobs" } });
    (
        StatusCode::NOT_FOUND,
        Frame { manager: &manager, here: &here, section: "" }.around("Not found", content).await,
    )
}
