package sandbox

import (
	"bytes"
	"crypto/sha1" //nolint:gosec // See htpasswd.
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/go-crypt/x/bcrypt"
)

// This file hashes passwords, with the same result at each rendering. A hash that the Secret holds stays while it matches.
// A new one has a salt that follows from its place, so it also stays where the Secret is gone, or holds it encoded.

const (
	// MaxHashes bounds the passwords that the templates of a Set hash.
	MaxHashes = 20
	// maxCompareRounds bounds the work of comparing them with the hashes that the Secret holds, which set their own cost.
	maxCompareRounds = 2 * MaxHashes << hashCost
	hashCost         = 10
	maxPassword      = 72
)

// hashes is what a Set has spent on them.
type hashes struct {
	made   map[hashRequest]string
	rounds int
}

// hashRequest is a call. Its place is the user, or without one the number of the call.
type hashRequest struct{ seed, place, password string }

var bcryptHash = regexp.MustCompile(`\$2[aby]\$\d\d\$[./A-Za-z0-9]{53}`)

func (r *run) htpasswd(user, password string, algorithm ...string) (string, error) {
	switch {
	case user == "" || strings.ContainsAny(user, ":\r\n"):
		return "", refuse("htpasswd takes a user name without a colon or a line break, and then the password")
	case slices.Equal(algorithm, []string{"sha"}) && password != "":
		sum := sha1.Sum([]byte(password)) //nolint:gosec // The format prescribes it.
		return user + ":{SHA}" + base64.StdEncoding.EncodeToString(sum[:]), nil
	case slices.Equal(algorithm, []string{"sha"}):
		return "", refuse("htpasswd takes no empty password; fill in the field")
	case len(algorithm) > 0 && !slices.Equal(algorithm, []string{"bcrypt"}):
		return "", refuse(`the third argument of htpasswd is "bcrypt" or "sha", and is the last`)
	}
	hash, err := r.hash(hashRequest{r.env.Seed, user + ":", password}, func(held [][]int) [][]int {
		return slices.DeleteFunc(held, func(at []int) bool {
			before, isUsers := bytes.CutSuffix(r.env.Held[:at[0]], []byte(user+":"))
			return !isUsers || (len(before) > 0 && !bytes.ContainsAny(before[len(before)-1:], " \t\r\n\"',;=["))
		})
	})
	return user + ":" + hash, err
}

func (r *run) bcrypt(password string) (string, error) {
	call := r.bcrypts
	r.bcrypts++
	return r.hash(hashRequest{r.env.Seed, fmt.Sprint(call), password}, func(held [][]int) (near [][]int) {
		// An edit of the template may have moved it a little.
		for _, i := range []int{call, call - 1, call + 1, call - 2, call + 2} {
			if i >= 0 && i < len(held) {
				near = append(near, held[i])
			}
		}
		return near
	})
}

// hash gives pick the places of the Secret's hashes, for it to choose those that may be this call's.
func (r *run) hash(request hashRequest, pick func([][]int) [][]int) (string, error) {
	spent, password := &r.set.hashes, []byte(request.password)
	switch known, isKnown := spent.made[request]; {
	case isKnown:
		return known, nil
	case len(password) == 0 || len(password) > maxPassword:
		return "", refuse("bcrypt takes a password of 1 to %d bytes; fill in the field, or shorten it", maxPassword)
	case len(spent.made) >= MaxHashes:
		return "", refuse("the item's templates hash more than %d passwords; store the hashes in 1Password, or split the Secret", MaxHashes)
	case spent.made == nil:
		spent.made = map[hashRequest]string{}
	}
	// The start of the salt marks the hashes that were made here. Such a one comes out the same again, unless it has moved.
	mark, place := sha256.Sum256([]byte(request.seed)), sha256.Sum256(fmt.Appendf(nil, "%q %q", request.seed, request.place))
	salt, candidates := slices.Concat(mark[:6], place[:10]), pick(bcryptHash.FindAllIndex(r.env.Held, 5*MaxHashes))
	find := func(ours bool) []byte {
		for _, at := range candidates {
			if held := r.env.Held[at[0]:at[1]]; bytes.Contains(held, bcrypt.Base64Encode(mark[:6])) == ours && spent.matches(held, password) {
				return held
			}
		}
		return nil
	}
	hash := find(false)
	if hash == nil {
		var err error
		if hash, err = bcrypt.GenerateFromPasswordSalt(password, salt, hashCost); err != nil {
			return "", err
		}
		// A template may have replaced the version at its start. One that encodes hides its hashes, which says nothing of a move.
		if _, encodes := r.functions["b64enc"]; !encodes && !bytes.Contains(r.env.Held, hash[len("$2a$"):]) {
			if moved := find(true); moved != nil {
				hash = moved
			}
		}
	}
	spent.made[request] = string(hash)
	return string(hash), nil
}

// matches is false for a hash that costs more than is left, or that another call has given.
func (h *hashes) matches(held, password []byte) bool {
	cost, err := bcrypt.Cost(held)
	if err != nil || int64(1)<<cost > int64(maxCompareRounds-h.rounds) || slices.Contains(slices.Collect(maps.Values(h.made)), string(held)) {
		return false
	}
	h.rounds += 1 << cost
	return bcrypt.CompareHashAndPassword(bytes.Clone(held), password) == nil
}
