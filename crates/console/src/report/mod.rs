//! A run's story as one document, which reads its timeline as the run's page does.

mod chapter;
mod folding;
mod markdown;

use askama::Template;
use fleetward_proto::{Belief, Run, TimelineEntry};

use self::chapter::Chapter;
use self::folding::Part;
use crate::show::*;

/// What is stored of one run.
pub struct Record {
    pub run: Run,
    pub entries: Vec<TimelineEntry>,
    /// Those that it learned, recalled or cited.
    pub beliefs: Vec<Belief>,
}

#[derive(Template)]
#[template(path = "report.html")]
pub struct Report {
    title: String,
    chapters: Vec<Chapter>,
    runs_left_out: u64,
}

impl Report {
    /// `records` are a run's and then its descendants'. With `full`, nothing is folded or clipped.
    pub fn new(records: Vec<Record>, runs_left_out: u64, full: bool) -> Self {
        let named = folding::events_named_in(&records);
        let chapters: Vec<_> =
            records.into_iter().map(|record| Chapter::new(record, &named, full)).collect();
        let title = chapters.first().map(|first| first.identity.run.clone()).unwrap_or_default();
        Self { title, chapters, runs_left_out }
    }

    pub fn markdown(&self) -> String {
        markdown::Document(self).to_string()
    }

    /// One file that has no script and loads nothing.
    pub fn html(&self) -> String {
        self.to_string()
    }
}
