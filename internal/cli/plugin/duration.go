package plugin

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
)

// durationValue is a flag in the form of the durations in manifests, which have no unit for days.
type durationValue time.Duration

// durationFlag adds such a flag to a command.
func durationFlag(command *cobra.Command, name string, value time.Duration, usage string) *time.Duration {
	command.Flags().Var((*durationValue)(&value), name, usage)
	return &value
}

func timeoutFlag(command *cobra.Command) *time.Duration {
	return durationFlag(command, "timeout", time.Minute, "How long to wait for the result.")
}

func (d *durationValue) Type() string   { return "duration" }
func (d *durationValue) String() string { return time.Duration(*d).String() }

func (d *durationValue) Set(text string) error {
	parsed, err := time.ParseDuration(text)
	if err == nil {
		*d = durationValue(parsed)
		return nil
	}
	number, inDays := strings.CutSuffix(text, "d")
	if days, err := strconv.ParseFloat(number, 64); inDays && err == nil {
		return fmt.Errorf("there is no unit for days; write %gh", days*24)
	}
	return errors.New("write a duration in h, m or s, such as 90s or 1h30m; a day is 24h")
}
