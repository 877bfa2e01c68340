package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"symfuzz/internal/report"
)

// standardOutput is the file name that stands for it.
const standardOutput = "-"

type reportOptions struct{ html, sarif string }

func newReportCommand() *cobra.Command {
	var o reportOptions
	cmd := &cobra.Command{
		Use:   "report OUT [--html FILE] [--sarif FILE]",
		Short: "Write a campaign's verdicts and findings as text, a web page or SARIF",
		Long: `Write the verdicts and findings of the running or finished campaign in OUT. With no flag it
prints text. It needs neither the program nor its source. OUT may also be the address
of a cluster.

The page is one file that loads nothing. In SARIF, source files under the working directory get
relative paths, as code scanning expects, so run it at the top of your repository.

It exits with 0 when it has written the report, whatever that holds, and with 2 otherwise.`,
		Example: `  symfuzz report symfuzz-out
  symfuzz report symfuzz-out --html report.html --sarif symfuzz.sarif`,
		Args:                  needFolder,
		ValidArgsFunction:     completeFolder,
		DisableFlagsInUseLine: true,
		RunE:                  o.run,
	}
	cmd.Flags().StringVar(&o.html, "html", "", "write a web page to `FILE` (- is standard output)")
	cmd.Flags().StringVar(&o.sarif, "sarif", "", "write SARIF 2.1.0 to `FILE` (- is standard output)")
	return cmd
}

func (o *reportOptions) run(cmd *cobra.Command, args []string) error {
	if o.html != "" && filepath.Clean(o.html) == filepath.Clean(o.sarif) {
		return errors.New("--html and --sarif name the same file; give each its own")
	}
	instances, err := loadInstances(cmd, args[0])
	if err != nil {
		return err
	}
	// A file may be read on another machine, where the path of this binary means nothing.
	const tool = "symfuzz"
	if o.html == "" && o.sarif == "" {
		return printResult(cmd, func(w io.Writer) { report.Text(w, instances, os.Args[0]) })
	}
	return errors.Join(
		writeReport(cmd, "--html", o.html, func(w io.Writer) error { return report.HTML(w, instances, tool) }),
		writeReport(cmd, "--sarif", o.sarif, func(w io.Writer) error {
			root, err := os.Getwd()
			if err != nil {
				return err
			}
			return report.SARIF(w, instances, tool, root)
		}))
}

// writeReport does nothing for an empty path, and leaves an older file alone if rendering fails.
func writeReport(cmd *cobra.Command, flag, path string, render func(io.Writer) error) error {
	if path == "" {
		return nil
	}
	var text bytes.Buffer
	err := render(&text)
	switch {
	case err != nil:
	case path == standardOutput:
		_, err = text.WriteTo(cmd.OutOrStdout())
	default:
		err = os.WriteFile(path, text.Bytes(), 0o666)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", flag, err)
	}
	return nil
}
