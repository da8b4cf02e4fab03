package cli

import (
	"strings"
	"testing"

	"github.com/ebb/ebb/job"
)

func TestWhichJobsAWordMeans(t *testing.T) {
	newestFirst := []job.Job{
		{ID: "1f", Name: "ended", State: job.Failed},
		{ID: "1e", Name: "ended", State: job.Succeeded, Number: 1},
		{ID: "2d", Name: "live", State: job.Failed},
		{ID: "2c", Name: "live", State: job.Running},
		{ID: "2b", Name: "live", State: job.Queued},
		{ID: "2a", State: job.Running},
	}
	for word, want := range map[string]string{"ended": "1f", "live": "2c 2b", "1": "1e", "2": "2d 2c 2b 2a", "2a": "2a", "0": "", "": ""} {
		var ids []string
		for _, j := range jobsMeant(newestFirst, word) {
			ids = append(ids, j.ID)
		}
		if got := strings.Join(ids, " "); got != want {
			t.Errorf("%q means %q, want %q", word, got, want)
		}
	}
}
