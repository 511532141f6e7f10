package store

import (
	"database/sql/driver"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"paddock/mcpbridge"
	"paddock/supervisor/plugin"
)

// A document is a column that holds a value as JSON. Definitions that plugins
// wrote are embedded in some, and keep their own spelling.
type document struct{ value any }

func (d document) Value() (driver.Value, error) {
	return json.Marshal(d.value, json.Deterministic(true), jsontext.PreserveRawStrings(true),
		jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

func (d document) Scan(column any) (err error) {
	data, ok := column.([]byte)
	if !ok {
		return fmt.Errorf("found %T where JSON should be", column)
	}
	if listed, ok := d.value.(*mcpbridge.Definitions); ok { // most of what serve reads before its first list
		*listed, err = mcpbridge.ParseDefinitions(data) // this driver makes a new slice for each row
		return err
	}
	return json.Unmarshal(data, d.value, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

// WarmUp decodes an outline of a plugin's record. The decoder is several times
// slower at its first sight of a type, and an idle CPU can take that on itself.
func WarmUp() {
	const outline = `{"approved":{"manifest":{"servers":[{}]}},"decisions":[{"grants":{"":{"program":{}}}}]}`
	_ = document{new(plugin.Record)}.Scan([]byte(outline)) // only the time matters
}

// An instant is a column that holds a time as Unix microseconds.
type instant struct{ time *time.Time }

func (i instant) Value() (driver.Value, error) { return i.time.UnixMicro(), nil }

func (i instant) Scan(column any) error {
	micros, ok := column.(int64)
	if !ok {
		return fmt.Errorf("found %T where a time should be", column)
	}
	*i.time = time.UnixMicro(micros)
	return nil
}
