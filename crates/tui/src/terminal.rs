//! The event loop, and the terminal's modes.

use std::io::{self, BufWriter, IsTerminal, Stdout, stdin, stdout};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use jiff::tz::TimeZone;
use parking_lot::FairMutex;
use portcullis_gate::system_clock;
use portcullis_remote::operators::Identity;
use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;
use ratatui::crossterm::event::{self, Event, MouseEventKind};
use ratatui::crossterm::style::Print;
use ratatui::crossterm::{cursor, execute, terminal};
use ratatui::style::Color;
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};
use signal_hook::iterator::Signals;

use crate::model::{Edit, Edited, Update};
use crate::source::{EDITED_THERE, Remote, SHADOW_THREAD, Source, editor};
use crate::{Command, Console, ConsoleError, Input, State, draw, theme};

/// The least time between two frames that no key asked for.
const FRAME: Duration = Duration::from_millis(8);
const TICK: Duration = Duration::from_secs(1);
/// How long the editor may have to wait for the keyboard.
const KEYBOARD_TURN: Duration = Duration::from_millis(150);

enum Message {
    Input(Input),
    /// A signal came, or the terminal has gone.
    End,
}

type Tell = Box<dyn Fn(Update) + Send>;

pub fn run(console: Console) -> Result<(), ConsoleError> {
    let _attendance = console.desk.attend()?;
    let (key, operators) = (console.signer.public(), console.desk.home().operators()?);
    let known = operators.into_iter().find(|operator| operator.key == key);
    let operator = known.map_or_else(|| key.to_string(), |operator| operator.name);
    show(operator, editor::edit, |tell| Source::open(console, tell))
}

pub fn run_remote(remote: Remote) -> Result<(), ConsoleError> {
    let Identity { name, role } = remote.0.identity()?;
    let edit = |_| Edited::Over(Err(EDITED_THERE.into()));
    show(name, edit, |tell| Source::connect(remote, role, tell))
}

fn show(
    operator: String,
    edit: fn(Edit) -> Edited,
    open: impl FnOnce(Tell) -> io::Result<Source>,
) -> Result<(), ConsoleError> {
    if !stdin().is_terminal() || !stdout().is_terminal() {
        return Err(ConsoleError::NoTerminal);
    }
    let (sender, messages) = channel();
    let updates = sender.clone();
    let source = open(Box::new(move |update| {
        let _ = updates.send(Message::Input(Input::Source(update)));
    }))?;
    let (mut signals, ender) = (
        Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM])?,
        sender.clone(),
    );
    thread::spawn(move || {
        signals
            .forever()
            .try_for_each(|_| ender.send(Message::End).ok())
    });
    let previous_hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        // The Shadow tab says so, and the console carries on.
        if thread::current().name() != Some(SHADOW_THREAD) {
            restore();
            previous_hook(panic);
        }
    }));

    let screen = Screen::take()?;
    let keyboard = Arc::new(FairMutex::new(()));
    let turn = Arc::downgrade(&keyboard);
    thread::spawn(move || read_keys(&turn, &sender));
    let state = State::new(operator, screen.terminal.size()?, TimeZone::system());
    Session {
        state,
        screen,
        source,
        edit,
        keyboard,
    }
    .run(&messages)
}

struct Session {
    state: State,
    screen: Screen,
    source: Source,
    edit: fn(Edit) -> Edited,
    /// Whoever holds this reads the keyboard.
    keyboard: Arc<FairMutex<()>>,
}

impl Session {
    fn run(mut self, messages: &Receiver<Message>) -> Result<(), ConsoleError> {
        let (mut next_tick, mut drawn_at) = (Instant::now() + TICK, Instant::now());
        let mut next_frame = None;
        while self.source.is_alive() {
            let until = next_frame.unwrap_or(next_tick);
            let input = match messages.recv_timeout(until.saturating_duration_since(Instant::now()))
            {
                Ok(Message::End) => return Ok(()),
                Ok(Message::Input(input)) => Some(input),
                Err(_) => None,
            };
            // What a key may act on is drawn before the next key is looked at.
            let is_urgent = matches!(
                input,
                Some(Input::Terminal(_) | Input::Source(Update::Card(_) | Update::Proposed(..)))
            );
            let tick = (Instant::now() >= next_tick).then(|| {
                next_tick = Instant::now() + TICK;
                Input::Tick
            });
            for input in input.into_iter().chain(tick) {
                if !self.handle(input)? {
                    return Ok(());
                }
                next_frame = Some(drawn_at + FRAME);
            }
            if is_urgent || next_frame.is_some_and(|due| Instant::now() >= due) {
                self.draw()?;
                (drawn_at, next_frame) = (Instant::now(), None);
            }
        }
        Err(ConsoleError::SourceEnded)
    }

