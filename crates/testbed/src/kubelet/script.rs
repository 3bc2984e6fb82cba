//! What a simulated pod does, as read from its first container's image and command.

use std::time::Duration;

use k8s_openapi::api::core::v1::PodSpec;

#[derive(Debug, PartialEq)]
pub(super) struct Script {
    /// False if the image's name contains `unpullable`.
    pub pulls: bool,
    /// From `sleep N`. With `sleep infinity`, the pod runs until it is told to exit.
    pub runs_for: Option<Duration>,
    /// From `exit N`.
    pub exit_code: i32,
    /// With `trap`, a deleted pod lasts for its whole grace period.
    pub ignores_sigterm: bool,
}

impl Script {
    pub(super) fn of(spec: &PodSpec) -> Self {
        let main = spec.containers.first().cloned().unwrap_or_default();
        let line =
            [main.command, main.args].into_iter().flatten().flatten().collect::<Vec<_>>().join(" ");
        let words: Vec<_> = line.split([' ', ';', '\n']).collect();
        let argument =
            |command| words.windows(2).find(|pair| pair[0] == command).map(|pair| pair[1]);
        let is_server = spec.restart_policy.as_deref() == Some("Always");
        Self {
            pulls: !main.image.unwrap_or_default().contains("unpullable"),
            runs_for: match argument("sleep") {
                _ if is_server => None,
                Some(seconds) => {
                    seconds.parse().ok().and_then(|s| Duration::try_from_secs_f64(s).ok())
                }
                None => Some(Duration::ZERO),
            },
            exit_code: argument("exit").and_then(|code| code.parse().ok()).unwrap_or(0),
            ignores_sigterm: words.contains(&"trap"),
        }
    }
}
