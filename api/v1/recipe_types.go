package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Recipe describes a random value, and when it is replaced.
// +kubebuilder:validation:XValidation:rule="!has(self.bytes) || !(has(self.length) || has(self.characters) || has(self.exclude))",message="use either bytes and encoding, or length, characters and exclude"
// +kubebuilder:validation:XValidation:rule="has(self.bytes) || !has(self.encoding)",message="encoding says how random bytes are written, so set bytes too"
type Recipe struct {
	// length is the number of characters, from 4 to 1,024. The default is 32.
	// +kubebuilder:validation:Minimum=4
	// +kubebuilder:validation:Maximum=1024
	// +optional
	Length int32 `json:"length,omitempty"`

	// characters are the sets to use, by default all of `Letters`, `Digits` and `Symbols` (`!@.-_*`). The value has at
	// least one character of each.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=3
	// +listType=set
	// +optional
	Characters []CharacterSet `json:"characters,omitempty"`

	// exclude lists characters to leave out, such as `0O1l`.
	// +kubebuilder:validation:MaxLength=256
	// +optional
	Exclude string `json:"exclude,omitempty"`

	// bytes asks for a key of this many random bytes, from 8 to 1,024, in place of a password.
	// +kubebuilder:validation:Minimum=8
	// +kubebuilder:validation:Maximum=1024
	// +optional
	Bytes int32 `json:"bytes,omitempty"`

	// encoding is how those bytes are written: `Hex` (the default), `Base64` or `Base64URL`, both with padding.
	// +kubebuilder:validation:Enum=Hex;Base64;Base64URL
	// +optional
	Encoding Encoding `json:"encoding,omitempty"`

	// rotateEvery is how long a value is used before it is replaced, at least `1m`. By default it never is.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,5}([.][0-9]+)?(s|m|h)){1,3}$') && duration(self) >= duration('1m')",message="write a duration of at least 1m, in h, m or s; 30 days are 720h"
	// +optional
	RotateEvery *metav1.Duration `json:"rotateEvery,omitempty"`

	// previousField is the label of a field that gets the old value at each rotation. Until the first, it holds the same value.
	// +optional
	PreviousField FieldLabel `json:"previousField,omitempty"`
}

// CharacterSet is Letters (a to z, in both cases), Digits or Symbols (! @ . - _ *).
// +kubebuilder:validation:Enum=Letters;Digits;Symbols
type CharacterSet string

// The character sets.
const (
	CharacterSetLetters CharacterSet = "Letters"
	CharacterSetDigits  CharacterSet = "Digits"
	CharacterSetSymbols CharacterSet = "Symbols"
)

// Rotation is the schedule of one generated field, as the 1Password item records it.
type Rotation struct {
	// field is its label.
	Field string `json:"field"`

	// lastTime is when the value was generated or rotated, or when one that a person set was first seen.
	LastTime metav1.Time `json:"lastTime"`

	// nextTime is when the next rotation is due. It is absent without `rotateEvery`.
	// +optional
	NextTime *metav1.Time `json:"nextTime,omitempty"`
}
