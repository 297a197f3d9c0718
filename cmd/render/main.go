// Command render is `manager render`. It is a program of its own, since validating manifests takes CEL and the API server's
// libraries, which would add a tenth to the operator's resident memory.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"

	"github.com/secretscluster/operator/internal/cli/preview"
)

func main() {
	err := preview.Command{Env: os.LookupEnv, In: os.Stdin, Out: os.Stdout, Err: os.Stderr}.Run(os.Args[1:])
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}
