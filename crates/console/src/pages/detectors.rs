//! Each detector's record: how its rulings have turned out.

use askama::Template;
use axum::Extension;
use fleetward_proto::{ListTrackRecordsRequest, TrackRecord};
use fleetward_server::desk::Desk;

use crate::frame::{Page, Section, Shown};
use crate::show::*;

const BUILT_IN: [(&str, &str); 4] = [
    ("loop", "Steps that tell the agent nothing new"),
    ("errors", "Calls that keep failing"),
    ("cost", "Spend that runs away"),
    ("drift", "Answers that get worse"),
];

struct Detector {
    name: String,
    about: &'static str,
    remedies: Vec<TrackRecord>,
}

#[derive(Template)]
#[template(path = "detectors.html")]
struct Detectors {
    all: Vec<Detector>,
}

pub async fn show(Extension(desk): Extension<Desk>) -> Shown {
    let blank =
        |(name, about): (&str, _)| Detector { name: name.into(), about, remedies: Vec::new() };
    let mut all = Vec::from(BUILT_IN.map(blank));
    for record in desk.list_track_records(ListTrackRecordsRequest {}).await?.records {
        match all.iter_mut().find(|known| known.name == record.dimension) {
            Some(known) => known.remedies.push(record),
            None => all.push(Detector {
                name: record.dimension.clone(),
                about: "",
                remedies: vec![record],
            }),
        }
    }
    all.iter_mut().for_each(|it| it.remedies.sort_by_key(TrackRecord::measure));
    Page::of(Section::Detectors, "Detectors", &Detectors { all })
}

impl Detector {
    fn standing(&self) -> Badge {
        let is_withdrawn = self.remedies.iter().any(|record| record.withdrawn);
        if is_withdrawn { Badge::warn("Withdrawn: only records") } else { Badge::good("Trusted") }
    }

    /// Of the escalations that people have judged: the real faults, and the false alarms.
    fn judged(&self) -> (u64, u64) {
        let sum = |pick: fn(&TrackRecord) -> u64| -> u64 { self.remedies.iter().map(pick).sum() };
        (sum(|it| it.real), sum(|it| it.false_alarms))
    }

    fn rulings(&self) -> String {
        address("/decisions", &[("detector", &self.name)])
    }
}
