package simkit

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/ebb/ebb/internal/local/child"
	"github.com/ebb/ebb/internal/simulator/azure"
	"github.com/ebb/ebb/internal/simulator/kube"
	"github.com/ebb/ebb/internal/testkit"
)

// Kubernetes starts a real API server, scheduler and Job controller on loopback,
// and applies infra/kubernetes.yaml. ebb gets only the rights which that grants.
func Kubernetes(t testing.TB) *azure.Kubernetes {
	t.Helper()
	bin, dir := filepath.Join(testkit.Root(), ".tools", "kube", "bin"), t.TempDir()
	if _, err := os.Stat(filepath.Join(bin, "kube-apiserver")); err != nil {
		testkit.Missing(t, "Kubernetes is not installed; run scripts/setup.sh real")
	}
	run := func(line string) {
		words := strings.Fields(line)
		cmd := exec.Command(filepath.Join(bin, words[0]), words[1:]...)
		cmd.Dir, cmd.Env, cmd.SysProcAttr = dir, []string{}, child.Attributes()
		testkit.Check(t, cmd.Start())
		t.Cleanup(func() {
			testkit.Check(t, cmd.Process.Kill())
			_ = cmd.Wait() // it reports the kill
		})
	}
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	testkit.Check(t, err)
	admin, ebb, port := rand.Text(), rand.Text(), freePort(t)
	server, etcd, peer := "https://127.0.0.1:"+port, "http://127.0.0.1:"+freePort(t), "http://127.0.0.1:"+freePort(t)
	write := func(name, text string) error { return os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600) }
	testkit.Check(t, errors.Join(
		write("sa.key", string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}))),
		write("tokens.csv", admin+",admin,1,system:masters\n"+ebb+",ebb,2\n"),
		write("config", fmt.Sprintf("{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c, user: c}}], "+
			"clusters: [{name: c, cluster: {server: %q, certificate-authority: certs/apiserver.crt}}], users: [{name: c, user: {token: %s}}]}", server, admin))))
	run("etcd --unsafe-no-fsync --data-dir etcd --listen-client-urls " + etcd + " --advertise-client-urls " + etcd +
		" --listen-peer-urls " + peer + " --initial-advertise-peer-urls " + peer + " --initial-cluster default=" + peer)
	run("kube-apiserver --etcd-servers=" + etcd + " --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port=" + port +
		" --endpoint-reconciler-type=none --allow-privileged --cert-dir=certs " +
		"--token-auth-file=tokens.csv --authorization-mode=RBAC --service-cluster-ip-range=10.0.0.0/24 --service-account-issuer=" + server +
		" --service-account-key-file=sa.key --service-account-signing-key-file=sa.key")
	roots := x509.NewCertPool()
	testkit.Eventually(t, "the API server has a certificate", func() bool {
		data, _ := os.ReadFile(filepath.Join(dir, "certs", "apiserver.crt")) // not there at first
		return roots.AppendCertsFromPEM(data)
	})
	k := &azure.Kubernetes{Admin: proxy(port, admin, roots), Ebb: proxy(port, ebb, roots), Lag: time.Minute}
	testkit.Eventually(t, "the API server is ready", func() bool { return Ask(k.Admin, http.MethodGet, "/readyz", "", "").Code == http.StatusOK })
	run("kube-controller-manager --kubeconfig=config --leader-elect=false --secure-port=0 --controllers=job,serviceaccount,garbagecollector,podgc")
	run("kube-scheduler --kubeconfig=config --leader-elect=false --secure-port=0")
	applyManifest(t, k.Admin)
	testkit.Eventually(t, "the controllers run", func() bool {
		return Ask(k.Admin, http.MethodGet, "/api/v1/namespaces/ebb/serviceaccounts/default", "", "").Code == http.StatusOK
	})
	return k
}

func freePort(t testing.TB) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Check(t, err)
	defer listener.Close()
	return fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
}

func proxy(port, token string, roots *x509.CertPool) http.Handler {
	return &httputil.ReverseProxy{
		Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, MaxIdleConnsPerHost: 8},
		ErrorLog:  log.New(io.Discard, "", 0),
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(&url.URL{Scheme: "https", Host: "127.0.0.1:" + port})
			r.Out.Header.Set("Authorization", "Bearer "+token)
			r.Out.Header.Del("Accept-Encoding")
		},
	}
}

// Ask sends a handler one request.
func Ask(h http.Handler, method, path, contentType, body string) *httptest.ResponseRecorder {
	req, reply := httptest.NewRequest(method, path, strings.NewReader(body)), httptest.NewRecorder()
	req.Header.Set("Content-Type", contentType)
	h.ServeHTTP(reply, req)
	return reply
}

func applyManifest(t testing.TB, api http.Handler) {
	data, err := os.ReadFile(filepath.Join(testkit.Root(), "infra", "kubernetes.yaml"))
	testkit.Check(t, err)
	for text := range strings.SplitSeq(strings.NewReplacer("APP_PRINCIPAL_ID", "ebb", "NODES_CLIENT_ID", kube.ClientID).Replace(string(data)), "\n---\n") {
		var o struct {
			APIVersion string `yaml:"apiVersion"`
			Kind       string
			Metadata   struct{ Namespace string }
		}
		testkit.Check(t, yaml.Unmarshal([]byte(text), &o))
		path := strings.Replace("/apis/"+o.APIVersion, "/apis/v1", "/api/v1", 1)
		if o.Metadata.Namespace != "" {
			path += "/namespaces/" + o.Metadata.Namespace
		}
		if reply := Ask(api, http.MethodPost, path+"/"+strings.ToLower(o.Kind)+"s?fieldValidation=Strict", "application/yaml", text); reply.Code != http.StatusCreated {
			t.Fatalf("%s: %s", o.Kind, reply.Body)
		}
	}
}
