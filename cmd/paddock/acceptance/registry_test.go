package acceptance

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha512"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
)

// A registry serves npm packages and Python wheels on loopback.
type registry struct {
	*httptest.Server
	t *testing.T

	mu       sync.Mutex
	files    map[string][]byte
	versions map[string]object // of each npm package
}

// newRegistry starts a registry, which wants token for its npm packages.
func newRegistry(t *testing.T, token string) *registry {
	r := &registry{t: t, files: map[string][]byte{}, versions: map[string]object{}}
	r.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.mu.Lock()
		defer r.mu.Unlock()
		switch body, ok := r.files[request.URL.Path]; {
		case strings.HasPrefix(request.URL.Path, "/greeter") && request.Header.Get("Authorization") != "Bearer "+token:
			w.WriteHeader(http.StatusUnauthorized)
		case !ok:
			http.NotFound(w, request)
		default:
			_, _ = w.Write(body)
		}
	}))
	t.Cleanup(r.Close)
	return r
}

func (r *registry) publish(path string, body []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.files[path] = body
}

// publishNPM adds a version of "greeter", whose install script writes down what it can see.
func (r *registry) publishNPM(version, server, script string) {
	r.publishPackage(object{"name": "greeter", "version": version, "bin": object{"greet": "server.js"}, "scripts": object{"postinstall": script}}, server)
}

// publishPackage adds an npm package with this package.json and server.js.
func (r *registry) publishPackage(manifest object, server string) {
	r.publishFiles(manifest, fstest.MapFS{
		"package.json": {Data: []byte(toJSON(manifest))}, "server.js": {Data: []byte(server)},
	})
}

// publishInstalled adds real packages from a node_modules folder, with those of their dependencies that it holds.
func (r *registry) publishInstalled(modules string, names ...string) {
	for _, name := range names {
		var manifest object
		text, err := os.ReadFile(filepath.Join(modules, name, "package.json"))
		if err != nil || r.versions[name] != nil {
			continue
		}
		check(r.t, json.Unmarshal(text, &manifest))
		r.publishFiles(manifest, os.DirFS(filepath.Join(modules, name)))
		for _, key := range []string{"dependencies", "optionalDependencies"} {
			needed, _ := manifest[key].(object)
			r.publishInstalled(filepath.Join(modules, name, "node_modules"), slices.Collect(maps.Keys(needed))...)
			r.publishInstalled(modules, slices.Collect(maps.Keys(needed))...)
		}
	}
}

func (r *registry) publishFiles(manifest object, content fs.FS) {
	name, version := manifest["name"].(string), manifest["version"].(string)
	var packed bytes.Buffer
	zipped, _ := gzip.NewWriterLevel(&packed, gzip.NoCompression) // the level is valid
	files := tar.NewWriter(zipped)
	check(r.t, fs.WalkDir(content, ".", func(name string, entry fs.DirEntry, err error) error {
		if name == "node_modules" {
			return fs.SkipDir
		} else if err != nil || !entry.Type().IsRegular() {
			return err
		}
		text, err := fs.ReadFile(content, name)
		check(r.t, errors.Join(err, files.WriteHeader(&tar.Header{Name: "package/" + name, Mode: 0o755, Size: int64(len(text))})))
		_, err = files.Write(text)
		return err
	}))
	check(r.t, files.Close())
	check(r.t, zipped.Close())
	sum, file := sha512.Sum512(packed.Bytes()), "/"+name+"/-/"+name+"-"+version+".tgz"
	manifest["dist"] = object{"tarball": r.URL + file, "integrity": "sha512-" + base64.StdEncoding.EncodeToString(sum[:])}
	if r.versions[name] == nil {
		r.versions[name] = object{}
	}
	r.versions[name][version] = manifest
	r.publish(file, packed.Bytes())
	r.publish("/"+name, []byte(toJSON(object{"name": name, "dist-tags": object{"latest": version}, "versions": r.versions[name]})))
}

// publishWheel adds the Python package "py-greeter", whose command calls main.
func (r *registry) publishWheel(version, module string) {
	wheel, info := "py_greeter-"+version+"-py3-none-any.whl", "py_greeter-"+version+".dist-info/"
	var packed bytes.Buffer
	files := zip.NewWriter(&packed)
	for name, text := range map[string]string{
		"py_greeter.py":           module,
		info + "METADATA":         "Metadata-Version: 2.1\nName: py-greeter\nVersion: " + version + "\n",
		info + "WHEEL":            "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		info + "entry_points.txt": "[console_scripts]\npy-greeter = py_greeter:main\n",
		info + "RECORD":           "",
	} {
		file, err := files.Create(name)
		check(r.t, err)
		_, err = io.WriteString(file, text)
		check(r.t, err)
	}
	check(r.t, files.Close())
	r.publish("/files/"+wheel, packed.Bytes())
	r.publish("/simple/py-greeter/", fmt.Appendf(nil, `<!doctype html><a href="/files/%s">%[1]s</a>`, wheel))
}
