package pushplan

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/base64"
	"encoding/hex"
	"io"
	"maps"
	"math/big"
	"slices"
	"strings"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
)

const defaultLength = 32

// alphabets holds the groups of each set. A value has a character of each group that is not excluded as a whole.
var alphabets = map[opv1.CharacterSet][]string{
	opv1.CharacterSetLetters: {"abcdefghijklmnopqrstuvwxyz", "ABCDEFGHIJKLMNOPQRSTUVWXYZ"},
	opv1.CharacterSetDigits:  {"0123456789"},
	opv1.CharacterSetSymbols: {"!@.-_*"},
}

// groupsOf returns a recipe's groups, or else a set of which nothing is left.
func groupsOf(recipe opv1.Recipe) (groups []string, emptied opv1.CharacterSet) {
	sets := recipe.Characters
	if len(sets) == 0 {
		sets = slices.Sorted(maps.Keys(alphabets))
	}
	for _, set := range sets {
		before := len(groups)
		for _, group := range alphabets[set] {
			left := slices.DeleteFunc([]rune(group), func(r rune) bool { return strings.ContainsRune(recipe.Exclude, r) })
			if len(left) > 0 {
				groups = append(groups, string(left))
			}
		}
		if len(groups) == before {
			return nil, set
		}
	}
	return groups, ""
}

func checkRecipe(label string, recipe opv1.Recipe) error {
	switch groups, emptied := groupsOf(recipe); {
	case onepassword.Normalize(label) == "":
		return failure.New(opv1.ReasonInvalidRecipe, "a field of spec.generate has no label; write generate: {password: {}}")
	case recipe.Encoding != "" && encoders[recipe.Encoding] == nil:
		return failure.New(opv1.ReasonInvalidRecipe, "the encoding of generate[%s] is not Hex, Base64 or Base64URL; choose one of them", label)
	case emptied != "":
		return failure.New(opv1.ReasonInvalidRecipe, "generate[%s] excludes all %s; exclude fewer, or leave that set out of characters", label, emptied)
	case int(cmp.Or(recipe.Length, defaultLength)) < len(groups):
		return failure.New(opv1.ReasonInvalidRecipe, "generate[%s] is too short to hold each set; make its length at least %d", label, len(groups))
	}
	return nil
}

// Generate returns a random value for a recipe that Want has accepted.
func Generate(recipe opv1.Recipe) string { return draw(recipe, rand.Reader) }

// draw takes a value from a source that never fails. It draws a password again until each group is there, so that all
// such values are equally likely.
func draw(recipe opv1.Recipe, source io.Reader) string {
	if recipe.Bytes > 0 {
		key := make([]byte, recipe.Bytes)
		_, _ = io.ReadFull(source, key)
		return encoders[cmp.Or(recipe.Encoding, opv1.EncodingHex)](key)
	}
	groups, _ := groupsOf(recipe)
	alphabet := strings.Join(groups, "")
	value, size := make([]byte, cmp.Or(recipe.Length, defaultLength)), big.NewInt(int64(len(alphabet)))
	for slices.ContainsFunc(groups, func(group string) bool { return !bytes.ContainsAny(value, group) }) {
		for i := range value {
			at, _ := rand.Int(source, size)
			value[i] = alphabet[at.Int64()]
		}
	}
	return string(value)
}

var encoders = map[opv1.Encoding]func([]byte) string{
	opv1.EncodingHex: hex.EncodeToString, opv1.EncodingBase64: base64.StdEncoding.EncodeToString, opv1.EncodingBase64URL: base64.URLEncoding.EncodeToString,
}
