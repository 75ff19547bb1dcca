//! A stand-in for AWS and a scratch folder.

use std::path::PathBuf;
use std::process::Command;

use spotwright_market::Snapshot;
use spotwright_optimizer::{CapacityType, Market, Offering};
use spotwright_tests::aws::{FakeAws, Stock};
use spotwright_tests::{Run, Scratch, made_up_offers};

pub const ZONES: &str = "ec2:DescribeAvailabilityZones";
pub const TYPES: &str = "ec2:DescribeInstanceTypes";
pub const OFFERINGS: &str = "ec2:DescribeInstanceTypeOfferings";
pub const PRICES: &str = "ec2:DescribeSpotPriceHistory";
pub const SCORES: &str = "ec2:GetSpotPlacementScores";
pub const PRODUCTS: &str = "pricing:GetProducts";
pub const ADVISOR: &str = "/spot-advisor";

pub struct Environment {
    pub aws: FakeAws,
    pub files: Scratch,
}

impl Environment {
    pub fn whole_region() -> Self {
        Self::selling("")
    }

    /// The c6 families, on several pages.
    pub fn small() -> Self {
        let env = Self::selling("c6");
        env.aws.account().page_size = 15;
        env
    }

    fn selling(prefix: &str) -> Self {
        let aws = FakeAws::start(None, Stock::read(&made_up_offers(), prefix));
        Self { aws, files: Scratch::with(&[]) }
    }

    /// Where `market fetch` writes, which is also where `serve` saves.
    pub fn snapshot(&self) -> PathBuf {
        self.files.folder().join("eu-west-1.json")
    }

    pub fn fetch(&self) -> Command {
        let mut command = self.aws.command(&["market", "fetch"]);
        command.arg("--output").arg(self.snapshot());
        command
    }

    pub fn serve(&self) -> Command {
        let mut command = self.aws.command(&["serve", "--live"]);
        command.arg("--state-dir").arg(self.files.folder());
        command
    }

    /// Swaps the dummy keys for a dummy service account token, as a pod on EKS has.
    pub fn with_web_identity<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        let token = self.files.write("token", "dummy-web-identity");
        without_keys(command)
            .env("AWS_WEB_IDENTITY_TOKEN_FILE", token)
            .env("AWS_ROLE_ARN", "arn:aws:iam::123456789012:role/spotwright")
    }

    pub fn market(&self) -> Market {
        Snapshot::read(&self.snapshot()).unwrap().markets.remove(0)
    }

    /// The market after a fetch that succeeds.
    pub fn fetched(&self) -> Market {
        self.fetch().succeeds();
        self.market()
    }
}

pub fn without_keys(command: &mut Command) -> &mut Command {
    command
        .env_remove("AWS_ACCESS_KEY_ID")
        .env_remove("AWS_SECRET_ACCESS_KEY")
        .env_remove("AWS_SESSION_TOKEN")
}

/// `command` in a shell that has first run `setup`.
pub fn after(setup: &str, command: &Command) -> Command {
    let mut shell = Command::new("/bin/sh");
    shell.env_clear().envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    shell.arg("-c").arg(format!(r#"{setup}; exec "$0" "$@""#));
    shell.arg(command.get_program()).args(command.get_args());
    shell
}

pub fn offerings(market: &Market, kind: CapacityType) -> Vec<(&str, &Offering)> {
    let all = market.instance_types.iter().flat_map(|t| t.offerings.iter().map(|o| (&*t.name, o)));
    all.filter(|(_, offering)| offering.capacity_type == kind).collect()
}

pub fn as_of<'a>(market: &'a Market, source: &str) -> Option<&'a str> {
    market.sources.iter().find(|s| s.name == source)?.as_of.as_deref()
}
