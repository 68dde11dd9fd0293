//! `fleetward hook claude-code`. The shapes are those of `sdk.d.ts` in the Claude Agent SDK.

mod input;
mod reply;
mod settings;

use std::env;
use std::time::Duration;

use fleetward_proto::Identity;
use tokio::io::AsyncReadExt;
use tokio::time::{Instant, timeout_at};

use self::input::{HookEvent, Input};
use super::guard::Guard;
use super::{Action, Answer};
use crate::args;
use crate::context::Context;
use crate::error::Result;

const MAX_INPUT_BYTES: u64 = 64 << 20;

#[derive(clap::Args)]
pub struct Args {
    /// Print the settings to paste into Claude Code, with the other flags given here
    #[arg(long)]
    print_settings: bool,
    /// The agent that the sessions belong to
    #[arg(long, default_value = "claude-code", value_parser = args::name)]
    agent: String,
    /// A label for the sessions; can be repeated
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = args::pair)]
    labels: Vec<(String, String)>,
    /// Where a call that needs approval goes
    #[arg(long, value_enum, default_value_t)]
    holds: Holds,
    /// How long a call in the inbox waits for its answer before the model is told to retry
    #[arg(long, value_name = "TIME", default_value = "0", value_parser = within_a_day)]
    wait: Duration,
    /// Past this, the outage rule answers
    #[arg(long, value_name = "TIME", default_value = "5s", value_parser = within_a_day)]
    deadline: Duration,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Holds {
    /// To the keyboard, unless the session is headless or asks no permissions
    #[default]
    Auto,
    Keyboard,
    Inbox,
}

impl Args {
    pub async fn run(self, cx: &Context) -> Result {
        if self.print_settings {
            return settings::print(&self, cx);
        }
        let deadline = Instant::now() + self.deadline;
        let json = read_input(deadline).await;
        // If the event cannot be told, it may be the one that guards a tool.
        let event = json.as_ref().ok().and_then(|json| HookEvent::of(json));
        let event = event.unwrap_or(HookEvent::PreToolUse);
        let answer = match json.and_then(|json| Input::parse(&json)) {
            _ if event == HookEvent::Other => Answer::default(),
            Ok(input) => self.answer(input, cx, deadline).await,
            Err(cause) => {
                Action::Refuse(format!("the hook's input cannot be read: {cause}")).into()
            }
        };
        cx.out.json_line(&reply::to(event, answer))
    }

    async fn answer(self, input: Input, cx: &Context, deadline: Instant) -> Answer {
        let is_check = input.hook_event_name == HookEvent::PreToolUse;
        let attended = match self.holds {
            Holds::Auto => input.may_prompt() && !is_headless(),
            Holds::Keyboard => true,
            Holds::Inbox => false,
        };
        let labels = self.labels.into_iter().collect();
        let agent = Identity { agent: self.agent, labels, ..Identity::default() };
        let Some(mut event) = input.into_event(agent) else { return Answer::default() };
        let guard = Guard::new(cx, &event, deadline);
        if is_check {
            event.attended = attended;
            guard.check(event, self.wait).await
        } else {
            guard.report(event).await
        }
    }
}

/// `claude -p` and the Agent SDKs name themselves `sdk-cli`, `sdk-ts` and `sdk-py`.
fn is_headless() -> bool {
    env::var("CLAUDE_CODE_ENTRYPOINT").is_ok_and(|entry| entry.starts_with("sdk-"))
}

async fn read_input(deadline: Instant) -> Result<Vec<u8>, String> {
    let (mut stdin, mut json) = (tokio::io::stdin().take(MAX_INPUT_BYTES), Vec::new());
    match timeout_at(deadline, stdin.read_to_end(&mut json)).await {
        Ok(Ok(_)) if stdin.limit() == 0 => Err(format!("it is over {MAX_INPUT_BYTES} bytes")),
        Ok(Ok(_)) => Ok(json),
        Ok(Err(error)) => Err(error.to_string()),
        Err(_) => Err("it did not end in time".into()),
    }
}

fn within_a_day(written: &str) -> Result<Duration, String> {
    match args::duration(written)? {
        length if length <= Duration::from_hours(24) => Ok(length),
        _ => Err("it must not be over a day".into()),
    }
}
