package guard

import (
	"path/filepath"
	"strings"
)

// IsDraft reports whether a program that saves file may write to path first, and rename that
// over it. Most such names are the file's own with a mark or a random part: .env.tmp, but not .env.local.
func IsDraft(path, file string) bool {
	folder, name := filepath.Split(file)
	rest, found := strings.CutPrefix(path, folder)
	if !found || strings.Contains(rest, "/") {
		return false
	} else if isTemporary(rest) {
		return true
	}
	tail, found := strings.CutPrefix(rest, name)
	if !found {
		tail, found = strings.CutPrefix(rest, "."+name)
	}
	words := strings.FieldsFunc(tail, isSeparator)
	if !found || len(words) == 0 || tail == "~" {
		return found && tail == "~"
	}
	marked := len(tail) > 6 // a short number may be a part of the name
	for _, word := range words {
		switch stem := strings.TrimRight(word, "0123456789"); {
		case stem == "tmp", stem == "temp", stem == "new", stem == "lock", stem == "part", stem == "swp":
			marked = true
		case !looksRandom(word):
			return false
		}
	}
	return marked && (isSeparator(rune(tail[0])) || tail[0] >= '0' && tail[0] <= '9')
}

// isTemporary knows the names that sed, mktemp, and the libraries of Python, Rust and GNOME give a new file.
func isTemporary(name string) bool {
	for _, form := range []string{"sed??????", "tmp.??????????", "tmp????????", ".tmp??????", ".goutputstream-??????"} {
		prefix := strings.TrimRight(form, "?")
		if random, found := strings.CutPrefix(strings.TrimSuffix(name, ".tmp"), prefix); found && len(random) == len(form)-len(prefix) && !strings.Contains(random, ".") {
			return true
		}
	}
	return false
}

func isSeparator(r rune) bool { return r == '.' || r == '-' || r == '_' }

// looksRandom takes 4f2a and Xk3pQ9, but not staging2.
func looksRandom(word string) bool {
	return strings.Trim(word, "0123456789abcdef") == "" ||
		len(word) >= 6 && (strings.ContainsAny(strings.TrimRight(word, "0123456789"), "0123456789") || word[1:] != strings.ToLower(word[1:]) && word != strings.ToUpper(word))
}
