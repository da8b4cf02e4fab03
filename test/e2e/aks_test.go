package e2e

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ebb/ebb/internal/simulator/azure"
	"github.com/ebb/ebb/internal/simulator/kube"
	"github.com/ebb/ebb/internal/testkit"
	"github.com/ebb/ebb/internal/testkit/simkit"
	"github.com/ebb/ebb/job"
)

// closedImage is in a registry that nodes cannot read, so its entrypoint runs bare.
const closedImage = azure.ClosedRegistry + "/a"

// withLogin has the fields of a job whose image needs a login.
const withLogin = "image: " + kube.PrivateRegistry + "/a, image_login: {user: lab, secret: KEY}, secret_env: {KEY: simulated-password}"

// One suite holds the stand-in for Kubernetes to the real one's answers.

// This one runs alone, and its cases take turns. A control plane that waits for a core makes ebb give up on its pods.
func TestKubernetes(t *testing.T) {
	k := simkit.Kubernetes(t)
	for name, test := range kubernetesCases {
		t.Run(name, func(t *testing.T) { test(t, *k) })
	}
}

func TestTheStandInForKubernetes(t *testing.T) {
	t.Parallel()
	for name, test := range kubernetesCases {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			api := kube.NewAPI()
			test(t, azure.Kubernetes{Admin: api, Ebb: api})
		})
	}
}

type kubernetesCase func(*testing.T, azure.Kubernetes)

var kubernetesCases = map[string]kubernetesCase{
	"answers": func(t *testing.T, k azure.Kubernetes) { answers(t, k.Admin) },
	"conformance": func(t *testing.T, k azure.Kubernetes) {
		conforms(t, "aks", azure.Options{Boot: time.Second, Kubernetes: &k})
	},
	"an outage":                     withOutage,
	"an entrypoint on a GPU":        withStack(entrypointOnGPU),
	"an entrypoint's text and logs": withStack(entrypointText),
	"causes":                        withStack(hopelessPods),
	"a cluster":                     withStack(aksCluster),
	"fields":                        withStack(func(r *rig) { fieldsWork(r, "aks") }),
	"eviction":                      withStack(func(r *rig) { evicted(r, "aks") }),
	"doctor": withStack(func(r *rig) {
		checks, _ := r.ebb(0, "", "doctor")
		testkit.Says(r.t, checks, "ok       aks: namespace", "ok       aks: nodes", "ok       aks: service account",
			"ok       aks: device plugin")
	}),
}

// withStack gives a case a stack on the control plane. It must leave no pod behind.
func withStack(test func(*rig)) kubernetesCase {
	return func(t *testing.T, k azure.Kubernetes) {
		o := options(t)
		o.Sim.Kubernetes, o.Sim.Boot = &k, 500*time.Millisecond
		test(start(t, o))
		testkit.Eventually(t, "no password is left", func() bool {
			return !strings.Contains(simkit.Ask(k.Admin, http.MethodGet, "/api/v1/secrets", "", "").Body.String(), "dockerconfigjson")
		})
		testkit.Eventually(t, "no pod is left", func() bool {
			return !strings.Contains(simkit.Ask(k.Admin, http.MethodGet, "/api/v1/pods", "", "").Body.String(), "ebb-work")
		})
	}
}

func withOutage(t *testing.T, k azure.Kubernetes) {
	var blind atomic.Bool
	ebb := k.Ebb
	k.Ebb = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if blind.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
		} else {
			ebb.ServeHTTP(w, r)
		}
	})
	withStack(func(r *rig) { outcomesOutliveThePods(r, k.Admin, &blind) })(t, k)
}

