package session

import (
	"paddock/mcpbridge"
	"paddock/supervisor/project"
)

// Missing says why tools that the person may expect here are not served, or nothing if none is known to be missing.
// A teammate's clone has Paddock's entry, but none of the approvals of whoever committed that.
func (s *Session) Missing() string {
	s.mu.Lock()
	workspace, none := s.report.Workspace, len(s.groups) == 0
	s.mu.Unlock()
	if s.options.Only != "" || s.options.Profile != "" {
		return ""
	}
	if why := s.state.Unapplied(s.ctx, project.Find(workspace)); why != "" || !none {
		return why
	}
	return "no tools are served here, since no plugin is approved and enabled for this project on this machine. `paddock list` shows " +
		"what is installed. If a teammate set this project up, they can share its plugins with `paddock export paddock.json`."
}

// notice passes that on through the model, since a harness shows neither a server's stderr nor an empty list's reason.
func (s *Session) notice() string {
	why := s.Missing()
	if why == "" {
		return ""
	}
	s.options.Log(why)
	return "Tell the user this about Paddock, and leave the commands to them: " + why
}

// whyAbsent explains a call to a plugin that is installed. A session that serves only some plugins says nothing of the rest.
func (s *Session) whyAbsent(tool string) string {
	if s.options.Only != "" || s.options.Profile != "" {
		return ""
	}
	workspace, _ := s.where()
	p, err := s.state.Plugin(s.ctx, mcpbridge.PluginOf(tool, s.options.MaxToolName), project.Find(workspace))
	if err != nil {
		return ""
	}
	return p.WhyNotServed(tool)
}
