package plugin

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/cli/manifests"
	"github.com/secretscluster/operator/internal/credentials"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/infra"
	"github.com/secretscluster/operator/internal/kube"
	"github.com/secretscluster/operator/internal/source"
)

// setup is one run of init.
type setup struct {
	*plugin
	tokenFile, credentialsFile        string
	shareWith                         []string
	serviceAccount, overwrite, dryRun bool
	timeout                           *time.Duration

	token       credentials.Token
	credentials []byte
}

func (p *plugin) initialize() *cobra.Command {
	s := &setup{plugin: p}
	command := &cobra.Command{
		Use: "init [NAME]", Short: "Store a token and create a SecretsCluster, wait until it is Ready, and list its vaults",
		Long: "Store a token and create a SecretsCluster, wait until it is Ready, and list its vaults. NAME is main, or default for a shared one.\n\n" +
			"The token comes from --token-file, " + connectVariable + ", " + accountVariable + " or a prompt, and never from an argument.\n" +
			"A Connect token also needs the server's credentials file.",
		Example: "  kubectl onepassword init -n team-a\n  op read op://Admin/cluster/token | kubectl onepassword init --token-file - --share-with 'team-*'",
		Args:    refuseTokens,
		RunE: func(command *cobra.Command, args []string) error {
			return s.run(command.Context(), strings.Join(args, ""))
		},
	}
	flags := command.Flags()
	flags.StringVar(&s.tokenFile, "token-file", "", "The file with the token, or - for standard input.")
	flags.StringVar(&s.credentialsFile, "credentials", "", "The Connect server's credentials file. The default is "+infra.CredentialsKey+".")
	flags.BoolVar(&s.serviceAccount, "service-account", false, "Use a service account. By default the kind of token decides.")
	flags.StringSliceVar(&s.shareWith, "share-with", nil, "Create it in the operator's namespace, and share it with these namespaces or glob patterns.")
	flags.BoolVar(&s.overwrite, "overwrite", false, "Replace a token, credentials or settings that exist and differ.")
	flags.BoolVar(&s.dryRun, "dry-run", false, "Only print the SecretsCluster's manifest.")
	s.timeout = durationFlag(command, "timeout", 3*time.Minute, "How long to wait until it is Ready.")
	command.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		// The message quotes the argument, and both kinds of token have JSON in base64.
		if strings.Contains(err.Error(), "eyJ") {
			return errTokenArgument
		}
		return err
	})
	command.MarkFlagsMutuallyExclusive("credentials", "service-account")
	return command
}

var errTokenArgument = errors.New("init takes no token as an argument, where other users and the shell's history can see it; " +
	"consider replacing that token, and " + tokenSources)

// refuseTokens keeps a token out of messages, and kubectl's own --token from sending one to the API server.
func refuseTokens(command *cobra.Command, args []string) error {
	given := slices.Clone(args)
	command.Flags().Visit(func(f *pflag.Flag) { given = append(given, strings.Trim(f.Value.String(), "[]")) })
	switch {
	case command.Flags().Changed("token") || slices.ContainsFunc(given, credentials.LooksLikeToken):
		return errTokenArgument
	case len(args) > 1 || (len(args) == 1 && len(args[0]) > 63):
		return errors.New("the only argument is the SecretsCluster's name; for the token, " + tokenSources)
	}
	return nil
}

func (s *setup) run(ctx context.Context, name string) error {
	for i := range s.shareWith {
		s.shareWith[i] = strings.TrimSpace(s.shareWith[i])
	}
	if err := s.readSecrets(); err != nil {
		return err
	}
	live, err := s.cluster()
	if err != nil && !s.dryRun {
		return err
	}
	wanted, err := s.manifest(name, live)
	if err != nil {
		return err
	}
	if s.dryRun {
		s.say("Without --dry-run, this also creates namespace %q if it is missing, and the Secrets %s in it.", wanted.Namespace, failure.Names(slices.Sorted(maps.Keys(s.secretsOf(wanted)))))
		return printValue(s.plugin, wanted)
	}
	writes, err := s.plan(ctx, live, wanted)
	if err != nil {
		return err
	}
	if operator := live.OperatorFor(wanted.Namespace); !operator.Watches(wanted.Namespace) && (wanted.Spec.ShareWith == nil || operator.Namespace != wanted.Namespace) {
		return fmt.Errorf("nothing was stored, because the operator in %s watches only %s; add namespace %q to its scope",
			operator.Namespace, strings.Join(operator.WatchNamespaces, ", "), wanted.Namespace)
	}
	if err := s.store(ctx, live, wanted.Namespace, writes); err != nil {
		return err
	}
	return s.finish(ctx, live, wanted)
}

// manifest returns the SecretsCluster of the README. live is nil without a cluster.
func (s *setup) manifest(name string, live *liveCluster) (*opv1.SecretsCluster, error) {
	cluster := &opv1.SecretsCluster{
		TypeMeta:   metav1.TypeMeta{APIVersion: opv1.GroupVersion.String(), Kind: opv1.KindSecretsCluster},
		ObjectMeta: metav1.ObjectMeta{Name: cmp.Or(name, "main"), Namespace: s.namespace()},
		Spec:       opv1.SecretsClusterSpec{Changes: &opv1.Changes{Strategy: opv1.StrategyStaged}},
	}
	if len(s.shareWith) > 0 {
		cluster.Name, cluster.Namespace = cmp.Or(name, source.DefaultName), cmp.Or(s.operatorNamespace, defaultOperatorNamespace)
		cluster.Spec.ShareWith = s.sharing()
		if live != nil {
			cluster.Namespace = live.OperatorFor(*s.kube.Namespace).Namespace
		}
		if asked := *s.kube.Namespace; asked != "" && asked != cluster.Namespace {
			return nil, fmt.Errorf("a shared SecretsCluster must be in the operator's namespace %q; leave out -n", cluster.Namespace)
		}
	}
	if s.serviceAccount {
		cluster.Spec.ServiceAccount = &opv1.ServiceAccountSpec{}
	}
	// One with another name is probably not the namespace's only one.
	if cluster.Name != "main" && cluster.Name != source.DefaultName {
		if cluster.Spec.TokenSecretRef = (&opv1.SecretKeyRef{Name: cluster.Name + "-token"}); !s.serviceAccount {
			cluster.Spec.Connect = &opv1.ConnectSpec{CredentialsSecretRef: &opv1.SecretKeyRef{Name: cluster.Name + "-credentials"}}
		}
	}
	text, err := json.Marshal(cluster)
	_, errs := manifests.Check(text)
	return cluster, errors.Join(append(errs, err)...)
}

