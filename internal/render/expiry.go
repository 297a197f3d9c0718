package render

import (
	"bytes"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/secretscluster/operator/internal/onepassword"
)

// ExpiryNotice is how long before an expiry the warnings begin, at most.
const ExpiryNotice = 14 * 24 * time.Hour

// Expiry is when a value stops working. The zero value is none.
type Expiry struct {
	// From is when the warnings begin.
	At, From time.Time
	// Key is a key of the Secret, or a field of a 1Password item.
	Key string
}

// expiresField is the label or the ID of an item's own date.
const expiresField = "expires"

// IsOfField reports whether the expiry is that of a 1Password item, and not found in the data.
func (e Expiry) IsOfField() bool {
	return e.Key == expiresField || strings.HasSuffix(e.Key, "/"+expiresField)
}

// Earlier returns the earlier of two.
func (e Expiry) Earlier(other Expiry) Expiry {
	if e.At.IsZero() || (!other.At.IsZero() && (other.At.Before(e.At) || (other.At.Equal(e.At) && other.Key < e.Key))) {
		return other
	}
	return e
}

// newExpiry takes the zero time for a start that is not known. The year 9999 is how a certificate says that it never expires.
func newExpiry(key string, start, end time.Time) Expiry {
	if end.Unix() <= 0 || end.Year() >= 9999 {
		return Expiry{}
	}
	notice := ExpiryNotice
	if start.Unix() > 0 && start.Before(end) {
		notice = min(notice, end.Sub(start)/4)
	}
	return Expiry{At: end.Truncate(time.Second), From: end.Add(-notice).Truncate(time.Second), Key: key}
}

// ExpiryOfData returns the earliest expiry of the certificates and JWTs among some values.
func ExpiryOfData(data map[string][]byte) (earliest Expiry) {
	for key, value := range data {
		start, end := lifeOf(value)
		earliest = earliest.Earlier(newExpiry(key, start, end))
	}
	return earliest
}

func lifeOf(value []byte) (start, end time.Time) {
	if at := bytes.Index(value, []byte("-----BEGIN CERTIFICATE-----")); at >= 0 {
		if certificate := expiringCertificate(parseCertificates(value[at:])); certificate != nil {
			return certificate.NotBefore, certificate.NotAfter
		}
	} else if token := bytes.TrimPrefix(bytes.Trim(value, " \t\r\n\ufeff"), []byte("Bearer ")); bytes.HasPrefix(token, []byte("ey")) {
		// An unknown signing method does not keep the claims from being read.
		claims := jwt.MapClaims{}
		_, _, _ = jwt.NewParser().ParseUnverified(string(token), claims)
		if start = timeOf(claims.GetIssuedAt()); start.IsZero() {
			start = timeOf(claims.GetNotBefore())
		}
		end = timeOf(claims.GetExpirationTime())
	}
	return start, end
}

func timeOf(claim *jwt.NumericDate, err error) time.Time {
	if err != nil || claim == nil {
		return time.Time{}
	}
	return claim.Time
}

// ExpiryOfItems returns the earliest date in a field "expires". Among several items, its key has the item's title.
func ExpiryOfItems(items []*onepassword.Item) (earliest Expiry) {
	for _, item := range items {
		for _, field := range item.Fields {
			if field.Format == "" || (field.ID != expiresField && !strings.EqualFold(onepassword.Normalize(field.Label), expiresField)) {
				continue
			}
			key, start := expiresField, time.Time{}
			if len(items) > 1 {
				key = item.Title[:min(len(item.Title), 200)] + "/" + key
			}
			if at := slices.IndexFunc(item.Fields, func(f onepassword.Field) bool { return f.ID == "validFrom" }); at >= 0 {
				start = dateOf(item.Fields[at])
			}
			earliest = earliest.Earlier(newExpiry(strings.ToValidUTF8(key, ""), start, dateOf(field)))
		}
	}
	return earliest
}

// dateOf reads the forms of Connect and those of a service account. A month counts to its end.
func dateOf(field onepassword.Field) (date time.Time) {
	switch field.Format {
	case "DATE":
		if seconds, err := strconv.ParseInt(field.Value, 10, 40); err == nil {
			return time.Unix(seconds, 0)
		}
		date, _ = time.Parse(time.DateOnly, field.Value)
	case "MONTH_YEAR":
		for _, layout := range []string{"200601", "01/2006"} {
			if month, err := time.Parse(layout, field.Value); err == nil {
				return month.AddDate(0, 1, 0)
			}
		}
	}
	return date
}
