package catalog

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/renameio/v2"

	"paddock/manifest"
	"paddock/manifest/archive"
	"paddock/manifest/plain"
	"paddock/manifest/signature"
)

// Options say how a catalog is built.
type Options struct {
	Key signature.Key
	Now time.Time
	// NewKey lets the catalog, or a package, be signed by another key than before.
	NewKey bool
	// Check, if set, refuses an unpacked package that could not be installed.
	Check func(dir string, p *manifest.Plugin) error
}

// Build makes a catalog of dir by writing its index and signature there. It lists each archive in dir, having first
// packed each package folder as NAME-VERSION.zip. If any package is bad, it names them all and writes no index.
func Build(ctx context.Context, dir string, options Options) (*Index, error) {
	packErr := eachChild(dir, func(child string, isDir bool) error {
		if !isDir {
			return nil
		}
		return packFolder(ctx, child)
	})
	x := &Index{Format: format, Built: options.Now.UTC().Truncate(time.Second), Key: options.Key.Public()}
	files := map[string]string{}
	listErr := eachChild(dir, func(child string, isDir bool) error {
		if isDir || !archive.Named(child) {
			return nil
		}
		e, err := describe(ctx, child, options)
		if err != nil {
			return err
		}
		spec := e.Name + "@" + e.Version
		if other, taken := files[spec]; taken {
			return fmt.Errorf("it is %s, and so is %s; remove one", spec, other)
		}
		files[spec], x.Packages = e.File, append(x.Packages, e)
		return nil
	})
	if err := errors.Join(packErr, listErr); err != nil {
		return nil, err
	}
	if len(x.Packages) == 0 {
		return nil, fmt.Errorf("%s holds no package; put archives or package folders in it", dir)
	}
	x.sort()
	if err := x.checkSuccession(dir, options.NewKey); err != nil {
		return nil, err
	}
	return x, x.write(dir, options.Key)
}

func eachChild(dir string, visit func(child string, isDir bool) error) error {
	children, err := os.ReadDir(dir)
	errs := []error{err}
	for _, child := range children {
		if strings.HasPrefix(child.Name(), ".") {
			continue
		}
		if err := visit(filepath.Join(dir, child.Name()), child.IsDir()); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", child.Name(), err))
		}
	}
	return errors.Join(errs...)
}

func packFolder(ctx context.Context, dir string) error {
	p, err := loadVersioned(dir)
	if errors.Is(err, manifest.ErrNoManifest) {
		return nil
	} else if err != nil {
		return err
	}
	_, err = archive.Pack(ctx, dir, filepath.Join(filepath.Dir(dir), p.Name+"-"+p.Version+".zip"))
	return err
}

func loadVersioned(dir string) (*manifest.Plugin, error) {
	p, err := manifest.Load(dir)
	if err == nil && p.Version == "" {
		err = errors.New("it has no version; give its manifest one")
	}
	return p, err
}

func describe(ctx context.Context, file string, options Options) (e Entry, err error) {
	err = archive.Within(ctx, file, func(dir, _ string) error {
		p, err := loadVersioned(dir)
		if err != nil {
			return err
		}
		e = Entry{Name: p.Name, Version: p.Version, Description: plain.Line(plain.Blanked(p.Description)), Author: plain.Line(plain.Blanked(p.Author)), Allow: p.Allow}
		switch e.Publisher, err = signature.Verify(ctx, dir); {
		case err == nil && e.Publisher == "" && p.HasModule():
			return errors.New("it is unsigned, and a module runs only with a trusted signature; run `paddock sign` on it")
		case err == nil && options.Check != nil:
			return options.Check(dir, p)
		}
		return err
	})
	if err != nil {
		return e, err
	}
	e.File = filepath.Base(file)
	if e.SHA256, e.Size, err = archive.Digest(file); err == nil && !e.valid() {
		err = errors.New("its name holds an invisible character; rename it")
	}
	return e, err
}

func (x *Index) write(dir string, key signature.Key) error {
	data, err := json.MarshalIndent(x, "", "  ")
	if err != nil {
		return err
	}
	data = append(data, '\n')
	if err := renameio.WriteFile(filepath.Join(dir, IndexFile), data, 0o644); err != nil {
		return err
	}
	return renameio.WriteFile(filepath.Join(dir, SignatureFile), key.Sign(data), 0o644)
}
