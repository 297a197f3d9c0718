package secretplan_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"hash"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	opv1 "github.com/secretscluster/operator/api/v1"
	"github.com/secretscluster/operator/internal/failure"
	"github.com/secretscluster/operator/internal/onepassword"
	"github.com/secretscluster/operator/internal/render"
	"github.com/secretscluster/operator/internal/secretplan"
	"github.com/secretscluster/operator/internal/source"
	"github.com/secretscluster/operator/internal/testing/standin"
)

// situation starts as an item that is in step with its Secret, at version 5 and revision 2.
type situation struct {
	item   *opv1.OnePasswordItem
	secret *corev1.Secret
	stored onepassword.Item
	// tagged are the items that a selection finds.
	tagged []*onepassword.Item
	pushed []opv1.ItemVersion
	choice source.Choice
	token  string

	frozen, acceptOlder bool
}

func (s *situation) Item(onepassword.ItemRef) (*onepassword.Item, error) { return &s.stored, nil }

func (s *situation) Tagged(onepassword.Selection) ([]*onepassword.Item, error) { return s.tagged, nil }

func (*situation) File(*onepassword.Item, onepassword.File) ([]byte, error) {
	return nil, failure.ErrPending
}

func (s *situation) decide(g *WithT) (secretplan.Decision, error) {
	plan, err := render.NewPlan(s.item, false)
	g.Expect(err).NotTo(HaveOccurred())
	desired := secretplan.Desired{Choice: s.choice, Type: plan.Type, Frozen: s.frozen}
	desired.Inputs, err = plan.Read(s)
	g.Expect(err).NotTo(HaveOccurred())
	desired.Content, err = desired.Inputs.Build()
	g.Expect(err).NotTo(HaveOccurred())
	key, last := keyFor(s.token, s.item), secretplan.LastRecord(s.item, s.secret)
	desired.Record = secretplan.Record{
		Source: s.choice.Source, Versions: desired.Inputs.Versions(), Digest: key.Digest(desired.Content.Data), DigestKey: key.ID,
	}
	in := secretplan.Input{Item: s.item, Desired: desired, Current: s.secret, Last: last, AcceptOlder: s.acceptOlder, Pushed: s.pushed, Key: key, Now: time.Now()}
	// These Secrets have no field managers, so only a digest can show that one is as it was written.
	if last.HasKey(key) {
		in.Written = last.DataIn(s.item, s.secret, key)
	}
	in.Desired.Record.SpecHash = secretplan.SpecHash(s.item)
	return secretplan.Decide(in)
}

func keyFor(token string, item *opv1.OnePasswordItem) secretplan.Key {
	return secretplan.NewKey(func() hash.Hash { return hmac.New(sha256.New, []byte(token)) }, item.UID)
}

func (s *situation) sync(g *WithT) {
	d, err := s.decide(g)
	g.Expect(err).NotTo(HaveOccurred())
	s.secret, s.item.Status.SecretName = d.Secret, d.Secret.Name
	d.Record.CopyTo(&s.item.Status)
}

func (s *situation) save(version int64, password string) {
	s.stored.Version, s.stored.Fields = version, []onepassword.Field{{Label: "password", Value: password}}
}

func inStep(g *WithT) *situation {
	s := &situation{
		item:   &opv1.OnePasswordItem{ObjectMeta: metav1.ObjectMeta{Name: "db", UID: "uid"}, Spec: opv1.OnePasswordItemSpec{ItemPath: "op://V/I"}},
		stored: onepassword.Item{ID: "i", VaultID: "v"}, choice: source.Choice{Source: source.Source{Cluster: "main"}}, token: "token",
	}
	s.save(4, "old")
	s.sync(g)
	s.save(5, "current")
	s.sync(g)
	return s
}

