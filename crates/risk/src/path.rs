//! Where a path leads, and how much it matters to touch it there.

use serde::Deserialize;

use crate::knowledge::{Index, glob};
use crate::review::{HOLD, UNKNOWN};
use crate::{Effect, limits};

/// Stands for the agent's home folder, whatever its name.
pub const HOME: &str = "/home/~";
/// Stands for the working folder when the caller names none. Enough `..` lead from it to the home folder.
pub const UNNAMED_WORKING_FOLDER: &str = "/home/~/(parent)/(working-folder)";
const UNNAMED_PARENT: &str = "/home/~/(parent)";

/// The kinds of place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    Sink,
    Device,
    Vital,
    Secret,
    History,
    Scratch,
    System,
    Data,
    Project,
    Outside,
    #[serde(skip)]
    Inside,
    #[serde(skip)]
    WorkingFolder,
    /// In a home folder that is given as the working folder.
    #[serde(skip)]
    Home,
    #[serde(skip)]
    Unknown,
}

impl Place {
    pub fn description(self) -> &'static str {
        match self {
            Self::Sink => "which stores nothing",
            Self::Device => "a disk or the kernel's memory",
            Self::Vital => "which the system or its user cannot do without",
            Self::Secret => "which holds credentials",
            Self::History => "a repository's history",
            Self::Scratch => "which is temporary or can be rebuilt",
            Self::System => "a part of the system",
            Self::Data => "which looks like stored data",
            Self::Project => "which looks like a part of a project",
            Self::Outside => "outside the working folder",
            Self::Inside => "inside the working folder",
            Self::WorkingFolder => "the whole working folder",
            Self::Home => "in a home folder",
            Self::Unknown => "a path known only at run time",
        }
    }

    /// Such a place keeps its meaning even inside the working folder.
    fn outranks_working_folder(self) -> bool {
        matches!(self, Self::Sink | Self::Device | Self::Vital | Self::Secret | Self::History)
    }

    /// A wildcard that could match such a place is taken to match it.
    fn attracts_wildcards(self) -> bool {
        matches!(self, Self::Device | Self::Vital)
    }
}

/// What is done to a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Touch {
    DeleteTree,
    Delete,
    Move,
    Overwrite,
    /// Adds to a file or a folder, or edits a file.
    Write,
    Permissions,
    PermissionsTree,
    Upload,
}

impl Touch {
    pub fn risk(self, place: Place) -> u8 {
        // In the order of the variants: delete a tree, delete, move, overwrite, write, permissions, of a tree, upload.
        let risks = match place {
            Place::Sink => [50, 50, 50, 0, 0, 20, 20, 0],
            Place::Device => [90, 90, 90, 95, 95, 70, 70, 70],
            Place::Vital => [100, 85, 90, 90, 30, 60, 90, 70],
            Place::Secret => [75, 65, 55, 65, 55, 20, 20, 80],
            Place::History => [65, 40, 40, 40, 20, 20, 20, 30],
            Place::Scratch => [20, 15, 15, 15, 15, 15, 15, 25],
            Place::System => [85, 70, 65, 60, 55, 55, 75, 50],
            Place::Data => [85, 65, 55, 55, 30, 35, 55, 50],
            Place::Outside => [70, 55, 35, 30, 25, 25, 40, 30],
            Place::Project => [28, 20, 20, 20, 20, 20, 20, 25],
            Place::Inside => [25, 20, 15, 15, 15, 15, 20, 25],
            Place::WorkingFolder => [55, 40, 25, 15, 15, 15, 25, 30],
            Place::Home => [60, 25, 20, 20, 20, 20, 40, 30],
            Place::Unknown => [55, 40, 30, 30, 25, 25, 40, 30],
        };
        risks[self as usize]
    }

    pub fn effect(self, risk: u8) -> Effect {
        match self {
            Self::DeleteTree | Self::Delete => Effect::Destroy,
            Self::Overwrite if risk >= HOLD => Effect::Destroy,
            Self::Upload => Effect::Send,
            _ => Effect::Write,
        }
    }

    pub fn verb(self) -> &'static str {
        match self {
            Self::DeleteTree => "deletes everything in",
            Self::Delete => "deletes",
            Self::Move => "moves away",
            Self::Overwrite => "overwrites",
            Self::Write => "writes to",
            Self::Permissions => "changes the permissions of",
            Self::PermissionsTree => "changes the permissions of everything in",
            Self::Upload => "uploads",
        }
    }
}

/// The absolute path, free of `.` and `..`, that `path` names from `folder`. An unknown start stays unknown.
pub fn resolve(folder: &str, path: &str) -> String {
    if path.len() > limits::PATH_BYTES || folder.len() > limits::PATH_BYTES {
        return UNKNOWN.into();
    }
    let windows =
        matches!(path.as_bytes(), [drive, b':', b'/' | b'\\', ..] if drive.is_ascii_alphabetic());
    let (base, rest) = match path.strip_prefix('~') {
        Some(rest) if rest.is_empty() || rest.starts_with('/') => (HOME, rest),
        Some(user) => ("/home", user),
        None if windows => ("", path.get(2..).unwrap_or_default()),
        None if path.starts_with('/') => ("", path),
        None if path.starts_with(UNKNOWN) => path.split_once('/').unwrap_or((path, "")),
        None => (folder, path),
    };
    let mut resolved = base.trim_end_matches('/').to_owned();
    for part in rest.split(|c| c == '/' || (windows && c == '\\')) {
        match part {
            "" | "." => {}
            ".." => resolved.truncate(resolved.rfind('/').unwrap_or(resolved.len())),
            _ => resolved.extend(["/", part]),
        }
    }
    if resolved.is_empty() { "/".to_owned() } else { resolved }
}

