//! The coding agents that `runward setup` knows, and which session each running one has.

mod seat;

pub use self::seat::Seat;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Agent {
    Claude,
    Codex,
    Gemini,
    Opencode,
    Cursor,
}

impl Agent {
    /// As it is typed after `setup`, which is also the name of its program.
    pub fn word(self) -> &'static str {
        self.names()[0]
    }

    /// A session's `client`.
    pub fn client(self) -> &'static str {
        self.names()[1]
    }

    pub fn title(self) -> &'static str {
        self.names()[2]
    }

    /// Whether its own shell tool runs through runward. Otherwise that is switched off.
    pub fn is_routed(self) -> bool {
        cfg!(unix) && matches!(self, Self::Claude | Self::Opencode)
    }

    fn names(self) -> [&'static str; 3] {
        match self {
            Self::Claude => ["claude", "claude-code", "Claude Code"],
            Self::Codex => ["codex", "codex", "Codex"],
            Self::Gemini => ["gemini", "gemini-cli", "Gemini CLI"],
            Self::Opencode => ["opencode", "opencode", "opencode"],
            Self::Cursor => ["cursor", "cursor", "Cursor"],
        }
    }
}

/// A session's `client`, from the name that an MCP client gives itself.
pub fn client_name(given: Option<&str>) -> String {
    const MAX_CHARS: usize = 48;
    let name = given.unwrap_or_default().trim().trim_end_matches("-mcp-client");
    let name: String = name.chars().filter(|it| !it.is_control()).take(MAX_CHARS).collect();
    if name.is_empty() { "mcp".into() } else { name }
}