// The steps that lead to a situation.
var steps = map[string]func(*situation, *WithT){
	"sync":    (*situation).sync,
	"rotate":  func(s *situation, _ *WithT) { s.save(6, "new") },
	"retag":   func(s *situation, _ *WithT) { s.stored.Version = 6 },
	"go-back": func(s *situation, _ *WithT) { s.save(1, "oldest") },
	"lag":     func(s *situation, _ *WithT) { s.save(5, "current") },
	"blank":   func(s *situation, _ *WithT) { s.stored.Version, s.stored.Fields = 7, nil },
	"clear":   func(s *situation, _ *WithT) { s.save(7, "") },
	"add-url": func(s *situation, _ *WithT) {
		s.stored.URLs = append(s.stored.URLs, onepassword.URL{Label: "site", Href: fmt.Sprint(len(s.stored.URLs))})
	},
	"edit":     func(s *situation, _ *WithT) { s.secret.Data = map[string][]byte{"password": []byte("new")} },
	"delete":   func(s *situation, _ *WithT) { s.secret = nil },
	"retype":   func(s *situation, _ *WithT) { s.item.Type = "example.com/other" },
	"freeze":   func(s *situation, _ *WithT) { s.frozen = true },
	"accept":   func(s *situation, _ *WithT) { s.acceptOlder = true },
	"token":    func(s *situation, _ *WithT) { s.token = "other" },
	"allow":    func(s *situation, _ *WithT) { s.item.Spec.AllowEmptyValues = new(true) },
	"recreate": func(s *situation, _ *WithT) { s.item.UID, s.item.Status = "other", opv1.OnePasswordItemStatus{} },
	"default": func(s *situation, _ *WithT) {
		s.item.Spec.Template = &opv1.SecretTemplate{Data: map[string]string{"password": `{{ get .Fields "password" | default "none" }}`}}
	},
	"url-template": func(s *situation, _ *WithT) {
		s.item.Spec.Template = &opv1.SecretTemplate{Data: map[string]string{"url": "{{ .URLs.site }}"}}
	},
	"reference": func(s *situation, _ *WithT) {
		s.item.Spec = opv1.OnePasswordItemSpec{Template: &opv1.SecretTemplate{Data: map[string]string{"url": "pg://app:{{ op://V/I/password }}@db"}}}
	},
	"empty": func(s *situation, _ *WithT) { s.secret.Data = nil },
	"official": func(s *situation, _ *WithT) {
		s.item.Status = opv1.OnePasswordItemStatus{}
		s.secret.Annotations = map[string]string{opv1.AnnotationItemPath: "vaults/v/items/i", opv1.AnnotationItemVersion: "5"}
	},
	"replace-source": func(s *situation, _ *WithT) {
		s.choice, s.token = source.Choice{Source: source.Source{Cluster: "staging"}, Replaces: new(s.choice.Source)}, "staging"
	},
	"push": func(s *situation, _ *WithT) { s.pushed = []opv1.ItemVersion{{VaultID: "v", ItemID: "i", Version: 6}} },

	"select": func(s *situation, _ *WithT) {
		s.item.Spec = opv1.OnePasswordItemSpec{From: []opv1.ItemSource{{Vault: "V", Tags: []string{"t"}}}}
		s.stored.Tags = []string{"t"}
		s.tagged = []*onepassword.Item{&s.stored, {ID: "other", Version: 1, Tags: s.stored.Tags, Fields: []onepassword.Field{{Label: "k", Value: "v"}}}}
	},
	"tag-blank": func(s *situation, _ *WithT) {
		s.tagged = append(s.tagged, &onepassword.Item{ID: "blank", Version: 1, Tags: s.stored.Tags})
	},
	"edit-blank": func(s *situation, _ *WithT) { s.tagged[2].Version++ },
	"untag":      func(s *situation, _ *WithT) { s.tagged[1].Tags = nil },
	"old-status": func(s *situation, _ *WithT) { s.item.Status.Items[2].Empty = false },

	"tls": func(s *situation, _ *WithT) {
		cert, key := standin.NewCertificate("host")
		s.item.Type, s.stored.Fields = string(corev1.SecretTypeTLS), []onepassword.Field{{Label: "tls.crt", Value: string(cert)}, {Label: "tls.key", Value: string(key)}}
	},
	"oops": func(s *situation, _ *WithT) { s.stored.Fields[0].Value = "oops" },
	"other-cert": func(s *situation, _ *WithT) {
		cert, _ := standin.NewCertificate("host")
		s.stored.Fields[0].Value = string(cert)
	},
	"sync-without-status": func(s *situation, g *WithT) {
		status := s.item.Status
		s.sync(g)
		s.item.Status = status
	},
}

