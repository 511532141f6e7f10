package acceptance

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

// A pageServer is a running `paddock ui`.
type pageServer struct{ URL, Link string }

func (p pageServer) port() string { return p.URL[strings.LastIndex(p.URL, ":")+1:] }

// ui runs `paddock ui` until the test ends.
func (m *machine) ui(flags ...string) (page pageServer) {
	m.t.Helper()
	// Not m.command, whose time limit is for one step: on a busy machine a whole test takes longer.
	cmd := exec.Command(binary(m.t), append([]string{"ui", "--listen", "0", "--json"}, flags...)...)
	cmd.Dir, cmd.Env, cmd.Stderr = m.workspace, m.env, m.t.Output()
	stdout, err := cmd.StdoutPipe()
	check(m.t, err)
	check(m.t, cmd.Start())
	m.t.Cleanup(func() {
		check(m.t, cmd.Process.Signal(syscall.SIGTERM))
		defer time.AfterFunc(timeout, func() { _ = cmd.Process.Kill() }).Stop() // Wait then fails
		check(m.t, cmd.Wait())
	})
	check(m.t, json.NewDecoder(stdout).Decode(&page))
	return page
}

// A browser is one tab of a headless browser. Elements are named by XPath.
type browser struct {
	t *testing.T
	driver
}

type driver interface {
	// evaluate returns the value of an expression that gives a string.
	evaluate(expression string) (string, error)
	keys(text string) error
}

// chromium is a tab of Chromium.
type chromium struct{ ctx context.Context }

func (c chromium) evaluate(expression string) (string, error) {
	ctx, cancel := context.WithTimeout(c.ctx, timeout)
	defer cancel()
	return chromedp.Run(ctx, chromedp.Evaluate[string](expression))
}

func (c chromium) keys(text string) error { return c.do(chromedp.KeyEvent(text)) }

func (c chromium) do(steps ...chromedp.Action[chromedp.Void]) error {
	ctx, cancel := context.WithTimeout(c.ctx, timeout)
	defer cancel()
	return chromedp.Do(ctx, steps...)
}

// startChromium starts one that can look up no host.
func startChromium(more ...chromedp.ExecAllocatorOption) (_ context.Context, stop func(), _ error) {
	home, err := os.MkdirTemp(buildDir, "chromium")
	path, _ := exec.LookPath("chromium") // the test has made sure of it
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.NoInheritEnv, chromedp.Env("PATH="+os.Getenv("PATH"), "HOME="+home), chromedp.UserDataDir(filepath.Join(home, "profile")),
		chromedp.DisableGPU, chromedp.WindowSize(1200, 1400), chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("allow-loopback-in-peer-connection", true), // or WebRTC sends nothing where loopback is the only network
		chromedp.WSURLReadTimeout(timeout))
	ctx, kill := chromedp.NewExecAllocator(context.Background(), append(options, more...)...)
	ctx, _ = chromedp.NewContext(ctx)
	if err == nil {
		err = chromedp.Do(ctx)
	}
	return ctx, func() {
		_ = chromedp.Cancel(ctx) // it is killed next, if it has not closed
		kill()
	}, err
}

// sharedChromium serves every test that needs no flag of its own. Each test's page has its own port, and so its own storage.
var sharedChromium = sync.OnceValues(func() (context.Context, error) {
	ctx, stop, err := startChromium()
	afterAll = append(afterAll, stop)
	return ctx, err
})

// browse opens an address in Chromium.
func (m *machine) browse(address string, flags ...chromedp.ExecAllocatorOption) browser {
	m.t.Helper()
	need(m.t, "chromium")
	start := sharedChromium
	if len(flags) > 0 {
		start = func() (context.Context, error) {
			ctx, stop, err := startChromium(flags...)
			m.t.Cleanup(stop)
			return ctx, err
		}
	}
	ctx, err := start()
	check(m.t, err)
	return browser{m.t, chromium{ctx}}.openTab(address)
}

// openTab gives the tab a window of its own, since a hidden one does not follow changes.
func (b browser) openTab(address string) browser {
	b.t.Helper()
	ctx, closeTab := chromedp.NewContext(b.driver.(chromium).ctx, chromedp.WithNewWindow(true))
	b.t.Cleanup(closeTab)
	check(b.t, chromedp.Do(ctx)) // the tab lasts as long as the context of its first step
	tab := browser{b.t, chromium{ctx}}
	tab.do("opening a tab", chromedp.Navigate(address))
	return tab
}

func (b browser) do(what string, steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := b.driver.(chromium).do(steps...); err != nil {
		b.t.Fatalf("%s: %v", what, err)
	}
}

