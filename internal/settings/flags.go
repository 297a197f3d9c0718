package settings

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/secretscluster/operator/internal/glob"
	"github.com/secretscluster/operator/internal/secretplan"
)

const (
	sharedNamespacesFlag = "shared-connect-namespaces"
	propagateLabelsFlag  = "propagate-labels"
)

// Shaping holds the settings that change what a Secret looks like. The preview has them too.
type Shaping struct {
	AllowEmptyValues bool
	Propagate        secretplan.MetadataDefaults
}

// Bind adds the flags to a set.
func (s *Shaping) Bind(flags *flag.FlagSet) {
	flags.BoolVar(&s.AllowEmptyValues, "allow-empty-values", false, "Keep keys with empty values, unless an item says otherwise.")
	flags.Var((*switchOrGlobs)(&s.Propagate.Labels), propagateLabelsFlag,
		"Copy every item's labels to its Secret: all but tracking keys, or those that match =GLOB,GLOB.")
	flags.Var((*switchOrGlobs)(&s.Propagate.Annotations), "enable-annotations",
		"Copy every item's annotations to its Secret: all but tracking keys, or those that match =GLOB,GLOB.")
}

type globs glob.List

func (g *globs) String() string { return strings.Join(*g, ",") }

func (g *globs) Set(text string) error {
	*g = globs(glob.Split(text))
	return nil
}

// switchOrGlobs is a list of globs that also works as a boolean flag, where true means "*".
type switchOrGlobs glob.List

func (g *switchOrGlobs) String() string   { return strings.Join(*g, ",") }
func (g *switchOrGlobs) IsBoolFlag() bool { return true }

func (g *switchOrGlobs) Set(text string) error {
	if on, err := strconv.ParseBool(strings.ToLower(text)); err == nil {
		text = ""
		if on {
			text = "*"
		}
	}
	return (*globs)(g).Set(text)
}

func variableFor(f *flag.Flag) string { return strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_")) }

// Parse sets each flag from its variable (--cluster-proxy is CLUSTER_PROXY), and then from the arguments.
// The flags in noVariable have none.
func Parse(flags *flag.FlagSet, args []string, env Env, noVariable ...string) error {
	var errs []error
	flags.VisitAll(func(f *flag.Flag) {
		name := variableFor(f)
		value := env.get(name)
		// An empty variable counts as unset, except where that would widen "no namespace" to "all".
		if _, set := env(name); !set || slices.Contains(noVariable, f.Name) || (value == "" && f.Name != sharedNamespacesFlag) {
			return
		}
		if err := flags.Set(f.Name, value); err != nil {
			errs = append(errs, fmt.Errorf("%s is %q, which --%s does not take; see --help", name, value, f.Name))
		}
	})
	if len(errs) > 0 {
		return errors.Join(errs...)
	}

	args = slices.Clone(args)
	// A flag that may stand alone does not get the next argument from the flag package.
	for i := 0; i+1 < len(args); i++ {
		if strings.TrimLeft(args[i], "-") == propagateLabelsFlag && !strings.HasPrefix(args[i+1], "-") {
			args = slices.Replace(args, i, i+2, args[i]+"="+args[i+1])
		}
	}
	if err := flags.Parse(args); err != nil {
		return err
	}
	if flags.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q; see --help", flags.Arg(0))
	}
	return nil
}
