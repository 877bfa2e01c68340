package cli

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// durationFlag is a number of seconds, or a time with units.
type durationFlag time.Duration

func (d *durationFlag) Type() string { return "duration" }

func (d *durationFlag) String() string {
	if *d == 0 {
		return "0"
	}
	return time.Duration(*d).String()
}

func (d *durationFlag) Set(text string) error {
	const longest = math.MaxInt32 // seconds: 68 years, well within a time.Duration
	seconds, err := strconv.ParseFloat(text, 64)
	if err != nil {
		var withUnits time.Duration
		withUnits, err = time.ParseDuration(text)
		seconds = withUnits.Seconds()
	}
	if err != nil || math.IsNaN(seconds) || seconds < 0 || seconds > longest {
		return errors.New("-V must be a number of seconds, a time such as 90s, 5m or 2h, or 0 for no limit")
	}
	*d = durationFlag(seconds * float64(time.Second))
	return nil
}

// singleFlag is one that holds one value. It remembers those that it has been given.
type singleFlag struct {
	pflag.Value
	given []string
}

func (f *singleFlag) Set(text string) error {
	f.given = append(f.given, text)
	return f.Value.Set(text)
}

// noteRepeats makes a command say so if it drops one of the values of a flag that cannot add them.
func noteRepeats(cmd *cobra.Command) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if _, adds := flag.Value.(pflag.SliceValue); !adds && flag.NoOptDefVal == "" {
			flag.Value = &singleFlag{Value: flag.Value}
		}
	})
	cmd.PreRun = func(cmd *cobra.Command, _ []string) {
		cmd.Flags().Visit(func(flag *pflag.Flag) {
			if single, ok := flag.Value.(*singleFlag); ok && len(slices.Compact(single.given)) > 1 && engineOf(cmd) == nil {
				note(cmd, fmt.Sprintf("--%s takes one value, and is given several; the last counts", flag.Name))
			}
		})
	}
}
