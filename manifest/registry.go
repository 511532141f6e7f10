package manifest

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"paddock/manifest/launcher"
)

// readRegistry reads the MCP registry's server.json, which points at code and holds none.
func readRegistry(root *table) *Plugin {
	camelCaseKeys(root.node)
	p := newForeign(root, Registry)
	p.AskHosts = true
	if strings.ContainsAny(p.ID, "<>") {
		root.problem("name", "this is a template: its name is still %q; fill in its <placeholders>", p.ID)
		return nil
	}
	// Many entries are called "mcp" or the like, and told apart only by their namespace.
	if namespace, _, _ := strings.Cut(p.ID, "/"); slices.Contains([]string{"mcp", "server", "mcp-server"}, p.Name) {
		p.Name = cmp.Or(NormalName(namespace[strings.LastIndexByte(namespace, '.')+1:]), p.Name)
	}
	if remote := chooseRemote(root); remote != nil {
		p.readRemote(remote)
		return p
	}
	t := choosePackage(root)
	if t == nil {
		return nil
	}
	p.Version = cmp.Or(t.text("version"), p.Version, root.table("versionDetail").text("version"))
	if registryType(t) == "mcpb" {
		p.Download = &Download{URL: identifier(t), SHA256: strings.ToLower(t.text("fileSha256"))}
		return p
	}
	if t.has("fileSha256") {
		p.cannot("fileSha256", "the package is checked against its registry's own digest instead")
	}
	s := Server{Command: "npx", Args: []string{"-y"}}
	if registryType(t) == "pypi" {
		s = Server{Command: "uvx"}
	}
	spec := strings.TrimSuffix(identifier(t)+"@"+t.text("version"), "@")
	s.Args = append(s.Args, p.registryArguments(t, "runtimeArguments")...)
	// Some entries spell the whole launch out, package and all.
	if !slices.ContainsFunc(s.Args, func(arg string) bool { return arg == identifier(t) || arg == spec }) {
		s.Args = append(s.Args, spec)
	} else if i := slices.Index(s.Args, identifier(t)); i >= 0 {
		s.Args[i] = spec
	}
	s.Args = append(s.Args, p.registryArguments(t, "packageArguments")...)
	for _, variable := range t.tables("environmentVariables") {
		if s.Env == nil {
			s.Env = map[string]string{}
		}
		name := variable.text("name")
		s.Env[name] = p.registryValue(variable, name)
	}
	p.addServer(s)
	return p
}

// camelCaseKeys adds today's spelling of each key of the registry's first dialect, such as registry_name.
func camelCaseKeys(n *node) {
	for _, item := range n.items {
		camelCaseKeys(item)
	}
	for _, key := range n.keys {
		camelCaseKeys(n.fields[key])
		words := strings.Split(key, "_")
		for i, word := range words[1:] {
			words[i+1] = strings.ToUpper(word[:min(1, len(word))]) + word[min(1, len(word)):]
		}
		if camel := strings.Join(words, ""); n.fields[camel] == nil {
			n.fields[camel] = n.fields[key]
		}
	}
}

func registryType(t *table) string { return cmp.Or(t.text("registryType"), t.text("registryName")) }

func identifier(t *table) string { return cmp.Or(t.text("identifier"), t.text("name")) }

// chooseRemote returns the remote to use, if there is no package that Paddock can run. The older transport comes last.
func chooseRemote(root *table) *table {
	remotes := root.tables("remotes")
	if len(remotes) == 0 || slices.ContainsFunc(root.tables("packages"), func(t *table) bool { return whyUnusable(t) == "" }) {
		return nil
	}
	return remotes[max(0, slices.IndexFunc(remotes, func(t *table) bool { return cmp.Or(t.text("type"), t.text("transportType")) != "sse" }))]
}

// choosePackage returns the first package that Paddock can run, or else says why each will not do.
func choosePackage(root *table) *table {
	packages := root.tables("packages")
	if i := slices.IndexFunc(packages, func(t *table) bool { return whyUnusable(t) == "" }); i >= 0 {
		return packages[i]
	}
	for _, t := range packages {
		t.problem("", "package %q %s", identifier(t), whyUnusable(t))
	}
	if len(root.reader.problems) == 0 {
		root.problem("packages", "there is no package to install; list one from npm or PyPI, an MCPB bundle, or a remote")
	}
	return nil
}

