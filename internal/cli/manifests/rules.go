package manifests

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/glob"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/render"
	"github.com/secretscluster/operator/internal/source"
	"github.com/secretscluster/operator/internal/workload"
)

// rules is the SecretsClusters among some manifests.
type rules struct {
	clusters []*opv1.SecretsCluster
	// homes are the namespaces of those with shareWith, which are taken to be the operator's.
	homes []string
}

// Refusals returns an error for each path that the SecretsClusters among some manifests would not allow, and warns where their
// rules cannot be applied. namespace is that of the objects that name none, except those that work only in the operator's.
func Refusals(all []Manifest, namespace, operatorNamespace string) (findings []Finding) {
	var r rules
	for _, m := range all {
		if m.Cluster == nil {
			continue
		}
		cluster := m.Cluster.DeepCopy()
		// The operator gets to see the manifest in the same place.
		metav1.SetMetaDataAnnotation(&cluster.ObjectMeta, corev1.LastAppliedConfigAnnotation, string(m.JSON))
		for _, slip := range source.Slips(cluster) {
			findings = append(findings, m.Error(errors.New(slip)))
		}
		if cluster.Spec.ShareWith != nil {
			cluster.Namespace = cmp.Or(cluster.Namespace, operatorNamespace)
			r.homes, findings = append(r.homes, cluster.Namespace), append(findings, checkRules(m)...)
		}
		cluster.Namespace = cmp.Or(cluster.Namespace, namespace)
		r.clusters = append(r.clusters, cluster)
	}
	warned := false
	for _, m := range all {
		in := cmp.Or(m.Namespace, namespace)
		if m.Item != nil && m.Item.Spec.CopyTo != nil {
			in = cmp.Or(m.Namespace, slices.Concat(r.homes, []string{operatorNamespace})[0])
			if in != operatorNamespace && !slices.Contains(r.homes, in) && !HasVariable(in) {
				findings = append(findings, m.Warnings(fmt.Sprintf("spec.copyTo does nothing outside the operator's namespace, which is taken to be %q", operatorNamespace))...)
			}
		}
		switch refusal, unchecked := r.check(m, in); {
		case refusal != nil:
			findings = append(findings, m.Error(refusal))
		case unchecked == nil || len(r.homes) == 0:
		case in != "":
			findings = append(findings, m.Warnings("going by the SecretsClusters in the input, "+unchecked.Error())...)
		case !warned:
			findings, warned = append(findings, m.Warnings("the rules are not applied to objects without a namespace, such as this; pass -n NAMESPACE")...), true
		}
	}
	return findings
}

// pathsOf is the paths of one object, with its own default vault.
type pathsOf struct {
	all          []onepassword.ItemRef
	defaultVault string
}

// check returns unchecked where the object's source is not among the clusters.
func (r rules) check(m Manifest, namespace string) (refusal, unchecked error) {
	if m.Push != nil {
		path, _ := onepassword.ParseItem(m.Push.Spec.ItemPath)
		available, candidates := r.serving(namespace, m.Push.Spec.SecretsClusterRef)
		push := m.Push.DeepCopy()
		push.Namespace = namespace
		from, err := source.SelectForPush(push, available)
		uses := pathsOf{[]onepassword.ItemRef{path}, push.Spec.DefaultVault}
		return checkPaths(candidates[from], namespace, uses, onepassword.Read, onepassword.Write), err
	}
	if m.Item == nil {
		return nil, nil
	}
	plan, err := render.NewPlan(m.Item, false)
	if err != nil {
		return err, nil
	}
	paths := pathsOf{plan.Paths(), m.Item.Spec.DefaultVault}
	for _, selection := range plan.Selections() {
		paths.all = append(paths.all, onepassword.ItemRef{Vault: selection.Vault})
	}
	refusal, unchecked = r.checkReads(namespace, m.Item.Spec.SecretsClusterRef, paths)
	return failure.Join(refusal, r.checkCopies(m.Item, paths)), unchecked
}

func (r rules) checkReads(namespace string, ref *opv1.SecretsClusterRef, paths pathsOf) (refusal, unchecked error) {
	available, candidates := r.serving(namespace, ref)
	choice, err := source.Select(&opv1.OnePasswordItem{Spec: opv1.OnePasswordItemSpec{SecretsClusterRef: ref}}, available, source.Source{})
	return checkPaths(candidates[choice.Source], namespace, paths, onepassword.Read), err
}

