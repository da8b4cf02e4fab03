package e2e

import (
	"testing"

	"github.com/ebb/ebb/internal/testkit"
	"github.com/ebb/ebb/job"
)

// Nothing in Azure watches the agent of a VM other than the head's.
func TestAWorkerWhoseAgentIsKilledGetsANewAttempt(t *testing.T) {
	r := dev(t, "")
	// The job finds its own agent, which is the parent of its supervisor.
	j := r.ends(r.submit(`
target: vm
nodes: 2
launcher: each
retries: 1
run: |
  [ $EBB_ATTEMPT = 1 ] || exit 0
  if [ $EBB_NODE_RANK = 1 ]; then
    agent=$(cut -d" " -f4 /proc/$PPID/stat)
    grep -q ^ebb-node /proc/$agent/comm
    kill -KILL $agent
  fi
  sleep 9999`), "")
	if len(j.Attempts) != 2 || j.Attempts[0].Reason != job.ReasonNodeFailed {
		t.Fatalf("its attempts were %+v", j.Attempts)
	}
	testkit.Says(t, j.Attempts[0].Message, "node 1 is lost", "no sign of life")
}
