package store

import (
	"errors"
	"time"
)

// A Terminal is one that a plugin opened. It may have been closed since.
type Terminal struct {
	ID        string    `json:"id"`
	Plugin    string    `json:"plugin"`
	Workspace string    `json:"workspace"`
	Title     string    `json:"title"`
	Opened    time.Time `json:"opened"`
	Socket    string    `json:"socket"` // of its tmux server
	Pane      string    `json:"pane"`
	PID       int       `json:"pid"`
}

// PutTerminal records a terminal.
func (t *Tx) PutTerminal(terminal Terminal) error {
	return t.exec(`INSERT INTO terminals VALUES (?, ?)`, terminal.ID, document{terminal})
}

// DeleteTerminal forgets a terminal.
func (t *Tx) DeleteTerminal(id string) error { return t.exec(`DELETE FROM terminals WHERE id = ?`, id) }

// Terminals returns the recorded terminals, oldest first.
func (t *Tx) Terminals() ([]Terminal, error) {
	return selectAll(t, asDocument[Terminal], `SELECT record FROM terminals ORDER BY rowid`)
}

// AgentStarts returns when a plugin has started agents since a moment, oldest first, and forgets earlier starts.
func (t *Tx) AgentStarts(plugin string, since time.Time) ([]time.Time, error) {
	if err := t.exec(`DELETE FROM agent_starts WHERE time <= ?`, instant{&since}); err != nil {
		return nil, err
	}
	return selectAll(t, func(at *time.Time) []any { return []any{instant{at}} }, `SELECT time FROM agent_starts WHERE plugin = ? ORDER BY time`, plugin)
}

// AddAgentStart counts a start.
func (t *Tx) AddAgentStart(plugin string, at time.Time) error {
	return t.exec(`INSERT INTO agent_starts VALUES (?, ?)`, plugin, instant{&at})
}

// AgentCommand returns the command that starts an agent. It is empty until the operator gives one.
func (t *Tx) AgentCommand() ([]string, error) {
	words, _, err := selectOne(t, asDocument[[]string], `SELECT words FROM agent_command`)
	return words, err
}

// SetAgentCommand replaces that command.
func (t *Tx) SetAgentCommand(words []string) error {
	return errors.Join(t.exec(`DELETE FROM agent_command`), t.exec(`INSERT INTO agent_command VALUES (?)`, document{words}))
}
