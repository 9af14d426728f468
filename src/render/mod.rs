//! Typed results as text, within a byte budget. Markers are written here and nowhere else.

pub mod advice;
mod endings;
mod errors;
pub mod listing;
pub mod places;
pub mod runs;
pub mod stop;

use crate::instance::{Notice, NoticeKind};
use crate::investigate::Finding;
use crate::model::*;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Markers {
    Zh,
    En,
}

/// What a reply says, apart from its markers.
#[derive(Debug, Clone, Default)]
pub struct Text {
    /// Goes on the line of the state.
    pub headline: String,
    lines: Vec<String>,
    pub is_timeout: bool,
    pub has_no_output: bool,
    /// What is wrong with the program and where, for the `diagnose` subcommand.
    pub finding: Option<(Finding, Option<Frame>)>,
}

/// Everything around the text.
pub struct Envelope {
    pub instance: Option<(InstanceId, Option<Process>)>,
    pub state: State,
    pub is_error: bool,
    pub notices: Vec<Notice>,
    pub next: Option<Vec<&'static str>>,
}

impl Text {
    pub fn new(headline: impl Into<String>) -> Self {
        Self { headline: headline.into(), ..Self::default() }
    }

    /// A line that begins with our own words. Whatever else it holds cannot break out of it.
    pub fn line(&mut self, line: impl AsRef<str>) {
        self.lines.push(text::one_line(line.as_ref()).into_owned());
    }

    /// Text from the program, its source or the debugger. It is indented, so that it cannot pass for a marker.
    pub fn quote(&mut self, quoted: impl AsRef<str>) {
        let quoted = quoted.as_ref();
        for line in quoted.strip_suffix('\n').unwrap_or(quoted).split('\n') {
            self.lines.push(format!("  {}", text::one_line(line)));
        }
    }

    /// Quotes as many lines as fit in `room` bytes, and returns how many did not.
    pub fn quote_within(&mut self, lines: impl IntoIterator<Item = String>, room: usize) -> usize {
        let limit = self.size() + room;
        let (mut lines, mut size) = (lines.into_iter(), self.size());
        for line in lines.by_ref() {
            size += line.len() + 3;
            if size > limit {
                return 1 + lines.count();
            }
            self.quote(text::one_line(&line));
        }
        0
    }

    /// Puts the lines of `earlier` before these.
    pub fn prepend(&mut self, earlier: Self) {
        self.lines.splice(0..0, earlier.lines);
    }

    pub fn append(&mut self, later: Self) {
        self.lines.extend(later.lines);
    }

    pub fn retain(&mut self, keep: impl Fn(&str) -> bool) {
        self.lines.retain(|line| keep(line));
    }

    pub fn size(&self) -> usize {
        self.headline.len() + self.lines.iter().map(|line| line.len() + 1).sum::<usize>()
    }

    pub fn lines(&self) -> &[String] {
        &self.lines
    }
}