func TestDecide(t *testing.T) {
	actions := map[secretplan.Action]string{secretplan.NoWrite: "none", secretplan.Create: "create", secretplan.Update: "update", secretplan.Replace: "replace"}
	// The result is the action with the revision after it, or the reason of a failure.
	for story, want := range map[string]string{
		"": "none 2", "rotate": "update 3", "retag": "update 2", "token": "none 2", "retype": "replace 2", "freeze rotate edit": "none 2",

		// Repairs are no changes.
		"token delete": "create 2", "token edit": "update 2", "token rotate": "update 3",
		"edit": "update 2", "delete": "create 2", "delete rotate": "create 3", "rotate edit": "update 3",

		// A take-over or restore is a change only if 1Password has changed.
		"official": "update 1", "official edit": "update 1", "official rotate": "update 2", "recreate": "update 2", "recreate retag": "update 2",
		"recreate delete": "create 1", "rotate sync-without-status": "none 3", "rotate sync-without-status delete": "create 3",

		"go-back": opv1.ReasonConnectUnavailable, "go-back delete": opv1.ReasonConnectUnavailable, "go-back accept": "update 3",
		"official go-back": opv1.ReasonConnectUnavailable, "rotate sync-without-status lag": opv1.ReasonConnectUnavailable,

		"replace-source": "update 2", "replace-source rotate": opv1.ReasonSourceNotFound, "replace-source delete": opv1.ReasonSourceNotFound,

		"blank": opv1.ReasonFieldNotFound, "clear": opv1.ReasonFieldNotFound, "blank delete": opv1.ReasonFieldNotFound,
		"official blank": opv1.ReasonFieldNotFound, "add-url sync blank": opv1.ReasonFieldNotFound, "default sync blank": opv1.ReasonFieldNotFound,
		"add-url default sync blank": opv1.ReasonFieldNotFound, "add-url reference sync clear": opv1.ReasonFieldNotFound,
		"blank empty": opv1.ReasonFieldNotFound, "add-url url-template sync blank add-url": "update 4", "blank recreate delete sync token": "none 1",
		"blank allow": "update 3", "blank recreate delete": "create 1", "blank recreate delete sync delete": "create 1",
		"blank add-url recreate delete sync add-url": "update 2",

		// Only an item that has just become blank is guarded.
		"select sync blank": opv1.ReasonFieldNotFound, "select tag-blank sync blank": opv1.ReasonFieldNotFound, "select tag-blank sync untag": "update 4",
		"select sync tag-blank untag": "update 4", "select tag-blank sync edit-blank untag": "update 4", "select tag-blank sync old-status untag": "update 4",

		"tls sync oops": opv1.ReasonInvalidSecret, "tls sync other-cert": opv1.ReasonInvalidSecret, "tls sync oops delete": opv1.ReasonInvalidSecret,
		"tls sync tls": "update 4", "tls other-cert recreate delete": "create 1", "tls other-cert recreate delete sync oops": "update 2",

		"delete push": opv1.ReasonConnectUnavailable, "delete push rotate": "create 3",
	} {
		g := NewWithT(t)
		s := inStep(g)
		for step := range strings.FieldsSeq(story) {
			steps[step](s, g)
		}
		d, err := s.decide(g)
		if err != nil {
			g.Expect(err).To(HaveField("Reason", want), story)
			continue
		}
		g.Expect(fmt.Sprint(actions[d.Action], " ", d.Record.Revision.Count)).To(Equal(want), story)
		if !s.frozen {
			s.sync(g)
			g.Expect(s.decide(g)).To(HaveField("Action", secretplan.NoWrite), "a second write after %q", story)
		}
	}
}
