//! Judges: models that read a run and give an opinion. They decide nothing.
//!
//! An event may raise a [`Question`], which waits in a [`Docket`]. Its [`Context`] goes out as a
//! [`Judge::request`], the reply is [read](Judge::read) as an [`Opinion`] on each [`Dimension`], and
//! those become findings. [`Judging::response`] says what the gate makes of one.

mod context;
mod dimension;
mod docket;
mod examples;
mod opinion;
mod providers;
mod question;
mod settings;

pub use self::context::{Context, EVENTS_READ, Record};
pub use self::dimension::Dimension;
pub use self::docket::Docket;
pub use self::examples::{Example, examples};
pub use self::opinion::{Opinion, Opinions};
pub use self::providers::{Reply, Request};
pub use self::question::{Occasion, Question};
pub use self::settings::{Judge, Judges, Judging, Provider, Then};