func whyUnusable(t *table) string {
	const remedy = "; install its program yourself, then use `paddock add`"
	typ, id := registryType(t), identifier(t)
	public := map[string]string{"npm": launcher.PublicNPM, "pypi": launcher.PublicPyPI}[typ]
	base, err := url.Parse(t.text("registryBaseUrl"))
	switch transport := cmp.Or(t.table("transport").text("type"), "stdio"); {
	case typ == "oci" || typ == "docker":
		return "is a container image, which cannot start inside the sandbox" + remedy
	case public == "" && typ != "mcpb":
		return fmt.Sprintf("comes from %q, and Paddock installs from npm, pypi and mcpb", typ) + remedy
	case transport != "stdio":
		return fmt.Sprintf("speaks %s, and Paddock runs servers on stdio; if it has a flag for stdio, use `paddock add`", transport)
	case id == "" || id[0] == '-' || strings.ContainsAny(id+t.text("version"), "<>{} "):
		return "has a name or version that is missing or still a placeholder; fill it in"
	case typ == "mcpb":
		if sum, err := hex.DecodeString(t.text("fileSha256")); err != nil || len(sum) != 32 {
			return "has no valid fileSha256, so its download cannot be checked; add the bundle's SHA-256"
		}
	case err != nil || base.String() != "" && base.Host != public:
		// The same name in the person's registry may be someone else's code.
		return "comes from a registry of its own; configure that as yours, then use `paddock add`"
	}
	return ""
}

func (p *Plugin) registryArguments(t *table, key string) []string {
	var args []string
	for i, arg := range t.tables(key) {
		flag := ""
		if arg.text("type") == "named" {
			flag = arg.text("name")
		}
		hint := cmp.Or(strings.TrimLeft(flag, "-"), arg.text("valueHint"), arg.text("name"), fmt.Sprintf("argument_%d", i+1))
		args = append(args, p.registryArgument(arg, flag, hint)...)
	}
	return args
}

func (p *Plugin) registryArgument(arg *table, flag, hint string) []string {
	if flag != "" && !slices.ContainsFunc([]string{"value", "default", "valueHint", "format", "choices", "description"}, arg.has) {
		return []string{flag} // a bare switch, such as -y
	}
	value := p.registryValue(arg, hint)
	key, isSetting := strings.CutPrefix(wholeVariable(value), settingsPrefix)
	s, _ := p.Setting(key)
	switch {
	case isSetting && flag != "" && s.Type == TypeBoolean:
		return []string{optionalVariable(key, flag+"=")}
	case isSetting && flag != "":
		return []string{optionalVariable(key, flag+" ")}
	case isSetting:
		return []string{optionalVariable(key, "")}
	case flag != "" && value == "":
		return []string{flag}
	case flag != "":
		return []string{flag, value}
	}
	return []string{value}
}

// registryValue returns an input's fixed value, with its {variables} made settings, or else a setting for all of it.
func (p *Plugin) registryValue(input *table, name string) string {
	if !input.has("value") {
		return p.registrySetting(input, name)
	}
	return p.registryTemplate(input, input.scalar("value"))
}

// registryTemplate makes settings of the {variables} in one of an input's texts.
func (p *Plugin) registryTemplate(input *table, value string) string {
	variables := input.table("variables")
	var pairs []string
	for _, variable := range variables.node.keys {
		pairs = append(pairs, "{"+variable+"}", p.registrySetting(variables.table(variable), variable))
	}
	return strings.NewReplacer(pairs...).Replace(value)
}

func (p *Plugin) registrySetting(input *table, name string) string {
	s := Setting{
		Key:  strings.Join(strings.FieldsFunc(name, func(r rune) bool { return r != '-' && !unicode.In(r, unicode.L, unicode.Nd) }), "_"),
		Type: TypeString, Description: input.text("description"), Default: readDefault(input),
		Required: input.flag("isRequired"), Multiple: input.flag("isRepeated"), Choices: input.texts("choices"),
	}
	switch format := input.text("format"); {
	case input.flag("isSecret"):
		s.Type = TypeSecret
	case len(s.Choices) > 0:
		s.Type = TypeChoice
	case format == "filepath":
		s.Type, s.Access = TypePath, AccessWrite
	case format == TypeNumber || format == TypeBoolean:
		s.Type = format
	}
	// Inputs that share a name are one setting only if they are alike.
	for base, n := s.Key, 2; n <= maxShown; n++ {
		earlier, taken := p.Setting(s.Key)
		if !taken {
			break
		}
		if earlier.Type == s.Type && earlier.Description == s.Description {
			return SettingVariable(s.Key)
		}
		s.Key = fmt.Sprintf("%s_%d", base, n)
	}
	p.addSetting(s)
	return SettingVariable(s.Key)
}
