//! Where an instance stands, and how it came by its process.

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum State {
    #[default]
    NotStarted,
    Started,
    Loaded,
    Running,
    Paused,
    Exited,
    Waiting,
}

impl State {
    pub fn name(self) -> &'static str {
        match self {
            Self::NotStarted => "not-started",
            Self::Started => "started",
            Self::Loaded => "loaded",
            Self::Running => "running",
            Self::Paused => "paused",
            Self::Exited => "exited",
            Self::Waiting => "waiting",
        }
    }
}

/// How an instance came by its process.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Mode {
    #[default]
    Launch,
    Attach,
    Waitfor,
    Remote,
    Core,
}

impl Mode {
    pub fn name(self) -> &'static str {
        match self {
            Self::Launch => "launch",
            Self::Attach => "attach",
            Self::Waitfor => "waitfor",
            Self::Remote => "remote",
            Self::Core => "core",
        }
    }

    /// The process is not this instance's to end.
    pub fn is_attached(self) -> bool {
        matches!(self, Self::Attach | Self::Waitfor | Self::Remote)
    }

    /// The operating system here can be asked about the process.
    pub fn is_local(self) -> bool {
        matches!(self, Self::Launch | Self::Attach | Self::Waitfor)
    }
}
