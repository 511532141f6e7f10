package web

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"paddock/manifest"
	"paddock/manifest/bounded"
	"paddock/supervisor/plugin"
)

//go:embed page
var page embed.FS

const (
	framesPath  = "/frames/"
	maxPageFile = 16 << 20
)

// pageFile serves the page. It can load only its own files, and cannot turn a string into markup.
func (c *call) pageFile(w http.ResponseWriter) error {
	w.Header().Set("Content-Security-Policy", "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "+
		"connect-src 'self'; frame-src http://"+c.request.Host+framesPath+"; base-uri 'none'; form-action 'none'; "+
		"frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'")
	w.Header().Set("Cross-Origin-Opener-Policy", "same-origin")
	return c.serveOwn(w, cmp.Or(c.request.PathValue("file"), "index.html"))
}

func (c *call) serveOwn(w http.ResponseWriter, name string) error {
	content, err := page.ReadFile("page/" + name)
	if err != nil {
		return errNoFile(name)
	}
	http.ServeContent(w, c.request, name, time.Time{}, bytes.NewReader(content))
	return nil
}

func errNoFile(name string) error {
	return failf(http.StatusNotFound, "there is no file %.100q", name)
}

type frame struct {
	Base string `json:"base" jsonschema:"followed by the name of one of its pages, the address of a frame"`
}

// openFrame gives out where a plugin's own files are. A frame cannot send a token, so the address is the proof.
func (c *call) openFrame(none) (frame, error) {
	p, err := c.framed()
	if err != nil {
		return frame{}, err
	}
	return frame{c.frameBase(p)}, nil
}

// framed returns the plugin, if its pages may run: they are its code like any other.
func (c *call) framed() (*plugin.Plugin, error) {
	p, err := c.state.Plugin(c.ctx, c.name(), c.place())
	if err == nil && (!p.Approved || !p.Enabled) {
		err = fmt.Errorf("%s's own pages are shown only while it is approved and enabled", p.Name)
	}
	return p, err
}

func (c *call) frameBase(p *plugin.Plugin) string {
	mac := hmac.New(sha256.New, []byte(c.frameKey))
	fmt.Fprint(mac, p.Record.ID, "/", p.Version.ID)
	return framesPath + p.Name + "/" + hex.EncodeToString(mac.Sum(nil)[:16]) + "/"
}

// frameFile serves a plugin's page or one of its assets, under a policy that lets it load nothing else.
func (c *call) frameFile(w http.ResponseWriter) error {
	name := c.request.PathValue("file")
	p, err := c.framed()
	if err != nil || !hmac.Equal([]byte(c.frameBase(p)+name), []byte(c.request.URL.Path)) {
		return errNoFile(name)
	}
	origin := "http://" + c.request.Host
	own := origin + c.frameBase(p)
	header := w.Header()
	header.Set("Content-Security-Policy", fmt.Sprintf("sandbox allow-scripts allow-forms; default-src 'none'; "+
		"script-src %[1]s 'unsafe-inline'; style-src %[1]s 'unsafe-inline'; img-src %[1]s data: blob:; font-src %[1]s data:; "+
		"base-uri 'none'; form-action 'none'; frame-ancestors %[2]s", own, origin))
	confine(header, own)

	switch {
	case name == "paddock.js" || name == "paddock.css":
		return c.serveOwn(w, name)
	case name == manifest.SettingsPage || slices.ContainsFunc(p.Manifest.Pages, func(page manifest.Page) bool { return page.File == name }):
		content, err := readPackageFile(p, name)
		if err != nil {
			return err
		}
		header.Set("Content-Type", "text/html; charset=utf-8")
		// Without crossorigin, a browser keeps the script's rejected promises from the page's error handlers.
		fmt.Fprintf(w, `<!doctype html><meta name="color-scheme" content="light dark"><script crossorigin src="%spaddock.js"></script>%s`, own, bytes.TrimPrefix(content, []byte("\uFEFF")))
		return nil
	case strings.HasPrefix(name, manifest.AssetsDir+"/") && fs.ValidPath(name):
		content, err := readPackageFile(p, name)
		if err != nil {
			return err
		}
		// As a document of its own, an asset would run without paddock.js.
		header.Set("Content-Security-Policy", "sandbox; default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'")
		http.ServeContent(w, c.request, path.Base(name), time.Time{}, bytes.NewReader(content))
		return nil
	}
	return errNoFile(name)
}

// confine keeps a frame to the addresses under own. It covers what a content security policy
// does not: WebRTC, and connections and look-ups that are made ahead of need.
func confine(header http.Header, own string) {
	header.Set("Connection-Allowlist", fmt.Sprintf(`("%s*"); webrtc=block`, own))
	header.Set("X-DNS-Prefetch-Control", "off")
	header.Set("Access-Control-Allow-Origin", "*") // its modules and fonts are another origin's, since it has none
}

// probeFrame serves a frame that only [confine] keeps from the step "outside", and that tells the page whether it does.
func (c *call) probeFrame(w http.ResponseWriter) error {
	origin := "http://" + c.request.Host
	w.Header().Set("Content-Security-Policy", fmt.Sprintf("sandbox allow-scripts; default-src 'none'; "+
		"script-src 'unsafe-inline'; connect-src %[1]s; frame-ancestors %[1]s", origin))
	confine(w.Header(), origin+framesPath+"probe/inside")
	return c.serveOwn(w, "probe.html")
}

// readPackageFile follows no link out of the package.
func readPackageFile(p *plugin.Plugin, name string) ([]byte, error) {
	root, err := os.OpenRoot(p.Dir)
	if err != nil {
		return nil, errNoFile(name)
	}
	defer root.Close()
	if info, err := root.Stat(name); err != nil || !info.Mode().IsRegular() {
		return nil, errNoFile(name)
	} else if info.Size() > maxPageFile {
		return nil, fmt.Errorf("%s is larger than %d MiB, the limit for a page's files", name, maxPageFile>>20)
	}
	file, err := root.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return bounded.Read(file, maxPageFile)
}
