//! The stand-in's HTTP side: which action a request is, and whether it is let through.

use std::net::TcpListener;
use std::process::Command;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::Router;
use axum::extract::{Form, FromRequest, Request, State};
use axum::http::StatusCode;
use serde_json::{Value, json};

use super::replies::{self, Parameters};
use super::{Account, Call, Fault, Stock};
use crate::{Background, spotwright};

pub const ACCESS_KEY: &str = "DUMMYACCESSKEY";
pub const SECRET_KEY: &str = "dummy-secret-key";
pub const SESSION_TOKEN: &str = "dummy-session-token";

type Reply = (StatusCode, String);

/// Points the SDK in `command` at `url`, with dummy credentials and no other way out.
pub fn aim_at<'a>(command: &'a mut Command, url: &str) -> &'a mut Command {
    command
        .env("AWS_ENDPOINT_URL", url)
        .env("SPOTWRIGHT_FEEDS_URL", url)
        .env("AWS_EC2_METADATA_DISABLED", "true")
        .env("AWS_CONFIG_FILE", "/dev/null")
        .env("AWS_SHARED_CREDENTIALS_FILE", "/dev/null")
        .env("AWS_ACCESS_KEY_ID", ACCESS_KEY)
        .env("AWS_SECRET_ACCESS_KEY", SECRET_KEY)
        .env("AWS_SESSION_TOKEN", SESSION_TOKEN)
}

/// A running stand-in. It stops when dropped.
pub struct FakeAws {
    pub url: String,
    account: Arc<Mutex<Account>>,
    _server: Background,
}

impl FakeAws {
    /// With no `listener`, it takes a free port.
    pub fn start(listener: Option<TcpListener>, stock: Stock) -> Self {
        let account = Arc::new(Mutex::new(Account::new(stock)));
        let routes = Router::new().fallback(handle).with_state(account.clone());
        let server = Background::serve_on(listener, |plain| plain, routes);
        Self { url: server.url(), account, _server: server }
    }

    pub fn account(&self) -> MutexGuard<'_, Account> {
        self.account.lock().unwrap()
    }

    pub fn fail(&self, action: &'static str, fault: Fault) {
        self.account().faults.insert(action, fault);
    }

    pub fn spot_advisor_url(&self) -> String {
        format!("{}/spot-advisor", self.url)
    }

    /// `spotwright` with `arguments`, aimed at this server for Ireland.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = spotwright();
        aim_at(&mut command, &self.url).args(arguments).args(["--region", Stock::REGION]);
        command.args(["--spot-advisor-url", &self.spot_advisor_url()]);
        command
    }
}

enum Asked {
    Feed,
    Pricing(Value),
    Query(Parameters),
}

async fn handle(State(account): State<Arc<Mutex<Account>>>, request: Request) -> Reply {
    let [signature, target] = ["authorization", "x-amz-target"]
        .map(|name| Some(request.headers().get(name)?.to_str().unwrap().to_owned()));
    let signature = signature.unwrap_or_default();
    let (action, asked) = if request.uri().path() != "/" {
        (request.uri().path().to_owned(), Asked::Feed)
    } else if let Some(target) = target {
        let body = String::from_request(request, &()).await.unwrap();
        let action = target.replace("AWSPriceListService.", "pricing:");
        (action, Asked::Pricing(serde_json::from_str(&body).unwrap()))
    } else {
        let Form(asked) = Form::<Parameters>::from_request(request, &()).await.unwrap();
        let service = if asked["Action"].starts_with("Assume") { "sts" } else { "ec2" };
        (format!("{service}:{}", asked["Action"]), Asked::Query(asked))
    };
    let dry_run = matches!(&asked, Asked::Query(q) if q.get("DryRun").is_some_and(|d| d == "true"));
    let reply = answer(&mut account.lock().unwrap(), Call { action, dry_run, signature }, &asked);
    match reply {
        Some(reply) => reply,
        None => std::future::pending().await,
    }
}

fn answer(account: &mut Account, call: Call, asked: &Asked) -> Option<Reply> {
    account.calls.push(call.clone());
    let action = call.action.as_str();
    let refuse = |status, code| Some(error(status, code, &call, asked));
    let fault = account.faults.get(action).copied();
    match fault {
        Some(Fault::Hang) => return None,
        Some(Fault::Garbage) => return Some((StatusCode::OK, "<html>Sign in".into())),
        Some(Fault::Error(status, code)) => return refuse(status, code),
        Some(Fault::ErrorOnce(status, code)) => {
            account.faults.remove(action);
            return refuse(status, code);
        }
        _ => {}
    }
    if account.expired_key.is_some_and(|key| call.signature.contains(key)) {
        return refuse(400, "ExpiredToken");
    }
    let denied = account.policy.as_ref().is_some_and(|allowed| !allowed.contains(action));
    let body = match asked {
        Asked::Feed if action == "/spotlake" => replies::spotlake(&account.stock),
        Asked::Feed => replies::spot_advisor(&account.stock),
        Asked::Pricing(_) if denied => return refuse(400, "AccessDeniedException"),
        Asked::Pricing(request) => replies::products(account, request, fault),
        Asked::Query(_) if action.starts_with("sts:") => assumed_role(),
        Asked::Query(_) if denied => return refuse(403, "UnauthorizedOperation"),
        Asked::Query(_) if call.dry_run => return refuse(412, "DryRunOperation"),
        Asked::Query(request) => {
            let mut configuration = request.clone();
            configuration.remove("NextToken");
            if action == "ec2:GetSpotPlacementScores"
                && !account.admit(format!("{configuration:?}"))
            {
                return refuse(400, "MaxConfigLimitExceeded");
            }
            replies::ec2(account, &request["Action"], request, fault)
        }
    };
    Some((StatusCode::OK, body))
}

/// Like AWS's signature errors, the message quotes the request's credentials.
fn error(status: u16, code: &str, call: &Call, asked: &Asked) -> Reply {
    let message = format!("{} x-amz-security-token:{SESSION_TOKEN}", call.signature);
    let error = format!("<Error><Code>{code}</Code><Message>{message}</Message></Error>");
    let body = match asked {
        Asked::Pricing(_) => json!({"__type": code, "message": message}).to_string(),
        _ if call.action.starts_with("sts:") => format!("<ErrorResponse>{error}</ErrorResponse>"),
        _ => format!("<Response><Errors>{error}</Errors></Response>"),
    };
    (StatusCode::from_u16(status).unwrap(), body)
}

fn assumed_role() -> String {
    format!(
        "<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials>\
         <AccessKeyId>{ACCESS_KEY}</AccessKeyId><SecretAccessKey>{SECRET_KEY}</SecretAccessKey>\
         <SessionToken>{SESSION_TOKEN}</SessionToken><Expiration>2099-01-01T00:00:00Z</Expiration>\
         </Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>"
    )
}
