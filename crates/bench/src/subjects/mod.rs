//! The measurements, one file each. Each starts its own servers and returns its rows of the table.

mod background;
mod changes;
mod clients;
mod echo;
mod embedded;
mod files;
mod history;
mod idle;
mod images;
mod library;
mod mcp;
mod output;
mod readers;
mod runners;
mod sandbox;
mod session;
mod sessions;
mod start;
mod wake;

use std::fmt;

use anyhow::Result;
use clap::ValueEnum;

use crate::report::Row;
use crate::rig::Rig;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Subject {
    /// A small command by each way in, beside a bare spawn and other sandboxes
    Echo,
    /// What the Python library adds to a call
    Library,
    /// The rate of many clients at once
    Clients,
    /// A new session's first command
    Session,
    /// Sessions from images and snapshots, and very many forks
    Images,
    /// An idle server's memory
    Idle,
    /// From the start to the first answer
    Start,
    /// Memory and speed under a flood of output
    Output,
    /// Another session's speed beside event readers that do not read
    Readers,
    /// How soon an observer hears of an exit
    Wake,
    /// A build inside and outside
    Sandbox,
    /// Reading and editing large files
    Files,
    /// What tracking changes adds, in small and large workspaces
    Changes,
    /// The embedded runtime beside bash, GNU tools, just-bash and Node
    Embedded,
    /// How much text a model is given
    Mcp,
    /// Very many sessions at once
    Sessions,
    /// Very many background processes in one session
    Background,
    /// What a runner adds, and very many of them
    Runners,
    /// Queries and resources after very many jobs
    History,
}

impl Subject {
    pub fn measure(self, rig: &Rig) -> Result<Vec<Row>> {
        match self {
            Self::Echo => echo::measure(rig),
            Self::Library => library::measure(rig),
            Self::Clients => clients::measure(rig),
            Self::Session => session::measure(rig),
            Self::Images => images::measure(rig),
            Self::Idle => idle::measure(rig),
            Self::Start => start::measure(rig),
            Self::Output => output::measure(rig),
            Self::Readers => readers::measure(rig),
            Self::Wake => wake::measure(rig),
            Self::Sandbox => sandbox::measure(rig),
            Self::Files => files::measure(rig),
            Self::Changes => changes::measure(rig),
            Self::Embedded => embedded::measure(rig),
            Self::Mcp => mcp::measure(rig),
            Self::Sessions => sessions::measure(rig),
            Self::Background => background::measure(rig),
            Self::Runners => runners::measure(rig),
            Self::History => history::measure(rig),
        }
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "`{}`", self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}
