package testbed

import (
	"fmt"
	"os/exec"
	"path/filepath"
)

// Releases are the commits that were released, oldest first. Add each new one: the upgrade from it is tested.
var Releases = []string{"2be3780", "0324b66", "3d079cc"}

// BuildRelease unpacks a released commit from the git history into an empty directory, and builds bin/manager there.
func BuildRelease(commit, dir string) error {
	archive := filepath.Join(dir, "release.tar")
	if _, err := Run(exec.Command("git", "-C", Root(), "archive", "--output", archive, commit)); err != nil { //nolint:gosec // The caller is a test.
		return fmt.Errorf("the release must be in the git history; in a shallow clone, run `git fetch --unshallow`: %w", err)
	}
	for _, args := range [][]string{{"tar", "-xf", archive}, {"make", "build", "COMMIT=" + commit}} {
		cmd := exec.Command(args[0], args[1:]...) //nolint:gosec // The caller is a test.
		cmd.Dir = dir
		if _, err := Run(cmd); err != nil {
			return err
		}
	}
	return nil
}
