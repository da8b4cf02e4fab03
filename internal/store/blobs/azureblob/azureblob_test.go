package azureblob_test

import (
	"errors"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ebb/ebb/internal/protocol/blobref"
	"github.com/ebb/ebb/internal/simulator/azure"
	"github.com/ebb/ebb/internal/store/account"
	"github.com/ebb/ebb/internal/store/blobs"
	"github.com/ebb/ebb/internal/store/blobs/azureblob"
	"github.com/ebb/ebb/internal/testkit"
	"github.com/ebb/ebb/internal/testkit/conformance"
	"github.com/ebb/ebb/internal/testkit/simkit"
)

func TestOnAzurite(t *testing.T) {
	storage, err := account.FromConnectionString(testkit.Azurite(t))
	testkit.Check(t, err)
	c, err := azureblob.New(storage, "ebb")
	testkit.Check(t, err)
	if _, err := c.Open(t.Context(), "end", 0); err == nil || errors.Is(err, blobs.ErrNotFound) {
		t.Errorf("a missing container reads as %v", err)
	}
	testkit.Check(t, errors.Join(c.Create(t.Context()), c.Create(t.Context())))
	conformance.Blobs(t, c)
	conformance.JobContainers(t, c)
	conformance.Signatures(t, c, http.DefaultClient)

	t.Run("every call is throttled once, then loses its reply once", func(t *testing.T) {
		// On the virtual clock, the pauses between tries take no time. An idle connection would stop that clock.
		synctest.Test(t, func(t *testing.T) {
			calls, network := 0, &http.Transport{DisableKeepAlives: true}
			storage.Transport = testkit.Transport(func(req *http.Request) (*http.Response, error) {
				if calls++; calls%3 == 1 {
					return testkit.Reply(req, http.StatusServiceUnavailable, "", "x-ms-error-code", "ServerBusy", "retry-after-ms", "1"), nil
				}
				resp, err := network.RoundTrip(req)
				if err == nil && calls%3 == 2 {
					return nil, errors.Join(errors.New("connection reset"), resp.Body.Close())
				}
				return resp, err
			})
			lossy, err := azureblob.New(storage, "ebb")
			testkit.Check(t, err)
			conformance.Blobs(t, lossy)
			conformance.JobContainers(t, lossy)
		})
	})
}

func TestOnTheSimulator(t *testing.T) {
	link, _ := simkit.Sim(t, azure.Options{Boot: time.Second})
	storage, err := account.FromName(azure.StorageAccount, link)
	testkit.Check(t, err)
	storage.Transport = link
	c, err := azureblob.New(storage, azure.Container)
	testkit.Check(t, err)
	conformance.Blobs(t, c)
	conformance.JobContainers(t, c)
	conformance.Signatures(t, c, link)

	signer, err := c.Signer(t.Context(), time.Hour)
	testkit.Check(t, err)
	for _, wholeContainer := range []string{"", blobref.RootOfJob("one")} {
		_, err := signer.ToRead(wholeContainer)
		testkit.Says(t, err, "names no blob")
	}
}
