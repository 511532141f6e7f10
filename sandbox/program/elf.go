package program

import (
	"bytes"
	"debug/elf"
	"io"
	"path/filepath"
	"slices"
	"strings"
)

// maxLibraries ends the search in a program that names libraries without end.
const maxLibraries = 2000

// An object is what the loader reads in an ELF file.
type object struct {
	loader         string
	needed         []string
	rpath, runpath []string // searched before and after LD_LIBRARY_PATH
}

func readObject(path string) (o object, ok bool) {
	if _, err := statFile(path); err != nil {
		return o, false
	}
	file, err := elf.Open(path)
	if err != nil {
		return o, false
	}
	defer file.Close()
	for _, segment := range file.Progs {
		if segment.Type == elf.PT_INTERP {
			name, _ := io.ReadAll(io.LimitReader(segment.Open(), headSize))
			o.loader = string(bytes.TrimRight(name, "\x00"))
		}
	}
	folders := func(tag elf.DynTag) []string {
		lists, _ := file.DynString(tag) // the loader reports a damaged file
		origin := filepath.Dir(path)
		return filepath.SplitList(strings.NewReplacer("${ORIGIN}", origin, "$ORIGIN", origin).Replace(strings.Join(lists, ":")))
	}
	o.needed, _ = file.ImportedLibraries()
	o.rpath, o.runpath = folders(elf.DT_RPATH), folders(elf.DT_RUNPATH)
	return o, true
}

// addLibraries adds the loader and the shared libraries of a compiled program.
// A stranger may have chosen their names, so only what is an ELF file counts.
func (s *survey) addLibraries(path string, inherited []string) {
	if s.objects[path] || len(s.objects) > maxLibraries {
		return
	}
	s.objects[path] = true
	o, _ := readObject(path)
	if _, ok := readObject(o.loader); ok && filepath.IsAbs(o.loader) {
		s.addFile(inRealDir(o.loader))
	}
	inherited = slices.Concat(o.rpath, inherited)
	personal := filepath.SplitList(s.getenv("LD_LIBRARY_PATH"))
	dirs := slices.Concat(inherited, personal, o.runpath, loaderFolders())
	for _, name := range o.needed[:min(len(o.needed), maxLibraries)] {
		library := findLibrary(name, dirs[:min(len(dirs), 100)])
		if library == "" || IsSystem(realPath(library)) {
			continue
		}
		dir := filepath.Dir(library)
		if slices.ContainsFunc(personal, func(entry string) bool { return realPath(entry) == dir }) && !slices.Contains(s.libraryDirs, dir) {
			s.libraryDirs = append(s.libraryDirs, dir)
		}
		if name := filepath.Base(dir); name == "lib" || name == "lib64" {
			s.addTree(dir) // a library loads its modules and data from there
			if prefix := filepath.Dir(dir); exists(prefix, "conda-meta") {
				s.addTree(prefix)
			}
		}
		s.addLibraries(s.addFile(library), inherited)
	}
}

func findLibrary(name string, dirs []string) string {
	if strings.Contains(name, "/") {
		dirs, name = []string{filepath.Dir(name)}, filepath.Base(name)
	}
	for _, dir := range dirs {
		if path := dir + "/" + name; filepath.IsAbs(dir) && strings.HasPrefix(readHead(path), elf.ELFMAG) {
			return inRealDir(path)
		}
	}
	return ""
}

// loaderFolders returns the folders outside the system's that an administrator has given the loader.
func loaderFolders() (dirs []string) {
	for _, file := range append(glob("/etc", "ld.so.conf.d/*.conf"), "/etc/ld.so.conf") {
		for line := range strings.Lines(readHead(file)) {
			if dir := strings.TrimSpace(line); filepath.IsAbs(dir) && !IsSystem(dir) {
				dirs = append(dirs, dir)
			}
		}
	}
	return dirs
}
