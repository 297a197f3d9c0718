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
