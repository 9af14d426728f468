//! What stands around a reply's text. Markers are written here and nowhere else.

use super::advice::ToolName;
use super::notes::event_name;
use super::text::{Text, TextLine};
use super::words::{count, join};
use crate::model::text::{clip, one_line};
use crate::model::{InstanceId, Notice, Process, State};

/// For the line that says what was cut, and for what `clip` adds.
const CUT_NOTE_BYTES: usize = 130;
/// With less room than this, a line is left out rather than clipped.
const SHORTEST_CLIP: usize = 60;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Markers {
    Zh,
    En,
}

/// Everything around the text.
pub struct Envelope {
    pub instance: Option<(InstanceId, Option<Process>)>,
    pub state: State,
    pub is_error: bool,
    pub notices: Vec<Notice>,
    pub next: Option<Vec<ToolName>>,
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
        let kind = event_name(&notice.news);
        format!(
            "⚡ [{}]{}[{}:{kind}] {}",
            self.pick("通知", "notice"),
            self.debugger(notice.id),
            self.pick("事件", "event"),
            clip(&one_line(&notice.news.to_string()), 200)
        )
    }

    fn instance_line(self, id: InstanceId, process: Option<&Process>) -> String {
        let mut line = self.debugger(id);
        if let Some(process) = process {
            let name = clip(&one_line(&process.name), 80).replace(['[', ']'], "_");
            line += &format!("[{}: {name} (PID: {})]", self.pick("进程", "process"), process.pid);
        }
        line
    }

    fn state_line(self, envelope: &Envelope, text: &Text, room: usize) -> String {
        let mut line = String::new();
        if envelope.is_error {
            line += self.pick("[错误]", "[error]");
        } else if text.is_timeout {
            line += self.timeout();
        }
        line += &self.state(envelope.state);
        if text.has_no_output {
            line += self.pick("[无输出]", "[no-output]");
        }
        line += " ";
        line += &clip(&one_line(&text.headline), room);
        line.trim_end().to_owned()
    }

    /// The whole reply. Only lines of the text are ever cut, never the state, the notices or `next`.
    pub fn reply(self, envelope: &Envelope, text: &Text, budget: usize) -> String {
        let mut head = Vec::new();
        if let Some((id, process)) = &envelope.instance {
            head.push(self.instance_line(*id, process.as_ref()));
        }
        head.push(self.state_line(envelope, text, budget / 3));

        let mut tail: Vec<String> = envelope.notices.iter().map(|notice| self.notice(notice)).collect();
        if let Some(next) = &envelope.next {
            tail.push(format!("next=[{}]", join(next, ", ")));
        }

        let body = fit(text.lines(), budget.saturating_sub(size(&head) + size(&tail)));
        [head, body, tail].concat().join("\n")
    }
}

fn size(lines: &[String]) -> usize {
    lines.iter().map(|line| line.len() + 1).sum()
}

/// The lines that fit in `room` bytes, and one that says so if some do not.
fn fit(lines: &[TextLine], room: usize) -> Vec<String> {
    let whole: Vec<String> = lines.iter().map(|line| line.text.clone()).collect();
    if size(&whole) <= room {
        return whole;
    }
    let mut room = room.saturating_sub(CUT_NOTE_BYTES);
    let mut kept = Vec::new();
    let mut left_out = lines.len();
    for line in whole {
        if line.len() >= room {
            if room > SHORTEST_CLIP {
                kept.push(clip(&line, room - 1).into_owned());
            }
            break;
        }
        room -= line.len() + 1;
        left_out -= 1;
        kept.push(line);
    }
    kept.push(format!("cut: {} did not fit; ask for less, or page if the tool has `start`", count(left_out, "line")));
    kept
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Exit, News};

    fn envelope() -> Envelope {
        let notice = Notice { id: 1, news: News::Exited(Exit::Code(0)), is_handover: false };
        let instance = Some((0, Some(Process { pid: 42, name: "app".into() })));
        Envelope {
            instance,
            state: State::Running,
            is_error: false,
            notices: vec![notice],
            next: Some(vec![ToolName::Stop]),
        }
    }

    #[test]
    fn markers_come_in_both_languages_and_foreign_text_is_indented() {
        let mut text = Text::new("still running");
        text.is_timeout = true;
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
            for length in &lengths {
                text.quote("é".repeat(*length));
            }
            let reply = Markers::Zh.reply(&envelope(), &text, budget);
            assert!(reply.len() <= budget && reply.ends_with("next=[debug_stop]"));
        }
    }
}