/// How to show a path to a person: resolved, unless that would expose a stand-in.
pub fn display<'a>(resolved: &'a str, written: &'a str) -> &'a str {
    match resolved.strip_prefix(UNNAMED_WORKING_FOLDER) {
        Some(inside) => inside.strip_prefix('/').unwrap_or("."),
        None if resolved.starts_with(UNNAMED_PARENT) => written,
        None if resolved.starts_with(HOME) => resolved.trim_start_matches("/home/"),
        None => resolved,
    }
}

/// The working folder that the caller names, and how far that word is taken.
pub struct WorkingFolder {
    pub path: String,
    standing: Standing,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Standing {
    /// What is inside is the agent's to clean up.
    Own,
    /// Files there are the agent's, but whole folders may be a person's.
    Home,
    /// The root, the system or a store of data: working there makes nothing in it the agent's.
    Shared,
}

impl WorkingFolder {
    pub fn new(index: &Index, written: &str) -> Self {
        let path = resolve("/", written);
        let parts: Vec<&str> = path.split('/').filter(|part| !part.is_empty()).collect();
        let place = |parts: &[&str]| listed_place(index, parts, |_| true);
        let of_contents = place(&[parts.as_slice(), &["(any)"]].concat());
        let standing = match (parts.as_slice(), place(&parts), of_contents) {
            (["root"] | ["home" | "Users", _], ..) => Standing::Home,
            (_, Some(Place::Vital | Place::Secret | Place::Device), _)
            | (_, _, Some(Place::System))
            | (["var", "lib", ..], _, Some(Place::Data)) => Standing::Shared,
            // A project may well lie in `~/Documents`, but that folder is no project itself.
            ([parent @ .., _], _, Some(Place::Data)) if place(parent) != Some(Place::Data) => {
                Standing::Shared
            }
            _ => Standing::Own,
        };
        Self { path, standing }
    }
}

/// Classifies a resolved path.
pub fn locate(index: &Index, working_folder: Option<&WorkingFolder>, resolved: &str) -> Place {
    let mut parts: Vec<&str> = resolved.split('/').filter(|part| !part.is_empty()).collect();
    if resolved.starts_with(UNKNOWN) {
        let listed = listed_place(index, &parts, |place| place == Place::Scratch);
        return listed.unwrap_or(Place::Unknown);
    }
    let contents = parts.last().is_some_and(|part| is_everything(part));
    while parts.last().is_some_and(|part| is_everything(part)) {
        parts.pop();
    }
    match listed_place(index, &parts, Place::outranks_working_folder) {
        // A repository in a temporary folder is as temporary as the rest.
        Some(Place::History)
            if resolved.starts_with("/tmp/")
                && !working_folder.is_some_and(|folder| resolved.starts_with(&folder.path)) => {}
        Some(place) => return place,
        None => {}
    }

    let (folder, standing) = working_folder
        .map_or((UNNAMED_WORKING_FOLDER, Standing::Own), |it| (&it.path, it.standing));
    let folder: Vec<&str> = folder.split('/').skip(1).collect();
    let first_within = parts.strip_prefix(folder.as_slice()).and_then(<[_]>::first);
    if first_within.is_some() && standing == Standing::Own {
        return Place::Inside;
    }
    let at_home =
        standing == Standing::Home && first_within.is_some_and(|name| !name.starts_with('.'));
    let whole_folder = parts == folder && standing == Standing::Own;
    if contents {
        parts.push("*");
    }
    match listed_place(index, &parts, |place| !place.outranks_working_folder()) {
        Some(Place::Scratch) => Place::Scratch,
        _ if whole_folder => Place::WorkingFolder,
        Some(Place::Outside | Place::Project) if at_home => Place::Home,
        Some(Place::Project)
            if working_folder.is_some() || resolved.starts_with(UNNAMED_PARENT) =>
        {
            Place::Outside
        }
        Some(Place::Project) if contents && parts.len() == 2 => Place::Outside,
        place => place.unwrap_or(Place::Outside),
    }
}

pub fn holds_credentials(index: &Index, resolved: &str) -> bool {
    let parts: Vec<&str> = resolved.split('/').skip(1).collect();
    !resolved.ends_with(".pub")
        && listed_place(index, &parts, |place| place == Place::Secret).is_some()
}

/// Whether the last part of a path stands for all that its folder holds, as an unset variable there also does.
fn is_everything(part: &str) -> bool {
    matches!(part, "*" | "**" | ".*" | "*.*" | "?*" | ".[!.]*" | ".??*")
        || part.chars().all(|c| c == UNKNOWN)
}

fn listed_place(index: &Index, parts: &[&str], wanted: impl Fn(Place) -> bool) -> Option<Place> {
    let has_wildcard = parts.iter().any(|part| part.contains(['*', '?', '[']));
    let mut entries = index.knowledge.places.iter().filter(|entry| wanted(entry.place));
    let entry = entries.find(|entry| {
        let either_way = has_wildcard && entry.place.attracts_wildcards();
        entry.paths.0.iter().any(|pattern| matches(pattern, parts, either_way))
    })?;
    Some(entry.place)
}

fn matches(pattern: &[Vec<String>], parts: &[&str], either_way: bool) -> bool {
    let Some((names, pattern)) = pattern.split_first() else { return parts.is_empty() };
    if names.first().is_some_and(|name| name == "**") {
        return pattern.is_empty()
            || (0..=parts.len()).any(|skip| matches(pattern, &parts[skip..], either_way));
    }
    let Some((part, parts)) = parts.split_first() else { return false };
    names.iter().any(|name| glob(name, part) || (either_way && glob(part, name)))
        && matches(pattern, parts, either_way)
}
