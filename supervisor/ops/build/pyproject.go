package build

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// A pyproject is the part of a pyproject.toml that says which sources to install.
type pyproject struct {
	Project struct {
		Name         string
		Dependencies []string
	}
	BuildSystem map[string]any `toml:"build-system"`
	Tool        struct {
		UV struct {
			Package   bool
			Workspace struct{ Members []string }
		}
	}
}

// readPyproject returns nothing for a file that cannot be read, which uv reports.
func readPyproject(dir string) (p pyproject) {
	text, _ := readSmall(os.DirFS(dir), "pyproject.toml")
	_ = toml.Unmarshal([]byte(strings.TrimPrefix(text, "\ufeff")), &p)
	return p
}

// members returns the folders of a uv workspace's packages, by name.
func members(root string) map[string]string {
	top := readPyproject(root)
	folders := map[string]string{normalName(top.Project.Name): root}
	for _, pattern := range top.Tool.UV.Workspace.Members {
		names, _ := fs.Glob(os.DirFS(root), filepath.Clean(pattern))
		for _, name := range names {
			folders[normalName(readPyproject(filepath.Join(root, name)).Project.Name)] = filepath.Join(root, name)
		}
	}
	delete(folders, "")
	return folders
}

// buildable returns those of a project and the members that it depends on that are packages.
func buildable(project string, members map[string]string) (packages []string) {
	for folders := []string{project}; len(folders) > 0; folders = folders[1:] {
		if slices.Contains(packages, folders[0]) {
			continue
		}
		p := readPyproject(folders[0])
		if p.BuildSystem != nil || p.Tool.UV.Package || folders[0] != project {
			packages = append(packages, folders[0])
		}
		for _, requirement := range p.Project.Dependencies {
			if member := members[normalName(requirement)]; member != "" && member != project {
				folders = append(folders, member)
			}
		}
	}
	return packages
}

// normalName returns the name in a requirement such as "My_Package[extra]>=1", as an index spells it.
func normalName(requirement string) string {
	name := requirement[:strings.IndexAny(requirement+" ", "[=<>~!@;( ")]
	return strings.NewReplacer("_", "-", ".", "-").Replace(strings.ToLower(name))
}