// until waits for an expression to be true in the page.
func (b browser) until(expression string) {
	b.t.Helper()
	for began := time.Now(); ; time.Sleep(min(10*time.Millisecond+time.Since(began)/4, 500*time.Millisecond)) {
		if holds, err := b.evaluate("String(Boolean(" + expression + "))"); holds == "true" {
			return
		} else if time.Since(began) > timeout/3 {
			text, _ := b.evaluate("document.body.innerText")
			b.t.Fatalf("waited in vain for %s (%v); the page says:\n%s", expression, err, text)
		}
	}
}

// visit goes to a view once the page has signed in, and waits until the view before has gone.
func (b browser) visit(path string) {
	b.t.Helper()
	b.until(`document.querySelector("nav") && (window.left = document.querySelector(".view")) && (location.hash = ` + toJSON(path) + `)`)
	b.until(`!left.isConnected`)
}

// holds waits for the field with a name to have a value.
func (b browser) holds(name, value string) {
	b.t.Helper()
	b.until(fmt.Sprintf("document.getElementsByName(%q)[0]?.value === %s", name, toJSON(value)))
}

// noteToasts keeps the toasts that follow a key, since one of success is gone after four seconds.
const noteToasts = `window.toasted = "", window.watcher ??= (() => {
	const toasts = document.getElementById("toasts"), watcher = new MutationObserver(() => (toasted += toasts.innerText));
	return watcher.observe(toasts, { childList: true }), watcher;
})()`

// sees waits for the page to show each text.
func (b browser) sees(texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.until(fmt.Sprintf("(document.body.innerText + window.toasted).includes(%s)", toJSON(text)))
	}
}

func find(xpath string) string {
	return fmt.Sprintf("document.evaluate(%s, document, null, XPathResult.FIRST_ORDERED_NODE_TYPE).singleNodeValue", toJSON(xpath))
}

func (b browser) element(xpath string) chromedp.JSPath {
	b.t.Helper()
	b.until(find(xpath))
	return chromedp.JSPath(find(xpath))
}

// press works the link or control with this label, by keyboard.
func (b browser) press(label string) {
	b.t.Helper()
	b.typeInto(fmt.Sprintf(`(//*[self::a or self::button or self::summary][not(@aria-busy)]`+
		`[normalize-space(text())=%[1]q or @aria-label=%[1]q or .//strong=%[1]q or span=%[1]q])[last()]`, label), "\r")
}

func (b browser) typeInto(xpath, text string) {
	b.t.Helper()
	// Finding and focusing are one step, since a view that is redrawn may replace the element in between.
	b.until(fmt.Sprintf("((found) => (found?.focus(), found && found === document.activeElement))(%s) && (%s)", find(xpath), noteToasts))
	check(b.t, b.keys(text))
}

func (b browser) paste(xpath, text string) {
	b.t.Helper()
	b.typeInto(xpath, "")
	b.until(fmt.Sprintf(`document.execCommand("insertText", false, %s)`, toJSON(text)))
}

// enter fills in a field and presses Enter. Typing would cost three messages to the browser for each letter.
func (b browser) enter(name, text string) {
	b.t.Helper()
	b.paste(fmt.Sprintf(`(//*[@name=%q][not(ancestor::details[not(@open)])])[1]`, name), text)
	check(b.t, b.keys("\r"))
}

// choose picks an option of the select with a name, with the events of a person's choice.
func (b browser) choose(name, value string) {
	b.t.Helper()
	option := find(fmt.Sprintf(`//select[@name=%q]/option[@value=%q]`, name, value))
	b.until(`((option) => option && (option.selected = true) && ["input", "change"].every((type) =>
		option.parentNode.dispatchEvent(new Event(type, { bubbles: true }))))(` + option + `)`)
}

// doubleClick clicks twice at one point, whatever is there by the second time.
func (b browser) doubleClick(xpath string) {
	b.t.Helper()
	b.element(xpath)
	box, err := b.evaluate(`((found) => (found.scrollIntoView(), JSON.stringify(found.getBoundingClientRect())))(` + find(xpath) + `)`)
	check(b.t, err)
	var at struct{ X, Y float64 }
	check(b.t, json.Unmarshal([]byte(box), &at))
	b.do("clicking", chromedp.MouseClickXY(at.X+9, at.Y+9), chromedp.Sleep(200*time.Millisecond), chromedp.MouseClickXY(at.X+9, at.Y+9, chromedp.ClickCount(2)))
}

// approveAll takes the approval that is shown to its end.
func (b browser) approveAll(name string) {
	b.t.Helper()
	b.press("Grant all")
	b.press("Continue")
	b.press("Approve " + name)
	b.element(`//button[@aria-label="Enabled"]`)
}
