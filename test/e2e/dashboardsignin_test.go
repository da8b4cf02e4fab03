package e2e

import (
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/ebb/ebb/job"
)

func TestPeopleSignInToTheDashboardAndOut(t *testing.T) {
	r := sharedLab(t)
	proxied, meddle := behindProxy(r)
	id := r.as("cfd-1").submit("{name: wing, project: cfd, run: sleep 9999}")
	b := openBrowser(t)
	signIn := func(kind, pasted string) {
		b.set("#kind", kind)
		b.set("#key", pasted)
		b.click("form button")
	}
	b.do(chromedp.Navigate(proxied.Endpoint.URL + "/api/ui"))
	signIn("key", "wrong")
	b.shows("main", "That key was refused")
	signIn("key", "schlüssel")
	b.shows("main", "no key has")
	signIn("key", " “"+r.Endpoint.Key+"”\u200b")
	b.shows("#jobs", "wing")

	b.click("#sign-out")
	signIn("token", r.Tokens["ml-1"])
	b.shows("#jobs", "No jobs yet")
	if billing := b.shows("#billing", id); strings.Contains(billing, "wing") {
		t.Errorf("a stranger sees the job's name: %s", billing)
	}
	b.goTo("#/jobs/" + id)
	b.shows("#trouble", "not a member")

	b.click("#sign-out")
	signIn("token", r.Tokens["cfd-2"])
	b.shows("main", "wing", "by cfd-1")
	b.until("document.getElementById('actions').hidden && document.getElementById('trouble').hidden")
	b.goTo("#/")
	b.shows("#jobs", "wing")
	b.click("#mine")
	b.shows("#jobs", "No job here matches")

	b.open(proxied.as("cfd-1"))
	b.shows("#me", "cfd-1")
	b.goTo("#/jobs/" + id)
	b.shows("main", "by cfd-1")
	meddle(answering(http.StatusUnauthorized))
	b.shows("main", "sign-in has expired")
	meddle(nil)
	signIn("token", r.Tokens["cfd-1"])
	b.click("#cancel")
	r.ends(id, job.ReasonCanceled)
}

// appServiceCookie plays App Service's sign-in for a browser, as Microsoft's page "Customize sign-ins
// and sign-outs" has it. The one user gets a cookie, and the address's fragment is lost on the way.
func appServiceCookie(token string) middleware {
	const cookieName = "AppServiceAuthSession"
	return func(w http.ResponseWriter, req *http.Request, next http.Handler) {
		switch req.URL.Path {
		case "/.auth/login/aad":
			http.SetCookie(w, &http.Cookie{Name: cookieName, Value: token, Path: "/", HttpOnly: true})
			back, _, _ := strings.Cut(req.FormValue("post_login_redirect_uri"), "#")
			http.Redirect(w, req, back, http.StatusFound)
		case "/.auth/logout":
			http.SetCookie(w, &http.Cookie{Name: cookieName, Path: "/", MaxAge: -1})
			http.Redirect(w, req, req.FormValue("post_logout_redirect_uri"), http.StatusFound)
		default:
			if cookie, err := req.Cookie(cookieName); err == nil {
				req.Header.Set("Authorization", "Bearer "+cookie.Value)
			}
			next.ServeHTTP(w, req)
		}
	}
}

func TestSigningInWithMicrosoftLeadsToTheLinkedJobAndSigningOutLasts(t *testing.T) {
	r := sharedLab(t)
	proxied, meddle := behindProxy(r)
	meddle(appServiceCookie(r.Tokens["cfd-1"]))
	id := r.as("cfd-1").submit("{name: wing, project: cfd, run: 'true'}")
	b := openBrowser(t)

	b.do(chromedp.Navigate(proxied.Endpoint.URL + "/api/ui#/jobs/" + id))
	b.leavesBy("#microsoft")
	b.shows("#me", "cfd-1")
	b.until("document.title.startsWith('wing: ')")

	b.leavesBy("#sign-out")
	b.shows("main", "sign in with Microsoft")
	b.do(chromedp.Reload())
	b.shows("main", "sign in with Microsoft")
	r.ends(id, "")
}
