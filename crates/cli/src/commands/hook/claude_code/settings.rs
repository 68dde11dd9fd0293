//! The `hooks` section of Claude Code's `settings.json`.

use std::env;

use miette::{IntoDiagnostic, WrapErr};
use serde_json::{Value, json};

use super::Args;
use super::input::HookEvent;
use crate::context::Context;
use crate::error::Result;

/// The host must wait longer than the hook does, even on a busy machine.
const MARGIN_SECONDS: u64 = 10;

pub fn print(args: &Args, cx: &Context) -> Result {
    let program = env::current_exe().into_diagnostic().wrap_err("cannot find this program")?;
    let words: Vec<_> = [program.display().to_string()].into_iter().chain(flags()).collect();
    let command = shlex::try_join(words.iter().map(String::as_str)).into_diagnostic()?;
    let timeout = (args.deadline + args.wait).as_secs() + MARGIN_SECONDS;

    let mut settings = json!({});
    for event in HookEvent::HANDLED {
        let mut hook = json!({ "type": "command", "command": command, "timeout": timeout });
        if event == HookEvent::PreToolUse {
            hook["onFailure"] = Value::from("block");
        }
        settings["hooks"][format!("{event:?}")] = json!([{ "hooks": [hook] }]);
    }
    cx.out.verbatim(&format!("{settings:#}"))
}

/// This command's own arguments. A token is left out, as settings are often committed.
fn flags() -> impl Iterator<Item = String> {
    let mut is_token = false;
    env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).filter(move |word| {
        let follows_token_flag = std::mem::replace(&mut is_token, word == "--token");
        let is_flag = is_token || word.starts_with("--token=") || word == "--print-settings";
        !(follows_token_flag || is_flag)
    })
}
