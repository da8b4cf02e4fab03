package handlers

import (
	"cmp"
	"context"
	"crypto/subtle"
	"net"
	"net/http"
	"strconv"

	"github.com/ebb/ebb/internal/access"
	"github.com/ebb/ebb/internal/problem"
)

type callerKey struct{}

func callerOf(r *http.Request) string {
	by, _ := r.Context().Value(callerKey{}).(string)
	return by
}

// authenticate admits a caller, and names them for submitted_by.
func (s *server) authenticate(next http.Handler) http.Handler {
	return s.handle(func(w http.ResponseWriter, r *http.Request) error {
		caller, err := s.caller(r)
		if err != nil {
			return err
		}
		if s.Simulated {
			w.Header().Set("Ebb-Azure", "simulated")
		}
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), callerKey{}, caller)))
		return nil
	})
}

func (s *server) caller(r *http.Request) (string, error) {
	if s.Entra {
		// Anyone can send these unless App Service authentication is on, which
		// is why they count only when the operator says so.
		id := r.Header.Get("X-MS-CLIENT-PRINCIPAL-ID")
		if id == "" {
			return "", problem.New(http.StatusUnauthorized, "send an Entra token for this app as a bearer token; the CLI takes it from `az login` or EBB_TOKEN")
		}
		// A browser signs in with a cookie, which it also sends for other sites' pages.
		site := r.Header.Get("Sec-Fetch-Site")
		fromAnotherSite := site != "" && site != "same-origin"
		if fromAnotherSite && r.Method != http.MethodGet {
			return "", problem.New(http.StatusForbidden, "a page of another site may not change anything here")
		}
		// An application's owner chooses its name, and must not make it an admin by choosing the key's.
		if name := r.Header.Get("X-MS-CLIENT-PRINCIPAL-NAME"); name != "" && !access.Same(name, access.KeyUser) {
			return name, nil
		}
		return id, nil
	}
	// In Azure the host has checked the key. A key names no user.
	key := cmp.Or(r.Header.Get("x-functions-key"), r.URL.Query().Get("code"))
	isWrong := s.Key != "" && subtle.ConstantTimeCompare([]byte(key), []byte(s.Key)) != 1
	if key == "" || isWrong {
		return "", problem.New(http.StatusUnauthorized, "send a valid key in the header x-functions-key; the CLI takes it from EBB_KEY")
	}
	if name := r.Header.Get("X-MS-CLIENT-PRINCIPAL-NAME"); name != "" && s.SignIn {
		return name, nil
	}
	return access.KeyUser, nil
}

// fromHostOnly is the second guard of the trigger paths, after the route prefix.
// The host marks a request that it proxies, and keeps the Host of one that it
// forwards. Its other headers are on both kinds, and prove nothing.
func (s *server) fromHostOnly(next http.Handler) http.Handler {
	return s.handle(func(w http.ResponseWriter, r *http.Request) error {
		local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
		sentToLoopback := local != nil && r.Host == "127.0.0.1:"+strconv.Itoa(local.Port)
		proxied, fromBrowser := r.Header.Get("x-ms-invocation-id") != "", r.Header.Get("Origin") != ""
		if !sentToLoopback || proxied || fromBrowser {
			return problem.New(http.StatusForbidden, "only the Functions host may call a trigger")
		}
		next.ServeHTTP(w, r)
		return nil
	})
}
