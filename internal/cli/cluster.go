package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"symfuzz/internal/campaign"
	"symfuzz/internal/cluster"
	"symfuzz/internal/report"
	"symfuzz/internal/store"
)

const clusterFlagName = "cluster"

// clusterFlag is --cluster. It is parsed here and not by the flag package, whose errors would quote a password.
type clusterFlag struct {
	text    string
	address *cluster.Address // nil without the flag
}

func (f *clusterFlag) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.text, clusterFlagName, "", "share the campaign with other machines at `ADDRESS`: nats://HOST:PORT/CAMPAIGN")
}

func (f *clusterFlag) parse(cmd *cobra.Command) error {
	if !cmd.Flags().Changed(clusterFlagName) {
		return nil
	}
	address, err := cluster.ParseAddress(f.text)
	if err != nil {
		return fmt.Errorf("--cluster: %w", err)
	}
	f.address = &address
	return nil
}

// join makes the cluster, if there is one, a peer of a campaign whose store is open.
func (f *clusterFlag) join(ctx context.Context, cmd *cobra.Command, config *campaign.Config) error {
	if f.address == nil {
		return nil
	}
	worker, err := cluster.Join(ctx, *f.address, *config)
	if err != nil {
		return fmt.Errorf("--cluster: %w", err)
	}
	config.Peers = append(config.Peers, worker)
	fmt.Fprintln(cmd.ErrOrStderr(), report.Escape(fmt.Sprintf("Working in %s as %s.", f.address, worker.Name())))
	return nil
}

// withoutSecrets returns a command line that may be written down.
func withoutSecrets(words []string) (clean []string) {
	for _, word := range words {
		clean = append(clean, cluster.Redact(word))
	}
	return clean
}

// readInstances reads an output folder, or a campaign on a NATS server.
func readInstances(ctx context.Context, where string) (instances []store.Instance, notes []string, err error) {
	if !cluster.IsAddress(where) {
		return store.ReadInstances(where)
	}
	address, err := cluster.ParseAddress(where)
	if err != nil {
		return nil, nil, err
	}
	return cluster.ReadInstances(ctx, address)
}