    /// The size is asked for each time, since no event tells of a change made while the editor ran.
    fn draw(&mut self) -> io::Result<()> {
        let size = self.screen.terminal.size()?;
        if size != self.state.size {
            self.handle(Input::Terminal(Event::Resize(size.width, size.height)))?;
        }
        self.screen.draw(&self.state)
    }

    /// False once the operator has quit.
    fn handle(&mut self, input: Input) -> io::Result<bool> {
        for command in self.state.update(input, system_clock()()) {
            match command {
                Command::Ask(request) => self.source.ask(request),
                Command::Bell => execute!(stdout(), Print('\x07'))?,
                Command::Edit(edit) => {
                    let editor = self.edit;
                    let edited = self.step_aside(|| editor(*edit))?;
                    self.handle(Input::Edited(edited))?;
                }
                Command::Suspend => {
                    self.step_aside(|| signal_hook::low_level::raise(SIGTSTP))??
                }
                Command::Quit => return Ok(false),
            }
        }
        Ok(true)
    }

    /// Gives the terminal to something else for a while.
    fn step_aside<T>(&mut self, work: impl FnOnce() -> T) -> io::Result<T> {
        let turn = self.keyboard.lock();
        restore();
        let result = work();
        self.screen.terminal = take_terminal()?;
        drop(turn);
        Ok(result)
    }
}

fn read_keys(keyboard: &Weak<FairMutex<()>>, sender: &Sender<Message>) {
    while let Some(keyboard) = keyboard.upgrade() {
        let _turn = keyboard.lock();
        let message =
            match event::poll(KEYBOARD_TURN).and_then(|any| any.then(event::read).transpose()) {
                Ok(None) => continue,
                Ok(Some(Event::Mouse(mouse))) if mouse.kind == MouseEventKind::Moved => continue,
                Ok(Some(event)) => Message::Input(Input::Terminal(event)),
                Err(_) => Message::End,
            };
        if sender.send(message).is_err() {
            return;
        }
    }
}

type Backend = CrosstermBackend<BufWriter<Stdout>>;

/// The terminal in the console's modes, until this is dropped.
struct Screen {
    terminal: Terminal<Backend>,
    has_colour: bool,
}

impl Screen {
    fn take() -> io::Result<Self> {
        Ok(Self {
            terminal: take_terminal().inspect_err(|_| restore())?,
            has_colour: theme::wants_colour(),
        })
    }

    fn draw(&mut self, state: &State) -> io::Result<()> {
        self.terminal.draw(|frame| {
            draw(state, frame);
            if !self.has_colour {
                let screen = frame.area();
                frame.buffer_mut().set_style(screen, Color::Reset);
            }
        })?;
        Ok(())
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        restore();
    }
}

fn take_terminal() -> io::Result<Terminal<Backend>> {
    terminal::enable_raw_mode()?;
    execute!(
        stdout(),
        terminal::EnterAlternateScreen,
        terminal::Clear(terminal::ClearType::All),
        event::EnableMouseCapture,
        event::EnableBracketedPaste
    )?;
    Terminal::new(CrosstermBackend::new(BufWriter::with_capacity(
        1 << 16,
        stdout(),
    )))
}

/// Each step is tried, since a terminal that fails one may be gone anyway.
fn restore() {
    if !terminal::is_raw_mode_enabled().unwrap_or(true) {
        return;
    }
    let _ = execute!(
        stdout(),
        event::DisableBracketedPaste,
        event::DisableMouseCapture,
        terminal::LeaveAlternateScreen,
        cursor::Show
    );
    let _ = terminal::disable_raw_mode();
}
