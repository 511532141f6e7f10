package acceptance

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
)

// A pageServer is a running `paddock ui`.
type pageServer struct{ URL, Link string }

func (p pageServer) port() string { return p.URL[strings.LastIndex(p.URL, ":")+1:] }

// ui runs `paddock ui` until the test ends.
func (m *machine) ui() (page pageServer) {
	m.t.Helper()
	cmd := m.command(binary(m.t), "ui", "--listen", "0", "--json")
	cmd.Stderr = m.t.Output()
	stdout, err := cmd.StdoutPipe()
	check(m.t, err)
	check(m.t, cmd.Start())
	m.t.Cleanup(func() {
		check(m.t, cmd.Process.Signal(syscall.SIGTERM))
		check(m.t, cmd.Wait())
	})
	check(m.t, json.NewDecoder(stdout).Decode(&page))
	return page
}

// A browser is a tab of headless Chromium. Elements are named by XPath.
type browser struct {
	t   *testing.T
	ctx context.Context
}

// browse opens an address in a new Chromium, which can look up no host.
func (m *machine) browse(address string, more ...chromedp.ExecAllocatorOption) browser {
	t := m.t
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(need(t, "chromium")), chromedp.NoInheritEnv, chromedp.Env(m.env...), chromedp.UserDataDir(m.path("~/chromium")),
		chromedp.DisableGPU, chromedp.WindowSize(1200, 1400), chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.WSURLReadTimeout(timeout))
	ctx, cancel := context.WithTimeout(context.Background(), 2*timeout) // for all its steps together
	ctx, stop := chromedp.NewExecAllocator(ctx, append(options, more...)...)
	ctx, _ = chromedp.NewContext(ctx)
	b := browser{t, ctx}
	t.Cleanup(func() {
		_ = chromedp.Cancel(ctx) // it is killed next, if it has not closed
		stop()
		cancel()
	})
	b.do("opening the page", chromedp.Navigate(address))
	return b
}

func (b browser) openTab(address string) {
	b.t.Helper()
	ctx, closeTab := chromedp.NewContext(b.ctx)
	b.t.Cleanup(closeTab)
	browser{b.t, ctx}.do("opening a tab", chromedp.Navigate(address))
}

func (b browser) do(what string, steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatalf("%s: %v", what, err)
	}
}

// until waits for an expression to be true in the page.
func (b browser) until(expression string) {
	b.t.Helper()
	for deadline := time.Now().Add(timeout / 3); ; time.Sleep(20 * time.Millisecond) {
		if holds, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("Boolean("+expression+")")); holds {
			return
		} else if time.Now().After(deadline) {
			text, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string]("document.body.innerText"))
			b.t.Fatalf("waited in vain for %s (%v); the page says:\n%s", expression, err, text)
		}
	}
}

// sees waits for the page to show each text.
func (b browser) sees(texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.until(fmt.Sprintf("document.body.innerText.includes(%s)", toJSON(text)))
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
	b.until(fmt.Sprintf("((found) => (found?.focus(), found && found === document.activeElement))(%s)", find(xpath)))
	b.do("typing into "+xpath, chromedp.KeyEvent(text))
}
