package e2e

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/ebb/ebb/internal/testkit"
)

var screenshots = flag.String("screenshots", "", "folder in which to keep pictures of the dashboard")

type tab struct {
	t   *testing.T
	ctx context.Context
}

// chromium runs while any test has a tab in it, since it takes longer to start than most tests compute.
var chromium struct {
	sync.Mutex
	tabs int
	ctx  context.Context
	stop context.CancelFunc
}

// openBrowser returns a tab that shares no cookies or storage with any other.
func openBrowser(t *testing.T) tab {
	chromium.Lock()
	defer chromium.Unlock()
	if chromium.tabs == 0 {
		chromium.ctx, chromium.stop = startChromium(t)
	}
	chromium.tabs++
	ctx, closeTab := chromedp.NewContext(chromium.ctx, chromedp.WithNewBrowserContext())
	t.Cleanup(func() {
		closeTab()
		chromium.Lock()
		defer chromium.Unlock()
		if chromium.tabs--; chromium.tabs == 0 {
			chromium.stop()
		}
	})
	return tab{t, ctx}
}

func startChromium(t *testing.T) (context.Context, context.CancelFunc) {
	path, err := exec.LookPath("chromium")
	if err != nil {
		testkit.Missing(t, "Chromium is not installed; run scripts/setup.sh real")
	}
	program, stop := chromedp.NewExecAllocator(context.Background(),
		append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.NoSandbox,
			chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("no-proxy-server", true))...)
	ctx, _ := chromedp.NewContext(program) // It ends with the program.
	if err := chromedp.Do(ctx); err != nil {
		stop()
		t.Fatal(err)
	}
	return ctx, stop
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	testkit.Check(b.t, chromedp.Do(b.ctx, steps...))
}

func (b tab) eval(script string) string {
	b.t.Helper()
	text, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+script+")"))
	testkit.Check(b.t, err)
	return text
}

// shows waits until an element has all the texts, and returns all that it has.
func (b tab) shows(selector string, texts ...string) (all string) {
	b.t.Helper()
	defer func() {
		if b.t.Failed() {
			b.t.Logf("%s has %q", selector, all)
		}
	}()
	for _, text := range texts {
		testkit.Eventually(b.t, selector+" shows "+text, func() bool {
			all = b.eval(fmt.Sprintf("document.querySelector(%q)?.textContent", selector))
			return strings.Contains(all, text)
		})
	}
	return all
}

// click hits whatever is on top at an element's middle. It is one step, since the
// page may redraw between two.
func (b tab) click(selector string) {
	b.t.Helper()
	const script = `((element) => {
		element?.scrollIntoView({block: 'center'});
		const box = element?.getClientRects()[0];
		const top = box && document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
		return element?.contains(top ?? null) && (top.click(), true);
	})(document.querySelector(%q))`
	testkit.Eventually(b.t, selector+" takes a click", func() bool { return b.eval(fmt.Sprintf(script, selector)) == "true" })
}

// leavesBy clicks on something that loads another page, and waits until that has loaded.
func (b tab) leavesBy(selector string) {
	b.t.Helper()
	b.do(chromedp.WaitVisible(chromedp.CSS(selector)))
	b.eval("window.isOldPage = true")
	b.click(selector)
	testkit.Eventually(b.t, "another page loads", func() bool {
		// A script fails while the page changes.
		loaded, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("!window.isOldPage && document.readyState === 'complete'"))
		return err == nil && loaded
	})
}

// fits checks that the page needs no sideways scrolling, on a phone or on a desk.
func (b tab) fits(name string) {
	for _, width := range []int64{375, 1100} {
		b.do(chromedp.EmulateViewport(width, 600))
		if b.eval("document.documentElement.scrollWidth > innerWidth") == "true" {
			b.t.Errorf("%s is wider than %d pixels", name, width)
		}
		if *screenshots != "" {
			picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
			testkit.Check(b.t, err)
			write(b.t, *screenshots, fmt.Sprintf("%s-%d.png", name, width), string(picture))
		}
	}
}

// open goes to the address that `ebb dashboard` prints, and agrees to whatever the page asks.
func (b tab) open(r *rig) {
	address, _ := r.ebb(0, "", "dashboard")
	b.do(chromedp.Navigate(strings.TrimSpace(address)))
	b.shows("main", "Billing now")
	b.agrees(true)
}

// agrees sets the answer to the page's questions. The last of them is kept in the variable "asked".
func (b tab) agrees(answer bool) {
	b.eval(fmt.Sprintf("asked = '', alert = confirm = (question) => (asked = question, %v)", answer))
}

func (b tab) livesIn(zone string) {
	b.do(func(ctx context.Context, target *chromedp.Target) (chromedp.Void, error) {
		_, err := cdp.Call(ctx, target, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: zone})
		return chromedp.Void{}, err
	})
}

// rows has a line for each row of an element's tables.
func (b tab) rows(selector string) string {
	return b.eval(fmt.Sprintf(`[...document.querySelectorAll(%q)].map((row) => [...row.cells].map((cell) => cell.textContent).join(' ') + '\n').join('')`,
		selector+" tbody tr"))
}

func (b tab) goTo(hash string) { b.eval(fmt.Sprintf("location.hash = %q", hash)) }

func (b tab) types(selector, keys string) { b.do(chromedp.SendKeys(chromedp.CSS(selector), keys)) }

// set gives a control its value, as a paste or a pick does.
func (b tab) set(selector, value string) {
	b.do(chromedp.WaitVisible(chromedp.CSS(selector)))
	b.eval(fmt.Sprintf("Object.assign(document.querySelector(%q), {value: %q}).dispatchEvent(new Event('change'))", selector, value))
}

// until waits for a condition in JavaScript.
func (b tab) until(condition string) {
	b.t.Helper()
	defer func() {
		if b.t.Failed() {
			b.t.Logf("the page has %q", b.eval("document.body.innerText"))
		}
	}()
	testkit.Eventually(b.t, condition, func() bool { return b.eval(condition) == "true" })
}

func (b tab) plan(spec string) {
	b.set("#spec", spec)
	b.click("#show-plan:enabled")
}

// saves clicks on an output, and waits until a file of that name has the text.
func (b tab) saves(selector, name, text string) {
	downloads := b.t.TempDir()
	b.do(func(ctx context.Context, target *chromedp.Target) (chromedp.Void, error) {
		_, err := cdp.Call(ctx, target, browser.SetDownloadBehavior,
			browser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: downloads, BrowserContextID: chromedp.FromContext(ctx).BrowserContextID})
		return chromedp.Void{}, err
	})
	b.click(selector)
	testkit.Eventually(b.t, name+" is saved", func() bool {
		data, _ := os.ReadFile(filepath.Join(downloads, name)) // It is missing until then.
		return string(data) == text
	})
}
