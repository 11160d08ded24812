//! `sqlgate member`.

use std::process::ExitCode;

use clap::{Args, Subcommand};
use serde_json::json;
use sqlgate_gateway::admin::{Admin, Page};
use sqlgate_gateway::members::{Invitation, MemberView};

use super::admin::{Shell, gather, time, word};
use super::table::Table;

#[derive(Args)]
#[command(after_help = "Locked out of the console?\n  sqlgate member recover you@example.com")]
pub(super) struct Member {
    #[command(flatten)]
    shell: Shell,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// List the console's members
    List,
    /// Take away a member's password, second factor and sessions, and print a link at which they start again
    Recover {
        /// The member's e-mail address
        email: String,
        /// Also make them an enabled administrator, adding them if need be
        #[arg(long)]
        admin: bool,
    },
}

impl Member {
    pub async fn run(self) -> anyhow::Result<ExitCode> {
        self.shell.run(async |admin| self.command.run(admin, &self.shell).await).await
    }
}

impl Command {
    async fn run(&self, admin: &Admin, shell: &Shell) -> anyhow::Result<ExitCode> {
        let Invitation { member, link } = match self {
            Self::List => {
                return shell.show(&gather(usize::MAX, None, async |paging| admin.members(paging).await).await?, table);
            }
            Self::Recover { email, admin: true } => admin.recover_administrator(email).await?,
            Self::Recover { email, admin: false } => admin.reset_member(email).await?,
        };
        let url = link.url(&shell.base_url()?);
        let text = format!(
            "{} ({}) can choose a new password within a day, at:\n\n  {url}",
            member.email, member.settings.role
        );
        shell.show(&json!({ "member": member, "url": url, "expiresAt": link.expires_at }), |_| text)
    }
}

fn table(members: &Page<MemberView>) -> Table {
    let mut table = Table::new(["email", "name", "role", "status", "two-factor", "signed in"]);
    for MemberView { email, settings, status, two_factor, signed_in_at, .. } in &members.items {
        let two_factor = if *two_factor { "on" } else { "off" };
        table.row([email, &settings.name, &settings.role, &word(status), two_factor, &time(*signed_in_at)]);
    }
    table
}
