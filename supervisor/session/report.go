package session

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	"paddock/supervisor"
	"paddock/supervisor/store"
)

const (
	reportInterval = time.Second
	// reportDelay gathers a burst of changes into one write, and keeps the first out of start-up's way.
	reportDelay = 100 * time.Millisecond
)

// reportSoon asks for a report ahead of the next regular one.
func (s *Session) reportSoon() {
	select {
	case s.reportDue <- struct{}{}:
	default:
	}
}

// keepReporting is the session's one writer to the store, so that no call waits on SQLite.
func (s *Session) keepReporting() {
	ticker := time.NewTicker(reportInterval)
	defer ticker.Stop()
	var saved store.Report
	for failing := false; ; {
		select {
		case <-ticker.C:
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
		err := errors.Join(s.saveActivity(s.currentPlugins()...), s.saveReport(&saved))
		if err != nil && !failing {
			s.options.Log("status and audit cannot be saved: " + err.Error())
		}
		failing = err != nil
	}
}

func (s *Session) currentReport() (store.Report, error) {
	claim, err := s.claim()
	if err != nil {
		return store.Report{}, err
	}
	s.mu.Lock()
	report, plugins := s.report, slices.Concat(s.plugins, s.leaving)
	s.mu.Unlock()
	report.ID = claim.ID()
	for _, p := range plugins {
		report.Children = append(report.Children, p.reports()...)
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
	if err := s.state.Store.Note(context.Background(), func(tx *store.Tx) error { return tx.PutReport(report) }); err != nil {
		return err
	}
	*saved = report
	return nil
}

func (p *plugin) reports() []store.ChildReport {
	snapshot := p.current.Load()
	begin := func(j *journal) store.ChildReport {
		report := store.ChildReport{Plugin: p.name, Child: j.child, LimitMB: snapshot.Limits.MemoryMB}
		report.Calls, report.Failures = j.counts()
		return report
	}
	var reports []store.ChildReport
	if len(snapshot.RunTools()) > 0 {
		report := begin(p.runner.journal)
		runs, memory := p.runner.usage()
		if report.State, report.MemoryMB = string(supervisor.Stopped), memory>>20; runs > 0 {
			report.State = string(supervisor.Running)
		}
		reports = append(reports, report)
	}
	if snapshot.Manifest.HasModule() {
		reports = append(reports, p.module.complete(begin(p.module.journal), snapshot))
	}
	if r := p.reactor.Load(); r != nil {
		reports = append(reports, r.complete(begin(r.journal)))
	}
	for _, s := range *p.servers.Load() {
		reports = append(reports, s.complete(begin(s.journal)))
	}
	return reports
}

// complete adds the server's state to a report.
func (s *server) complete(report store.ChildReport) store.ChildReport {
	status, current := s.life.Status(), s.spec.Load()
	report.State, report.Crashes = string(status.State), status.Crashes
	if status.Reason != nil {
		report.Reason = status.Reason.Error()
	}
	if off := current.Off(current.child); off != "" {
		report.State, report.Reason = "off", off
	}
	if running, ok := s.life.Current(); ok {
		report.PID, report.MemoryMB = running.PID(), running.Memory()>>20
	}
	report.Held = s.heldNames()
	return report
}

// saveActivity flushes the plugins' journals. If the store cannot take it, the log still has it.
func (s *Session) saveActivity(plugins ...*plugin) error {
	var a activity
	for _, p := range plugins {
		for _, j := range p.journals() {
			j.flush(&a)
		}
	}
	return s.save(a)
}

func (s *Session) save(a activity) (err error) {
	ctx := context.Background() // the last of it is saved after the session has ended
	for _, seen := range a.sightings {
		err = errors.Join(err, s.state.RecordSeen(ctx, seen.Plugin, seen.child, seen.offer))
	}
	if len(a.entries)+len(a.minutes) == 0 {
		return err
	}
	return errors.Join(err, s.state.Store.Note(ctx, func(tx *store.Tx) (err error) {
		for _, entry := range a.entries {
			err = errors.Join(err, tx.Audit(entry))
		}
		for _, minute := range a.minutes {
			err = errors.Join(err, tx.Count(minute))
		}
		for _, refusal := range a.refusals {
			err = errors.Join(err, tx.AddRefusal(refusal))
		}
		return err
	}))
}

// saveLastReport ends the session's presence. Whatever fails here, a later sweep mends.
func (s *Session) saveLastReport(plugins []*plugin) {
	_ = s.saveActivity(plugins...)
	if claim, err := s.claim(); err == nil {
		_ = s.state.Store.Note(context.Background(), func(tx *store.Tx) error { return tx.DeleteReport(claim.ID()) })
		claim.Release()
	}
}
