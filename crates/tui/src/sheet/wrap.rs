//! Breaking a paragraph into lines. Unlike ordinary word wrap, it drops nothing, not even a space.

use std::borrow::Cow;

use ratatui::buffer::CellWidth;
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_segmentation::UnicodeSegmentation;

use super::Paragraph;

pub(super) fn wrap(paragraph: &Paragraph, width: usize, lines: &mut Vec<Line<'static>>) {
    let mut writer = Writer {
        lines,
        margin: fitted(&paragraph.margin, width),
        width,
        line: Vec::new(),
        used: 0,
    };
    writer.start(fitted(&paragraph.lead, width));
    for span in &paragraph.body {
        for word in span.content.split_inclusive(' ') {
            writer.word(word, span.style);
        }
    }
    writer.lines.push(writer.line.into());
}

/// However deep the nesting, half of the width is left for the text.
fn fitted(margin: &Span<'static>, width: usize) -> Span<'static> {
    let excess = margin.width().saturating_sub(width / 2);
    let kept: String = margin.content.chars().skip(excess).collect();
    Span::styled(kept, margin.style)
}

struct Writer<'a> {
    lines: &'a mut Vec<Line<'static>>,
    margin: Span<'static>,
    width: usize,
    line: Vec<Span<'static>>,
    used: usize,
}

impl Writer<'_> {
    fn start(&mut self, lead: Span<'static>) {
        self.used = lead.width();
        self.line = vec![lead];
    }

    fn word(&mut self, word: &str, style: Style) {
        let room_on_a_new_line = self.width - self.margin.width();
        if word.is_ascii() && word.len() <= room_on_a_new_line {
            return self.put(word, word.len(), style);
        }
        for grapheme in word.graphemes(true) {
            // A mark with no letter to sit on would not be drawn at all.
            let shown: Cow<'_, str> = match grapheme.cell_width() {
                0 => grapheme.escape_default().to_string().into(),
                _ => grapheme.into(),
            };
            for piece in shown.graphemes(true) {
                self.put(piece, piece.cell_width().into(), style);
            }
        }
    }

    fn put(&mut self, text: &str, width: usize, style: Style) {
        if self.used + width > self.width {
            self.lines.push(std::mem::take(&mut self.line).into());
            self.start(self.margin.clone());
        }
        self.used += width;
        match self.line.last_mut() {
            Some(last) if last.style == style => last.content.to_mut().push_str(text),
            _ => self.line.push(Span::styled(text.to_owned(), style)),
        }
    }
}
