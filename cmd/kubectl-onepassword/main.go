// Command kubectl-onepassword is the operator's kubectl plugin.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/secretscluster/operator/internal/cli/manifests"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	_ "k8s.io/client-go/plugin/pkg/client/auth"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/secretscluster/operator/internal/cli/plugin"
)

func main() {
	// The commands report their own errors.
	log.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	args := os.Args[1:]
	// kubectl asks a program of this name for completions, so a link to this one is enough.
	if strings.HasPrefix(filepath.Base(os.Args[0]), "kubectl_complete-") {
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	err := plugin.Run(context.Background(), args, genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr}, os.LookupEnv)
	if err == nil {
		return
	}
	if !errors.Is(err, plugin.ErrFinding) {
		for line := range strings.SplitSeq("error: "+err.Error(), "\n") {
			fmt.Fprintln(os.Stderr, manifests.Printable(line))
		}
	}
	os.Exit(1)
}
