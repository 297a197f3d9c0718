// Package image builds images with buildah, on base images made from this machine's files, so that nothing is
// pulled. It needs Linux and root.
package image

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/secretscluster/operator/internal/testing/testbed"
)

// Roots is where an image has its CA certificates.
const Roots = "/etc/ssl/certs/ca-certificates.crt"

// Builder is buildah with a store of its own.
type Builder struct {
	// Flags make `buildah build` work for the project's Dockerfile.
	Flags []string

	dir string
}

// NewBuilder makes the Dockerfile's two base images, in a store in an empty directory.
func NewBuilder(dir string) (*Builder, error) {
	if _, err := exec.LookPath("buildah"); err != nil || os.Geteuid() != 0 {
		return nil, errors.New("building an image needs buildah and root; install it, and use sudo")
	}
	paths, goErr := testbed.Run(exec.Command("go", "env", "GOROOT", "GOMODCACHE", "GOCACHE"))
	libraries, lddErr := testbed.Run(exec.Command("ldd", "/bin/sh"))
	// Without this, buildah leaves a lock file in /etc.
	confErr := os.WriteFile(dir+"/containers.conf", fmt.Appendf(nil, "[network]\nnetwork_config_dir = %q\n", dir+"/network"), 0o600)
	// An image's user has to reach its own files.
	if err := errors.Join(goErr, lddErr, confErr, os.Chmod(dir, 0o755)); err != nil { //nolint:gosec // It holds only images.
		return nil, err
	}
	goDirs := strings.Split(paths, "\n")
	b := &Builder{dir: dir, Flags: []string{
		"--pull-never", "--build-arg=BUILDER_IMAGE=localhost/builder", "--build-arg=BASE_IMAGE=localhost/base",
		"--volume=" + goDirs[0] + ":/goroot:ro", "--volume=" + goDirs[1] + ":/modules", "--volume=" + goDirs[2] + ":/cache",
	}}

	// The builder has a shell and CA roots, and gets Go as a volume.
	files := map[string]string{}
	for _, path := range append(regexp.MustCompile(`/\S+`).FindAllString(libraries, -1), "/bin/sh", Roots) {
		resolved, err := filepath.EvalSymlinks(path)
		if err != nil {
			return nil, err
		}
		files[resolved] = path
	}
	return b, errors.Join(
		b.FromScratch("localhost/builder", files, "--env=PATH=/goroot/bin:/bin", "--env=GOROOT=/goroot", "--env=GOMODCACHE=/modules",
			"--env=GOCACHE=/cache", "--env=GOPROXY=off", "--env=GOTOOLCHAIN=local", "--env=HOME=/workspace", "--env=TMPDIR=/cache"),
		b.FromScratch("localhost/base", map[string]string{testbed.Path("LICENSE"): "/LICENSE"}))
}

// Command returns a buildah command that runs in the repository's root.
func (b *Builder) Command(args ...string) *exec.Cmd {
	store := []string{"--storage-driver=vfs", "--root=" + b.dir + "/root", "--runroot=" + b.dir + "/run"}
	cmd := exec.Command("buildah", append(store, args...)...) //nolint:gosec // The caller is a test.
	cmd.Dir, cmd.Env = testbed.Root(), []string{"BUILDAH_ISOLATION=chroot", "PATH=" + os.Getenv("PATH"), "HOME=" + b.dir, "CONTAINERS_CONF=" + b.dir + "/containers.conf"}
	return cmd
}

// Run runs buildah, and returns its output.
func (b *Builder) Run(args ...string) (string, error) {
	out, err := testbed.Run(b.Command(args...))
	return strings.TrimSpace(out), err
}

// FromScratch makes an image of files, given as source and destination, with flags of `buildah config`.
func (b *Builder) FromScratch(name string, files map[string]string, config ...string) error {
	container, err := b.Run("from", "scratch")
	if err != nil {
		return err
	}
	var steps [][]string
	for from, to := range files {
		steps = append(steps, []string{"copy", container, from, to})
	}
	for _, step := range append(steps, slices.Concat([]string{"config"}, config, []string{container}), []string{"commit", "--rm", container, name}) {
		if _, err := b.Run(step...); err != nil {
			return err
		}
	}
	return nil
}
