package cluster

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"symfuzz/internal/program"
	"symfuzz/internal/target"
)

const (
	identityKey = "campaign"
	// format numbers the layout of a campaign's streams, keys and messages.
	format = 1
)

// identity is what all of a campaign's workers must agree on. The first to join sets it.
type identity struct {
	Format  int         `json:"format"`
	Program fingerprint `json:"program"`
	Targets fingerprint `json:"targets"`
}

// fingerprint is compared by its hash. The name is for messages.
type fingerprint struct {
	Name   string `json:"name"`
	SHA256 string `json:"sha256"`
}

// refusal is a reason not to take part in a campaign, which waiting will not remove.
type refusal struct{ error }

func refuse(format string, args ...any) error { return refusal{fmt.Errorf(format, args...)} }

// identify hashes the targets' addresses and the files that they lie in, so it does not matter how they were spelt.
func identify(prog *program.Program, targets []target.Target) (identity, error) {
	files := map[*program.Module]string{}
	for _, module := range append(target.Modules(targets), prog.Main) {
		var err error
		if files[module], err = hashFile(module.Path); err != nil {
			return identity{}, err
		}
	}
	sites := sha256.New()
	for i, t := range targets {
		for _, site := range t.Sites {
			fmt.Fprintln(sites, i, files[site.Module], site.Code)
		}
	}
	return identity{
		Format:  format,
		Program: fingerprint{prog.Main.Name, files[prog.Main]},
		Targets: fingerprint{describe(targets), hex.EncodeToString(sites.Sum(nil))},
	}, nil
}

func hashFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return hex.EncodeToString(hash.Sum(nil)), err
}

func describe(targets []target.Target) string {
	const listed = 3
	if len(targets) == 0 {
		return "no target"
	}
	var specs []string
	for _, t := range targets[:min(len(targets), listed)] {
		specs = append(specs, fmt.Sprintf("%.100s", t.Spec))
	}
	if len(targets) > listed {
		specs = append(specs, fmt.Sprintf("and %d more", len(targets)-listed))
	}
	return strings.Join(specs, ", ")
}

// agree founds the campaign, or checks that it is the worker's own.
func (c *connection) agree(ctx context.Context, ours identity) error {
	text, err := json.Marshal(ours)
	if err != nil {
		return err
	}
	if _, err = c.bucket.Create(ctx, identityKey, text); !errors.Is(err, jetstream.ErrKeyExists) {
		return err
	}
	theirs, err := c.identity(ctx)
	switch {
	case err != nil:
		return err
	case theirs.Program.SHA256 != ours.Program.SHA256:
		return refuse("%s is a campaign on another program: %s with SHA-256 %.12s, and here it is %s with %.12s; copy the same binary to every machine, or choose another campaign name",
			c.address, theirs.Program.Name, theirs.Program.SHA256, ours.Program.Name, ours.Program.SHA256)
	case theirs.Targets.SHA256 != ours.Targets.SHA256:
		return refuse("%s is a campaign with other targets: it aims at %s, and this worker at %s; give the same ones in the same order, in the same builds of any libraries, or choose another campaign name",
			c.address, theirs.Targets.Name, ours.Targets.Name)
	}
	return nil
}

// identity reads the campaign's, and refuses a format that it does not know.
func (c *connection) identity(ctx context.Context) (identity, error) {
	entry, err := c.bucket.Get(ctx, identityKey)
	if err != nil {
		return identity{}, err
	}
	// A newer format may give a field another type, so the number counts even if the rest fails to parse.
	var id identity
	err = json.Unmarshal(entry.Value(), &id)
	switch {
	case id.Format > format:
		return id, refuse("%s has format %d, and this SymFuzz knows format %d; upgrade it", c.address, id.Format, format)
	case err != nil || id.Format < 1:
		return id, refuse("%s is damaged or not from SymFuzz; choose another campaign name", c.address)
	}
	return id, nil
}
