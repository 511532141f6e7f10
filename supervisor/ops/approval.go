package ops

import (
	"context"
	"fmt"

	"paddock/manifest/scan"
	"paddock/supervisor/project"
	"paddock/supervisor/state"
)

// A Request asks for the approval of a plugin's newest version.
type Request struct {
	Name string
	For  project.Place // the project that it is for; the zero value is all
	// Here is where the person is. An approval for all projects starts the plugin there.
	Here project.Place
	// NoWorkspace starts it in an empty workspace.
	NoWorkspace bool
	// Unwatched means that nobody reads what is shown, so a new alarm stops the approval.
	Unwatched bool
}

// A Step is a point at which an approval waits for answers: a [*Build] if the version needs one, then a
// [*Review], then a [*Trial]. A front end shows it and fills in its answers. Nothing is approved before the last.
type Step interface {
	// Next acts on the answers. It returns nil when the plugin is approved.
	Next(context.Context) (Step, error)
}

// BeginApproval returns the first step of an approval.
func BeginApproval(ctx context.Context, s *state.State, request Request) (Step, error) {
	p, err := s.Newest(ctx, request.Name, request.For)
	if err != nil {
		return nil, err
	}
	if p.Version.InProject() && request.For.Workspace == "" {
		home, found := homeProject(p.Record, request.Here)
		if request.For = home; !found {
			return nil, fmt.Errorf("%s names files of its project; pass --workspace to say which that is", p.Name)
		}
	}
	if p.Forbidden != "" {
		return nil, fmt.Errorf("%s %s", p.Name, p.Forbidden)
	} else if p.Untrusted != nil {
		return nil, fmt.Errorf("%s %w", p.Name, p.Untrusted)
	}
	plan, err := planFor(p.Version)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", p.Name, err)
	} else if !plan.Empty() {
		b := newBuild(s, request, p, plan)
		if err := b.checkPolicy(BuildOptions{}); err != nil { // before the person is asked to agree
			return nil, err
		}
		return b, nil
	}
	review, err := newReview(ctx, s, request)
	if err != nil {
		return nil, err
	}
	return review, nil
}

// Approve takes an approval through its steps, and has each one answered. An error of answer ends it.
func Approve(ctx context.Context, s *state.State, request Request, answer func(Step) error) error {
	step, err := BeginApproval(ctx, s, request)
	for step != nil && err == nil {
		if err = answer(step); err == nil {
			step, err = step.Next(ctx)
		}
	}
	return err
}

// An AlarmError says that an unwatched approval was stopped by what the scan newly found.
type AlarmError struct {
	Plugin string
	Alarms scan.Findings
	InCode bool // and not in its definitions
}

func (e *AlarmError) Error() string {
	return e.Plugin + " was not approved, because its scan raises a new alarm"
}
