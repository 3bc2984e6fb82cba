//! `exec`: runs a command in one slot's pod, through the controller.

mod terminal;

use std::io::IsTerminal;

use anyhow::{Context, Result, bail};
use futures::future::OptionFuture;
use jobferry_api::view::RunPod;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Status;
use kube::api::{AttachParams, AttachedProcess};
use kube::{Api, Client, client::Body};
use tokio::io::{self, AsyncRead, AsyncWrite, AsyncWriteExt};

use super::slot::{self, Slot};
use super::{job_pods::JobPods, job_ref::JobRef};
use crate::{
    cluster::Access,
    failure::{self, Exit, RemoteExit},
    output,
};

const BUFFER_BYTES: usize = 64 * 1024;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The job, as KIND/NAME or NAME
    job: JobRef,
    /// The container [default: the pod's default one]
    #[arg(short, long)]
    container: Option<String>,
    #[command(flatten)]
    slot: Slot,
    /// Pass stdin to the command
    #[arg(short = 'i', long)]
    stdin: bool,
    /// Give the command a terminal
    #[arg(short, long, requires = "stdin")]
    tty: bool,
    /// The command and its arguments. Its exit code becomes this program's
    #[arg(last = true, required = true)]
    command: Vec<String>,
}

pub(crate) async fn run(access: &Access, mut args: Args) -> Result<()> {
    let job = JobPods::of(access, &args.job).await?;
    let pod = running_pod(&job, &mut args.slot).await?;
    let has_terminal = args.tty && std::io::stdin().is_terminal();
    if args.tty && !has_terminal {
        output::progress("warning: stdin is not a terminal, so the command gets none.");
    }
    let params = AttachParams { container: args.container, ..AttachParams::default() };
    let params = params.stdin(args.stdin).tty(has_terminal).stderr(!has_terminal);
    let params = params.max_stdin_buf_size(BUFFER_BYTES).max_stdout_buf_size(BUFFER_BYTES);
    let process = as_pod(&job, &pod)?.exec("pod", args.command, &params).await;
    let process =
        process.map_err(refusal).with_context(|| format!("cannot exec in {}", slot::name(&pod)))?;
    let _restore = has_terminal.then(terminal::Raw::enter).transpose()?;
    outcome(pass_streams(process).await?)
}

async fn running_pod(job: &JobPods, slot: &mut Slot) -> Result<RunPod> {
    let mut run = job.once_started(|run| slot.is_starting(run)).await?;
    let ended =
        run.pods.extract_if(.., |pod| slot::has_ended(pod)).filter(|pod| slot.admits(pod)).last();
    match (slot.pods(&run).pop(), ended) {
        (Some(pod), _) => Ok(pod.clone()),
        (None, Some(pod)) if run.pods.iter().all(|other| !slot.admits(other)) => {
            Err(Exit::NotFound.because(format!("{} has ended", slot::name(&pod))))
        }
        (None, _) => Err(Exit::NotFound.because(slot.why_no_pod(&run))),
    }
}

/// kube speaks the protocol only at a pod's own URL, so its request is sent to the job's instead.
fn as_pod(job: &JobPods, pod: &RunPod) -> Result<Api<Pod>> {
    let client = job.manager.patient_client()?;
    let url = format!("{}?pod={}", job.url("exec"), pod.slot.uid.as_deref().unwrap_or_default());
    let service = tower::service_fn(move |mut request: http::Request<Body>| {
        let (client, url) =
            (client.clone(), format!("{url}&{}", request.uri().query().unwrap_or_default()));
        async move {
            *request.uri_mut() = url.parse()?;
            Ok::<_, tower::BoxError>(client.send(request).await?)
        }
    });
    Ok(Api::default_namespaced(Client::new(service, &job.manager.namespace)))
}

fn refusal(error: kube::Error) -> anyhow::Error {
    match &error {
        kube::Error::Api(status) if status.code == 403 => Exit::Denied.because(format!(
            "{}. It takes the role edit, and a jobferry that is installed with node.enabled",
            status.message
        )),
        _ => failure::of_view(error),
    }
}

/// Until the command has ended, and all its output is written.
async fn pass_streams(mut process: AttachedProcess) -> Result<Option<Status>> {
    let input = OptionFuture::from(process.stdin().map(|mut to| async move {
        // The command may end without reading it all.
        let _ = io::copy(&mut io::stdin(), &mut to).await;
        let _ = to.shutdown().await;
    }));
    let sizes = OptionFuture::from(process.terminal_size().map(terminal::send_sizes));
    let sending = async {
        tokio::join!(input, sizes);
        std::future::pending().await
    };
    let (stdout, stderr) =
        (pass(process.stdout(), io::stdout()), pass(process.stderr(), io::stderr()));
    tokio::select! {
        received = async { tokio::try_join!(stdout, stderr) } => received?,
        never = sending => never,
    };
    Ok(OptionFuture::from(process.take_status()).await.flatten())
}

async fn pass(
    from: Option<impl AsyncRead + Unpin>,
    mut to: impl AsyncWrite + Unpin,
) -> io::Result<u64> {
    let Some(mut from) = from else { return Ok(0) };
    io::copy(&mut from, &mut to).await
}

fn outcome(status: Option<Status>) -> Result<()> {
    let status = status
        .ok_or_else(|| Exit::Unavailable.because("the connection ended before the command had"))?;
    let mut causes = status.details.iter().flat_map(|details| details.causes.iter().flatten());
    let exit = causes.find(|cause| cause.reason.as_deref() == Some("ExitCode"));
    match exit.and_then(|cause| cause.message.as_ref()?.parse().ok()) {
        Some(code) => Err(RemoteExit(code).into()),
        None if status.status.as_deref() == Some("Success") => Ok(()),
        None => bail!("{}", status.message.unwrap_or_default()),
    }
}
