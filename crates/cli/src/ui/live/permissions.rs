//! What the user may do. It only decides what is offered: the manager judges each request anyway.

use std::time::Duration;

use jobferry_api::Dispatch;
use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec,
};
use kube::{api::PostParams, core::ApiResource};

use super::{Manager, Scope};

const EVERY: Duration = Duration::from_secs(20);

impl Manager {
    /// In the namespace, or with none, in all.
    pub(crate) async fn may(
        &self,
        verb: &str,
        resource: &ApiResource,
        namespace: Option<&str>,
    ) -> bool {
        // That spares an administrator a question for each namespace.
        self.is_allowed(verb, resource, None).await
            || namespace.is_some() && self.is_allowed(verb, resource, namespace).await
    }

    pub(crate) async fn may_see_all_namespaces(&self) -> bool {
        self.may("watch", &ApiResource::erase::<Dispatch>(&()), None).await
    }

    /// The namespace that is asked for. Without one, as much as the user can be expected to see.
    pub(crate) async fn scope(&self, asked: Option<&str>) -> Scope {
        match asked {
            None if self.may_see_all_namespaces().await => None,
            asked => Some(asked.unwrap_or(&self.cluster.namespace).into()),
        }
    }

    async fn is_allowed(
        &self,
        verb: &str,
        resource: &ApiResource,
        namespace: Option<&str>,
    ) -> bool {
        let attributes = ResourceAttributes {
            verb: Some(verb.into()),
            group: Some(resource.group.clone()),
            resource: Some(resource.plural.clone()),
            namespace: namespace.map(Into::into),
            ..ResourceAttributes::default()
        };
        let key = format!("{attributes:?}");
        let spec = SelfSubjectAccessReviewSpec {
            resource_attributes: Some(attributes),
            ..Default::default()
        };
        let (api, review) =
            (self.cluster.all(), SelfSubjectAccessReview { spec, ..Default::default() });
        let answer = self.feeds.poll(key, EVERY, move || {
            let (api, review) = (api.clone(), review.clone());
            async move { Ok(api.create(&PostParams::default(), &review).await?.status) }
        });
        answer
            .await
            .value
            .is_some_and(|status| status.as_ref().as_ref().is_some_and(|it| it.allowed))
    }
}
