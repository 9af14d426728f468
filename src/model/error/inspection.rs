//! Failures in reading frames, values and expressions.

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum InspectionError {}
