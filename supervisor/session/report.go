package session

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"paddock/capability"
	"paddock/manifest/plain"
	"paddock/supervisor/nilmap"
	"paddock/supervisor/runner"
	"paddock/supervisor/store"
)

const (
	reportInterval = time.Second
	// reportDelay gathers a burst of changes into one write, and keeps the first out of start-up's way.
	reportDelay = 100 * time.Millisecond
)

// reportSoon asks for a report ahead of the next regular one.
func (s *Session) reportSoon() { poke(s.reportDue) }

// keepReporting is the session's one writer to the store, so that no call waits on SQLite.
func (s *Session) keepReporting() {
	var saved store.Report
	for failing, idle := false, false; ; {
		select {
		case <-time.After(s.pause(reportInterval)):
		case <-s.reportDue:
			select {
			case <-time.After(reportDelay):
			case <-s.ctx.Done():
			}
		case <-s.ctx.Done():
		}
		if s.ctx.Err() != nil {
			return
		}
		// The rest begins before the last look, so that whatever happens after that ends it.
		if idle {
			s.resting.Store(true)
		}
		err := errors.Join(runner.SaveActivity(s.state, s.currentGroups()...), s.saveReport(&saved))
		if idle = err == nil && isIdle(saved); !idle {
			s.wake()
		}
		if err != nil && !failing {
			s.options.Log("status and audit cannot be saved: " + err.Error())
		}
		failing = err != nil
	}
}

// caller says who makes the session's calls: whoever opened it, or the harness that it serves. A harness names itself.
func (s *Session) caller(opener string) string {
	s.mu.Lock()
	harness := fmt.Sprintf("harness %.64s", plain.Line(s.report.Client))
	greeted := s.report.Client != ""
	s.mu.Unlock()
	switch {
	case !greeted:
		return opener
	case opener == store.CommandLine:
		return harness
	}
	return opener + ", " + harness
}

func (s *Session) currentReport() (store.Report, error) {
	work, err := s.workFolder()
	if err != nil {
		return store.Report{}, err
	}
	s.mu.Lock()
	report, groups := s.report, slices.Concat(s.groups, s.leaving)
	s.mu.Unlock()
	report.ID = work.ID()
	for _, p := range groups {
		report.Children = append(report.Children, p.Reports()...)
		if current := p.Plugin(); len(current.Session) > 0 {
			nilmap.Set(&report.Granted, current.Name, slices.DeleteFunc(slices.Clone(current.Session), func(c capability.Capability) bool { return !current.Grants.Has(c) }))
		}
	}
	if report.Client != "" {
		report.Calling = s.bridge.Calling()
	}
	return report, nil
}

// saveReport saves the session's report if it differs from the one last saved.
func (s *Session) saveReport(saved *store.Report) error {
	report, err := s.currentReport()
	if err != nil || reflect.DeepEqual(report, *saved) {
		return err
	}
	if saved.ID == "" {
		s.state.Sweep(s.ctx)
	}
	if err := s.state.Store.UpdateQuietly(context.Background(), func(tx *store.Tx) error { return tx.PutReport(report) }); err != nil {
		return err
	}
	*saved = report
	return nil
}

// saveLastReport ends the session's presence. Whatever fails here, a later sweep mends.
func (s *Session) saveLastReport(groups []*runner.Group) {
	_ = runner.SaveActivity(s.state, groups...)
	if work, err := s.workFolder(); err == nil {
		_ = s.state.Store.UpdateQuietly(context.Background(), func(tx *store.Tx) error { return tx.DeleteReport(work.ID()) })
		work.Release()
	}
}