// secretsOf returns the data to store, by the Secret's name.
func (s *setup) secretsOf(cluster *opv1.SecretsCluster) map[string]map[string][]byte {
	token, file := infra.TokenInput(cluster), infra.CredentialsInput(cluster)
	secrets := map[string]map[string][]byte{token.Secret: {}}
	if !s.serviceAccount {
		secrets[file.Secret] = map[string][]byte{file.Keys[0]: s.credentials}
	}
	secrets[token.Secret][token.Keys[0]] = []byte(s.token.Reveal())
	return secrets
}

// write is an object to store. It is new if it has no UID.
type write struct {
	before, after client.Object
	// shares means that it sets shareWith, as kubectl apply would.
	shares bool
}

// plan returns the objects to create or update, unless one would be overwritten without leave. The SecretsCluster is the last.
func (s *setup) plan(ctx context.Context, live *liveCluster, wanted *opv1.SecretsCluster) (writes []write, _ error) {
	var differing []string
	existing, next := &opv1.SecretsCluster{}, wanted.DeepCopy()
	if err := live.Get(ctx, client.ObjectKeyFromObject(wanted), existing); client.IgnoreNotFound(err) != nil {
		return nil, err
	} else if err == nil {
		if next = s.adjusted(existing); !equality.Semantic.DeepEqual(existing.Spec, next.Spec) {
			differing = append(differing, fmt.Sprintf("SecretsCluster %q", wanted.Name))
		}
	}
	secrets := s.secretsOf(next)
	for _, name := range slices.Sorted(maps.Keys(secrets)) {
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: wanted.Namespace, Name: name}}
		if err := live.Get(ctx, client.ObjectKeyFromObject(secret), secret); client.IgnoreNotFound(err) != nil {
			return nil, err
		}
		if holds(secret, secrets[name]) {
			continue
		} else if secret.UID != "" {
			differing = append(differing, fmt.Sprintf("Secret %q", name))
		}
		before := secret.DeepCopy()
		if secret.Data == nil {
			secret.Data = map[string][]byte{}
		}
		maps.Copy(secret.Data, secrets[name])
		writes = append(writes, write{before: before, after: secret})
	}
	if len(differing) > 0 && !s.overwrite {
		return nil, fmt.Errorf("nothing was stored, because namespace %q already has a different %s; pass --overwrite to replace what differs, "+
			"or give the new SecretsCluster another name", wanted.Namespace, strings.Join(differing, " and "))
	}
	writes = append(writes, clusterWrites(existing, next)...)
	return writes, nil
}

// adjusted returns a SecretsCluster with what the flags and the token ask for, and all its other settings.
func (s *setup) adjusted(existing *opv1.SecretsCluster) *opv1.SecretsCluster {
	next := existing.DeepCopy()
	spec := &next.Spec
	if spec.External = nil; s.serviceAccount {
		spec.Connect, spec.ServiceAccount = nil, cmp.Or(spec.ServiceAccount, &opv1.ServiceAccountSpec{})
	} else {
		spec.ServiceAccount = nil
	}
	if s.replacesSharing(existing) {
		spec.ShareWith = s.sharing()
	}
	return next
}

// holds reports whether a Secret has some data, in any of the forms that the operator reads.
func holds(secret *corev1.Secret, data map[string][]byte) bool {
	for key, value := range data {
		file, _ := credentials.ParseFile(secret.Data[key])
		if !bytes.Equal(bytes.TrimSpace(secret.Data[key]), value) && !bytes.Equal(file, value) {
			return false
		}
	}
	return true
}

func (s *setup) store(ctx context.Context, live *liveCluster, namespace string, writes []write) error {
	// A tenant may have no right on namespaces.
	if home := (&corev1.Namespace{}); apierrors.IsNotFound(live.Get(ctx, client.ObjectKey{Name: namespace}, home)) {
		home.Name, writes = namespace, append([]write{{after: home}}, writes...)
	}
	for _, w := range writes {
		object := w.after
		kind, _ := live.GroupVersionKindFor(object)
		var err error
		done := "updated"
		switch {
		case w.shares:
			done, err = "shared", live.Patch(ctx, object, client.MergeFrom(w.before), client.FieldOwner(clientSideApply))
		case object.GetUID() == "":
			done, err = "created", live.Create(ctx, object)
		default:
			err = live.Patch(ctx, object, client.MergeFrom(w.before))
		}
		if err != nil {
			return fmt.Errorf("%s %q was not %s (%s); check your rights and the cluster's policies, and run this again", kind.Kind, object.GetName(), done,
				kube.CauseOf(err))
		}
		s.say("%s/%s %s", strings.ToLower(kind.Kind), object.GetName(), done)
	}
	return nil
}
