package store

import (
	"database/sql/driver"
	"encoding/binary"
	"time"
)

// MinutesKept is how far back a plugin's figures go.
const MinutesKept = 60

// A Minute is what one plugin did in one minute.
type Minute struct {
	Plugin                   string
	Start                    time.Time
	Calls, Failures, Crashes int64
	Micros                   int64 // the time that the calls took together
}

// An Hour is what one plugin did in all sessions together, by the minute and oldest first.
// It is one row, since the page reads many at once.
type Hour struct {
	Last     time.Time          `json:"last" jsonschema:"the start of the last minute"`
	Calls    [MinutesKept]int64 `json:"calls"`
	Failures [MinutesKept]int64 `json:"failures"`
	Micros   [MinutesKept]int64 `json:"micros" jsonschema:"the time that the calls took together"`
	Crashes  [MinutesKept]int64 `json:"crashes"`
}

func (h *Hour) series() []*[MinutesKept]int64 {
	return []*[MinutesKept]int64{&h.Calls, &h.Failures, &h.Micros, &h.Crashes}
}

func (h *Hour) columns() []any {
	columns := []any{instant{&h.Last}}
	for _, counts := range h.series() {
		columns = append(columns, numbers(counts[:]))
	}
	return columns
}

// endAt moves the hour so that it ends with the minute of a time, also if the clock was put back.
func (h *Hour) endAt(now time.Time) {
	now = now.Truncate(time.Minute)
	passed := int(now.Sub(h.Last) / time.Minute)
	for _, counts := range h.series() {
		before := *counts
		clear(counts[:])
		copy(counts[min(max(-passed, 0), MinutesKept):], before[min(max(passed, 0), MinutesKept):])
	}
	h.Last = now
}

// Count adds to the minute in which m starts, unless that is over an hour ago or its plugin is gone.
func (t *Tx) Count(m Minute) error {
	hours, err := t.Hours([]string{m.Plugin}, time.Now())
	h := hours[m.Plugin]
	i := MinutesKept - 1 - max(int(h.Last.Sub(m.Start.Truncate(time.Minute))/time.Minute), 0)
	if err != nil || i < 0 {
		return err
	}
	h.Calls[i] += m.Calls
	h.Failures[i] += m.Failures
	h.Micros[i] += m.Micros
	h.Crashes[i] += m.Crashes
	return t.exec(`REPLACE INTO hours SELECT name, ?, ?, ?, ?, ? FROM plugins WHERE name = ?`, append(h.columns(), m.Plugin)...)
}

// Hours returns the hour up to a time of each of some plugins.
func (t *Tx) Hours(plugins []string, now time.Time) (map[string]*Hour, error) {
	type row struct {
		plugin string
		Hour
	}
	rows, err := selectAll(t, func(r *row) []any { return append([]any{&r.plugin}, r.columns()...) },
		`SELECT * FROM hours WHERE plugin`+inList, document{plugins})
	hours := map[string]*Hour{}
	for i := range rows {
		hours[rows[i].plugin] = &rows[i].Hour
	}
	for _, plugin := range plugins {
		if hours[plugin] == nil {
			hours[plugin] = new(Hour)
		}
		hours[plugin].endAt(now)
	}
	return hours, err
}

// numbers are a column that holds a fixed count of them.
type numbers []int64

func (n numbers) Value() (driver.Value, error) {
	return binary.Append(nil, binary.LittleEndian, []int64(n))
}

func (n numbers) Scan(column any) error {
	data, _ := column.([]byte) // anything else is too short
	_, err := binary.Decode(data, binary.LittleEndian, []int64(n))
	return err
}
