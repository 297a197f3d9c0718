package ownership

import (
	"fmt"
	"strings"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/secret/merged"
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
	return "set another spec.secretName, share it with writePolicy: Merge, or replace its data with: " + c.annotate(opv1.AnnotationOwner, c.Item.Name)
}

// allowMerge is the command that adds the item to the Secret's allow-merge annotation.
func (c Claim) allowMerge() string {
	return c.annotate(opv1.AnnotationAllowMerge, strings.Join(append(merged.Allowed(c.Secret), c.Item.Name), ","))
}

func (c Claim) annotate(annotation, value string) string {
	return fmt.Sprintf("kubectl -n %s annotate --overwrite secret %s %s=%s", c.Item.Namespace, c.Secret.Name, annotation, value)
}
