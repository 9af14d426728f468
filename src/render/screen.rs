//! A terminal's screen.

use super::advice::SCREEN;
use super::text::Text;
use super::words::{count, join};
use crate::model::Picture;
use crate::model::text::{clip, quote};

/// As many of its rows as fit in `room` bytes.
pub fn picture(text: &mut Text, picture: &Picture, room: usize) {
    let cursor =
        picture.cursor.map(|(row, column)| format!(" (cursor at row {row}, column {column})")).unwrap_or_default();
    text.line(format!("screen{cursor}:{}", if picture.rows.is_empty() { " empty" } else { "" }));
    let left_out = text.quote_within(picture.rows.iter().cloned(), room);
    if left_out > 0 {
        text.line(format!("...{} more", count(left_out, "row")));
        text.advise(&format!(": {SCREEN}"), "");
    }
    if !picture.highlights.is_empty() {
        let listed = join(picture.highlights.iter().map(|(row, words)| format!("{} in row {row}", quote(words))), ", ");
        text.line(format!("highlighted: {}", clip(&listed, 300)));
    }
}
