package e2e

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/ebb/ebb/client"
	"github.com/ebb/ebb/internal/testkit"
)

// middleware answers a request in the server's place, or has next do so.
type middleware func(w http.ResponseWriter, req *http.Request, next http.Handler)

// behindProxy returns the rig as a browser sees it, and a way to meddle with its requests. nil ends that.
func behindProxy(r *rig) (*rig, func(middleware)) {
	address, err := url.Parse(r.Endpoint.URL)
	testkit.Check(r.t, err)
	next := httputil.NewSingleHostReverseProxy(address)
	var current atomic.Value
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if meddle, _ := current.Load().(middleware); meddle != nil {
			meddle(w, req, next)
		} else {
			next.ServeHTTP(w, req)
		}
	}))
	r.t.Cleanup(proxy.Close)
	seen := *r
	seen.Endpoint.URL = proxy.URL
	return &seen, func(meddle middleware) { current.Store(meddle) }
}

func answering(status int) middleware {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) { w.WriteHeader(status) }
}

func TestTheDashboardOutlastsAServerThatFailsOrHangs(t *testing.T) {
	r := dev(t, "")
	proxied, meddle := behindProxy(r)
	b := openBrowser(t)
	b.open(proxied)
	b.shows("#billing", "no pool")

	meddle(answering(http.StatusBadGateway))
	b.until("document.querySelectorAll('#billing.stale, #jobs.stale').length === 2")
	if said := b.shows("#trouble", "502"); said != "The server answered 502." {
		t.Errorf("the banner says %q", said)
	}
	b.fits("trouble")
	released := make(chan struct{})
	meddle(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		select {
		case <-released:
			next.ServeHTTP(w, req)
		case <-req.Context().Done():
		}
	})
	b.shows("#trouble", "slow to answer")
	close(released)
	b.until("document.getElementById('trouble').hidden && !document.querySelector('.stale')")

	meddle(func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		if req.Method != http.MethodPost || !strings.HasSuffix(req.URL.Path, "/jobs") {
			next.ServeHTTP(w, req)
			return
		}
		next.ServeHTTP(httptest.NewRecorder(), req)
		w.WriteHeader(http.StatusGatewayTimeout)
	})
	b.goTo("#/submit")
	b.plan("run: echo once")
	b.click("#submit")
	b.shows("#plan", "504")
	meddle(nil)
	b.do(chromedp.Reload())
	b.plan("run: echo once")
	b.shows("#plan", "Worst case", "no answer came")
	b.click("#submit")
	b.shows("#log", "once")
	page, err := r.Jobs(t.Context(), client.JobsOptions{})
	if testkit.Check(t, err); len(page.Jobs) != 1 {
		t.Errorf("there are %d jobs", len(page.Jobs))
	}
	r.ends(page.Jobs[0].ID, "")
}
