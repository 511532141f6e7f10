package importer

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"paddock/manifest"
	"paddock/manifest/harness"
	"paddock/manifest/secret"
	"paddock/manifest/secret/credential"
	"paddock/supervisor/state"
)

// literal fills in the variables of a text that must be known now.
func (d *draft) literal(text string) string {
	return d.config.Harness.Expand(text, func(v harness.Variable) string {
		value := ""
		switch v.Kind {
		case harness.FromHome:
			value = state.UserHome()
		case harness.FromWorkspace:
			value = d.Workspace
		case harness.FromEnvironment:
			if value = os.Getenv(v.Name); value == "" && v.Default != nil {
				return *v.Default
			}
		}
		if value == "" {
			d.problem(fmt.Errorf("it depends on %s, which has no value here", v.Written))
		}
		return value
	})
}

// Unicode keeps these characters for a program's own use, so no file has them.
const (
	opening    = "\ufdd0" // a "${" that is only text
	ownOpening = "\ufdd1" // one that starts a variable of Paddock's
	dollar     = "\ufdd2"
	backslash  = "\ufdd3"
)

// convert rewrites a text's variables and secrets as Paddock's. label is the flag or name that it is the value of.
func (d *draft) convert(label, text string) string {
	return d.convertFrom(d.config.Harness, label, text)
}

func (d *draft) convertFrom(syntax harness.Harness, label, text string) string {
	text = syntax.Expand(text, func(v harness.Variable) string { return strings.Replace(d.reference(label, v), "${", ownOpening, 1) })
	// Any "${" that is left was no variable to the harness.
	return d.conceal(label, strings.NewReplacer("${", opening, ownOpening, "${").Replace(text))
}

// conceal makes a setting of each secret in a text. So it does of any other text that Paddock would take for a variable.
func (d *draft) conceal(label, text string) string {
	asWritten := strings.NewReplacer(opening, "${").Replace
	text = secret.Replace(label, text, func(value string) string {
		return d.declare(manifest.Setting{Key: keyFor(label), Type: manifest.TypeSecret, Required: true}, asWritten(value))
	})
	pieces := strings.Split(text, opening)
	for i, piece := range pieces[1:] {
		name, _, _ := strings.Cut(piece, "}")
		if like := "${" + name + "}"; (manifest.Variables{}).Expand(like) == like {
			pieces[i+1] = "${" + piece
		} else {
			pieces[i+1] = d.declare(manifest.Setting{Key: "DOLLAR", Type: manifest.TypeString, Required: true}, "$") + "{" + piece
		}
	}
	return strings.Join(pieces, "")
}

// keyFor makes a setting's key of a flag or a variable's name.
func keyFor(label string) string {
	return cmp.Or(strings.ToUpper(strings.ReplaceAll(manifest.NormalName(label), "-", "_")), "SECRET")
}

// reference returns what stands in Paddock for one of the harness's variables.
func (d *draft) reference(label string, v harness.Variable) string {
	switch v.Kind {
	case harness.FromWorkspace:
		return "${workspace}"
	case harness.FromHome:
		return state.UserHome()
	case harness.FromFile:
		path := d.absolute(v.Name)
		if !filepath.IsAbs(v.Name) && !strings.HasPrefix(v.Name, "~") {
			path = filepath.Join(filepath.Dir(d.config.Path), v.Name)
		}
		return d.declare(manifest.Setting{Key: keyFor(label), Type: manifest.TypeSecret, Required: true}, strings.TrimSpace(d.readFile(path)))
	case harness.FromHarness:
		d.problem(fmt.Errorf("it uses %s, which only %s can fill in", v.Written, d.config.Harness.Title()))
		return ""
	}
	return d.variable(label, v)
}

func (d *draft) variable(label string, v harness.Variable) string {
	setting, value, hidden := manifest.Setting{Key: v.Name, Type: manifest.TypeString, Default: v.Default}, "", false
	if v.Kind == harness.FromInput {
		input := d.config.Input(v.Name)
		setting.Description, setting.Default, hidden = input.Description, input.Default, input.Secret
	} else {
		value = os.Getenv(v.Name)
	}
	setting.Required = setting.Default == nil
	known := cmp.Or(value, *cmp.Or(setting.Default, new("")))
	if hidden || secret.In(label, known) || secret.In(v.Name, known) || known == "" && (credential.Named(label) || credential.Named(v.Name)) {
		setting.Type, setting.Default, value = manifest.TypeSecret, nil, known
	}
	return d.declare(setting, value)
}

// declare adds a setting, under a suffix if its key is taken by another, and returns the reference to it.
func (d *draft) declare(setting manifest.Setting, value string) string {
	for n, base := 2, setting.Key; ; n++ {
		i := slices.IndexFunc(d.Settings, func(other manifest.Setting) bool { return other.Key == setting.Key })
		if i < 0 {
			d.Settings = append(d.Settings, setting)
			break
		}
		if other := d.Settings[i]; d.values[setting.Key] == value && other.Type == setting.Type && other.Required == setting.Required &&
			*cmp.Or(other.Default, new("")) == *cmp.Or(setting.Default, new("")) {
			break
		}
		setting.Key = fmt.Sprintf("%s_%d", base, n)
	}
	if value != "" {
		d.values[setting.Key] = value
	}
	return manifest.SettingVariable(setting.Key)
}
