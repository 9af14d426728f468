//! Why a search, a trace, a history or a comparison has no answer.

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum InvestigationError {}
