package node

import (
	"slices"
	"strings"

	"github.com/secretscluster/operator/internal/testing/image"
	"github.com/secretscluster/operator/internal/testing/testbed"
)

// Docker returns the variables with which `make docker-build docker-push` builds with a Builder, and puts the
// image on the node.
func Docker(builder *image.Builder) []string {
	quoted := func(args []string) string { return "'" + strings.Join(args, "' '") + "'" }
	return []string{
		"CONTAINER_TOOL=bash " + configDir + "/docker",
		"BUILDAH=" + quoted(slices.Concat([]string{"env"}, builder.Command().Env, builder.Command().Args)), "BUILD_FLAGS=" + quoted(builder.Flags),
	}
}

// Load makes an image as Builder.FromScratch does, and puts it on the node.
func (n *Node) Load(builder *image.Builder, name string, files map[string]string, config ...string) error {
	if err := builder.FromScratch(name, files, config...); err != nil {
		return err
	}
	push := n.Command("bash", configDir+"/docker", "push", name)
	push.Env = append(push.Env, Docker(builder)...)
	_, err := testbed.Run(push)
	return err
}