// checkCopies takes a pattern for a namespace's name. It passes if that is allowed, or any narrower one that a rule has.
func (r rules) checkCopies(item *opv1.OnePasswordItem, paths pathsOf) error {
	copyTo, ref := ptr.Deref(item.Spec.CopyTo, opv1.NamespaceSelection{}), item.Spec.SecretsClusterRef.DeepCopy()
	if ref != nil {
		ref.Shared = true
	}
	var named []string
	for _, cluster := range r.clusters {
		if share := cluster.Spec.ShareWith; share != nil {
			named = append(named, share.Namespaces...)
			for _, rule := range share.Rules {
				named = append(named, rule.Namespaces...)
			}
		}
	}
	var errs []error
	for _, target := range copyTo.Namespaces {
		if refusal, _ := r.checkReads(target, ref, paths); source.Selects(copyTo, target) && !slices.ContainsFunc(named, func(narrower string) bool {
			other, _ := r.checkReads(narrower, ref, paths)
			return other == nil && glob.List{target}.Match(narrower)
		}) {
			errs = append(errs, refusal)
		}
	}
	return failure.Join(errs...)
}

// serving returns the sources of a namespace. The input may hold the overlays of several Kubernetes clusters, so each may stand
// for several SecretsClusters.
func (r rules) serving(namespace string, ref *opv1.SecretsClusterRef) (available source.Available, _ map[source.Source][]*opv1.SecretsCluster) {
	candidates := map[source.Source][]*opv1.SecretsCluster{}
	available.IsOperators = slices.Contains(r.homes, namespace)
	for _, cluster := range r.clusters {
		from, names := source.Source{Cluster: cluster.Name}, &available.Clusters
		if cluster.Namespace != namespace {
			named := ref != nil && ref.Shared && ref.Name == cluster.Name && cluster.Spec.ShareWith != nil
			if namespace == "" || (!named && !source.Serves(cluster, cluster.Namespace, namespace)) {
				continue
			}
			from.Shared, names = true, &available.SharedClusters
		}
		if candidates[from] = append(candidates[from], cluster); len(candidates[from]) == 1 {
			*names = append(*names, cluster.Name)
		}
	}
	return available, candidates
}

// checkPaths passes if one of the clusters allows the paths, if there is none, or where a variable decides.
func checkPaths(clusters []*opv1.SecretsCluster, namespace string, paths pathsOf, rights ...onepassword.Right) (refusal error) {
	for _, cluster := range clusters {
		var errs []error
		vault := source.DefaultVault(paths.defaultVault, cluster, namespace)
		for _, path := range paths.all {
			path, err := vault.InPath(path)
			errs = append(errs, err)
			for _, right := range rights {
				if err == nil && !HasVariable(fmt.Sprint(namespace, path)) && !accessHasVariable(cluster) {
					errs = append(errs, source.CheckNames(cluster, namespace, right, path))
				}
			}
		}
		if refusal = failure.Join(errs...); refusal == nil {
			break
		}
	}
	return refusal
}

func accessHasVariable(cluster *opv1.SecretsCluster) bool {
	spec := cluster.Spec
	return HasVariable(fmt.Sprint(spec.Vaults, spec.WritableVaults, spec.ShareWith, source.Environments(cluster)))
}

// checkRules finds what makes a shared SecretsCluster's rules give more or less than they seem to.
func checkRules(m Manifest) (findings []Finding) {
	spec := &m.Cluster.Spec
	if len(spec.ShareWith.Rules) > 0 && accessHasVariable(m.Cluster) {
		findings = append(findings, m.Warnings("its rules are not applied, as they hold a ${VARIABLE}; each namespace's own name is written $(NAMESPACE)")...)
	}
	var readable []string
	for _, rule := range spec.ShareWith.Rules {
		readable = append(readable, rule.Vaults...)
	}
	for i, rule := range spec.ShareWith.Rules {
		if slices.Equal(rule.WritableVaults, []string{"*"}) {
			// That stands for whatever spec.writableVaults allows, even if it is nothing.
			continue
		}
		if len(rule.WritableVaults) > 0 && len(spec.WritableVaults) == 0 {
			findings = append(findings, m.Warnings(fmt.Sprintf("shareWith.rules[%d] allows no write, as spec.writableVaults is missing; list the vaults there too", i))...)
		} else if slices.ContainsFunc(rule.WritableVaults, func(vault string) bool { return !onepassword.AllowList(readable).Mentions(vault) }) {
			findings = append(findings, m.Warnings(fmt.Sprintf("shareWith.rules[%d] has writableVaults that no rule has under vaults, and a push must read too", i))...)
		}
	}
	return findings
}

// Requested returns the item that each annotated workload asks for.
func Requested(input []*File) (requested []Manifest) {
	// Load reports what cannot be parsed.
	objects, _ := Objects(input, opv1.AnnotationItemPath)
	for _, object := range objects {
		if kind := workload.KindNamed(object.Kind); kind != nil {
			if w := kind.New(); json.Unmarshal(object.JSON, w.Object) == nil {
				if w, _ = workload.Of(w.Object); w.Request().Path != "" && !HasVariable(w.Request().Path) {
					requested = append(requested, Manifest{Object: object, Item: &opv1.OnePasswordItem{Spec: opv1.OnePasswordItemSpec{ItemPath: w.Request().Path}}})
				}
			}
		}
	}
	return requested
}
