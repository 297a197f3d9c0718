// Package preview shows the Secrets that manifests would give. This file is `manager render`.
package preview

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"io"

	opv1 "github.com/secretscluster/operator/api/v1"

	"github.com/secretscluster/operator/internal/cli/manifests"
	"github.com/secretscluster/operator/internal/settings"
)

const usage = `Usage: manager render -f FILE [-f FILE...] [--reveal]

Shows the Secret that each OnePasswordItem would give, read from OP_CONNECT_HOST with OP_CONNECT_TOKEN,
or with OP_SERVICE_ACCOUNT_TOKEN. It needs no cluster, skips other kinds, and exits with 1 if any item or file has an error.

`

// Command is the command with its surroundings.
type Command struct {
	Env      settings.Env
	In       io.Reader
	Out, Err io.Writer
}

type request struct {
	settings.Shaping
	paths  []string
	reveal bool
}

// Run renders every item that it can, and fails if any has an error.
func (c Command) Run(args []string) error {
	r, err := c.parse(args)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	input := manifests.ReadFiles(r.paths, c.In)
	from, err := FromEnv(c.Env, input, func(account *settings.ServiceAccount) (string, error) {
		return settings.StartGateway(ctx, account, c.Err)
	})
	if from == nil || err != nil {
		return cmp.Or(err, errors.New("set OP_CONNECT_HOST and OP_CONNECT_TOKEN to the Connect server to read from, or OP_SERVICE_ACCOUNT_TOKEN"))
	}
	defer from.Close()
	secrets, findings := Render(input, r.reveal, func(*opv1.OnePasswordItem) (*Source, error) { return from, nil },
		func(*opv1.OnePasswordItem) settings.Shaping { return r.Shaping })
	return Print(secrets, findings, c.Out, c.Err)
}

func (c Command) parse(args []string) (*request, error) {
	r := &request{}
	flags := flag.NewFlagSet("render", flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	r.Bind(flags)
	flags.BoolVar(&r.reveal, "reveal", false, "Show the values instead of "+mask+".")
	flags.Func("f", "A YAML or JSON `file`, a directory of them, or - for standard input. May be repeated.", func(path string) error {
		r.paths = append(r.paths, path)
		return nil
	})

	// The shell makes `-f a.yaml b.yaml` of `-f *.yaml`.
	var spelled []string
	afterFile := false
	for i, arg := range args {
		isPath := arg == "-" || arg == "" || arg[0] != '-'
		if afterFile && isPath {
			spelled = append(spelled, "-f")
		}
		afterFile = isPath && (afterFile || (i > 0 && args[i-1] == "-f"))
		spelled = append(spelled, arg)
	}
	// No variable may reveal values.
	err := settings.Parse(flags, spelled, c.Env, "f", "reveal")
	switch {
	case errors.Is(err, flag.ErrHelp):
		_, _ = io.WriteString(c.Out, usage)
		flags.SetOutput(c.Out)
		flags.PrintDefaults()
	case err == nil && len(r.paths) == 0:
		err = errors.New("name a manifest with -f FILE, or use -f - for standard input")
	}
	return r, err
}
