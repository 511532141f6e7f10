package store

import "time"

// MinutesKept is how far back a plugin's figures go.
const MinutesKept = 60

// A Minute is what one plugin did in one minute, in all sessions together.
type Minute struct {
	Plugin   string    `json:"-"`
	Start    time.Time `json:"start"`
	Calls    int64     `json:"calls"`
	Failures int64     `json:"failures"`
	Micros   int64     `json:"micros"` // the time that the calls took together
	Crashes  int64     `json:"crashes"`
}

func (m *Minute) columns() []any {
	return []any{&m.Plugin, instant{&m.Start}, &m.Calls, &m.Failures, &m.Micros, &m.Crashes}
}

// Count adds to the minute in which m starts, unless its plugin is gone.
func (t *Tx) Count(m Minute) error {
	m.Start = m.Start.Truncate(time.Minute)
	err := t.exec(`INSERT INTO minutes SELECT ?1, ?2, ?3, ?4, ?5, ?6 FROM plugins WHERE name = ?1
		ON CONFLICT DO UPDATE SET calls = calls + ?3, failures = failures + ?4, took = took + ?5, crashes = crashes + ?6`, m.columns()...)
	if err != nil {
		return err
	}
	return t.exec(`DELETE FROM minutes WHERE plugin = ? AND start <= ?`, m.Plugin, instant{new(m.Start.Add(-MinutesKept * time.Minute))})
}

// Minutes returns the minutes that start after a time and in which the plugins did anything, each plugin's oldest first.
func (t *Tx) Minutes(plugins []string, after time.Time) ([]Minute, error) {
	return selectAll(t, (*Minute).columns, `SELECT * FROM minutes
		WHERE plugin`+inList+` AND start > ? ORDER BY plugin, start`, document{plugins}, instant{&after})
}
