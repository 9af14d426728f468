//! What a person would see on the terminal of a program.

use anstream::adapter::StripBytes;
use avt::ansi::Function;
use encoding_rs::{Decoder, UTF_8};

pub const SCREEN_COLUMNS: u16 = 80;
pub const SCREEN_ROWS: u16 = 24;
/// What programs are told that the terminal is.
pub const TERMINAL_TYPE: &str = "xterm-256color";
/// Line editors ask these, and wait for the answer.
const ASKS_FOR_CURSOR: &str = "\x1b[6n";
const ASKS_FOR_TYPE: [&str; 2] = ["\x1b[c", "\x1b[0c"];
const TYPE_ANSWER: &str = "\x1b[?1;2c";

pub struct Screen {
    terminal: avt::Terminal,
    parser: avt::Parser,
    decoder: Decoder,
    stripper: StripBytes,
    /// The program has moved the cursor about since the last look, so that its output does not read as lines.
    is_drawn: bool,
    /// The cursor has gone back to the start of a row that has text.
    has_returned: bool,
    last_news: Option<Picture>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Picture {
    /// With no blanks at the end of a row, and no empty rows after the last.
    pub rows: Vec<String>,
    /// The row and the column, from 1. `None` while it is hidden.
    pub cursor: Option<(usize, usize)>,
    /// The text that is in reverse, or on another background than most of the screen, with its row.
    pub highlights: Vec<(usize, String)>,
}

/// What follows from some output.
pub struct Fed {
    /// The output without its escape sequences.
    pub text: Vec<u8>,
    /// What the terminal sends back.
    pub answer: String,
}

impl Default for Screen {
    fn default() -> Self {
        Self {
            terminal: avt::Terminal::new(SCREEN_COLUMNS.into(), SCREEN_ROWS.into()).expect("it is not empty"),
            parser: avt::Parser::new(),
            decoder: UTF_8.new_decoder_without_bom_handling(),
            stripper: StripBytes::new(),
            is_drawn: false,
            has_returned: false,
            last_news: None,
        }
    }
}

impl Screen {
    pub fn feed(&mut self, bytes: &[u8]) -> Fed {
        let mut text = String::with_capacity(self.decoder.max_utf8_buffer_length(bytes.len()).unwrap_or_default());
        let _ = self.decoder.decode_to_string(bytes, &mut text, false);
        let mut answer = String::new();
        for piece in text.split_inclusive(ASKS_FOR_CURSOR) {
            for function in self.parser.feed(piece) {
                let goes_back = matches!(
                    function,
                    Function::Cup(..) | Function::Cuu(_) | Function::Vpa(_) | Function::Cub(_) | Function::Bs
                );
                self.is_drawn |= goes_back || (self.has_returned && matches!(function, Function::Print(_)));
                match function {
                    Function::Cr if self.terminal.cursor().col > 0 => self.has_returned = true,
                    Function::Lf => self.has_returned = false,
                    _ => {}
                }
                self.terminal.execute(function);
            }
            if ASKS_FOR_TYPE.iter().any(|question| piece.contains(question)) {
                answer += TYPE_ANSWER;
            }
            if piece.ends_with(ASKS_FOR_CURSOR) {
                let cursor = self.terminal.cursor();
                answer += &format!("\x1b[{};{}R", cursor.row + 1, (cursor.col + 1).min(SCREEN_COLUMNS.into()));
            }
        }
        Fed { text: self.stripper.strip_next(bytes).flatten().copied().collect(), answer }
    }

    /// Whether arrow keys are sent in the form that full-screen programs ask for.
    pub fn has_application_keys(&self) -> bool {
        self.terminal.cursor_key_app_mode()
    }

    pub fn picture(&self) -> Picture {
        let screen = self.terminal.screen();
        let look = |cell: &avt::Cell| (cell.pen().is_inverse(), cell.pen().background());
        let mut looks = Vec::new();
        for own in screen.visible_rows().flat_map(|row| row.cells()).map(look) {
            match looks.iter_mut().find(|(other, _)| *other == own) {
                Some((_, count)) => *count += 1,
                None => looks.push((own, 1)),
            }
        }
        let usual = looks.into_iter().max_by_key(|(_, count)| *count).map(|(usual, _)| usual);

        let cursor = self.terminal.cursor();
        let mut picture =
            Picture { cursor: cursor.visible.then_some((cursor.row + 1, cursor.col + 1)), ..Picture::default() };
        for (number, row) in (1..).zip(screen.visible_rows()) {
            picture.rows.push(row.text().trim_end().to_owned());
            for run in row.cells().chunk_by(|a, b| look(a) == look(b)).filter(|run| Some(look(&run[0])) != usual) {
                let text: String = run.iter().filter(|cell| cell.width() > 0).map(avt::Cell::char).collect();
                if !text.trim().is_empty() {
                    picture.highlights.push((number, text.trim().to_owned()));
                }
            }
        }
        while picture.rows.pop_if(|row| row.is_empty()).is_some() {}
        picture
    }

    /// `None` while the program writes plain lines. Otherwise the picture, and whether it differs from the last.
    pub fn take_news(&mut self) -> Option<(Picture, bool)> {
        if !std::mem::take(&mut self.is_drawn) && self.terminal.active_screen_kind() == avt::ScreenKind::Primary {
            return None;
        }
        let picture = self.picture();
        let is_new = self.last_news.replace(picture.clone()).is_none_or(|last| last != picture);
        Some((picture, is_new))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_drawing_is_seen_as_drawn_however_it_arrives() {
        let mut screen = Screen::default();
        for byte in "\x1b[2;3H\x1b(0lqk\x1b(B \x1b[7mé\x1b[2b\x1b[m".bytes() {
            screen.feed(&[byte]);
        }
        let (picture, is_new) = screen.take_news().unwrap();
        assert_eq!((picture.rows, is_new), (vec![String::new(), "  ┌─┐ ééé".to_owned()], true));
        assert_eq!((picture.highlights, picture.cursor), (vec![(2, "ééé".to_owned())], Some((2, 10))));
    }

    #[test]
    fn a_question_is_answered_and_lines_lose_their_colours() {
        let mut screen = Screen::default();
        let fed = screen.feed(b"\x1b[1mab\x1b[m\x1b[6ncd\r\n");
        assert_eq!((&fed.text[..], &fed.answer[..]), (&b"abcd\r\n"[..], "\x1b[1;3R"));
        assert_eq!(screen.take_news(), None);
        screen.feed(b"25%\r50%");
        assert_eq!(screen.take_news().unwrap().0.rows, ["abcd", "50%"]);
    }
}
