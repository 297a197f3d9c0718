package pushplan

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/onepassword"
)

// stamp is what a 1Password item records about a generated value, in a field beside it. Its text is a stored format.
type stamp struct {
	// at is when the value's period began.
	at time.Time
	// version is a version of the item that has the value.
	version int64
	// nonce is a secret that only the item has, and sum tells the value from one that a person has set.
	nonce, sum string
	// writer stands for the push that wrote the stamp, and requests for the last values of the rotate annotation, with commas.
	writer, requests string
	// previous is the sum of the previous field's value. It is empty in the stamps of earlier releases.
	previous string
}

const stampFormat = "%s version=%d nonce=%s sum=%s writer=%s request=%s previous=%s"

func stampLabel(label string) string { return opv1.FieldRotationPrefix + onepassword.Normalize(label) }

func (s stamp) String() string {
	return fmt.Sprintf(stampFormat, s.at.UTC().Format(time.RFC3339), s.version, s.nonce, s.sum, s.writer, s.requests, s.previous)
}

// parseStamp returns the zero value for any other text.
func parseStamp(text string) (s stamp) {
	var at string
	const required = 6
	found, err := fmt.Sscanf(text, stampFormat, &at, &s.version, &s.nonce, &s.sum, &s.writer, &s.requests, &s.previous)
	if found >= required {
		s.at, err = time.Parse(time.RFC3339, at)
	}
	if err != nil {
		return stamp{}
	}
	return s
}

// with returns the requests with one more, which may be empty. A cluster that gets them late then repeats none.
func (s stamp) with(request string) string {
	all := slices.DeleteFunc(append(strings.Split(s.requests, ","), request), func(r string) bool { return r == "" || r == "none" })
	return cmp.Or(strings.Join(all[max(len(all)-keptRequests, 0):], ","), "none")
}

func (s stamp) describes(value string) bool { return s.sum == shortSum(s.nonce+value) }

// knows reports whether a push has seen a value as the present one, or has put it in the previous field.
func (s stamp) knows(value string) bool {
	return s.describes(value) || s.previous == shortSum(s.nonce+value)
}

func shortSum(text string) string { return fmt.Sprintf("%.6x", sha256.Sum256([]byte(text))) }
