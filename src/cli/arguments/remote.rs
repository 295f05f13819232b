//! The flags with which `send` and `assign` work in a checkout that has no store.

use clap::Args;

#[derive(Args)]
pub struct RemoteFlags {
    /// Leave it at this git remote or URL, with no `msg init` and no history. For CI
    #[arg(
        long,
        value_name = "NAME|URL",
        conflicts_with_all = ["after", "require_active", "key"]
    )]
    pub remote: Option<String>,
    /// With --remote: send in the clear even if anyone can read that remote
    #[arg(long, requires = "remote")]
    pub plain: bool,
}
