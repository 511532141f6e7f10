package launcher

// Where the installers fetch from when nothing is configured. A confined build may reach only hosts that are named
// beforehand, and uv has no command that prints its own.
const (
	PublicNPM       = "registry.npmjs.org"
	PublicPyPI      = "pypi.org"
	PublicPyPIFiles = "files.pythonhosted.org"
	PublicGo        = "proxy.golang.org"
	PublicGoSums    = "sum.golang.org"
)