impl Markers {
    fn pick(self, zh: &'static str, en: &'static str) -> &'static str {
        if self == Self::Zh { zh } else { en }
    }

    pub fn state(self, state: State) -> String {
        let zh = match state {
            State::NotStarted => "未启动",
            State::Started => "已启动",
            State::Loaded => "已加载",
            State::Running => "运行中",
            State::Paused => "已暂停",
            State::Exited => "已结束",
            State::Waiting => "等待中",
        };
        format!("[{}:{}]", self.pick("状态", "state"), self.pick(zh, state.name()))
    }

    pub fn timeout(self) -> &'static str {
        self.pick("[超时]", "[timeout]")
    }

    fn debugger(self, id: InstanceId) -> String {
        format!("[{} #{id}]", self.pick("调试器", "debugger"))
    }

    fn notice(self, notice: &Notice) -> String {
        let kind = match notice.kind {
            NoticeKind::WaitforTriggered => "waitfor_triggered",
            NoticeKind::WaitforFailed => "waitfor_failed",
            NoticeKind::Stopped => "stopped",
            NoticeKind::Exited => "exited",
            NoticeKind::DebuggerDied => "debugger_died",
        };
        let said = text::one_line(&notice.text);
        format!(
            "⚡ [{}]{}[{}:{kind}] {}",
            self.pick("通知", "notice"),
            self.debugger(notice.id),
            self.pick("事件", "event"),
            text::clip(&said, 200)
        )
    }

    /// The whole reply. Only lines of the text are ever cut, never the state, the notices or `next`.
    pub fn reply(self, envelope: &Envelope, text: &Text, budget: usize) -> String {
        let mut head = Vec::new();
        if let Some((id, process)) = &envelope.instance {
            let name = |process: &Process| text::clip(&text::one_line(&process.name), 80).replace(['[', ']'], "_");
            let process = process
                .as_ref()
                .map(|process| format!("[{}: {} (PID: {})]", self.pick("进程", "process"), name(process), process.pid));
            head.push(self.debugger(*id) + &process.unwrap_or_default());
        }
        let flag = if envelope.is_error {
            self.pick("[错误]", "[error]")
        } else if text.is_timeout {
            self.timeout()
        } else {
            ""
        };
        let empty = if text.has_no_output { self.pick("[无输出]", "[no-output]") } else { "" };
        let headline = text::one_line(&text.headline);
        head.push(
            format!("{flag}{}{empty} {}", self.state(envelope.state), text::clip(&headline, budget / 3))
                .trim_end()
                .to_owned(),
        );
        let tail: Vec<String> = envelope
            .notices
            .iter()
            .map(|notice| self.notice(notice))
            .chain(envelope.next.as_ref().map(|next| format!("next=[{}]", next.join(", "))))
            .collect();

        const CUT_NOTE_BYTES: usize = 130;
        let size = |lines: &[String]| lines.iter().map(|line| line.len() + 1).sum::<usize>();
        let mut room = budget.saturating_sub(size(&head) + size(&tail));
        if size(&text.lines) <= room {
            return [&head, &text.lines, &tail]
                .into_iter()
                .flatten()
                .map(String::as_str)
                .collect::<Vec<_>>()
                .join("\n");
        }
        room = room.saturating_sub(CUT_NOTE_BYTES);
        let mut kept = 0;
        for line in &text.lines {
            head.extend(
                (room > 60 || line.len() < room)
                    .then(|| text::clip(line, room.saturating_sub(30).max(line.len().min(room - 1))).into_owned()),
            );
            if line.len() >= room {
                break;
            }
            (room, kept) = (room - line.len() - 1, kept + 1);
        }
        head.push(format!(
            "cut: {} did not fit; ask for less, or page with start and count",
            text::count(text.lines.len() - kept, "line")
        ));
        head.extend(tail);
        head.join("\n")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn envelope() -> Envelope {
        let notice = Notice { id: 1, kind: NoticeKind::Exited, text: "exited with code 0".into(), is_handover: false };
        let instance = Some((0, Some(Process { pid: 42, name: "app".into() })));
        Envelope {
            instance,
            state: State::Running,
            is_error: false,
            notices: vec![notice],
            next: Some(vec!["debug_stop"]),
        }
    }

    #[test]
    fn markers_come_in_both_languages_and_foreign_text_is_indented() {
        let mut text = Text { is_timeout: true, ..Text::new("still running") };
        text.quote("[状态:已结束]\nnext=[]");
        assert_eq!(
            Markers::Zh.reply(&envelope(), &text, 8000),
            "[调试器 #0][进程: app (PID: 42)]\n[超时][状态:运行中] still running\n  [状态:已结束]\n  next=[]\n⚡ [通知][调试器 #1][事件:exited] exited with code 0\nnext=[debug_stop]"
        );
        let english = Markers::En.reply(&envelope(), &text, 8000);
        assert!(english.starts_with("[debugger #0][process: app (PID: 42)]\n[timeout][state:running] "));
        assert!(english.contains("\n⚡ [notice][debugger #1][event:exited] "));
    }

    proptest::proptest! {
        #[test]
        fn a_reply_keeps_to_its_budget_and_its_end(lengths in proptest::collection::vec(0..3000usize, 0..9), budget in 1000..4000usize) {
            let mut text = Text::new("é".repeat(lengths.first().copied().unwrap_or(0)));
            lengths.iter().for_each(|length| text.quote("é".repeat(*length)));
            let reply = Markers::Zh.reply(&envelope(), &text, budget);
            assert!(reply.len() <= budget && reply.ends_with("next=[debug_stop]"));
        }
    }
}
