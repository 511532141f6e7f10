package acceptance

import (
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"paddock/manifest"
)

// unseen are named like limits, but size a buffer, a retry or a cache, or repeat a limit of the kernel's.
var unseen = strings.Fields(`maxPosition maxDigits maxRereads maxOutline maxAttribute maxHello maxTries maxHead maxPacket MaxBatch
	quoteLimit supervisor/project.maxNesting sessionKept sandbox/paths.maxLinks maxIdleIndexes threadsKept checkoutsKept`)

// TestTheTableOfLimits compares each figure in docs/limits.md with the constant that it links to, and looks for any that is missing.
func TestTheTableOfLimits(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../../docs/limits.md")
	check(t, err)
	code, listed := readConstants(t), map[string]bool{}
	units := map[string]int64{
		"": 1, "KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30, "s": int64(time.Second), "minute": int64(time.Minute), "minutes": int64(time.Minute),
	}
	for _, link := range regexp.MustCompile(`\[([\d,]+) ?(\w*)]\(\.\./([\w/]+) "(\w+)"\)`).FindAllStringSubmatch(string(page), -1) {
		number, err := strconv.ParseInt(strings.ReplaceAll(link[1], ",", ""), 10, 64)
		check(t, err)
		value, _ := constant.Int64Val(code.value(link[3], ast.NewIdent(link[4])))
		if usual, isKey := (manifest.Limits{}).WithDefaults().Get(link[4]); isKey {
			value = int64(usual)
		}
		if listed[link[3]+"."+link[4]] = true; value != number*units[link[2]] {
			t.Errorf("docs/limits.md has %s, and the code has %d", link[0], value)
		}
	}
	names := []string{}
	for _, key := range manifest.LimitKeys() {
		names = append(names, "manifest."+key)
	}
	isLimit := regexp.MustCompile(`\.([mM]ax[A-Z]\w*|\w+Kept|\w+Limit)$`)
	for name := range code {
		if isLimit.MatchString(name) && !slices.Contains(unseen, name) && !slices.Contains(unseen, path.Ext(name)[1:]) {
			names = append(names, name)
		}
	}
	for _, name := range names {
		if !listed[name] {
			t.Errorf("docs/limits.md lacks %s", name)
		}
	}
}

// constants are the product's, by folder and name, as in "manifest/tree.MaxBytes".
type constants map[string]ast.Expr

func readConstants(t *testing.T) constants {
	all, root := constants{}, os.DirFS("../../..")
	for _, room := range []string{"capability", "cmd/paddock", "manifest", "mcpbridge", "sandbox", "supervisor"} {
		check(t, fs.WalkDir(root, room, func(name string, _ fs.DirEntry, err error) error {
			if err != nil || path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") || strings.Contains(name, "testdata") {
				return err
			}
			file, err := parser.ParseFile(token.NewFileSet(), "../../../"+name, nil, parser.SkipObjectResolution)
			check(t, err)
			for _, declaration := range file.Decls {
				if group, ok := declaration.(*ast.GenDecl); ok && group.Tok == token.CONST {
					for _, spec := range group.Specs {
						for i, value := range spec.(*ast.ValueSpec).Values {
							all[path.Dir(name)+"."+spec.(*ast.ValueSpec).Names[i].Name] = value
						}
					}
				}
			}
			return nil
		}))
	}
	all["time.Second"] = &ast.BasicLit{Kind: token.INT, Value: "1e9"}
	all["time.Minute"] = &ast.BasicLit{Kind: token.INT, Value: "60e9"}
	return all
}

// value works out an expression of the package in a folder.
func (c constants) value(folder string, expression ast.Expr) constant.Value {
	switch e := expression.(type) {
	case *ast.BasicLit:
		return constant.ToInt(constant.MakeFromLiteral(e.Value, token.FLOAT, 0))
	case *ast.Ident:
		return c.value(folder, c[folder+"."+e.Name])
	case *ast.SelectorExpr:
		for name, value := range c {
			if path.Base(name) == e.X.(*ast.Ident).Name+"."+e.Sel.Name {
				return c.value(strings.TrimSuffix(name, "."+e.Sel.Name), value)
			}
		}
	case *ast.BinaryExpr:
		x, y := c.value(folder, e.X), c.value(folder, e.Y)
		if bits, _ := constant.Uint64Val(y); e.Op == token.SHL {
			return constant.Shift(x, e.Op, uint(bits))
		}
		return constant.BinaryOp(x, e.Op, y)
	}
	return constant.MakeUnknown()
}