func answers(t *testing.T, api http.Handler) {
	const jobs, pods = "/apis/batch/v1/namespaces/ebb/jobs", "/api/v1/namespaces/ebb/pods?labelSelector=job-name=probe"
	const probe = `{"metadata":{"name":"probe"},"spec":{"completionMode":"Indexed","completions":2,"parallelism":2,"backoffLimit":0,"activeDeadlineSeconds":%d,
		"template":{"spec":{"restartPolicy":%q,"containers":[{"name":"c","image":"i"}]}}}}`
	ask := func(method, path, body string, status int, says ...string) {
		t.Helper()
		testkit.Eventually(t, fmt.Sprint(method, path, " says ", status, says), func() bool {
			reply := simkit.Ask(api, method, path, "application/json", body)
			all := reply.Code == status
			for _, part := range says {
				all = all && strings.Contains(reply.Body.String(), part)
			}
			if !all && method != http.MethodGet {
				t.Fatalf("%s %s: %d %s", method, path, reply.Code, reply.Body)
			}
			return all
		})
	}
	ask(http.MethodPost, jobs, fmt.Sprintf(probe, 99, "Always"), http.StatusUnprocessableEntity, `"reason":"Invalid"`)
	ask(http.MethodPost, jobs+"?dryRun=All", fmt.Sprintf(probe, 99, "Never"), http.StatusCreated)
	ask(http.MethodGet, jobs+"/probe", "", http.StatusNotFound, `jobs.batch \"probe\" not found`)
	ask(http.MethodPost, jobs, fmt.Sprintf(probe, 999, "Never"), http.StatusCreated, `"uid"`)
	ask(http.MethodPost, jobs, fmt.Sprintf(probe, 999, "Never"), http.StatusConflict, `"reason":"AlreadyExists"`)
	ask(http.MethodGet, pods, "", http.StatusOK, "probe-0-", "probe-1-", "JOB_COMPLETION_INDEX", "Unschedulable",
		"no nodes available to schedule pods")
	ask(http.MethodDelete, jobs+"/probe", `{"propagationPolicy":"Foreground"}`, http.StatusOK, "deletionTimestamp")
	ask(http.MethodGet, jobs+"/probe", "", http.StatusNotFound)
	ask(http.MethodGet, pods, "", http.StatusOK, `"items":[]`)
	ask(http.MethodPost, jobs, fmt.Sprintf(probe, 1, "Never"), http.StatusCreated)
	ask(http.MethodGet, jobs+"/probe", "", http.StatusOK, `"type":"FailureTarget"`, `"type":"Failed"`, `"reason":"DeadlineExceeded"`)
	ask(http.MethodDelete, jobs+"/probe", `{"propagationPolicy":"Background"}`, http.StatusOK)
	ask(http.MethodDelete, jobs+"/probe", "", http.StatusNotFound, `"reason":"NotFound"`)
}

func entrypointOnGPU(r *rig) {
	out, progress := r.ebb(0, "", "run", example("aks-gpu"))
	testkit.Says(r.t, out+progress, "with: --max_steps 500", "creating pool", "1 × Standard_NC4as_T4_v3 on aks", "is gone")
}

func entrypointText(r *rig) {
	testkit.Says(r.t, r.ends(r.submit("{target: aks, outputs: [x], image: "+closedImage+"}"), job.ReasonSetupFailed).Message,
		"cannot read what the image", "give image_login")
	testkit.Says(r.t, r.ends(r.submit("{target: aks, env: {HF_TOKEN: hunter2}, image: "+closedImage+"}"),
		job.ReasonSetupFailed).Message, "give image_login")
	private := r.submit("{target: aks, outputs: [x], args: [touch, x], image: " + azure.Registry + "/a}")
	r.keeps(r.ends(private, ""), 1)
	r.keeps(r.ends(r.submit("{target: aks, args: [touch, x], "+withLogin+"}"), ""), 1)

	dir := r.t.TempDir()
	write(r.t, dir, "hello.txt", "from workdir\n")
	testkit.Says(r.t, r.ends(r.submit("{target: aks, workdir: "+dir+", image: "+closedImage+"}"), job.ReasonSetupFailed).Message,
		"give image_login", "`outputs: []`")
	id := r.submit(`{target: aks, nodes: 2, launcher: each, gpus: T4, image: ` + closedImage + `, mounts: [data], workdir: ` + dir +
		`, outputs: [], env: {A: "$(EBB_NODES) $$"}, aks: {tolerations: [{key: k, operator: exists}]},
		args: [sh, -c, 'cat hello.txt; echo "$1|$A|$EBB_NODE_RANK|$NVIDIA_VISIBLE_DEVICES|$EBB_HOSTS"; for i in 1 2 3; do sleep 0.7; seq -f %04000g $i 3 300; done; ` + awaitsGo + `; echo last; exit $((EBB_NODE_RANK * 125))', sh, "$(A)"]}`)
	var lines strings.Builder // more than one block of the log
	for i := range 300 {
		fmt.Fprintf(&lines, "%04000d\n", 1+i/100+i%100*3)
	}
	r.until(id, "the output is copied while it runs", func(job.Job) bool {
		return strings.HasSuffix(r.logs(id, "--node", "1"), lines.String())
	})
	r.sayGo()
	j := r.ends(id, job.ReasonExitCode)
	log := r.logs(id, "--node", "1", "--attempt", "2")
	if testkit.Says(r.t, log, "from workdir\n$(A)|$(EBB_NODES) $$|1|all|ebb-"+id+"-2-0.ebb-"); *j.ExitCode != 125 ||
		strings.Count(log, "\n") != 303 || !strings.HasSuffix(log, lines.String()+"last\n") {
		r.t.Errorf("code %d, and %d lines", *j.ExitCode, strings.Count(log, "\n"))
	}
}

