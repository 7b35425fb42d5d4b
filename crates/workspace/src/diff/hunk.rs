//! One run of changes with its context.

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Side {
    Both,
    Old,
    New,
}

#[derive(Clone, Debug)]
pub(crate) struct Line {
    pub side: Side,
    pub text: String,
    /// Empty where the diff says that the file ends without one.
    pub ending: &'static str,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Numbers {
    pub old_start: usize,
    pub old_count: usize,
    pub new_start: usize,
    pub new_count: usize,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Hunk {
    /// As the header gives them: a hint, since models count badly.
    pub numbers: Option<Numbers>,
    /// Lines that the hunk comes after, outermost first.
    pub headings: Vec<String>,
    pub at_end: bool,
    /// A later part of the hunk before, so it must lie after that.
    pub continues: bool,
    pub lines: Vec<Line>,
}

impl Hunk {
    /// From a line that begins with `@@`.
    pub fn from_header(header: &str) -> Self {
        let inside = header.trim_start_matches('@').trim();
        let mut words = inside.split([' ', '@']).filter(|word| !word.is_empty());
        let mut range = |sign: char| {
            let word = words.next()?.strip_prefix(sign)?;
            let (start, count) = word.split_once(',').unwrap_or((word, "1"));
            Some((start.parse::<u32>().ok()? as usize, count.parse::<u32>().ok()? as usize))
        };
        if let Some(((old_start, old_count), (new_start, new_count))) = range('-').zip(range('+')) {
            return Self {
                numbers: Some(Numbers { old_start, old_count, new_start, new_count }),
                ..Self::default()
            };
        }
        let heading = inside.trim_matches(['@', ' ']);
        let is_placeholder = heading.trim_matches(['.', '…']).is_empty();
        Self {
            headings: (!is_placeholder).then(|| heading.into()).into_iter().collect(),
            ..Self::default()
        }
    }

    /// Takes the lines under the header. One without a sign is context that has lost its space.
    pub fn read_body(&mut self, body: &[&str]) {
        let length = body.iter().rposition(|line| !line.is_empty()).map_or(0, |last| last + 1);
        self.read_lines(&body[..length]);
    }

    /// As [`Self::read_body`], but empty lines at the end are context too.
    pub fn read_lines(&mut self, lines: &[&str]) {
        for line in lines {
            let (side, text) = match line.split_at_checked(1) {
                Some(("+", text)) => (Side::New, text),
                Some(("-", text)) => (Side::Old, text),
                Some((" ", text)) => (Side::Both, text),
                _ if line.starts_with("\\ ") => {
                    self.end_without_newline();
                    continue;
                }
                _ => (Side::Both, *line),
            };
            let (text, ending) =
                text.strip_suffix('\r').map_or((text, "\n"), |text| (text, "\r\n"));
            self.lines.push(Line { side, text: text.into(), ending });
        }
    }

    fn end_without_newline(&mut self) {
        if let Some(last) = self.lines.last_mut() {
            last.text.push_str(last.ending.trim_end_matches('\n'));
            last.ending = "";
            self.at_end = true;
        }
    }

    /// Makes this the hunk that undoes it.
    pub fn reverse(&mut self) {
        if let Some(numbers) = &mut self.numbers {
            std::mem::swap(&mut numbers.old_start, &mut numbers.new_start);
            std::mem::swap(&mut numbers.old_count, &mut numbers.new_count);
        }
        for line in &mut self.lines {
            line.side = match line.side {
                Side::Both => Side::Both,
                Side::Old => Side::New,
                Side::New => Side::Old,
            };
        }
    }

    pub fn old_lines(&self) -> impl DoubleEndedIterator<Item = &Line> {
        self.lines.iter().filter(|line| line.side != Side::New)
    }

    pub fn new_lines(&self) -> impl DoubleEndedIterator<Item = &Line> {
        self.lines.iter().filter(|line| line.side != Side::Old)
    }
}
