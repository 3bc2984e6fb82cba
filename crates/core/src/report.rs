//! What a Dispatch says, and when that is worth a write.

use std::time::Duration;

use jobferry_api::{DispatchStatus, Reason};

use crate::json;

const LONGEST_MESSAGE: usize = 2048;

/// A Dispatch's reason and message.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Report {
    pub reason: Reason,
    pub message: String,
    /// A job's own words. They follow the message in the Dispatch, and go into no Event or log.
    pub quote: String,
    pub delay: Duration,
}

impl Report {
    pub(crate) fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self {
            reason,
            message: json::shorten(message.into(), LONGEST_MESSAGE),
            quote: String::new(),
            delay: Duration::ZERO,
        }
    }

    pub(crate) fn quoting(self, termination_message: Option<&str>) -> Self {
        let quote = termination_message.map(|words| format!("; termination message: {words}"));
        Self { quote: quote.unwrap_or_default(), ..self }
    }

    /// What the Dispatch says.
    pub(crate) fn text(&self) -> String {
        format!("{}{}", self.message, self.quote)
    }

    /// For a state that often passes before anyone could read about it.
    pub(crate) fn once_it_lasts(self) -> Self {
        Self { delay: Duration::from_secs(2), ..self }
    }

    /// For a verdict that rests on a worker that has not answered yet.
    pub(crate) fn if_it_stays_unsure(self) -> Self {
        Self { delay: Duration::from_secs(10), ..self }
    }

    /// Counts in a message move all the time. They are brought up to date when its words change.
    pub(crate) fn is_news_to(&self, status: &DispatchStatus) -> bool {
        let is_count = |word: &&str| word.chars().all(|c| c.is_ascii_digit() || c == '/');
        let words =
            |message: &str| message.split(' ').filter(|word| !is_count(word)).collect::<String>();
        self.reason.as_str() != status.reason || words(&self.text()) != words(&status.message)
    }

    pub(crate) fn is_trouble(&self) -> bool {
        use Reason::*;
        !matches!(
            self.reason,
            Starting
                | Running
                | Succeeded
                | Suspended
                | Withdrawing
                | AwaitingCleanup
                | AwaitingKueue
                | QueuedOnWorker
        )
    }
}
