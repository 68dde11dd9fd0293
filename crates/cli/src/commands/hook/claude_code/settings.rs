//! The `hooks` section of Claude Code's `settings.json`.

use std::{env, path};

use miette::{IntoDiagnostic, WrapErr};
use serde_json::{Value, json};

use super::Args;
use super::input::HookEvent;
use crate::context::Context;
use crate::error::Result;

/// The host must wait longer than the hook does, even on a busy machine.
const MARGIN_SECONDS: u64 = 10;
const WAY_TO_THE_PLANE: [&str; 7] =
    ["--token", "--url", "--data", "--token-file", "--ca", "--client-cert", "--client-key"];

pub fn print(args: &Args, cx: &Context) -> Result {
    let program = env::current_exe().into_diagnostic().wrap_err("cannot find this program")?;
    // The host starts the hook in another folder, and with another environment.
    let data = path::absolute(&cx.data_folder)
        .into_diagnostic()
        .wrap_err("cannot find the data folder")?;
    let mut plane =
        vec!["--url".into(), cx.url().into(), "--data".into(), data.display().to_string()];
    for (flag, file) in &cx.files {
        let file =
            path::absolute(file).into_diagnostic().wrap_err(format!("cannot find {flag}"))?;
        plane.extend([flag.to_string(), file.display().to_string()]);
    }
    let words: Vec<_> =
        [program.display().to_string()].into_iter().chain(flags()).chain(plane).collect();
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

/// This command's own arguments, less the way to the plane. Settings are often committed, so they
/// never hold a token.
fn flags() -> impl Iterator<Item = String> {
    let mut value_is_next = false;
    env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).filter(move |word| {
        let name = word.split_once('=').map_or(word.as_str(), |(name, _)| name);
        let is_left_out = WAY_TO_THE_PLANE.contains(&name);
        let is_value = std::mem::replace(&mut value_is_next, is_left_out && name == word);
        !(is_value || is_left_out || word == "--print-settings")
    })
}
