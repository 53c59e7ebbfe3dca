//! Makes the requests, and says what came of each.

use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::Duration;

use serde_json::{Map, Value};

use super::settings::{Endpoint, REQUEST_WITHIN};
use crate::error::Result;
use crate::output::queue::Waker;
use crate::output::vitals::Failure;
use crate::sync::spawn;

/// The field of the body that holds the picture.
const PICTURE_FIELD: &str = "snapshot_jpeg_base64";

/// What became of one alarm.
pub enum Receipt {
    Taken,
    /// The server is away or is set up wrongly, so no alarm would fare better.
    Undelivered(Failure),
    /// The server objects to this alarm's content.
    Refused(Failure),
}

/// The handle of the courier's thread, which ends when this is dropped and its request is over.
pub struct Courier {
    requests: SyncSender<(Endpoint, Vec<u8>)>,
    receipts: Receiver<Receipt>,
}

impl Courier {
    pub fn start(waker: Waker) -> Result<Self> {
        let (requests, inbox) = sync_channel::<(Endpoint, Vec<u8>)>(1);
        let (outbox, receipts) = sync_channel(1);
        spawn("webhook-courier", move || {
            for (endpoint, body) in inbox {
                // This fails only once the output has closed.
                let _ = outbox.send(deliver(&endpoint, &body));
                waker.wake();
            }
        })?;
        Ok(Self { requests, receipts })
    }

    /// Only after the receipt for the request before.
    pub fn send(&self, endpoint: Endpoint, body: Vec<u8>) {
        let _ = self.requests.try_send((endpoint, body));
    }

    pub fn receipt(&self, patience: Duration) -> Option<Receipt> {
        self.receipts.recv_timeout(patience).ok()
    }
}

/// An alarm without its picture is better than none, so one that is refused is offered again in that form.
fn deliver(endpoint: &Endpoint, body: &[u8]) -> Receipt {
    let mut fields: Map<String, Value> = serde_json::from_slice(body).unwrap_or_default();
    let text = |name: &str| fields.get(name).and_then(Value::as_str).unwrap_or_default();
    let key = format!("{}-{}", text("id"), text("state"));
    let outcome = post(endpoint, &key, body);
    // A server that finds a body too large may hang up before it has been sent.
    let may_be_too_large = match &outcome {
        Ok(status) => is_refusal(*status),
        Err(ureq::Error::Io(error)) => {
            matches!(error.kind(), std::io::ErrorKind::BrokenPipe | std::io::ErrorKind::ConnectionReset)
        }
        Err(_) => false,
    };
    if !may_be_too_large || fields.shift_remove(PICTURE_FIELD).is_none() {
        return receipt(outcome);
    }
    let second = receipt(post(endpoint, &key, Value::Object(fields).to_string().as_bytes()));
    if matches!(second, Receipt::Taken) {
        log::warn!(
            "the webhook's server took an alarm only without its picture; raise its limit on a request's size, or set \
             `outputs.webhook.picture: false`"
        );
    }
    second
}

/// Gives the answer's status. `key` is the same when a request is repeated.
fn post(endpoint: &Endpoint, key: &str, body: &[u8]) -> Result<u16, ureq::Error> {
    let mut request =
        endpoint.agent.post(&endpoint.url).content_type("application/json").header("Idempotency-Key", key);
    if let Some(authorization) = &endpoint.authorization {
        request = request.header("Authorization", authorization);
    }
    Ok(request.send(body)?.status().as_u16())
}

fn is_refusal(status: u16) -> bool {
    matches!(status, 400 | 413 | 415 | 422)
}

fn receipt(outcome: Result<u16, ureq::Error>) -> Receipt {
    let status = match outcome {
        Ok(status) => status,
        Err(error) => return Receipt::Undelivered(explain(&error)),
    };
    let fix = match status {
        // A conflict says that it already has this alarm.
        200..=299 | 409 => return Receipt::Taken,
        300..=399 => "write the address that it redirects to in `outputs.webhook.url`",
        401 | 403 => "correct the token in `outputs.webhook.token_file`, and reload",
        404 | 405 | 410 => "correct the path in `outputs.webhook.url`, and reload",
        _ => "look in that server's log",
    };
    let failure = Failure { cause: format!("it answers with the status {status}"), fix: fix.into() };
    if is_refusal(status) { Receipt::Refused(failure) } else { Receipt::Undelivered(failure) }
}

/// Some of the library's errors quote the address, whose path may be a secret.
fn explain(error: &ureq::Error) -> Failure {
    let cause = match error {
        ureq::Error::Timeout(_) => format!("it gives no answer within {} s", REQUEST_WITHIN.as_secs()),
        ureq::Error::Io(error) => error.to_string(),
        ureq::Error::Rustls(error) => error.to_string(),
        ureq::Error::HostNotFound => "its name is not known".into(),
        _ => "it does not answer in HTTP".into(),
    };
    let fix = if cause.contains("CaUsedAsEndEntity") {
        "its certificate is marked as an authority's. Make it again with `-addext basicConstraints=CA:FALSE`, and name \
         it in `outputs.webhook.ca_file`"
    } else if cause.contains("certificate") {
        "name the authority that signed its certificate in `outputs.webhook.ca_file`, use the name that the \
         certificate is for, and check this device's clock"
    } else {
        "check `outputs.webhook.url`, the network and the server"
    };
    Failure { cause, fix: fix.into() }
}
