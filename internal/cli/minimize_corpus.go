package cli

import (
	"crypto/sha1"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"github.com/spf13/cobra"

	"symfuzz/internal/cover"
	"symfuzz/internal/finding"
	"symfuzz/internal/report"
	"symfuzz/internal/vm"
)

// portableName matches the names that every system, and every CI's artifacts, can hold.
var portableName = regexp.MustCompile(`^[\w+,=@-][\w+,=@.-]{0,200}$`)

// runOnCorpus copies the inputs that the coverage of all needs to a new folder.
func (o *minimizeOptions) runOnCorpus(cmd *cobra.Command, command finding.Command, paths []string) error {
	if files, err := os.ReadDir(o.output); len(files) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("-o: %s is in use; the inputs that are kept go to a new or an empty folder", o.output)
	}
	var corpus cover.Corpus
	readsInput := true
	err := runCorpus(cmd, command, paths, func(i int, input []byte, m *vm.Machine) {
		if readsInput = m.ReadsInput(); m.Result().End != vm.Hung && m.Result().End != vm.Failed {
			corpus.Add(i, len(input), m.Result())
		}
	})
	needed := corpus.Needed()
	switch {
	case err != nil:
		return err
	case !readsInput || needed == nil:
		return errors.New("the runs do not tell the inputs apart, so nothing is written")
	}
	if err := os.MkdirAll(o.output, 0o777); err != nil {
		return fmt.Errorf("-o: %w", err)
	}
	taken := map[string]bool{}
	for _, i := range needed {
		input, err := readInputFile(paths[i])
		if err != nil {
			return err
		}
		name := filepath.Base(paths[i])
		if taken[name] || !portableName.MatchString(name) {
			name = fmt.Sprintf("%x%s", sha1.Sum(input), extensionOf(name)) // as libFuzzer names them
		}
		taken[name] = true
		if err := os.WriteFile(filepath.Join(o.output, name), input, 0o666); err != nil {
			return fmt.Errorf("-o: %w", err)
		}
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s: %d of %d inputs\n", report.Escape(o.output), len(needed), len(paths))
	return err
}