// If ebb is away for long, the autoscaler takes the nodes, and their pods go with them.
func outcomesOutliveThePods(r *rig, api http.Handler, blind *atomic.Bool) {
	const spec = "{target: aks, image: " + closedImage + ", mounts: [data], args: [sh, -c, 'echo up; " + awaitsGo + "; exit %d']}"
	good, bad := r.submit(fmt.Sprintf(spec, 0)), r.submit(fmt.Sprintf(spec, 7))
	r.prints(good, "up\n", 1)
	r.prints(bad, "up\n", 1)
	blind.Store(true)
	defer blind.Store(false)
	r.sayGo()
	get := func(path string) string { return simkit.Ask(api, http.MethodGet, path, "", "").Body.String() }
	testkit.Eventually(r.t, "both Jobs end", func() bool {
		jobs := get("/apis/batch/v1/namespaces/ebb/jobs")
		return strings.Contains(jobs, `"type":"Complete"`) && strings.Contains(jobs, `"type":"Failed"`)
	})
	const pods = "/api/v1/namespaces/ebb/pods"
	testkit.Eventually(r.t, "their pods go", func() bool {
		name := regexp.MustCompile(`"name":"(ebb-\w+-2-0-\w+)"`).FindStringSubmatch(get(pods))
		if name != nil {
			simkit.Ask(api, http.MethodDelete, pods+"/"+name[1], "application/json", "{}")
		}
		return name == nil
	})
	blind.Store(false)
	// The first attempt of each only found that the image has to run bare.
	if a, b := r.ends(good, ""), r.ends(bad, job.ReasonExitCode); a.Attempt != 2 || b.Attempt != 2 || *b.ExitCode != 7 {
		r.t.Errorf("attempts %+v and %+v", a.Attempts, b.Attempts)
	}
}

func hopelessPods(r *rig) {
	account := r.submit("{target: aks, run: 'true', aks: {service_account: missing}}")
	r.fault(`{"kind":"no_device_plugin","count":1}`)
	plugin := r.submit("{target: aks, size: NC4as_T4_v3, run: 'true'}")
	testkit.Says(r.t, r.ends(account, job.ReasonRejected).Message, `serviceaccount "missing" not found`)
	testkit.Says(r.t, r.ends(plugin, job.ReasonRejected).Message, "NoDevicePlugin", "nvidia.com/gpu")
	r.fault(`{"kind":"pull_fails","count":1}`)
	testkit.Says(r.t, r.ends(r.submit("{target: aks, image: no/such, run: 'true'}"), job.ReasonSetupFailed).Message, "no/such",
		"ErrImagePull", "not found")
	r.fault(`{"kind":"mount_fails","count":1}`)
	testkit.Says(r.t, r.ends(r.submit("{target: aks, mounts: [data], run: 'true'}"), job.ReasonSetupFailed).Message, "FailedMount",
		"exit status 32")
}

func aksCluster(r *rig) {
	r.ebb(0, "", "cluster", "create", "gpus", "--target", "aks", "--size", "NC4as_T4_v3", "--max-nodes", "1", "--spot", "--wait")
	sharesOneNode(r, "gpus")
	r.ebb(0, "", "cluster", "delete", "gpus", "--wait")
}

func TestAPodThatCannotBeScheduledEndsTheJobWithTheCause(t *testing.T) {
	t.Parallel()
	o, api := options(t), kube.NewAPI()
	// Somebody's admission webhook takes the tolerations off.
	o.Sim.Kubernetes = &azure.Kubernetes{Admin: api, Ebb: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(strings.NewReader(strings.ReplaceAll(string(body), `"tolerations"`, `"none"`)))
		api.ServeHTTP(w, r)
	})}
	r := start(t, o)
	testkit.Says(t, r.ends(r.submit("{target: aks, run: 'true'}"), job.ReasonRejected).Message, "cannot schedule", "untolerated taint")
}
