package stack

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/ebb/ebb/internal/compute/backends"
	"github.com/ebb/ebb/internal/local/diskfull"
	"github.com/ebb/ebb/internal/local/host"
	"github.com/ebb/ebb/internal/server/agentbuilds"
	"github.com/ebb/ebb/internal/server/app"
	"github.com/ebb/ebb/internal/server/settings"
	"github.com/ebb/ebb/internal/server/simlink"
	"github.com/ebb/ebb/internal/server/stage"
	"github.com/ebb/ebb/internal/simulator/azure"
	"github.com/ebb/ebb/internal/store/account"
	"github.com/ebb/ebb/internal/store/blobs/azureblob"
	"github.com/ebb/ebb/internal/store/queue"
)

const stepsQueue, eventsQueue = "ebb-steps", "ebb-events"

// Dev starts the handler in this process, on the embedded store and queue.
func Dev(ctx context.Context, o Options) (*Stack, error) {
	return start(o, func(s *Stack) error { return s.startDev(ctx) })
}

func (s *Stack) startDev(ctx context.Context) error {
	store, broker, err := s.openDatabases()
	if err != nil {
		return err
	}
	// The folder is now this process's, so an address in it is a dead one's.
	if err := os.RemoveAll(s.path("endpoint.json")); err != nil {
		return err
	}
	machine, _ := os.Hostname() // the path alone will do
	parts := app.Parts{Store: store, StoreName: machine + ":" + s.path("state.db"),
		Queue: broker.Queue(stepsQueue), Key: s.Key, SignIn: len(s.Tokens) > 0, Log: s.options.Log}
	if o := s.options; o.Config == "" || o.Simulate || o.SimURL != "" {
		err = s.useSim(ctx, &parts)
	} else {
		err = s.useAzure(ctx, &parts)
	}
	if err != nil {
		return err
	}
	if parts.Simulated {
		s.forwardEvents(broker.Queue(eventsQueue))
		parts.Address = func() string { return s.URL }
	}
	address, err := s.serve(0, app.New(parts))
	if err != nil {
		return err
	}
	files, err := stage.Files(stage.Options{})
	if err != nil {
		return err
	}
	return s.startHost(host.Options{
		Files: files, Port: address.Port, Settings: s.triggerSettings(),
		Queue: func(name string) (queue.Receiver, error) { return broker.Queue(name), nil },
	})
}

func (s *Stack) triggerSettings() map[string]string {
	return map[string]string{
		settings.StepsQueue: stepsQueue, settings.EventsQueue: eventsQueue, settings.SweepSchedule: "@every " + s.options.SweepEvery.String(),
	}
}

func (s *Stack) startHost(o host.Options) error {
	o.Key, o.Tokens, o.Log = s.Key, s.Tokens, s.options.Log
	h, err := host.New(o)
	if err != nil {
		return err
	}
	address, err := s.serve(s.options.Port, h)
	if err != nil {
		return err
	}
	s.URL = "http://" + address.String()
	s.background(h.Run)
	return nil
}

func (s *Stack) useSim(ctx context.Context, parts *app.Parts) error {
	// This refuses an address that is not loopback, before joinSim sends the key there.
	if s.SimURL != "" {
		if _, err := simlink.New(s.SimURL, s.options.SimKey); err != nil {
			return err
		}
	}
	var err error
	if parts.Config, err = s.joinSim(ctx); err != nil {
		return err
	}
	link, err := simlink.New(s.SimURL, s.options.SimKey)
	if err != nil {
		return err
	}
	parts.Credential, parts.Transport, parts.Simulated = link, link, true
	parts.StorageAccount, parts.OldRoles = azure.StorageAccount, []string{azure.OldBlobRole, azure.OldVMRole}
	if parts.Agents = s.options.Agents; parts.Agents == nil {
		parts.Agents, err = agentbuilds.ForSimulator(s.options.Log)
	}
	if err != nil {
		return err
	}
	storage, err := account.FromName(azure.StorageAccount, link)
	if err != nil {
		return err
	}
	storage.Transport = simBlobTransport{next: link, dir: s.options.Dir}
	parts.Blobs, err = azureblob.New(storage, azure.Container)
	return err
}

// simBlobTransport names a full disk as the cause of a failed request to the simulator's
// Blob Storage, which keeps its blobs in files and, like Azure, says only "InternalError".
type simBlobTransport struct {
	next policy.Transporter
	dir  string
}

func (t simBlobTransport) Do(req *http.Request) (*http.Response, error) {
	resp, err := t.next.Do(req)
	if err != nil || resp.StatusCode != http.StatusInternalServerError {
		return resp, err
	}
	if err := diskfull.Probe(t.dir); diskfull.Is(err) {
		resp.Body.Close()
		return nil, err
	}
	return resp, nil
}

// useAzure connects the app to real Azure. It signs in as the Azure CLI's user, and in no other way.
func (s *Stack) useAzure(ctx context.Context, parts *app.Parts) (err error) {
	if len(s.options.Sim.Regions) > 0 {
		return errors.New("--regions is for the simulator; add --simulate, or write the targets in the configuration")
	}
	if parts.Config, err = backends.LoadConfig(s.options.Config); err != nil {
		return fmt.Errorf("in the configuration:\n%w", err)
	}
	if parts.Config.StorageAccount == "" {
		return errors.New("on real Azure the configuration needs storage_account, where nodes keep their logs; add --simulate to try it on the simulator")
	}
	if parts.Credential, err = azidentity.NewAzureCLICredential(nil); err != nil {
		return err
	}
	storage, err := account.FromName(parts.Config.StorageAccount, parts.Credential)
	if err != nil {
		return fmt.Errorf("storage_account: %w", err)
	}
	container, err := azureblob.New(storage, "ebb")
	if err != nil {
		return err
	}
	parts.Blobs = container
	if err := container.Create(ctx); err != nil {
		return err
	}
	parts.Agents, err = agentbuilds.ForAzure(s.options.Log)
	return err
}
