package cli

import (
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"
)

// Commands returns the tree of commands, from which the manual pages are made.
func Commands() *cobra.Command { return newRootCommand() }

// stamp names the commit in a package. Its build sets it, since the go command sees no commit in a Git worktree.
var stamp string

// version names the commit that the program was built from, which the go command records in a clone.
func version() string {
	if stamp != "" {
		return stamp + ", " + runtime.Version()
	}
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return "unknown"
	}
	settings := map[string]string{}
	for _, setting := range info.Settings {
		settings[setting.Key] = setting.Value
	}
	commit := settings["vcs.revision"]
	if commit == "" {
		return "unknown (not built in a Git clone), " + info.GoVersion
	}
	const shortHash = 12
	date, _, _ := strings.Cut(settings["vcs.time"], "T")
	text := commit[:min(len(commit), shortHash)] + " of " + date
	if settings["vcs.modified"] == "true" {
		text += " with uncommitted changes"
	}
	return text + ", " + info.GoVersion
}
