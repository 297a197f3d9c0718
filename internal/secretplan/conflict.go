package secretplan

import (
	"fmt"
	"strings"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
)

// The functions in this file word a SecretConflict, which always names the ways forward.

func (c Claim) conflict(format string, args ...any) error {
	return failure.New(opv1.ReasonSecretConflict, "Secret %q %s", c.Secret.Name, fmt.Sprintf(format, args...))
}

func (c Claim) anothersSecret(name string) error {
	return c.conflict("belongs to OnePasswordItem %q; delete that one, set another spec.secretName, "+
		"or give both writePolicy: Merge and list this one in the Secret's annotation %s", name, opv1.AnnotationAllowMerge)
}

// otherWays ends a message with the ways that are always open under Sync.
func (c Claim) otherWays() string {
	handOver := c.annotate(opv1.AnnotationOwner, c.Item.Name)
	if c.Secret.Annotations[opv1.AnnotationOwner] == c.Item.Name {
		// An earlier item of this name has set that annotation already.
		handOver += " " + opv1.AnnotationRevision + "-"
	}
	return "set another spec.secretName, share it with writePolicy: Merge, or replace its data with: " + handOver
}

// allowMerge is the command that adds the item to the Secret's allow-merge annotation.
func (c Claim) allowMerge() string {
	return c.annotate(opv1.AnnotationAllowMerge, strings.Join(append(AllowedMergers(c.Secret), c.Item.Name), ","))
}

func (c Claim) annotate(annotation, value string) string {
	return fmt.Sprintf("kubectl -n %s annotate --overwrite secret %s %s=%s", c.Item.Namespace, c.Secret.Name, annotation, value)
}

// differences describes how the Secret differs from what the item would write, by keys alone, or returns "".
func (c Claim) differences() string {
	var differences []string
	if c.Secret.Type != c.Type {
		differences = append(differences, fmt.Sprintf("its type is %.100s and not %.100s", c.Secret.Type, c.Type))
	}
	add := func(format string, among Data, applies func(key string) bool) {
		if keys := keysWhere(among, applies); len(keys) > 0 {
			differences = append(differences, fmt.Sprintf(format, failure.Names(keys)))
		}
	}
	has := func(data Data, key string) bool {
		_, exists := data[key]
		return exists
	}
	present := c.Secret.Data
	add("it has other values under %s", present, func(key string) bool { return has(c.Data, key) && !c.keeps(key) })
	add("it lacks %s", c.Data, func(key string) bool { return !has(present, key) })
	add("it also has %s", present, func(key string) bool { return !has(c.Data, key) && len(present[key]) > 0 })
	add("it also has the empty %s, which spec.includeEmptyKeys would keep", present, func(key string) bool {
		return !has(c.Data, key) && len(present[key]) == 0
	})
	return strings.Join(differences, "; ")
}
