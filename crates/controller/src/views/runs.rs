use axum::{
    Json,
    extract::{Path, State},
};
use serde_json::Value;

use super::{Refusal, Views, answer};

pub(super) async fn get(
    State(views): State<Views>,
    Path((namespace, uid)): Path<(String, String)>,
) -> Result<Json<Value>, Refusal> {
    Ok(answer("JobRun", jobferry_core::job_run(&views.snapshot(&namespace, &uid)?)))
}
