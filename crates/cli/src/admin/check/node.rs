//! Whether the manager's API server can call the virtual Node.

use anyhow::Result;
use jobferry_api::keys::NODE;
use jobferry_api::view::{Finding, Grade};
use jobferry_core::VirtualNode;

use crate::{admin::remove_node::nodes, cluster::Cluster, failure};

/// Completes the controller's own finding, which is there only if it serves the Node.
pub(super) async fn check(manager: &Cluster, findings: &mut Vec<Finding>) -> Result<()> {
    let has_answered =
        findings.iter().any(|it| it.check == "controller" && it.result != Grade::Failed);
    match findings.iter_mut().find(|finding| finding.check == "node") {
        Some(finding) if finding.result == Grade::Ok => {
            let request = http::Request::get(format!("/api/v1/nodes/{NODE}/proxy/healthz"));
            if let Err(error) = manager.client.request_text(request.body(Vec::new())?).await {
                (finding.result, finding.message) = unanswered(&error.into());
            }
        }
        None if has_answered => {
            let node = nodes(manager).get_opt(NODE).await.ok().flatten();
            let message =
                "The virtual Node is turned off, and is still there. Run `jobferry remove-node`.";
            findings.extend(
                node.filter(VirtualNode::is_virtual)
                    .map(|_| Finding::new(None, "node", Grade::Warning, message)),
            );
        }
        _ => {}
    }
    Ok(())
}

fn unanswered(error: &anyhow::Error) -> (Grade, String) {
    let cause = failure::describe(error);
    // The API server itself refuses a user without nodes/proxy, and a Node on loopback.
    if failure::status(error).is_some_and(|status| status.is_forbidden() || status.code == 400) {
        return (Grade::Warning, format!("Its port could not be tested: {cause}"));
    }
    let message = format!(
        "kubectl logs and exec fail, since the API server cannot call it: {cause}. Allow the chart's \
         node.port, or set its node.addressType or node.signerName."
    );
    (Grade::Failed, message)
}
